//! `tcp-socket`.

use std::net::Shutdown;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use difc_resources::sockets::{Connection, SocketError, SocketOptions, TcpSocket};
use difc_resources::streams::{Sink, Source, StreamError};
use parking_lot::Mutex;
use wasmtime::component::{Accessor, Destination, LinkerInstance, Resource};
use wasmtime::component::{StreamProducer, StreamReader, StreamResult};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p3::bindings::sockets::types::{ErrorCode, IpAddressFamily, IpSocketAddress};

use super::{address, code, from_wasi, options, to_wasi};
use crate::Guest;
use crate::link::{function, resource, waiting};
use crate::p2::sockets::view;
use crate::p3::streams::{Ended, Outcome, open, outcome, pipe, resolved};
use crate::tasks::with_guest;

/// Shared with its stream of clients, which may outlast the handle.
#[derive(Clone)]
pub(crate) struct Tcp(Arc<Mutex<State>>);

struct State {
    socket: TcpSocket,
    is_connecting: bool,
    has_sent: bool,
    has_received: bool,
}

/// One direction of a connection, which is shut down when the guest drops its stream.
struct Half(Connection, Shutdown);

type This = Resource<Tcp>;
type Store<'a> = StoreContextMut<'a, Guest>;

#[rustfmt::skip]
pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<Tcp>(types, "tcp-socket")?;
    let name = |method| format!("[method]tcp-socket.{method}");
    function!(types, "[static]tcp-socket.create", |guest, family: IpAddressFamily| {
        Ok::<_, ErrorCode>(guest.table.push(Tcp::new(TcpSocket::new(from_wasi(family))))?)
    })?;
    function!(types, &name("bind"), |guest, this: This, at: IpSocketAddress| {
        let own = guest.table.get(&this)?.clone();
        own.0.lock().socket.bind(&view(guest).context, at.into()).map_err(code)
    })?;
    waiting!(types, &name("connect"), async |accessor, this: This, to: IpSocketAddress| {
        let own = with_guest(accessor, |guest| guest.table.get(&this).cloned())?;
        (own.connect(accessor, to).await.map_err(code),)
    })?;
    types.func_wrap(&name("listen"), |store, (this,)| Ok((listen(store, &this)?,)))?;
    types.func_wrap(&name("send"), |store, (this, data)| Ok((send(store, &this, data)?,)))?;
    types.func_wrap(&name("receive"), |store, (this,)| Ok((receive(store, &this)?,)))?;
    function!(types, &name("get-local-address"), |guest, this: This| {
        address(guest.table.get(&this)?.0.lock().socket.local_address())
    })?;
    function!(types, &name("get-remote-address"), |guest, this: This| {
        address(guest.table.get(&this)?.0.lock().settled().and_then(TcpSocket::remote_address))
    })?;
    function!(types, &name("get-is-listening"), |guest, this: This| {
        guest.table.get(&this)?.0.lock().socket.is_listening()
    })?;
    function!(types, &name("get-address-family"), |guest, this: This| {
        to_wasi(guest.table.get(&this)?.0.lock().socket.family())
    })?;
    function!(types, &name("set-listen-backlog-size"), |_guest, _this: This, size: u64| {
        (size > 0).then_some(()).ok_or(ErrorCode::InvalidArgument)
    })?;
    function!(types, &name("get-keep-alive-enabled"), |guest, this: This| {
        Ok::<_, ErrorCode>(guest.table.get(&this)?.options(|options| options.keeps_alive))
    })?;
    function!(types, &name("set-keep-alive-enabled"), |guest, this: This, value: bool| {
        guest.table.get(&this)?.options(|options| options.keeps_alive = value);
        Ok::<_, ErrorCode>(())
    })?;
    options! { types, "tcp-socket", options;
        "keep-alive-idle-time": idle_nanoseconds as u64;
        "keep-alive-interval": interval_nanoseconds as u64;
        "keep-alive-count": probes as u32;
        "hop-limit": hops as u8;
        "receive-buffer-size": receive_bytes as u64;
        "send-buffer-size": send_bytes as u64;
    }
    Ok(())
}

fn listen(mut store: Store<'_>, this: &This) -> Result<Result<StreamReader<This>, ErrorCode>> {
    let guest = store.data_mut();
    let own = guest.table.get(this)?.clone();
    if let Err(error) = own.0.lock().socket.listen(&view(guest).context) {
        return Ok(Err(code(error)));
    }
    // A stream is read when it is made.
    let _ = (own.0.lock().socket).poll_client(&mut Context::from_waker(Waker::noop()));
    Ok(Ok(StreamReader::new(&mut store, own)?))
}

