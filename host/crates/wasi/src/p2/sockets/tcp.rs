//! `wasi:sockets/tcp`, in which each step is first started and then finished.

use difc_resources::sockets::{Connection, TcpSocket};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress};
use wasmtime_wasi::p2::bindings::sockets::tcp::{self, ShutdownType};
use wasmtime_wasi::p2::bindings::sockets::tcp_create_socket;
use wasmtime_wasi::p2::{
    self, DynInputStream, DynOutputStream, DynPollable, Network, Pollable, SocketResult, subscribe,
};

use super::{SocketsView, code, from_wasi, options, to_wasi};
use crate::link::retyped;
use crate::p2::io::{input, output};

struct Socket {
    socket: TcpSocket,
    /// The step that has been started, and that the guest has yet to finish.
    started: Option<Step>,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Bind,
    Listen,
    Connect,
}

type This = Resource<p2::TcpSocket>;
type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;

impl tcp_create_socket::Host for SocketsView<'_> {
    fn create_tcp_socket(&mut self, family: IpAddressFamily) -> SocketResult<This> {
        push(self.table, TcpSocket::new(from_wasi(family)))
    }
}

impl tcp::Host for SocketsView<'_> {}

impl tcp::HostTcpSocket for SocketsView<'_> {
    async fn start_bind(
        &mut self,
        this: This,
        _: Resource<Network>,
        address: IpSocketAddress,
    ) -> SocketResult<()> {
        let bind = |socket: &mut TcpSocket| socket.bind(&self.context, address.into());
        find(self.table, &this)?.start(Step::Bind, bind)
    }

    fn finish_bind(&mut self, this: This) -> SocketResult<()> {
        find(self.table, &this)?.finish(Step::Bind)
    }

    async fn start_listen(&mut self, this: This) -> SocketResult<()> {
        find(self.table, &this)?.start(Step::Listen, |socket| socket.listen(&self.context))
    }

    fn finish_listen(&mut self, this: This) -> SocketResult<()> {
        find(self.table, &this)?.finish(Step::Listen)
    }

    fn start_connect(
        &mut self,
        this: This,
        _: Resource<Network>,
        address: IpSocketAddress,
    ) -> SocketResult<()> {
        let connect = |socket: &mut TcpSocket| socket.connect(&mut self.context, address.into());
        find(self.table, &this)?.start(Step::Connect, connect)
    }

    fn finish_connect(&mut self, this: This) -> SocketResult<(Input, Output)> {
        let Socket { socket, started } = find(self.table, &this)?;
        if *started != Some(Step::Connect) {
            return Err(ErrorCode::NotInProgress.into());
        }
        let outcome = socket.finish_connecting().ok_or(ErrorCode::WouldBlock)?;
        *started = None;
        push_streams(self.table, outcome.map_err(code)?)
    }

    fn accept(&mut self, this: This) -> SocketResult<(This, Input, Output)> {
        let accepted = find(self.table, &this)?
            .settled()?
            .accept(&mut self.context);
        let accepted = accepted.map_err(code)?.ok_or(ErrorCode::WouldBlock)?;
        let connection = accepted.connection().map_err(code)?.clone();
        let (input, output) = push_streams(self.table, connection)?;
        Ok((push(self.table, accepted)?, input, output))
    }

    fn shutdown(&mut self, this: This, how: ShutdownType) -> SocketResult<()> {
        let socket = find(self.table, &this)?.settled()?;
        socket.connection().map_err(code)?.shut_down(how.into());
        Ok(())
    }

    fn local_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        let socket = &find(self.table, &this)?.socket;
        Ok(socket.local_address().map_err(code)?.into())
    }

    fn remote_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        let socket = find(self.table, &this)?.settled()?;
        Ok(socket.remote_address().map_err(code)?.into())
    }

    fn is_listening(&mut self, this: This) -> wasmtime::Result<bool> {
        Ok(find(self.table, &this)?.socket.is_listening())
    }

    fn address_family(&mut self, this: This) -> wasmtime::Result<IpAddressFamily> {
        Ok(to_wasi(find(self.table, &this)?.socket.family()))
    }

    fn set_listen_backlog_size(&mut self, _: This, size: u64) -> SocketResult<()> {
        match size {
            0 => Err(ErrorCode::InvalidArgument.into()),
            _ => Ok(()),
        }
    }

    fn keep_alive_enabled(&mut self, this: This) -> SocketResult<bool> {
        Ok(find(self.table, &this)?.socket.options.keeps_alive)
    }

    fn set_keep_alive_enabled(&mut self, this: This, value: bool) -> SocketResult<()> {
        find(self.table, &this)?.socket.options.keeps_alive = value;
        Ok(())
    }

    options! {
        keep_alive_idle_time, set_keep_alive_idle_time: idle_nanoseconds as u64;
        keep_alive_interval, set_keep_alive_interval: interval_nanoseconds as u64;
        keep_alive_count, set_keep_alive_count: probes as u32;
        hop_limit, set_hop_limit: hops as u8;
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

impl Socket {
    fn start(
        &mut self,
        step: Step,
        start: impl FnOnce(&mut TcpSocket) -> Result<(), difc_resources::sockets::SocketError>,
    ) -> SocketResult<()> {
        if self.started.is_some() {
            return Err(ErrorCode::ConcurrencyConflict.into());
        }
        start(&mut self.socket).map_err(code)?;
        self.started = Some(step);
        Ok(())
    }

    fn finish(&mut self, step: Step) -> SocketResult<()> {
        let started = self.started.take_if(|started| *started == step);
        Ok(started.map(drop).ok_or(ErrorCode::NotInProgress)?)
    }

    /// The socket, if no step is under way.
    fn settled(&self) -> Result<&TcpSocket, ErrorCode> {
        (self.started.is_none().then_some(&self.socket)).ok_or(ErrorCode::InvalidState)
    }
}

#[async_trait::async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {
        if self.started != Some(Step::Listen) {
            self.socket.ready().await;
        }
    }
}

fn find<'a>(
    table: &'a mut ResourceTable,
    this: &This,
) -> Result<&'a mut Socket, wasmtime::component::ResourceTableError> {
    table.get_mut(&retyped(this))
}

fn push(table: &mut ResourceTable, socket: TcpSocket) -> SocketResult<This> {
    let started = None;
    Ok(retyped(&table.push(Socket { socket, started })?))
}

fn push_streams(
    table: &mut ResourceTable,
    connection: Connection,
) -> SocketResult<(Input, Output)> {
    let input = table.push(input(connection.clone()))?;
    Ok((input, table.push(output(connection))?))
}
