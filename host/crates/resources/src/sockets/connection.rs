//! One TCP connection: a task that moves its bytes, and what a change of label does to it.

use std::io;
use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use difc_monitor::{
    Close, Connect, CutOnRelabel, Event, Guarded, LabelTracker, Object, PeerPermit,
};
use difc_monitor::{Permit, Read, Registered, Status, Subject, Transmit, Unlock};
use difc_policy::Network;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use rustix::io::Errno;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};
use wasmtime_wasi_http::Error as HttpError;

use super::{SocketContext, SocketError};
use crate::network::register;
use crate::streams::{BodyReader, CHUNK_BYTES, Pipe, PipeReader, Sink, Source, StreamError};

/// A window and a chunk in each direction.
const BUFFER_BYTES: usize = 4 * CHUNK_BYTES;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Both streams of a connection. When its last clone is dropped, the connection is closed as a process
/// would close it.
#[derive(Clone)]
pub struct Connection {
    tracker: LabelTracker,
    end: Guarded<Registered<GuestEnd>, Network>,
}

struct GuestEnd {
    transfer: Arc<Transfer>,
    peer: Object<Network>,
    received: Mutex<BodyReader>,
    /// Once set, nothing that the guest does shows at the peer, not even a close (rule 5).
    is_cut: AtomicBool,
}

/// What the guest's end and the task share.
struct Transfer {
    upload: Pipe,
    download: Pipe,
    established: SetOnce<Result<(), SocketError>>,
    /// Ends the connection at once, and so that the peer sees an error.
    reset: CancellationToken,
    /// Ends the connection once all is sent.
    closed: CancellationToken,
    /// Starts the time within which the connection must end.
    abandoned: CancellationToken,
    /// A host that is stopping waits for an abandoned connection, and not for one that a kept instance
    /// holds. None once the connection has ended.
    shutdown: Mutex<Option<(TaskTracker, Option<TaskTrackerToken>)>>,
}

struct Sending<'a>(&'a Transfer);
struct Receiving<'a>(&'a Mutex<BodyReader>);
struct Closing<'a>(&'a GuestEnd);

impl Connection {
    /// Starts to connect to the permit's address.
    pub fn open(
        context: &mut SocketContext<'_>,
        permit: PeerPermit<Connect, SocketAddr>,
    ) -> Result<Self, SocketError> {
        let address = permit.target().at;
        Self::start(context, permit, async move {
            let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address));
            (connected.await).unwrap_or_else(|_| Err(Errno::TIMEDOUT.into()))
        })
    }

    pub fn shut_down(&self, how: Shutdown) {
        let Closing(end) = self.end.unlock_to_close();
        if how != Shutdown::Read {
            let _ = end.transfer.upload.finish(None);
        }
        if how != Shutdown::Write {
            let _dropped_after_the_lock =
                std::mem::replace(&mut *end.received.lock(), BodyReader::new(None));
        }
    }

    pub(super) fn accepted(
        context: &mut SocketContext<'_>,
        permit: PeerPermit<Transmit, ()>,
        stream: TcpStream,
    ) -> Result<Self, SocketError> {
        Self::start(context, permit, async { Ok(stream) })
    }

    /// None while the connection is being made.
    pub(super) fn outcome(&self) -> Option<Result<(), SocketError>> {
        match self.sending() {
            Ok(Sending(transfer)) => transfer.established.get().copied(),
            Err(_) => Some(Err(SocketError::Denied)),
        }
    }

    pub async fn wait_for_outcome(&self) {
        if let Ok(Sending(transfer)) = self.sending() {
            transfer.established.wait().await;
        }
    }

    /// The only way to a connection. The cut is registered before the task starts.
    fn start<E, T>(
        context: &mut SocketContext<'_>,
        permit: PeerPermit<E, T>,
        opening: impl Future<Output = io::Result<TcpStream>> + Send + 'static,
    ) -> Result<Self, SocketError> {
        let charge = (context.memory.charge(BUFFER_BYTES)).ok_or(SocketError::OutOfMemory)?;
        let (upload, to_send) = Pipe::new(None, CHUNK_BYTES);
        let (download, received) = Pipe::new(None, CHUNK_BYTES);
        let transfer = Arc::new(Transfer {
            upload,
            download,
            established: SetOnce::new(),
            reset: CancellationToken::new(),
            closed: CancellationToken::new(),
            abandoned: CancellationToken::new(),
            shutdown: Mutex::new(Some((context.tasks.clone(), None))),
        });
        let (tracker, peer) = (context.tracker.clone(), permit.target().peer.clone());
        let end = GuestEnd {
            transfer: transfer.clone(),
            peer: peer.clone(),
            received: Mutex::new(BodyReader::new(Some(received.boxed_unsync()))),
            is_cut: AtomicBool::new(false),
        };
        let end = peer.guard(register(&tracker, end));
        let timeout = tracker.now().domain().limits.timeout;
        tokio::spawn(async move {
            transfer.run(opening, to_send, timeout).await;
            *transfer.shutdown.lock() = None;
            drop(charge);
        });
        Ok(Self { tracker, end })
    }

    /// How a write goes is the peer's to tell, so this may raise the guest (rule 8).
    fn sending(&self) -> Result<Sending<'_>, Errno> {
        (self.end.unlock::<Status>(&self.tracker, "")).map_err(|_| Errno::ACCESS)
    }

    fn receiving(&self) -> Result<Receiving<'_>, Errno> {
        (self.end.unlock::<Read>(&self.tracker, "")).map_err(|_| Errno::ACCESS)
    }
}

