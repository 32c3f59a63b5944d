//! `wasi:sockets`.

mod tcp;
mod udp;

use std::task::Poll;

use difc_resources::sockets::{Family, Lookup, SocketError};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker};
use wasmtime_wasi::p3::bindings::sockets::ip_name_lookup::ErrorCode as LookupError;
use wasmtime_wasi::p3::bindings::sockets::types::{
    ErrorCode, IpAddress, IpAddressFamily, IpSocketAddress,
};

pub(crate) use tcp::Tcp;
pub(crate) use udp::Udp;

use crate::Guest;
use crate::link::waiting;
use crate::p2::sockets::view;
use crate::tasks::{HeapSize, with_guest};

impl HeapSize for IpSocketAddress {}

pub(crate) fn link_types(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut types = linker.instance(name)?;
    tcp::link(&mut types)?;
    udp::link(&mut types)
}

pub(crate) fn link_lookup(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut own = linker.instance(name)?;
    waiting!(own, "resolve-addresses", async |accessor, name: String| {
        (resolve(accessor, name).await.map_err(|error| match error {
            SocketError::Denied => LookupError::AccessDenied,
            SocketError::InvalidArgument => LookupError::InvalidArgument,
            SocketError::UnknownName => LookupError::NameUnresolvable,
            _ => LookupError::TemporaryResolverFailure,
        }),)
    })
}

async fn resolve(accessor: &Accessor<Guest>, name: String) -> Result<Vec<IpAddress>, SocketError> {
    let mut lookup = with_guest(accessor, |own| Lookup::new(&mut view(own).context, &name))?;
    let mut addresses = Vec::new();
    loop {
        match with_guest(accessor, |guest| lookup.next(&mut guest.resolved))? {
            Poll::Pending => lookup.ready().await,
            Poll::Ready(Some(address)) => addresses.push(address.into()),
            Poll::Ready(None) => return Ok(addresses),
        }
    }
}

/// Defines the getter and the setter of each option, which may not be zero.
macro_rules! options {
    ($types:expr, $resource:literal, $options:ident; $($name:literal: $field:ident as $type:ty;)*) => {$(
        function!($types, concat!("[method]", $resource, ".get-", $name), |guest, this: This| {
            Ok::<_, ErrorCode>(guest.table.get_mut(&this)?.$options(|options| options.$field))
        })?;
        function!($types, concat!("[method]", $resource, ".set-", $name), |guest, this: This, value: $type| {
            match value {
                0 => Err(ErrorCode::InvalidArgument),
                _ => Ok(guest.table.get_mut(&this)?.$options(|options| options.$field = value)),
            }
        })?;
    )*};
}

use options;

fn code(error: SocketError) -> ErrorCode {
    match error {
        SocketError::DatagramTooLarge => ErrorCode::DatagramTooLarge,
        SocketError::Denied => ErrorCode::AccessDenied,
        SocketError::InvalidArgument | SocketError::UnknownName => ErrorCode::InvalidArgument,
        SocketError::InvalidState => ErrorCode::InvalidState,
        SocketError::NotBindable => ErrorCode::AddressNotBindable,
        SocketError::OutOfMemory => ErrorCode::OutOfMemory,
        SocketError::System(errno) => errno.into(),
    }
}

fn address(found: Result<std::net::SocketAddr, SocketError>) -> Result<IpSocketAddress, ErrorCode> {
    found.map(Into::into).map_err(code)
}

fn from_wasi(family: IpAddressFamily) -> Family {
    match matches!(family, IpAddressFamily::Ipv4) {
        true => Family::V4,
        false => Family::V6,
    }
}

fn to_wasi(family: Family) -> IpAddressFamily {
    match matches!(family, Family::V4) {
        true => IpAddressFamily::Ipv4,
        false => IpAddressFamily::Ipv6,
    }
}
