//! Which addresses a socket of one family can have, before the policy is asked.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::SocketError;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub(super) fn of(address: SocketAddr) -> Self {
        if address.is_ipv4() {
            Self::V4
        } else {
            Self::V6
        }
    }

    /// `address` as one to bind to. Nothing real is bound and the machine's addresses stay hidden, so
    /// only one that no machine has is known to be wrong.
    pub(super) fn local(self, address: SocketAddr) -> Result<SocketAddr, SocketError> {
        let address = self.unicast(address)?;
        match address.port() == 0 && is_reserved_for_examples(address.ip()) {
            true => Err(SocketError::NotBindable),
            false => Ok(address),
        }
    }

    /// It loses its flow label and its scope, which would put more of the guest's choosing on the wire.
    fn unicast(self, address: SocketAddr) -> Result<SocketAddr, SocketError> {
        let ip = address.ip();
        let is_unicast = !ip.is_multicast() && ip != Ipv4Addr::BROADCAST;
        match Self::of(address) == self && ip.to_canonical() == ip && is_unicast {
            true => Ok((ip, address.port()).into()),
            false => Err(SocketError::InvalidArgument),
        }
    }

    /// `address` as one to send to.
    pub(super) fn remote(self, address: SocketAddr) -> Result<SocketAddr, SocketError> {
        match address.port() == 0 || address.ip().is_unspecified() {
            true => Err(SocketError::InvalidArgument),
            false => self.unicast(address),
        }
    }

    pub(super) fn loopback(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::LOCALHOST.into(),
            Self::V6 => Ipv6Addr::LOCALHOST.into(),
        }
    }

    pub(super) fn unspecified(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::UNSPECIFIED.into(),
            Self::V6 => Ipv6Addr::UNSPECIFIED.into(),
        }
    }
}

/// RFC 5737 and RFC 3849.
fn is_reserved_for_examples(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_documentation(),
        IpAddr::V6(ip) => ip.segments().starts_with(&[0x2001, 0xdb8]),
    }
}

/// The kernel's choice of a port would tell of other instances' sockets (rule 14).
pub(super) fn with_made_up_port(ip: IpAddr) -> SocketAddr {
    (ip, rand::random_range(49_152..=u16::MAX)).into()
}