impl Source for Connection {
    fn poll_ready(&mut self, context: &mut Context<'_>, _: usize) -> Poll<()> {
        (self.receiving()).map_or(Poll::Ready(()), |open| open.0.lock().poll_ready(context))
    }

    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        self.receiving()?.0.lock().read(size)
    }
}

impl Sink for Connection {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        (self.sending()).map_or(Poll::Ready(()), |open| open.0.upload.poll_room(context))
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        (self.sending()?.0.upload.has_room()).map_err(|_| StreamError::Closed)
    }

    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        (self.sending()?.0.upload.write(bytes)).map_err(|_| StreamError::Closed)
    }
}

impl CutOnRelabel for GuestEnd {
    /// If the guest has finished sending, the host reads the rest for it. Otherwise the peer gets a
    /// reset, so that it cannot take half a message for a whole one.
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if subject.may_write_to(&self.peer) || self.is_cut.swap(true, SeqCst) {
            return;
        }
        let transfer = &self.transfer;
        transfer.download.hide_reader(subject.domain().limits.drain);
        transfer.abandon();
        if !transfer.upload.is_ended() {
            transfer.reset.cancel();
            transfer.upload.abort(HttpError::HttpRequestDenied);
            subject.deny(Event::CutSocket(self.peer.clone()));
        }
    }
}

impl Drop for GuestEnd {
    fn drop(&mut self) {
        if !self.is_cut.load(SeqCst) {
            let _ = self.transfer.upload.finish(None);
            self.transfer.closed.cancel();
            self.transfer.abandon();
        }
    }
}

impl<'a> Unlock<'a, Status, Network> for &'a GuestEnd {
    type Open = Sending<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Status>) -> Sending<'a> {
        Sending(&self.transfer)
    }
}

impl<'a> Unlock<'a, Read, Network> for &'a GuestEnd {
    type Open = Receiving<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Read>) -> Receiving<'a> {
        Receiving(&self.received)
    }
}

impl<'a> Unlock<'a, Close, Network> for &'a GuestEnd {
    type Open = Closing<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Close>) -> Closing<'a> {
        Closing(self)
    }
}

impl Transfer {
    fn abandon(&self) {
        if let Some((tasks, token)) = &mut *self.shutdown.lock() {
            *token = Some(tasks.token());
        }
        self.abandoned.cancel();
    }

    async fn run(
        &self,
        opening: impl Future<Output = io::Result<TcpStream>>,
        to_send: PipeReader,
        timeout: Duration,
    ) {
        let opened = self.reset.run_until_cancelled(opening).await;
        let opened = opened.map_or(Err(SocketError::Denied), |opened| Ok(opened?));
        let _ = (self.established).set(opened.as_ref().map(drop).map_err(|error| *error));
        if let Ok(mut stream) = opened {
            let _ = stream.set_nodelay(true);
            let _ = rustix::net::sockopt::set_socket_keepalive(&stream, true);
            let (reading, writing) = stream.split();
            let receiving = self.closed.run_until_cancelled(self.receive(reading));
            let both = async { tokio::join!(self.send(to_send, writing), receiving).0 };
            let given_up = async {
                self.abandoned.cancelled().await;
                tokio::time::sleep(timeout).await;
            };
            let is_whole = tokio::select! {
                biased;
                () = self.reset.cancelled() => false,
                sent = both => sent.is_ok(),
                () = given_up => false,
            };
            if !is_whole {
                let _ = rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO));
            }
        }
        self.upload.abort(HttpError::ConnectionTerminated);
        self.download.abort(match self.reset.is_cancelled() {
            true => HttpError::HttpRequestDenied,
            false => HttpError::ConnectionTerminated,
        });
    }

    async fn send(&self, mut chunks: PipeReader, mut stream: WriteHalf<'_>) -> io::Result<()> {
        while let Some(frame) = chunks.frame().await {
            let chunk = frame.map_err(|_| Errno::CONNABORTED)?.into_data();
            stream.write_all(&chunk.unwrap_or_default()).await?;
        }
        stream.shutdown().await
    }

    async fn receive(&self, mut stream: ReadHalf<'_>) {
        loop {
            self.download.room().await;
            let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
            let passed = match stream.read_buf(&mut chunk).await {
                Ok(0) => return drop(self.download.finish(None)),
                // A short chunk must not keep a long buffer, which nothing is charged for.
                Ok(..CHUNK_BYTES) => self.download.write(Bytes::copy_from_slice(&chunk)).is_ok(),
                Ok(_) => self.download.write(chunk.freeze()).is_ok(),
                Err(_) => false,
            };
            if !passed {
                self.download.abort(HttpError::ConnectionTerminated);
                return;
            }
        }
    }
}
