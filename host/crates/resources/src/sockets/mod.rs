//! TCP, UDP and name lookups.
//!
//! A guest's socket is the host's record of what the guest asked for. No real socket exists until the
//! monitor has allowed an address, so binding and options show to no other instance.

mod address;
mod connection;
mod datagrams;
mod listeners;
mod lookup;
mod tcp;
mod udp;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use difc_monitor::{AddressFacts, Denied, LabelTracker};
use rustix::io::Errno;
use tokio_util::task::TaskTracker;

pub use address::Family;
pub use connection::Connection;
pub(crate) use listeners::Listeners;
pub use lookup::{Lookup, Resolved};
pub use tcp::TcpSocket;
pub use udp::{UdpSocket, UdpStream};

use crate::memory::MemoryBudget;
use crate::network::Networks;

/// The parts of one instance, and of its host, that sockets use.
pub struct SocketContext<'a> {
    pub tracker: &'a LabelTracker,
    pub networks: &'a Networks,
    pub resolved: &'a mut Resolved,
    pub memory: &'a mut MemoryBudget,
    /// A host that is stopping waits for these.
    pub tasks: &'a TaskTracker,
    pub deadline: Instant,
}

#[derive(Clone, Copy, Debug)]
pub enum SocketError {
    Denied,
    InvalidArgument,
    InvalidState,
    NotBindable,
    OutOfMemory,
    DatagramTooLarge,
    UnknownName,
    System(Errno),
}

/// The host remembers these for the guest, and they change nothing.
#[derive(Clone, Copy)]
pub struct SocketOptions {
    pub keeps_alive: bool,
    pub idle_nanoseconds: u64,
    pub interval_nanoseconds: u64,
    pub probes: u32,
    pub hops: u8,
    pub receive_bytes: u64,
    pub send_bytes: u64,
}

impl AddressFacts for SocketContext<'_> {
    fn was_resolved(&self, name: &str, ip: IpAddr) -> bool {
        self.resolved.contains(name, ip)
    }

    fn is_own_listener(&self, address: SocketAddr) -> bool {
        self.networks.own_addresses.include(address)
    }
}

impl From<Denied> for SocketError {
    fn from(_: Denied) -> Self {
        Self::Denied
    }
}

impl From<io::Error> for SocketError {
    fn from(error: io::Error) -> Self {
        Self::System(Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}

impl Default for SocketOptions {
    fn default() -> Self {
        Self {
            keeps_alive: false,
            idle_nanoseconds: 7_200_000_000_000,
            interval_nanoseconds: 75_000_000_000,
            probes: 9,
            hops: 64,
            receive_bytes: 64 << 10,
            send_bytes: 64 << 10,
        }
    }
}
