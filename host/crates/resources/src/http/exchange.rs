//! One request to a peer or to another domain, from its sending to the end of the response, and what
//! a change of label does to it.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use bytes::Bytes;
use difc_monitor::{CutOnRelabel, Event, Link, Object, Registered, Subject};
use difc_policy::Network;
use http::Response;
use http::response::Parts;
use http_body::Body;
use http_body_util::BodyExt;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmtime_wasi_http::{Error as HttpError, RequestOptions};

use super::body::UnsentBody;
use super::{PendingResponse, RequestContext};
use crate::network::register;
use crate::streams::{Pipe, PipeReader, WINDOW_BYTES};

pub(super) enum Recipient {
    /// The object has the label of the peer's response.
    Peer {
        peer: Object<Network>,
        is_write: bool,
    },
    Callee(Arc<Link>),
}

pub(super) struct Exchange {
    pub(super) recipient: Recipient,
    upload: Pipe,
    download: Pipe,
    /// Stops the task, and with it both bodies and the trailers.
    cancel: CancellationToken,
    /// Once set, nothing that the guest does shows at the recipient, not even a cancellation (rule 5).
    is_upload_cut: AtomicBool,
    /// Whether the cut broke the upload off, so that the response must fail as a denial.
    is_upload_denied: AtomicBool,
    /// Once set, nothing of the response shows at the guest.
    is_download_cut: AtomicBool,
    was_looked_at: AtomicBool,
}

impl Exchange {
    /// The only way to an exchange. `send` gets the request's body once the cut is registered.
    pub(super) fn start<F, B>(
        context: &RequestContext<'_>,
        recipient: Recipient,
        body: UnsentBody,
        send: impl FnOnce(PipeReader) -> F,
    ) -> (Registered<Self>, PendingResponse)
    where
        F: Future<Output = Result<Response<B>, HttpError>> + Send + 'static,
        B: Body<Data = Bytes, Error: Send> + Send + 'static,
    {
        let (download, downloaded) = Pipe::new(None, WINDOW_BYTES);
        let exchange = Self {
            recipient,
            upload: body.pipe,
            download,
            cancel: CancellationToken::new(),
            is_upload_cut: AtomicBool::new(false),
            is_upload_denied: AtomicBool::new(false),
            is_download_cut: AtomicBool::new(false),
            was_looked_at: AtomicBool::new(false),
        };
        let exchange = register(context.tracker, exchange);
        let (running, sending) = (exchange.clone(), send(body.reader));
        let (head_to, head) = oneshot::channel();
        let (options, deadline) = (context.options, context.deadline);
        tokio::spawn(async move { running.run(sending, head_to, options, deadline).await });
        let response = PendingResponse::new(context.tracker, &exchange, head, downloaded);
        (exchange, response)
    }

    /// From now on, a label that may not read the response cuts the download.
    pub(super) fn note_look(&self) {
        self.was_looked_at.store(true, SeqCst);
    }

    pub(super) fn is_with_callee(&self) -> bool {
        matches!(self.recipient, Recipient::Callee(_))
    }

    pub(super) fn is_download_cut(&self) -> bool {
        self.is_download_cut.load(SeqCst)
    }

    /// Whether the exchange no longer counts against the guest, as far as the guest may know.
    pub(super) fn is_over(&self, subject: &Subject) -> bool {
        let may_know = match &self.recipient {
            Recipient::Peer { peer, .. } => subject.may_observe(peer),
            Recipient::Callee(_) => !self.is_download_cut(),
        };
        let is_answered = may_know && self.download.is_ended();
        self.upload.is_ended() && (is_answered || self.cancel.is_cancelled())
    }

    /// Call it only on the guest's own task, so that the guest cannot be reading.
    pub(super) fn cut_download(&self) {
        self.is_download_cut.store(true, SeqCst);
        self.upload.abort(HttpError::ConnectionTerminated);
        if let Recipient::Callee(link) = &self.recipient {
            link.close();
        }
        self.cancel_unless_cut();
    }

