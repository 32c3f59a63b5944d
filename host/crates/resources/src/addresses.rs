//! What the host knows of network addresses: its own, and those that an instance has looked up.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use serde::{Deserialize, Serialize};

const MAX_RESOLVED: usize = 256;

/// The answers to one instance's lookups, oldest first. Through them it reaches a granted name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Resolved(VecDeque<(String, IpAddr)>);

impl Resolved {
    pub fn add(&mut self, name: &str, address: IpAddr) {
        let answer = (name.to_owned(), address.to_canonical());
        self.0.retain(|known| *known != answer);
        if self.0.len() == MAX_RESOLVED {
            self.0.pop_front();
        }
        self.0.push_back(answer);
    }

    pub fn has(&self, name: &str, address: IpAddr) -> bool {
        self.0.iter().any(|(own, ip)| own == name && *ip == address)
    }
}

/// Whether a connection to `address` would reach one of `listeners`.
pub fn is_among(listeners: &[SocketAddr], address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    listeners.iter().any(|listener| {
        let listens_on = listener.ip().to_canonical();
        listener.port() == address.port()
            && (listens_on == ip
                || ip.is_unspecified()
                || (listens_on.is_unspecified() && UdpSocket::bind((ip, 0)).is_ok()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_listener_on_every_address_is_the_hosts_own_on_each_of_this_machines() {
        let is_own =
            |at: &str, to: &str| super::is_among(&[at.parse().unwrap()], to.parse().unwrap());
        assert!(is_own("0.0.0.0:80", "127.0.0.2:80") && is_own("127.0.0.1:80", "0.0.0.0:80"));
        assert!(!is_own("0.0.0.0:80", "203.0.113.1:80") && !is_own("127.0.0.1:80", "127.0.0.2:80"));
    }
}
