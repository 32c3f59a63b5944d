//! One TCP connection: a task that moves its bytes, and what a change of label does to it.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use difc_monitor::{
    Connect, CutOnRelabel, Effect, Event, LabelTracker, Object, Permit, Read, Status, Subject,
};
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
use wasmtime_wasi::p2::bindings::sockets::network::ErrorCode;
use wasmtime_wasi::p2::{
    InputStream, OutputStream, Pollable, SocketResult, StreamError, StreamResult,
};
use wasmtime_wasi_http::Error as HttpError;

use crate::Guest;
use crate::p2::io::within_permit;
use crate::p2::io::{failure, stream_error};
use difc_resources::streams::BodyReader;
use difc_resources::streams::{Pipe, PipeReader};

const CHUNK_BYTES: usize = 64 << 10;
/// A window and a chunk in each direction.
const BUFFER_BYTES: usize = 4 * CHUNK_BYTES;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The guest's hold on a connection. When the last goes, it is closed as a process would close it.
#[derive(Clone)]
pub(super) struct Connection(Arc<Held>);

/// The sending half, as a stream.
pub(super) struct Sending {
    connection: Connection,
    /// What is left of the last permit that `check-write` gave.
    permitted: usize,
}

struct Held {
    wire: Arc<Wire>,
    tracker: LabelTracker,
    inflow: Mutex<BodyReader>,
}

/// What the guest and the task share.
struct Wire {
    peer: Object<Network>,
    upload: Pipe,
    download: Pipe,
    established: SetOnce<Result<(), ErrorCode>>,
    /// Once set, nothing that the guest does shows at the other end, letting go included (rule 5).
    is_cut: AtomicBool,
    /// Ends it at once, and so that the peer sees an error.
    reset: CancellationToken,
    /// Ends it once all is sent.
    closed: CancellationToken,
    /// Starts the time in which it must end.
    abandoned: CancellationToken,
    /// A host that is stopping waits for one that has been let go, and not for one that a kept
    /// instance holds. None once it has ended.
    lingering: Mutex<Option<(TaskTracker, Option<TaskTrackerToken>)>>,
}

impl Guest {
    pub(super) fn connect(
        &mut self,
        _: Permit<Connect>,
        peer: Object<Network>,
        address: SocketAddr,
    ) -> SocketResult<Connection> {
        self.run_connection(peer, async move {
            let connected =
                tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
            connected.unwrap_or_else(|_| Err(Errno::TIMEDOUT.into()))
        })
    }

    pub(super) fn adopt(
        &mut self,
        _: Permit<Connect>,
        peer: Object<Network>,
        stream: TcpStream,
    ) -> SocketResult<Connection> {
        self.run_connection(peer, async { Ok(stream) })
    }

    fn run_connection(
        &mut self,
        peer: Object<Network>,
        opening: impl Future<Output = io::Result<TcpStream>> + Send + 'static,
    ) -> SocketResult<Connection> {
        let charge = self
            .memory
            .charge(BUFFER_BYTES)
            .ok_or(ErrorCode::OutOfMemory)?;
        let subject = self.subject();
        let ((upload, to_send), (download, received)) =
            (Pipe::new(None, CHUNK_BYTES), Pipe::new(None, CHUNK_BYTES));
        let wire = Arc::new(Wire {
            peer,
            upload,
            download,
            established: SetOnce::new(),
            is_cut: AtomicBool::new(false),
            reset: CancellationToken::new(),
            closed: CancellationToken::new(),
            abandoned: CancellationToken::new(),
            lingering: Mutex::new(Some((self.host.tasks.clone(), None))),
        });
        self.tracker.register(Arc::clone(&wire), &subject);
        // A callee may have raised the guest since its permit.
        wire.on_relabel(&self.subject());
        let (shared, patience) = (wire.clone(), subject.domain().limits.timeout);
        tokio::spawn(async move {
            shared.run(opening, to_send, patience).await;
            *shared.lingering.lock() = None;
            drop(charge);
        });
        Ok(Connection(Arc::new(Held {
            wire,
            tracker: self.tracker.clone(),
            inflow: Mutex::new(BodyReader::new(Some(received.boxed_unsync()))),
        })))
    }
}

