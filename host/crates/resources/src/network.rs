//! What all instances share of the network: pools of connections, listeners, and the resolver.

use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Instant;

use difc_error::Error;
use difc_monitor::{CutOnRelabel, LabelTracker, Registered};
use difc_policy::Policy;
use difc_system::fair_pool::FairPool;
use parking_lot::RwLock;

use crate::http::Pools;
use crate::sockets::Listeners;

const MAX_LOOKUPS: usize = 8;
const LOOKUPS_PER_CLIENT: u32 = 4;

#[derive(Default)]
pub struct Networks {
    pub(crate) pools: Pools,
    pub(crate) listeners: Listeners,
    pub(crate) resolver: Resolver,
    pub own_addresses: OwnAddresses,
}

/// Where the host listens, which no guest may reach.
#[derive(Clone, Default)]
pub struct OwnAddresses(Arc<RwLock<Vec<SocketAddr>>>);

/// The system's resolver, for a few lookups at a time. A lookup cannot be cancelled, and it takes a
/// thread that files and the store need too.
#[derive(Clone)]
pub(crate) struct Resolver(Arc<FairPool>);

impl Networks {
    /// Reads the credentials and the root certificates that the policy's networks need.
    pub fn prepare_peers(&self, policy: &Policy) -> Result<(), Error> {
        self.pools.add(policy, &self.own_addresses)
    }

    /// Opens each listener of the policy's commands that is not open yet.
    pub fn open_listeners(&self, policy: &Policy) -> Result<(), Error> {
        self.listeners.open(policy, &self.own_addresses)
    }

    pub fn close_listeners_not_in(&self, policy: &Policy) {
        self.listeners.close_all_but(policy);
    }
}

impl OwnAddresses {
    pub fn add(&self, address: SocketAddr) {
        let mut all = self.0.write();
        if !all.contains(&address) {
            all.push(address);
        }
    }

    pub(crate) fn include_port(&self, port: u16) -> bool {
        self.0.read().iter().any(|listener| listener.port() == port)
    }

    /// Whether a connection to `address` would come to one of them.
    pub fn include(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let is_this_machines = || UdpSocket::bind((ip, 0)).is_ok();
        self.0.read().iter().any(|listener| {
            let own = listener.ip().to_canonical();
            listener.port() == address.port()
                && (own == ip
                    || ip.is_unspecified()
                    || (own.is_unspecified() && is_this_machines()))
        })
    }
}

impl Default for Resolver {
    fn default() -> Self {
        Self(Arc::new(FairPool::new(MAX_LOOKUPS, LOOKUPS_PER_CLIENT)))
    }
}

impl Resolver {
    /// Empty if the name is unknown, or if the lookup could not begin by `deadline`.
    pub(crate) async fn look_up(
        &self,
        client: Option<u64>,
        name: String,
        port: u16,
        deadline: Option<Instant>,
    ) -> Vec<SocketAddr> {
        let turn = self.0.turn(client);
        let turn = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline.into(), turn).await,
            None => Ok(turn.await),
        };
        let Ok(turn) = turn else {
            return Vec::new();
        };
        let look_up = move || {
            let _held = turn;
            let found = (name, port).to_socket_addrs();
            found.into_iter().flatten().collect()
        };
        (tokio::task::spawn_blocking(look_up).await).unwrap_or_default()
    }
}

/// Registers `handle`, and holds it to the guest's label at once: a callee may have raised the guest
/// since it got its permit.
pub(crate) fn register<R: CutOnRelabel>(tracker: &LabelTracker, handle: R) -> Registered<R> {
    let subject = tracker.now();
    handle.on_relabel(&subject);
    tracker.register(Arc::new(handle), &subject)
}

#[cfg(test)]
mod tests {
    use super::OwnAddresses;

    #[test]
    fn a_listener_on_every_address_is_the_hosts_own_on_each_of_this_machines() {
        let is_own = |listener: &str, to: &str| {
            let own = OwnAddresses::default();
            own.add(listener.parse().unwrap());
            own.include(to.parse().unwrap())
        };
        assert!(is_own("0.0.0.0:80", "127.0.0.2:80") && is_own("127.0.0.1:80", "0.0.0.0:80"));
        assert!(!is_own("0.0.0.0:80", "203.0.113.1:80") && !is_own("127.0.0.1:80", "127.0.0.2:80"));
    }
}
