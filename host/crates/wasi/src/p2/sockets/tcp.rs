//! The states of a `tcp-socket`.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use difc_monitor::{CutOnRelabel, LabelTracker, Object, Read, Status, Subject};
use difc_policy::Transport;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress};
use wasmtime_wasi::p2::bindings::sockets::tcp::{self, ShutdownType};
use wasmtime_wasi::p2::bindings::sockets::tcp_create_socket;
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, DynPollable, Network, Pollable, SocketResult, TcpSocket,
    subscribe,
};

use super::connection::Connection;
use super::{Options, local, made_up_port, options, remote, unspecified};
use crate::Guest;
use crate::link::retyped;

struct Socket {
    family: IpAddressFamily,
    options: Options,
    local: Option<SocketAddr>,
    state: State,
    /// The step that has been started, and that the guest has yet to finish.
    started: Option<Step>,
}

enum State {
    Idle,
    Listening(Listening),
    Connected(Connection, SocketAddr),
    Closed,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Bind,
    Listen,
    Connect,
}

struct Listening {
    listener: Arc<TcpListener>,
    tracker: LabelTracker,
    next: Arc<Waiting>,
}

/// A connection that was taken while the guest waited, and that it has yet to accept.
struct Waiting {
    peers: Object<difc_policy::Network>,
    taken: Mutex<Option<io::Result<(TcpStream, SocketAddr)>>>,
}

type This = Resource<TcpSocket>;
type Streams = (Resource<DynInputStream>, Resource<DynOutputStream>);

impl tcp_create_socket::Host for Guest {
    fn create_tcp_socket(&mut self, family: IpAddressFamily) -> SocketResult<This> {
        Ok(retyped(&self.table.push(Socket {
            family,
            options: Options::default(),
            local: None,
            state: State::Idle,
            started: None,
        })?))
    }
}

impl tcp::Host for Guest {}

impl tcp::HostTcpSocket for Guest {
    async fn start_bind(
        &mut self,
        this: This,
        _: Resource<Network>,
        address: IpSocketAddress,
    ) -> SocketResult<()> {
        let socket = self.tcp(&this)?.idle()?;
        let address = match (socket.local, local(socket.family, address)?) {
            (Some(_), _) => return Err(ErrorCode::InvalidState.into()),
            (None, address) if address.port() == 0 => made_up_port(address.ip()),
            (None, address) => *self
                .subject()
                .listen(Transport::Tcp, address)
                .map_err(super::denied)?
                .0
                .target(),
        };
        let socket = self.tcp(&this)?;
        (socket.local, socket.started) = (Some(address), Some(Step::Bind));
        Ok(())
    }

    fn finish_bind(&mut self, this: This) -> SocketResult<()> {
        self.tcp(&this)?.finish(Step::Bind)
    }

    async fn start_listen(&mut self, this: This) -> SocketResult<()> {
        let address = self
            .tcp(&this)?
            .idle()?
            .local
            .ok_or(ErrorCode::InvalidState)?;
        let subject = self.subject();
        let (permit, peers) = subject
            .listen(Transport::Tcp, address)
            .map_err(super::denied)?;
        let next = Arc::new(Waiting {
            peers,
            taken: Mutex::new(None),
        });
        self.tracker.register(Arc::clone(&next), &subject);
        let listening = Listening {
            listener: self
                .host
                .listeners
                .tcp(permit)
                .ok_or(ErrorCode::AddressNotBindable)?,
            tracker: self.tracker.clone(),
            next,
        };
        let socket = self.tcp(&this)?;
        (socket.state, socket.started) = (State::Listening(listening), Some(Step::Listen));
        Ok(())
    }

    fn finish_listen(&mut self, this: This) -> SocketResult<()> {
        self.tcp(&this)?.finish(Step::Listen)
    }

    fn start_connect(
        &mut self,
        this: This,
        _: Resource<Network>,
        address: IpSocketAddress,
    ) -> SocketResult<()> {
        let address = remote(self.tcp(&this)?.idle()?.family, address)?;
        let (_, peer) = self.reach(Transport::Tcp, address)?;
        // TCP answers every write, so to connect is to look at the peer (rule 8).
        let _looked = self
            .tracker
            .access::<Status>(&peer, "")
            .map_err(super::denied)?;
        let permit = self.subject().keep_sending(&peer).map_err(super::denied)?;
        let connection = self.connect(permit, peer, address)?;
        let socket = self.tcp(&this)?;
        socket
            .local
            .get_or_insert(made_up_port(unspecified(socket.family)));
        (socket.state, socket.started) =
            (State::Connected(connection, address), Some(Step::Connect));
        Ok(())
    }

    fn finish_connect(&mut self, this: This) -> SocketResult<Streams> {
        let socket = self.tcp(&this)?;
        let (State::Connected(connection, _), Some(Step::Connect)) =
            (&socket.state, socket.started)
        else {
            return Err(ErrorCode::NotInProgress.into());
        };
        let (outcome, connection) = (
            connection.outcome().ok_or(ErrorCode::WouldBlock)?,
            connection.clone(),
        );
        socket.started = None;
        outcome.inspect_err(|_| socket.state = State::Closed)?;
        self.hand_out_streams(&connection)
    }