impl Wire {
    fn abandon(&self) {
        if let Some((tasks, token)) = &mut *self.lingering.lock() {
            *token = Some(tasks.token());
        }
        self.abandoned.cancel();
    }

    async fn run(
        &self,
        opening: impl Future<Output = io::Result<TcpStream>>,
        to_send: PipeReader,
        patience: Duration,
    ) {
        let opened = self.reset.run_until_cancelled(opening).await;
        let opened = opened.map_or(Err(ErrorCode::AccessDenied), |opened| {
            opened.map_err(ErrorCode::from)
        });
        let _ = self
            .established
            .set(opened.as_ref().map(drop).map_err(|code| *code));
        if let Ok(mut stream) = opened {
            let _ = stream.set_nodelay(true);
            let _ = rustix::net::sockopt::set_socket_keepalive(&stream, true);
            let (reading, writing) = stream.split();
            let both = async {
                tokio::join!(
                    self.send(to_send, writing),
                    self.closed.run_until_cancelled(self.receive(reading))
                )
                .0
            };
            let given_up = async {
                self.abandoned.cancelled().await;
                tokio::time::sleep(patience).await;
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
            let chunk = frame
                .map_err(|_| Errno::CONNABORTED)?
                .into_data()
                .unwrap_or_default();
            stream.write_all(&chunk).await?;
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

impl CutOnRelabel for Wire {
    /// If the guest has finished sending, the host reads the rest for it. Otherwise the peer gets a
    /// reset, so that it cannot take half a message for a whole one.
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if subject.may_reach(&self.peer) || self.is_cut.swap(true, SeqCst) {
            return;
        }
        self.download.hide_reader(subject.domain().limits.drain);
        self.abandon();
        if !self.upload.is_ended() {
            self.reset.cancel();
            self.upload.abort(HttpError::HttpRequestDenied);
            subject.deny(Event::CutSocket(self.peer.clone()));
        }
    }
}

impl Connection {
    pub(super) fn sending(&self) -> Sending {
        Sending {
            connection: self.clone(),
            permitted: 0,
        }
    }

    /// None while it is being made.
    pub(super) fn outcome(&self) -> Option<Result<(), ErrorCode>> {
        match self.may::<Status>() {
            true => self.0.wire.established.get().copied(),
            false => Some(Err(ErrorCode::AccessDenied)),
        }
    }

    pub(super) async fn wait_for_outcome(&self) {
        if self.may::<Status>() {
            self.0.wire.established.wait().await;
        }
    }

    pub(super) fn stop_sending(&self) {
        let _ = self.0.wire.upload.finish(None);
    }

    pub(super) fn stop_receiving(&self) {
        let _dropped_after_the_lock =
            std::mem::replace(&mut *self.0.inflow.lock(), BodyReader::new(None));
    }

    /// A look at the peer, which may raise the guest.
    fn may<E: Effect>(&self) -> bool {
        self.0.tracker.access::<E>(&self.0.wire.peer, "").is_ok()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.wire.is_cut.load(SeqCst) {
            let _ = self.wire.upload.finish(None);
            self.wire.closed.cancel();
            self.wire.abandon();
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Connection {
    async fn ready(&mut self) {
        if self.may::<Read>() {
            poll_fn(|context| self.0.inflow.lock().poll_ready(context)).await;
        }
    }
}

impl InputStream for Connection {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        match self.may::<Read>() {
            true => self.0.inflow.lock().read(size).map_err(stream_error),
            false => Err(failure(Errno::ACCESS)),
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Sending {
    async fn ready(&mut self) {
        if self.connection.may::<Status>() {
            self.connection.0.wire.upload.room().await;
        }
    }
}

impl OutputStream for Sending {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.check_write()?;
        within_permit(&bytes, self.permitted)?;
        self.permitted -= bytes.len();
        self.connection
            .0
            .wire
            .upload
            .write(bytes)
            .map_err(|_| StreamError::Closed)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        if !self.connection.may::<Status>() {
            return Err(failure(Errno::ACCESS));
        }
        match self.connection.0.wire.upload.has_room() {
            Ok(true) => {
                self.permitted = CHUNK_BYTES;
                Ok(CHUNK_BYTES)
            }
            Ok(false) => Ok(0),
            Err(_) => Err(StreamError::Closed),
        }
    }
}
