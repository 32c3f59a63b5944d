//! `udp-socket` and its two streams.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;

use difc_policy::Transport;
use wasmtime::component::{Resource, ResourceTableError};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress};
use wasmtime_wasi::p2::bindings::sockets::udp::{
    self, IncomingDatagram, IncomingDatagramStream, OutgoingDatagram, OutgoingDatagramStream,
};
use wasmtime_wasi::p2::bindings::sockets::udp_create_socket;
use wasmtime_wasi::p2::{DynPollable, Network, Pollable, SocketResult, UdpSocket, subscribe};

use super::datagrams::{Datagrams, MAX_DATAGRAM_BYTES};
use super::{Options, local, made_up_port, options, remote};
use crate::Guest;
use crate::link::retyped;

/// Datagrams in one call.
const MAX_BATCH: u64 = 16;

struct Socket {
    family: IpAddressFamily,
    options: Options,
    local: Option<SocketAddr>,
    is_binding: bool,
    remote: Option<SocketAddr>,
    datagrams: Arc<Datagrams>,
}

#[derive(Clone)]
struct Stream {
    family: IpAddressFamily,
    /// If set, the only address that it talks with.
    remote: Option<SocketAddr>,
    datagrams: Arc<Datagrams>,
}

struct Incoming(Stream);
struct Outgoing(Stream);

type This = Resource<UdpSocket>;

impl udp_create_socket::Host for Guest {
    async fn create_udp_socket(&mut self, family: IpAddressFamily) -> SocketResult<This> {
        Ok(retyped(&self.table.push(Socket {
            family,
            options: Options::default(),
            local: None,
            is_binding: false,
            remote: None,
            datagrams: Datagrams::new(&self.tracker),
        })?))
    }
}

impl udp::Host for Guest {}

impl udp::HostUdpSocket for Guest {
    async fn start_bind(
        &mut self,
        this: This,
        _: Resource<Network>,
        address: IpSocketAddress,
    ) -> SocketResult<()> {
        let socket = self.udp(&this)?;
        let address = match (socket.local, local(socket.family, address)?) {
            (Some(_), _) => return Err(ErrorCode::InvalidState.into()),
            (None, address) if address.port() == 0 => made_up_port(address.ip()),
            (None, address) => {
                let (permit, peers) = self
                    .subject()
                    .listen(Transport::Udp, address)
                    .map_err(super::denied)?;
                let address = *permit.target();
                let listener = self
                    .host
                    .listeners
                    .udp(permit)
                    .ok_or(ErrorCode::AddressNotBindable)?;
                self.udp(&this)?.datagrams.listen(peers, listener);
                address
            }
        };
        let socket = self.udp(&this)?;
        (socket.local, socket.is_binding) = (Some(address), true);
        Ok(())
    }

    fn finish_bind(&mut self, this: This) -> SocketResult<()> {
        match std::mem::take(&mut self.udp(&this)?.is_binding) {
            true => Ok(()),
            false => Err(ErrorCode::NotInProgress.into()),
        }
    }

    async fn stream(
        &mut self,
        this: This,
        address: Option<IpSocketAddress>,
    ) -> SocketResult<(
        Resource<IncomingDatagramStream>,
        Resource<OutgoingDatagramStream>,
    )> {
        let socket = self.udp(&this)?;
        if socket.local.is_none() || socket.is_binding {
            return Err(ErrorCode::InvalidState.into());
        }
        socket.remote = address
            .map(|address| remote(socket.family, address))
            .transpose()?;
        let stream = Stream {
            family: socket.family,
            remote: socket.remote,
            datagrams: socket.datagrams.clone(),
        };
        let incoming = self.table.push(Incoming(stream.clone()))?;
        Ok((
            retyped(&incoming),
            retyped(&self.table.push(Outgoing(stream))?),
        ))
    }

