//! Whose connection a request counts as. A proxy sends many visitors down one of its own.

use std::sync::Arc;

use difc_runtime::Connection;
use hashlink::LruCache;
use parking_lot::Mutex;

/// For one connection of a proxy. Past it, the user who has been away longest starts anew.
const MAX_USERS: usize = 1024;

pub(crate) struct Visitors {
    direct: Arc<Visitor>,
    proxied: Mutex<LruCache<Arc<str>, Arc<Visitor>>>,
}

pub(crate) struct Visitor {
    pub(crate) connection: Arc<Connection>,
    /// The value of `{connection}`.
    pub(crate) token: Arc<str>,
}

impl Visitors {
    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            direct: Visitor::new(connection),
            proxied: Mutex::new(LruCache::new(MAX_USERS)),
        }
    }

    /// Nothing tells a proxy's anonymous requests apart, so each is a visitor of its own.
    pub(crate) fn find(&self, is_proxied: bool, user: Option<&Arc<str>>) -> Arc<Visitor> {
        if !is_proxied {
            return self.direct.clone();
        }
        let new = || Visitor::new(self.direct.connection.for_visitor());
        let Some(user) = user else {
            return new();
        };
        let mut users = self.proxied.lock();
        users.get(user).cloned().unwrap_or_else(|| {
            let visitor = new();
            users.insert(user.clone(), visitor.clone());
            visitor
        })
    }
}

impl Visitor {
    fn new(connection: Connection) -> Arc<Self> {
        Arc::new(Self {
            connection: Arc::new(connection),
            token: hex::encode(rand::random::<[u8; 16]>()).into(),
        })
    }
}
