//! Which connection a request counts as. A proxy sends many users down one real connection, and each
//! of them gets a virtual one.

use std::sync::Arc;

use difc_runtime::Connection;
use hashlink::LruCache;
use parking_lot::Mutex;

/// The limit for one real connection. Past it, the user who has been away longest starts anew.
const MAX_USERS: usize = 1024;

pub(crate) struct VirtualConnections {
    direct: Arc<VirtualConnection>,
    proxied: Mutex<LruCache<Arc<str>, Arc<VirtualConnection>>>,
}

pub(crate) struct VirtualConnection {
    pub(crate) connection: Arc<Connection>,
    /// The value of `{connection}`.
    pub(crate) token: Arc<str>,
}

impl VirtualConnections {
    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            direct: VirtualConnection::new(connection),
            proxied: Mutex::new(LruCache::new(MAX_USERS)),
        }
    }

    /// Nothing tells a proxy's anonymous requests apart, so each gets a connection of its own.
    pub(crate) fn find(&self, is_proxied: bool, user: Option<&Arc<str>>) -> Arc<VirtualConnection> {
        if !is_proxied {
            return self.direct.clone();
        }
        let new = || VirtualConnection::new(self.direct.connection.for_visitor());
        let Some(user) = user else {
            return new();
        };
        let mut users = self.proxied.lock();
        users.get(user).cloned().unwrap_or_else(|| {
            let virtual_connection = new();
            users.insert(user.clone(), virtual_connection.clone());
            virtual_connection
        })
    }
}

impl VirtualConnection {
    fn new(connection: Connection) -> Arc<Self> {
        Arc::new(Self {
            connection: Arc::new(connection),
            token: hex::encode(rand::random::<[u8; 16]>()).into(),
        })
    }
}
