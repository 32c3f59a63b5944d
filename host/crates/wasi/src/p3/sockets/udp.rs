//! `udp-socket`.

use std::net::SocketAddr;
use std::sync::Arc;

use difc_resources::sockets::{SocketContext, SocketError, SocketOptions, UdpSocket, UdpStream};
use tokio::sync::{Mutex, Notify};
use wasmtime::Result;
use wasmtime::component::{Accessor, LinkerInstance, Resource};
use wasmtime_wasi::p3::bindings::sockets::types::{ErrorCode, IpAddressFamily, IpSocketAddress};

use super::{address, code, from_wasi, options, to_wasi};
use crate::Guest;
use crate::link::{function, resource, waiting};
use crate::p2::sockets::view;
use crate::tasks::with_guest;

pub(crate) struct Udp {
    socket: UdpSocket,
    receivers: Arc<Receivers>,
}

#[derive(Default)]
struct Receivers {
    /// A real socket wakes only one task, so the guest's take turns.
    turn: Mutex<()>,
    /// A send may open another real socket, which the receiver must then wait for too.
    changed: Notify,
}

type This = Resource<Udp>;

#[rustfmt::skip]
pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<Udp>(types, "udp-socket")?;
    let name = |method| format!("[method]udp-socket.{method}");
    function!(types, "[static]udp-socket.create", |guest, family: IpAddressFamily| {
        let socket = UdpSocket::new(&guest.tracker, from_wasi(family));
        Ok::<_, ErrorCode>(guest.table.push(Udp { socket, receivers: Arc::default() })?)
    })?;
    function!(types, &name("bind"), |guest, this: This, at: IpSocketAddress| {
        change(guest, &this, |socket, context| socket.bind(context, at.into()))?
    })?;
    function!(types, &name("connect"), |guest, this: This, to: IpSocketAddress| {
        change(guest, &this, |socket, _| socket.connect(to.into()))?
    })?;
    function!(types, &name("disconnect"), |guest, this: This| {
        change(guest, &this, |socket, _| socket.remote_address().and_then(|_| socket.stream(None).map(drop)))?
    })?;
    waiting!(types, &name("send"), async |accessor, this: This, data: Vec<u8>, to: Option<IpSocketAddress>| {
        let send = |socket: &mut UdpSocket, context: &SocketContext<'_>| {
            socket.bind_if_unbound();
            stream(socket)?.send(context, &data, to.map(Into::into))
        };
        (with_guest(accessor, |guest| change(guest, &this, send))?,)
    })?;
    waiting!(types, &name("receive"), async |accessor, this: This| {
        let received = receive(accessor, &this).await?;
        (received.map(|(data, from)| (data, IpSocketAddress::from(from))).map_err(code),)
    })?;
    function!(types, &name("get-local-address"), |guest, this: This| {
        address(guest.table.get(&this)?.socket.local_address())
    })?;
    function!(types, &name("get-remote-address"), |guest, this: This| {
        address(guest.table.get(&this)?.socket.remote_address())
    })?;
    function!(types, &name("get-address-family"), |guest, this: This| {
        to_wasi(guest.table.get(&this)?.socket.family())
    })?;
    options! { types, "udp-socket", options;
        "unicast-hop-limit": hops as u8;
        "receive-buffer-size": receive_bytes as u64;
        "send-buffer-size": send_bytes as u64;
    }
    Ok(())
}

impl Udp {
    fn options<R>(&mut self, act: impl FnOnce(&mut SocketOptions) -> R) -> R {
        act(&mut self.socket.options)
    }
}

fn change(
    guest: &mut Guest,
    this: &This,
    act: impl FnOnce(&mut UdpSocket, &SocketContext<'_>) -> Result<(), SocketError>,
) -> Result<Result<(), ErrorCode>> {
    let view = view(guest);
    let own = view.table.get_mut(this)?;
    own.receivers.changed.notify_one();
    Ok(act(&mut own.socket, &view.context).map_err(code))
}

fn stream(socket: &mut UdpSocket) -> Result<UdpStream, SocketError> {
    socket.stream(socket.remote_address().ok())
}

async fn receive(
    accessor: &Accessor<Guest>,
    this: &This,
) -> Result<Result<(Vec<u8>, SocketAddr), SocketError>> {
    let find = |guest: &mut Guest| {
        let own = guest.table.get_mut(this)?;
        wasmtime::error::Ok((stream(&mut own.socket), own.receivers.clone()))
    };
    let (_, receivers) = with_guest(accessor, find)?;
    let _turn = receivers.turn.lock().await;
    loop {
        let stream = match with_guest(accessor, find)?.0 {
            Ok(stream) => stream,
            Err(error) => return Ok(Err(error)),
        };
        if let Some(outcome) = stream.receive(1).map(|mut own| own.pop()).transpose() {
            return Ok(outcome);
        }
        tokio::select! {
            () = stream.wait_for_datagram() => tokio::task::yield_now().await,
            () = receivers.changed.notified() => {}
        }
    }
}
