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
use tokio::sync::OwnedSemaphorePermit;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::response::{Body, BoxError};
use crate::session::Session;

const MAX_HEAD_BYTES: u32 = 128 << 10;
const MAX_STREAMS: u32 = 100;
const STREAM_WINDOW: u32 = 256 << 10;
const LOOKS_PER_TIMEOUT: u32 = 4;

#[derive(Default)]
struct Activity {
    /// Moves when a request arrives, and when the client takes part of a response.
    steps: AtomicU32,
    /// How many responses the client is waiting for.
    owed: AtomicU32,
}

/// While it is held, the delay is the host's.
struct Owed(Arc<Activity>);

struct Watched {
    body: Body,
    activity: Arc<Activity>,
    owed: Option<Owed>,
}

pub(crate) async fn hold(
    session: Session,
    stream: TcpStream,
    watcher: Watcher,
    stopping: CancellationToken,
    _room: Option<OwnedSemaphorePermit>,
) {
    // Small streamed chunks would otherwise wait 40 ms for an acknowledgement.
    let _ = stream.set_nodelay(true);
    let (tls, patience) = session.terms();
    let activity = Arc::<Activity>::default();
    let serve = async {
        let Some(config) = tls else {
            return converse(session, stream, watcher, activity.clone()).await;
        };
        // Boxed, or every plain connection would carry room for it.
        Box::pin(async {
            if let Some(Ok(stream)) = stopping
                .run_until_cancelled(TlsAcceptor::from(config).accept(stream))
                .await
            {
                converse(session, stream, watcher, activity.clone()).await;
            }
        })
        .await;
    };
    tokio::select! {
        biased;
        () = serve => {}
        () = activity.stalls_for(patience) => {}
    }
}

async fn converse(
    session: Session,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    watcher: Watcher,
    activity: Arc<Activity>,
) {
    let session = Arc::new(session);
    let service = service_fn(move |request| {
        let (owed, session) = (Owed::new(&activity), session.clone());
        async move {
            let response = session.answer(request).await;
            Ok::<_, Infallible>(response.map(|body| Watched {
                body,
                activity: owed.0.clone(),
                owed: None,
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

impl Activity {
    /// One test for a slow handshake, a slow head, an idle connection and a client that does not read.
    async fn stalls_for(&self, patience: Duration) {
        let (mut seen, mut quiet_looks) = (0, 0);
        while quiet_looks < LOOKS_PER_TIMEOUT {
            tokio::time::sleep(patience / LOOKS_PER_TIMEOUT).await;
            let steps = self.steps.load(Relaxed);
            let is_quiet =
                std::mem::replace(&mut seen, steps) == steps && self.owed.load(Relaxed) == 0;
            quiet_looks = if is_quiet { quiet_looks + 1 } else { 0 };
        }
    }
}

impl Owed {
    fn new(activity: &Arc<Activity>) -> Self {
        activity.owed.fetch_add(1, Relaxed);
        Self(activity.clone())
    }
}

impl Drop for Owed {
    fn drop(&mut self) {
        self.0.steps.fetch_add(1, Relaxed);
        self.0.owed.fetch_sub(1, Relaxed);
    }
}

impl http_body::Body for Watched {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.activity.steps.fetch_add(1, Relaxed);
        self.owed = frame.is_pending().then(|| Owed::new(&self.activity));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
