//! `wasi:sockets/udp`.

use difc_resources::sockets::{UdpSocket, UdpStream};
use wasmtime::component::{Resource, ResourceTable, ResourceTableError};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress};
use wasmtime_wasi::p2::bindings::sockets::udp::{self, IncomingDatagram, OutgoingDatagram};
use wasmtime_wasi::p2::bindings::sockets::udp_create_socket;
use wasmtime_wasi::p2::{self, DynPollable, Network, Pollable, SocketResult, subscribe};

use super::{SocketsView, code, from_wasi, options, to_wasi};
use crate::link::retyped;

/// Datagrams in one call.
const MAX_BATCH: u64 = 16;

struct Socket {
    socket: UdpSocket,
    is_binding: bool,
}

struct Receiver(UdpStream);
struct Sender(UdpStream);

type This = Resource<p2::UdpSocket>;
type Incoming = Resource<udp::IncomingDatagramStream>;
type Outgoing = Resource<udp::OutgoingDatagramStream>;

impl udp_create_socket::Host for SocketsView<'_> {
    async fn create_udp_socket(&mut self, family: IpAddressFamily) -> SocketResult<This> {
        Ok(retyped(&self.table.push(Socket {
            socket: UdpSocket::new(self.context.tracker, from_wasi(family)),
            is_binding: false,
        })?))
    }
}

impl udp::Host for SocketsView<'_> {}

impl udp::HostUdpSocket for SocketsView<'_> {
    async fn start_bind(
        &mut self,
        this: This,
        _: Resource<Network>,
        address: IpSocketAddress,
    ) -> SocketResult<()> {
        let Socket { socket, is_binding } = find(self.table, &this)?;
        socket.bind(&self.context, address.into()).map_err(code)?;
        *is_binding = true;
        Ok(())
    }

    fn finish_bind(&mut self, this: This) -> SocketResult<()> {
        match std::mem::take(&mut find(self.table, &this)?.is_binding) {
            true => Ok(()),
            false => Err(ErrorCode::NotInProgress.into()),
        }
    }

    async fn stream(
        &mut self,
        this: This,
        remote: Option<IpSocketAddress>,
    ) -> SocketResult<(Incoming, Outgoing)> {
        let Socket { socket, is_binding } = find(self.table, &this)?;
        if *is_binding {
            return Err(ErrorCode::InvalidState.into());
        }
        let stream = socket.stream(remote.map(Into::into)).map_err(code)?;
        let incoming = retyped(&self.table.push(Receiver(stream.clone()))?);
        Ok((incoming, retyped(&self.table.push(Sender(stream))?)))
    }

    fn local_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        let socket = &find(self.table, &this)?.socket;
        Ok(socket.local_address().map_err(code)?.into())
    }

    fn remote_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        let socket = &find(self.table, &this)?.socket;
        Ok(socket.remote_address().map_err(code)?.into())
    }

    fn address_family(&mut self, this: This) -> wasmtime::Result<IpAddressFamily> {
        Ok(to_wasi(find(self.table, &this)?.socket.family()))
    }

    options! {
        unicast_hop_limit, set_unicast_hop_limit: hops as u8;
        receive_buffer_size, set_receive_buffer_size: receive_bytes as u64;
        send_buffer_size, set_send_buffer_size: send_bytes as u64;
    }

    fn subscribe(&mut self, this: This) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(self.table, retyped::<Socket>(&this))
    }

    fn drop(&mut self, this: This) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Socket>(&this))?;
        Ok(())
    }
}

impl udp::HostIncomingDatagramStream for SocketsView<'_> {
    fn receive(&mut self, this: Incoming, most: u64) -> SocketResult<Vec<IncomingDatagram>> {
        let Receiver(stream) = self.table.get(&retyped(&this))?;
        let received = stream.receive(most.min(MAX_BATCH)).map_err(code)?;
        let received = received.into_iter().map(|(data, from)| IncomingDatagram {
            data,
            remote_address: from.into(),
        });
        Ok(received.collect())
    }

    fn subscribe(&mut self, this: Incoming) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(self.table, retyped::<Receiver>(&this))
    }

    fn drop(&mut self, this: Incoming) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Receiver>(&this))?;
        Ok(())
    }
}

impl udp::HostOutgoingDatagramStream for SocketsView<'_> {
    fn check_send(&mut self, _: Outgoing) -> SocketResult<u64> {
        Ok(MAX_BATCH)
    }

    /// An error is the result only if it is the first datagram's.
    fn send(&mut self, this: Outgoing, datagrams: Vec<OutgoingDatagram>) -> SocketResult<u64> {
        let Sender(stream) = self.table.get(&retyped(&this))?;
        let mut sent = 0;
        for datagram in datagrams.iter().take(MAX_BATCH as usize) {
            let to = datagram.remote_address.map(Into::into);
            match stream.send(&self.context, &datagram.data, to) {
                Ok(()) => sent += 1,
                Err(error) if sent == 0 => return Err(code(error).into()),
                Err(_) => break,
            }
        }
        Ok(sent)
    }

    fn subscribe(&mut self, this: Outgoing) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(self.table, retyped::<Sender>(&this))
    }

    async fn drop(&mut self, this: Outgoing) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Sender>(&this))?;
        Ok(())
    }
}

#[async_trait::async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl Pollable for Sender {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl Pollable for Receiver {
    async fn ready(&mut self) {
        self.0.wait_for_datagram().await;
    }
}

fn find<'a>(
    table: &'a mut ResourceTable,
    this: &This,
) -> Result<&'a mut Socket, ResourceTableError> {
    table.get_mut(&retyped(this))
}