    fn local_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        Ok(self
            .udp(&this)?
            .local
            .ok_or(ErrorCode::InvalidState)?
            .into())
    }

    fn remote_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        Ok(self
            .udp(&this)?
            .remote
            .ok_or(ErrorCode::InvalidState)?
            .into())
    }

    fn address_family(&mut self, this: This) -> wasmtime::Result<IpAddressFamily> {
        Ok(self.udp(&this)?.family)
    }

    options! { UdpSocket, udp:
        unicast_hop_limit, set_unicast_hop_limit: hops as u8;
        receive_buffer_size, set_receive_buffer_size: receive_bytes as u64;
        send_buffer_size, set_send_buffer_size: send_bytes as u64;
    }

    fn subscribe(&mut self, this: This) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(&mut self.table, retyped::<Socket>(&this))
    }

    fn drop(&mut self, this: This) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Socket>(&this))?;
        Ok(())
    }
}

impl udp::HostIncomingDatagramStream for Guest {
    fn receive(
        &mut self,
        this: Resource<IncomingDatagramStream>,
        most: u64,
    ) -> SocketResult<Vec<IncomingDatagram>> {
        let Incoming(stream) = self.table.get(&retyped(&this))?;
        let (mut received, mut room) = (Vec::new(), vec![0; 1 << 16]);
        for _ in 0..most.min(MAX_BATCH) {
            match stream.datagrams.receive(&mut room).map_err(super::denied)? {
                Some((data, from)) if stream.remote.is_none_or(|only| only == from) => {
                    received.push(IncomingDatagram {
                        data,
                        remote_address: from.into(),
                    });
                }
                Some(_) => {}
                None => break,
            }
        }
        Ok(received)
    }

    fn subscribe(
        &mut self,
        this: Resource<IncomingDatagramStream>,
    ) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(&mut self.table, retyped::<Incoming>(&this))
    }

    fn drop(&mut self, this: Resource<IncomingDatagramStream>) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Incoming>(&this))?;
        Ok(())
    }
}

impl udp::HostOutgoingDatagramStream for Guest {
    fn check_send(&mut self, _: Resource<OutgoingDatagramStream>) -> SocketResult<u64> {
        Ok(MAX_BATCH)
    }

    /// An error is the result only if it is the first datagram's.
    fn send(
        &mut self,
        this: Resource<OutgoingDatagramStream>,
        datagrams: Vec<OutgoingDatagram>,
    ) -> SocketResult<u64> {
        let Outgoing(stream) = self.table.get(&retyped(&this))?;
        let mut sent = 0;
        for datagram in datagrams.iter().take(MAX_BATCH as usize) {
            match self.send_one(stream, datagram) {
                Ok(()) => sent += 1,
                Err(error) if sent == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(sent)
    }

    fn subscribe(
        &mut self,
        this: Resource<OutgoingDatagramStream>,
    ) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(&mut self.table, retyped::<Outgoing>(&this))
    }

    async fn drop(&mut self, this: Resource<OutgoingDatagramStream>) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Outgoing>(&this))?;
        Ok(())
    }
}

impl Guest {
    fn udp(&mut self, this: &This) -> Result<&mut Socket, ResourceTableError> {
        self.table.get_mut(&retyped(this))
    }

    fn send_one(&self, stream: &Stream, datagram: &OutgoingDatagram) -> SocketResult<()> {
        let named = datagram
            .remote_address
            .map(|address| remote(stream.family, address))
            .transpose()?;
        let to = named
            .or(stream.remote)
            .filter(|to| stream.remote.is_none_or(|only| only == *to));
        let to = to.ok_or(ErrorCode::InvalidArgument)?;
        if datagram.data.len() > MAX_DATAGRAM_BYTES {
            return Err(ErrorCode::DatagramTooLarge.into());
        }
        stream
            .datagrams
            .send(&datagram.data, to, || self.reach(Transport::Udp, to))
    }
}

#[async_trait::async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl Pollable for Outgoing {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl Pollable for Incoming {
    async fn ready(&mut self) {
        poll_fn(|context| self.0.datagrams.poll_ready(context)).await;
    }
}
