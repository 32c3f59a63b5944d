//! `wasi:sockets`. A guest's socket is the host's record of what it asked for. No real one exists
//! until the monitor has allowed an address, so binding and options show to no other instance.

mod connection;
mod datagrams;
mod listeners;
mod names;
mod tcp;
mod udp;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::RwLock;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::instance_network;
use wasmtime_wasi::p2::bindings::sockets::network::{
    self, ErrorCode, IpAddressFamily, IpSocketAddress,
};
use wasmtime_wasi::p2::{Network, SocketError, SocketResult};

pub(crate) use listeners::Listeners;

use difc_monitor::{Activity, Connect, Denied, Object, Permit};
use difc_policy::Transport;
use difc_resources::is_among;

use crate::Guest;
use crate::link::retyped;

/// Where the host listens, which no guest may reach.
pub type OwnAddresses = Arc<RwLock<Vec<SocketAddr>>>;

/// They are remembered, and change nothing.
#[derive(Clone, Copy)]
struct Options {
    keeps_alive: bool,
    idle_nanoseconds: u64,
    interval_nanoseconds: u64,
    probes: u32,
    hops: u8,
    receive_bytes: u64,
    send_bytes: u64,
}

impl Default for Options {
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

/// Defines the getter and the setter of each option, which may not be zero.
macro_rules! options {
    ($socket:ty, $find:ident: $($get:ident, $set:ident: $field:ident as $type:ty;)*) => {$(
        fn $get(&mut self, this: Resource<$socket>) -> SocketResult<$type> {
            Ok(self.$find(&this)?.options.$field)
        }

        fn $set(&mut self, this: Resource<$socket>, value: $type) -> SocketResult<()> {
            self.$find(&this)?.options.$field = match value {
                0 => return Err(ErrorCode::InvalidArgument.into()),
                value => value,
            };
            Ok(())
        }
    )*};
}

use options;

impl Guest {
    fn reach(
        &self,
        transport: Transport,
        address: SocketAddr,
    ) -> SocketResult<(Permit<Connect, SocketAddr>, Object<difc_policy::Network>)> {
        let resolves_to = |name: &str, ip| self.resolved.has(name, ip);
        let is_own = |address| is_among(&self.host.own_addresses.read(), address);
        let reached = (self.subject())
            .reach(transport, address, resolves_to, is_own)
            .map_err(denied)?;
        // The host cannot tell what a socket's bytes ask for.
        self.tracker.note(Activity::Write);
        Ok(reached)
    }
}

fn local(family: IpAddressFamily, address: IpSocketAddress) -> SocketResult<SocketAddr> {
    let address = SocketAddr::from(address);
    let ip = address.ip();
    match ip.is_ipv4() == (family == IpAddressFamily::Ipv4)
        && ip.to_canonical() == ip
        && !ip.is_multicast()
        && ip != Ipv4Addr::BROADCAST
    {
        // The flow label and the scope would be more of the guest's choosing on the wire.
        true => Ok((ip, address.port()).into()),
        false => Err(ErrorCode::InvalidArgument.into()),
    }
}

fn remote(family: IpAddressFamily, address: IpSocketAddress) -> SocketResult<SocketAddr> {
    match local(family, address)? {
        address if address.port() == 0 || address.ip().is_unspecified() => {
            Err(ErrorCode::InvalidArgument.into())
        }
        address => Ok(address),
    }
}

/// The kernel's choice of a port would tell of other instances' sockets (rule 14).
fn made_up_port(ip: IpAddr) -> SocketAddr {
    (ip, rand::random_range(49_152..=u16::MAX)).into()
}

fn unspecified(family: IpAddressFamily) -> IpAddr {
    match family {
        IpAddressFamily::Ipv4 => Ipv4Addr::UNSPECIFIED.into(),
        IpAddressFamily::Ipv6 => Ipv6Addr::UNSPECIFIED.into(),
    }
}

fn denied(_: Denied) -> SocketError {
    ErrorCode::AccessDenied.into()
}

impl instance_network::Host for Guest {
    fn instance_network(&mut self) -> wasmtime::Result<Resource<Network>> {
        Ok(retyped(&self.table.push(())?))
    }
}

impl network::Host for Guest {
    fn convert_error_code(&mut self, error: SocketError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn network_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        let cause = self.table.get(&error)?.downcast_ref::<std::io::Error>();
        Ok(cause.map(ErrorCode::from))
    }
}

impl network::HostNetwork for Guest {
    fn drop(&mut self, network: Resource<Network>) -> wasmtime::Result<()> {
        Ok(self.table.delete(retyped(&network))?)
    }
}