    pub(super) fn cancel_unless_cut(&self) {
        if !self.is_upload_cut.load(SeqCst) {
            self.cancel.cancel();
        }
    }

    fn cut_upload(&self, subject: &Subject) {
        if self.is_upload_cut.swap(true, SeqCst) {
            return;
        }
        self.download.hide_reader(subject.domain().limits.drain);
        self.is_upload_denied.store(!self.upload.is_ended(), SeqCst);
        if self.upload.abort(HttpError::HttpRequestDenied) {
            subject.deny(match &self.recipient {
                Recipient::Peer { peer, .. } => Event::CutUpload(peer.clone()),
                Recipient::Callee(_) => Event::CutCall,
            });
        }
    }

    async fn run<B: Body<Data = Bytes>>(
        &self,
        sending: impl Future<Output = Result<Response<B>, HttpError>>,
        head_to: oneshot::Sender<Result<Parts, HttpError>>,
        options: RequestOptions,
        deadline: Instant,
    ) {
        let work = async {
            match within(options.first_byte_timeout, sending).await.flatten() {
                Ok(response) => {
                    let (head, body) = response.into_parts();
                    let _ = head_to.send(Ok(head));
                    self.receive(body, options.between_bytes_timeout).await
                }
                Err(error) => {
                    let is_denied = self.is_upload_denied.load(SeqCst);
                    let _ = head_to.send(Err(if is_denied {
                        HttpError::HttpRequestDenied
                    } else {
                        error
                    }));
                    Err(HttpError::ConnectionTerminated)
                }
            }
        };
        let outcome = tokio::select! {
            // A callee begins even if its caller has cancelled at once.
            biased;
            outcome = work => outcome,
            () = self.cancel.cancelled() => Err(HttpError::ConnectionTerminated),
            () = tokio::time::sleep_until(deadline.into()) => Err(HttpError::HttpResponseTimeout),
        };
        if let Err(error) = outcome {
            self.download.abort(error);
        }
    }

    async fn receive(
        &self,
        body: impl Body<Data = Bytes>,
        timeout: Option<Duration>,
    ) -> Result<(), HttpError> {
        let (mut body, stopped) = (pin!(body), |_| HttpError::ConnectionTerminated);
        let trailers = loop {
            self.download.room().await;
            let Some(frame) = within(timeout, body.frame()).await? else {
                break None;
            };
            match (frame.map_err(|_| HttpError::HttpResponseIncomplete)?).into_data() {
                Ok(chunk) => self.download.write(chunk).map_err(stopped)?,
                Err(last) => break last.into_trailers().ok(),
            }
        };
        self.download.finish(trailers).map_err(stopped)
    }
}

impl CutOnRelabel for Exchange {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let (may_send, may_read) = match &self.recipient {
            Recipient::Peer {
                peer,
                is_write: true,
            } => (subject.may_write_to(peer), subject.may_observe(peer)),
            Recipient::Peer { peer, .. } => (subject.may_reach(peer), subject.may_observe(peer)),
            Recipient::Callee(link) => (link.is_attached(subject), link.may_be_heard_by(subject)),
        };
        if !may_send {
            self.cut_upload(subject);
        }
        match may_read {
            true => self.upload.show_reader(),
            // The guest has gone down, which only it can do, so this is its own task.
            false if self.was_looked_at.load(SeqCst) => self.cut_download(),
            // How fast a peer reads, and whether it hangs up, is part of its response (rule 8).
            false => self.upload.hide_reader(subject.domain().limits.drain),
        }
    }
}

async fn within<T>(
    timeout: Option<Duration>,
    work: impl Future<Output = T>,
) -> Result<T, HttpError> {
    match timeout {
        Some(timeout) => (tokio::time::timeout(timeout, work).await)
            .map_err(|_| HttpError::ConnectionReadTimeout),
        None => Ok(work.await),
    }
}