    fn accept(
        &mut self,
        this: This,
    ) -> SocketResult<(This, Resource<DynInputStream>, Resource<DynOutputStream>)> {
        let socket = self.tcp(&this)?;
        let (State::Listening(listening), None) = (&mut socket.state, socket.started) else {
            return Err(ErrorCode::InvalidState.into());
        };
        let _looked = listening
            .tracker
            .access::<Read>(&listening.next.peers, "")
            .map_err(super::denied)?;
        let permit = listening
            .tracker
            .now()
            .keep_sending(&listening.next.peers)
            .map_err(super::denied)?;
        let _ = listening.poll(&mut Context::from_waker(Waker::noop()));
        let (stream, address) = listening
            .next
            .taken
            .lock()
            .take()
            .ok_or(ErrorCode::WouldBlock)??;
        let (peers, family, options) =
            (listening.next.peers.clone(), socket.family, socket.options);
        let local = stream.local_addr().ok();
        let connection = self.adopt(permit, peers, stream)?;
        let (input, output) = self.hand_out_streams(&connection)?;
        let accepted = self.table.push(Socket {
            family,
            options,
            local,
            state: State::Connected(connection, address),
            started: None,
        })?;
        Ok((retyped(&accepted), input, output))
    }

    fn shutdown(&mut self, this: This, how: ShutdownType) -> SocketResult<()> {
        let (connection, _) = self.tcp(&this)?.connected()?;
        if !matches!(how, ShutdownType::Receive) {
            connection.stop_sending();
        }
        if !matches!(how, ShutdownType::Send) {
            connection.stop_receiving();
        }
        Ok(())
    }

    fn local_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        Ok(self
            .tcp(&this)?
            .local
            .ok_or(ErrorCode::InvalidState)?
            .into())
    }

    fn remote_address(&mut self, this: This) -> SocketResult<IpSocketAddress> {
        Ok(self.tcp(&this)?.connected()?.1.into())
    }

    fn is_listening(&mut self, this: This) -> wasmtime::Result<bool> {
        Ok(matches!(self.tcp(&this)?.state, State::Listening(_)))
    }

    fn address_family(&mut self, this: This) -> wasmtime::Result<IpAddressFamily> {
        Ok(self.tcp(&this)?.family)
    }

    fn set_listen_backlog_size(&mut self, _: This, size: u64) -> SocketResult<()> {
        match size {
            0 => Err(ErrorCode::InvalidArgument.into()),
            _ => Ok(()),
        }
    }

    fn keep_alive_enabled(&mut self, this: This) -> SocketResult<bool> {
        Ok(self.tcp(&this)?.options.keeps_alive)
    }

    fn set_keep_alive_enabled(&mut self, this: This, value: bool) -> SocketResult<()> {
        self.tcp(&this)?.options.keeps_alive = value;
        Ok(())
    }

    options! { TcpSocket, tcp:
        keep_alive_idle_time, set_keep_alive_idle_time: idle_nanoseconds as u64;
        keep_alive_interval, set_keep_alive_interval: interval_nanoseconds as u64;
        keep_alive_count, set_keep_alive_count: probes as u32;
        hop_limit, set_hop_limit: hops as u8;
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

impl Guest {
    fn tcp(&mut self, this: &This) -> Result<&mut Socket, wasmtime::component::ResourceTableError> {
        self.table.get_mut(&retyped(this))
    }

    fn hand_out_streams(&mut self, connection: &Connection) -> SocketResult<Streams> {
        Ok((
            self.table
                .push::<DynInputStream>(Box::new(connection.clone()))?,
            self.table
                .push::<DynOutputStream>(Box::new(connection.sending()))?,
        ))
    }
}

impl Socket {
    fn idle(&self) -> SocketResult<&Self> {
        match (&self.state, self.started) {
            (State::Idle, None) => Ok(self),
            (_, None) => Err(ErrorCode::InvalidState.into()),
            (_, Some(_)) => Err(ErrorCode::ConcurrencyConflict.into()),
        }
    }

    fn connected(&self) -> SocketResult<(&Connection, SocketAddr)> {
        match (&self.state, self.started) {
            (State::Connected(connection, address), None) => Ok((connection, *address)),
            _ => Err(ErrorCode::InvalidState.into()),
        }
    }

    fn finish(&mut self, step: Step) -> SocketResult<()> {
        let started = self.started.take_if(|started| *started == step);
        started
            .map(drop)
            .ok_or_else(|| ErrorCode::NotInProgress.into())
    }
}

impl Listening {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let Waiting { peers, taken } = &*self.next;
        let may_take =
            self.tracker.access::<Read>(peers, "").is_ok() && self.tracker.now().may_reach(peers);
        if may_take && taken.lock().is_none() {
            *taken.lock() = Some(ready!(self.listener.poll_accept(context)));
        }
        Poll::Ready(())
    }
}

impl CutOnRelabel for Waiting {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        self.taken
            .lock()
            .take_if(|_| !subject.may_reach(&self.peers));
    }
}

#[async_trait::async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {
        match (&mut self.state, self.started) {
            (State::Connected(connection, _), _) => connection.wait_for_outcome().await,
            (State::Listening(listening), None) => poll_fn(|context| listening.poll(context)).await,
            _ => {}
        }
    }
}
