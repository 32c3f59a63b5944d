//! One request to a peer or to another domain, from its sending to the end of the answer, and what
//! a change of label does to it.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use difc_monitor::{CutOnRelabel, Event, LabelTracker, Link, Object, Subject};
use difc_policy::Network;
use http::Response;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::{Error as HttpError, RequestOptions};

use difc_resources::streams::{Pipe, PipeReader, WINDOW_BYTES};

pub(super) type Answer = Result<http::response::Parts, ErrorCode>;

pub(super) enum Party {
    /// The object is its answer.
    Peer(Object<Network>),
    Callee(Arc<Link>),
}

pub(super) struct Exchange {
    pub(super) party: Party,
    upload: Pipe,
    download: Pipe,
    /// Covers the task, both bodies and the trailers.
    cancel: CancellationToken,
    /// Once set, nothing that the guest does shows at the other end, letting go included (rule 5).
    is_detached: AtomicBool,
    was_looked_at: AtomicBool,
    /// Once set, nothing of the answer shows at the guest.
    is_severed: AtomicBool,
}

/// The answer's body, and the guest's interest in the exchange.
pub(super) struct Download {
    body: PipeReader,
    exchange: Arc<Exchange>,
}

impl Exchange {
    /// `subject` is the one under which the monitor allowed the request.
    pub(super) fn new(
        party: Party,
        upload: Pipe,
        tracker: &LabelTracker,
        subject: &Arc<Subject>,
    ) -> (Arc<Self>, Download) {
        // How fast a peer reads, and whether it hangs up, is part of its answer (rule 8).
        if matches!(&party, Party::Peer(answer) if !subject.may_observe(answer)) {
            upload.hide_reader(subject.domain().limits.drain);
        }
        let (download, body) = Pipe::new(None, WINDOW_BYTES);
        let exchange = Arc::new(Self {
            party,
            upload,
            download,
            cancel: CancellationToken::new(),
            is_detached: AtomicBool::new(false),
            was_looked_at: AtomicBool::new(false),
            is_severed: AtomicBool::new(false),
        });
        tracker.register(Arc::clone(&exchange), subject);
        (exchange.clone(), Download { body, exchange })
    }

    pub(super) fn note_look(&self) {
        self.was_looked_at.store(true, SeqCst);
    }

    pub(super) fn is_severed(&self) -> bool {
        self.is_severed.load(SeqCst)
    }

    /// Call it only on the guest's own task, so that it cannot be reading.
    pub(super) fn sever(&self) {
        self.is_severed.store(true, SeqCst);
        self.upload.abort(HttpError::ConnectionTerminated);
        if let Party::Callee(link) = &self.party {
            link.close();
        }
        self.let_go();
    }

    /// Whether it no longer counts against the guest, as far as the guest may know.
    pub(super) fn is_over(&self, subject: &Subject) -> bool {
        let may_know = match &self.party {
            Party::Peer(answer) => subject.may_observe(answer),
            Party::Callee(_) => !self.is_severed(),
        };
        let is_answered = may_know && self.download.is_ended();
        self.upload.is_ended() && (is_answered || self.cancel.is_cancelled())
    }

    fn let_go(&self) {
        if !self.is_detached.load(SeqCst) {
            self.cancel.cancel();
        }
    }

    fn detach(&self, subject: &Subject) {
        if self.is_detached.swap(true, SeqCst) {
            return;
        }
        self.download.hide_reader(subject.domain().limits.drain);
        match (self.upload.abort(HttpError::HttpRequestDenied), &self.party) {
            (true, Party::Peer(answer)) => drop(subject.deny(Event::CutUpload(answer.clone()))),
            (true, Party::Callee(_)) => drop(subject.deny(Event::CutCall)),
            (false, _) => {}
        }
    }

    async fn pump(
        &self,
        body: impl Body<Data = Bytes>,
        patience: Option<Duration>,
    ) -> Result<(), HttpError> {
        let mut body = pin!(body);
        let stopped = |_| HttpError::ConnectionTerminated;
        loop {
            self.download.room().await;
            let frame = within(patience, body.frame()).await;
            let Some(frame) = frame.ok_or(HttpError::ConnectionReadTimeout)? else {
                return self.download.finish(None).map_err(stopped);
            };
            match frame
                .map_err(|_| HttpError::HttpResponseIncomplete)?
                .into_data()
            {
                Ok(chunk) => self.download.write(chunk).map_err(stopped)?,
                Err(last) => {
                    return self
                        .download
                        .finish(last.into_trailers().ok())
                        .map_err(stopped);
                }
            }
        }
    }
}

impl CutOnRelabel for Exchange {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let (may_reach, may_hear) = match &self.party {
            Party::Peer(answer) => (subject.may_reach(answer), subject.may_observe(answer)),
            Party::Callee(link) => (link.is_attached(subject), link.may_be_heard_by(subject)),
        };
        if !may_reach {
            self.detach(subject);
        }
        // Only the guest itself can lower its label.
        match may_hear {
            true => self.upload.show_reader(),
            false if self.was_looked_at.load(SeqCst) => self.sever(),
            false => self.upload.hide_reader(subject.domain().limits.drain),
        }
    }
}

/// Runs the exchange on its own task until `deadline`, which was fixed before any rise.
pub(super) fn start<B: Body<Data = Bytes, Error: Send> + Send + 'static>(
    exchange: Arc<Exchange>,
    sending: impl Future<Output = Result<Response<B>, ErrorCode>> + Send + 'static,
    options: RequestOptions,
    deadline: Instant,
) -> oneshot::Receiver<Answer> {
    let (answered, answer) = oneshot::channel();
    tokio::spawn(async move {
        let work = async {
            let response = within(options.first_byte_timeout, sending).await;
            match response.unwrap_or(Err(ErrorCode::ConnectionReadTimeout)) {
                Ok(response) => {
                    let (head, body) = response.into_parts();
                    let _ = answered.send(Ok(head));
                    exchange.pump(body, options.between_bytes_timeout).await
                }
                Err(code) => {
                    let _ = answered.send(Err(code));
                    Err(HttpError::ConnectionTerminated)
                }
            }
        };
        let outcome = tokio::select! {
            // A callee begins even if its caller has let go at once.
            biased;
            outcome = work => outcome,
            () = exchange.cancel.cancelled() => Err(HttpError::ConnectionTerminated),
            () = tokio::time::sleep_until(deadline.into()) => Err(HttpError::HttpResponseTimeout),
        };
        if let Err(error) = outcome {
            exchange.download.abort(error);
        }
    });
    answer
}

async fn within<T>(patience: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    match patience {
        Some(patience) => tokio::time::timeout(patience, work).await.ok(),
        None => Some(work.await),
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        match self.exchange.is_severed() {
            true => Poll::Ready(Some(Err(HttpError::HttpRequestDenied))),
            false => Pin::new(&mut self.body).poll_frame(context),
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.exchange.let_go();
    }
}
