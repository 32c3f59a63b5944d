//! `wasi:sockets`.

mod ip_name_lookup;
mod tcp;
mod udp;

use difc_resources::sockets::{self, Family, SocketContext};
use wasmtime::component::{HasData, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::sockets::instance_network;
use wasmtime_wasi::p2::bindings::sockets::network::{self, ErrorCode, IpAddressFamily};
use wasmtime_wasi::p2::{Network, SocketError};

use crate::Guest;
use crate::link::retyped;

/// Names [`SocketsView`] for the linker.
pub(crate) struct Sockets;

/// The parts of a [`Guest`] that these bindings use.
pub(crate) struct SocketsView<'a> {
    pub(crate) table: &'a mut ResourceTable,
    pub(crate) context: SocketContext<'a>,
}

impl HasData for Sockets {
    type Data<'a> = SocketsView<'a>;
}

pub(crate) fn view(guest: &mut Guest) -> SocketsView<'_> {
    let deadline = guest.deadline();
    SocketsView {
        table: &mut guest.table,
        context: SocketContext {
            tracker: &guest.tracker,
            networks: &guest.host.networks,
            resolved: &mut guest.resolved,
            memory: &mut guest.memory,
            tasks: &guest.host.tasks,
            deadline,
        },
    }
}

impl instance_network::Host for SocketsView<'_> {
    fn instance_network(&mut self) -> wasmtime::Result<Resource<Network>> {
        Ok(retyped(&self.table.push(())?))
    }
}

impl network::Host for SocketsView<'_> {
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

impl network::HostNetwork for SocketsView<'_> {
    fn drop(&mut self, network: Resource<Network>) -> wasmtime::Result<()> {
        Ok(self.table.delete(retyped(&network))?)
    }
}

/// Defines the getter and the setter of each option, which may not be zero.
macro_rules! options {
    ($($get:ident, $set:ident: $field:ident as $type:ty;)*) => {$(
        fn $get(&mut self, this: This) -> SocketResult<$type> {
            Ok(find(self.table, &this)?.socket.options.$field)
        }

        fn $set(&mut self, this: This, value: $type) -> SocketResult<()> {
            find(self.table, &this)?.socket.options.$field = match value {
                0 => return Err(ErrorCode::InvalidArgument.into()),
                value => value,
            };
            Ok(())
        }
    )*};
}

use options;

fn code(error: sockets::SocketError) -> ErrorCode {
    match error {
        sockets::SocketError::Denied => ErrorCode::AccessDenied,
        sockets::SocketError::InvalidArgument => ErrorCode::InvalidArgument,
        sockets::SocketError::InvalidState => ErrorCode::InvalidState,
        sockets::SocketError::NotBindable => ErrorCode::AddressNotBindable,
        sockets::SocketError::OutOfMemory => ErrorCode::OutOfMemory,
        sockets::SocketError::DatagramTooLarge => ErrorCode::DatagramTooLarge,
        sockets::SocketError::UnknownName => ErrorCode::NameUnresolvable,
        sockets::SocketError::System(errno) => errno.into(),
    }
}

fn from_wasi(family: IpAddressFamily) -> Family {
    match family {
        IpAddressFamily::Ipv4 => Family::V4,
        IpAddressFamily::Ipv6 => Family::V6,
    }
}

fn to_wasi(family: Family) -> IpAddressFamily {
    match family {
        Family::V4 => IpAddressFamily::Ipv4,
        Family::V6 => IpAddressFamily::Ipv6,
    }
}