fn send(
    mut store: Store<'_>,
    this: &This,
    mut data: StreamReader<u8>,
) -> Result<Outcome<ErrorCode>> {
    match store.data().table.get(this)?.half(Shutdown::Write) {
        Ok(mut half) => {
            // How a write goes is the peer's to tell, so this too is a read.
            let _ = half.has_room();
            let ending = pipe(&mut store, data, half)?;
            outcome(store, ending, |end| {
                failure(end).or(Some(ErrorCode::ConnectionBroken))
            })
        }
        Err(error) => {
            data.close(&mut store)?;
            resolved(store, Err(code(error)))
        }
    }
}

fn receive(mut store: Store<'_>, this: &This) -> Result<(StreamReader<u8>, Outcome<ErrorCode>)> {
    Ok(match store.data().table.get(this)?.half(Shutdown::Read) {
        Ok(mut half) => {
            // A stream is read when it is made.
            let _ = Source::poll_ready(&mut half, &mut Context::from_waker(Waker::noop()), 0);
            let (stream, ending) = open(&mut store, half)?;
            (stream, outcome(store, ending, failure)?)
        }
        Err(error) => (
            open(&mut store, Ended(None))?.0,
            resolved(store, Err(code(error)))?,
        ),
    })
}

fn failure(end: StreamError) -> Option<ErrorCode> {
    match end {
        StreamError::Failed(cause) => Some(cause.into()),
        _ => None,
    }
}

impl Tcp {
    fn new(socket: TcpSocket) -> Self {
        Self(Arc::new(Mutex::new(State {
            socket,
            is_connecting: false,
            has_sent: false,
            has_received: false,
        })))
    }

    fn options<R>(&self, act: impl FnOnce(&mut SocketOptions) -> R) -> R {
        act(&mut self.0.lock().socket.options)
    }

    /// If the guest cancels this, the socket is of no more use.
    async fn connect(
        &self,
        accessor: &Accessor<Guest>,
        to: IpSocketAddress,
    ) -> Result<(), SocketError> {
        let connection = with_guest(accessor, |guest| {
            let mut state = self.0.lock();
            state.socket.connect(&mut view(guest).context, to.into())?;
            state.is_connecting = true;
            state.socket.connection().cloned()
        })?;
        connection.wait_for_outcome().await;
        let mut state = self.0.lock();
        state.is_connecting = false;
        let outcome = state.socket.finish_connecting();
        outcome.unwrap_or(Err(SocketError::InvalidState)).map(drop)
    }

    /// Each direction can be had once.
    fn half(&self, direction: Shutdown) -> Result<Half, SocketError> {
        let mut state = self.0.lock();
        let connection = state.settled()?.connection()?.clone();
        let is_taken = match direction {
            Shutdown::Read => &mut state.has_received,
            _ => &mut state.has_sent,
        };
        match std::mem::replace(is_taken, true) {
            true => Err(SocketError::InvalidState),
            false => Ok(Half(connection, direction)),
        }
    }
}

impl State {
    fn settled(&self) -> Result<&TcpSocket, SocketError> {
        (!self.is_connecting)
            .then_some(&self.socket)
            .ok_or(SocketError::InvalidState)
    }
}

/// The clients of a listener. The stream ends when the guest may accept no more of them.
impl StreamProducer<Guest> for Tcp {
    type Item = This;
    type Buffer = Option<This>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut store: Store<'a>,
        mut destination: Destination<'a, This, Option<This>>,
        is_cancelled: bool,
    ) -> Poll<Result<StreamResult>> {
        let socket = &self.0.lock().socket;
        match socket.poll_client(context) {
            Poll::Pending if is_cancelled => return Poll::Ready(Ok(StreamResult::Cancelled)),
            Poll::Pending => return Poll::Pending,
            Poll::Ready(()) if destination.remaining(&mut store) == Some(0) => {
                return Poll::Ready(Ok(StreamResult::Completed));
            }
            Poll::Ready(()) => {}
        }
        let guest = store.data_mut();
        match socket.accept(&mut view(guest).context) {
            Ok(Some(client)) => destination.set_buffer(Some(guest.table.push(Self::new(client))?)),
            Err(SocketError::Denied) => return Poll::Ready(Ok(StreamResult::Dropped)),
            // One client that was lost does not end the stream.
            Ok(None) | Err(_) => {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(StreamResult::Completed))
    }
}

impl Source for Half {
    fn poll_ready(&mut self, context: &mut Context<'_>, wanted: usize) -> Poll<()> {
        Source::poll_ready(&mut self.0, context, wanted)
    }

    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        self.0.read(size)
    }
}

impl Sink for Half {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        Sink::poll_ready(&mut self.0, context)
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        self.0.has_room()
    }

    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.0.write(bytes)
    }
}

impl Drop for Half {
    fn drop(&mut self) {
        self.0.shut_down(self.1);
    }
}
