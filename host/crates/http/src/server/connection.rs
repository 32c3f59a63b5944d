//! One connection: TLS, the choice of protocol, and closing it when its client keeps the host waiting.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::Watcher;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::room::Place;
use crate::handler::Handler;
use crate::response::{Body, BoxError};

const MAX_HEAD_BYTES: u32 = 128 << 10;
const MAX_STREAMS: u32 = 100;
const STREAM_WINDOW: u32 = 256 << 10;
const CHECKS_PER_TIMEOUT: u32 = 4;

#[derive(Default)]
pub(super) struct Progress {
    /// Goes up when a request is answered, and when the client takes part of a response.
    steps: AtomicU32,
    /// How many responses the client is waiting for.
    pending: AtomicU32,
    /// Notified when a new connection takes this one's place.
    pub(super) displaced: Notify,
}

/// While one exists, the client is waiting for the host, so the connection does not time out.
struct PendingResponse(Arc<Progress>);

struct TrackedBody {
    body: Body,
    progress: Arc<Progress>,
    pending: Option<PendingResponse>,
}

pub(crate) async fn serve(
    handler: Handler,
    stream: TcpStream,
    watcher: Watcher,
    stopping: CancellationToken,
    place: impl Future<Output = Place>,
) {
    let place = place.await;
    // Small streamed chunks would otherwise wait 40 ms for an acknowledgement.
    let _ = stream.set_nodelay(true);
    let (tls, timeout) = handler.tls_and_timeout();
    let progress = &place.progress;
    let serving = async {
        let Some(config) = tls else {
            return serve_http(handler, stream, watcher, progress.clone()).await;
        };
        // This is boxed, or every plain connection would carry room for it.
        Box::pin(async {
            if let Some(Ok(stream)) = stopping
                .run_until_cancelled(TlsAcceptor::from(config).accept(stream))
                .await
            {
                serve_http(handler, stream, watcher, progress.clone()).await;
            }
        })
        .await;
    };
    tokio::select! {
        biased;
        () = serving => {}
        () = progress.stalls_for(timeout) => {}
        () = progress.displaced.notified() => {}
    }
}

async fn serve_http(
    handler: Handler,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    watcher: Watcher,
    progress: Arc<Progress>,
) {
    let handler = Arc::new(handler);
    let service = service_fn(move |request| {
        let (pending, handler) = (PendingResponse::new(&progress), handler.clone());
        async move {
            let response = handler.answer(request).await;
            Ok::<_, Infallible>(response.map(|body| TrackedBody {
                body,
                progress: pending.0.clone(),
                pending: None,
            }))
        }
    });
    let mut protocols = auto::Builder::new(TokioExecutor::new());
    protocols
        .http1()
        .header_read_timeout(None)
        .max_buf_size(MAX_HEAD_BYTES as usize);
    // Each stream has a window of its own, so one guest that does not read holds up no other user's upload.
    protocols
        .http2()
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEAD_BYTES)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS);
    // A broken connection is the client's affair, or was reported with the guest that broke it.
    let _ = watcher
        .watch(protocols.serve_connection(TokioIo::new(stream), service))
        .await;
}

impl Progress {
    /// Whether the client is waiting for the host.
    pub(super) fn is_waiting(&self) -> bool {
        self.pending.load(Relaxed) > 0
    }

    pub(super) fn has_been_answered(&self) -> bool {
        self.steps.load(Relaxed) > 0
    }

    /// One test for a slow handshake, a slow head, an idle connection and a client that does not read.
    async fn stalls_for(&self, timeout: Duration) {
        let (mut seen, mut quiet_checks) = (0, 0);
        while quiet_checks < CHECKS_PER_TIMEOUT {
            tokio::time::sleep(timeout / CHECKS_PER_TIMEOUT).await;
            let steps = self.steps.load(Relaxed);
            let is_quiet = std::mem::replace(&mut seen, steps) == steps && !self.is_waiting();
            quiet_checks = if is_quiet { quiet_checks + 1 } else { 0 };
        }
    }
}

impl PendingResponse {
    fn new(progress: &Arc<Progress>) -> Self {
        progress.pending.fetch_add(1, Relaxed);
        Self(progress.clone())
    }
}

impl Drop for PendingResponse {
    fn drop(&mut self) {
        self.0.steps.fetch_add(1, Relaxed);
        self.0.pending.fetch_sub(1, Relaxed);
    }
}

impl http_body::Body for TrackedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.progress.steps.fetch_add(1, Relaxed);
        self.pending = frame
            .is_pending()
            .then(|| PendingResponse::new(&self.progress));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
