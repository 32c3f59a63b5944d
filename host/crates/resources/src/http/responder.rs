//! The request that started an activation: its body on the way in, and the reply on the way out.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use difc_monitor::{CutOnRelabel, LabelTracker, Permit, Registered, Reply, Subject};
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body::{Body, Frame};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use super::ReplyKind;
use super::body::{BodyWriter, InvalidLength, UnsentBody, declared_length};
use crate::streams::{Pipe, PipeReader};

/// The start of a reply that the monitor has allowed. None if the guest gave no usable one.
pub type ReplyHead = Option<AllowedReply>;
type AllowedReply = (Permit<Reply>, Response<PipeReader>);
pub type ReplyTo = oneshot::Sender<ReplyHead>;

/// Answers one request. Dropping it closes both bodies, so that a kept instance cannot show a later
/// activation's secrets to an earlier client, by writing or by its pace of reading.
#[derive(Default)]
pub struct Responder {
    reply_to: Option<ReplyTo>,
    method: Method,
    /// Whether another domain sent the request. It rises with this one until the reply ends.
    has_caller: bool,
    request_body: Option<RequestBody>,
    reply_body: Option<Registered<ReplyPipe>>,
}

#[derive(Clone)]
pub struct RequestBody(Registered<Unread>);

/// What is left of the request's body, and who waits for it. None once the guest may read no more.
struct Unread(Mutex<Option<(WasiBody, Waker)>>);

/// The writing end of a reply that has been allowed.
pub(crate) struct ReplyPipe(pub(crate) Pipe);

impl Responder {
    /// Also returns the request as the guest may have it.
    pub fn new(
        tracker: &LabelTracker,
        request: Request<Option<WasiBody>>,
        reply_to: ReplyTo,
    ) -> (Self, Request<Option<RequestBody>>) {
        let subject = tracker.now();
        let register = |body| {
            let unread = Arc::new(Unread(Mutex::new(Some((body, Waker::noop().clone())))));
            // The guest's start functions may already have changed its label.
            unread.on_relabel(&subject);
            RequestBody(tracker.register(unread, &subject))
        };
        let request = request.map(|body| body.map(register));
        let responder = Self {
            reply_to: Some(reply_to),
            method: request.method().clone(),
            has_caller: subject.answers_a_caller(),
            request_body: request.body().clone(),
            reply_body: None,
        };
        (responder, request)
    }

    /// Only the first reply, or error, counts.
    pub fn reply(&mut self, tracker: &LabelTracker, response: Response<Option<UnsentBody>>) {
        if let Some(reply_to) = self.reply_to.take() {
            self.reply_body = send_reply(tracker, &self.method, response, reply_to);
            self.release_caller_if_answered(tracker);
        }
    }

    pub fn reply_with_error(&mut self, tracker: &LabelTracker, error: &str) {
        if let Some(reply_to) = self.reply_to.take() {
            tracker.now().failed("answered with an error", error);
            let _ = reply_to.send(None);
        }
    }

    /// Ends any body that the guest has written. If that is the reply's, the reply is now whole.
    pub fn finish_body(
        &self,
        tracker: &LabelTracker,
        body: BodyWriter,
        trailers: Option<HeaderMap>,
    ) -> Result<(), HttpError> {
        let finished = body.finish(trailers);
        self.release_caller_if_answered(tracker);
        finished
    }

    /// What the reply would lack, if the handler were to return now.
    pub fn what_is_missing(&self) -> Option<&'static str> {
        match (&self.reply_to, &self.reply_body) {
            (Some(_), _) => Some("returned without a response"),
            (_, Some(body)) if !body.0.is_ended() => {
                Some("returned without finishing its response's body")
            }
            (_, Some(body)) if body.0.was_dropped() => {
                Some("dropped its response's body without finishing it")
            }
            _ => None,
        }
    }

    /// Once its reply is whole, a callee may rise alone, so its caller must see no more of it.
    fn release_caller_if_answered(&self, tracker: &LabelTracker) {
        if self.has_caller && (self.reply_body.as_ref()).is_some_and(|body| body.0.is_ended()) {
            self.request_body.iter().for_each(|body| body.0.close());
            tracker.now().end_reply();
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        self.request_body.iter().for_each(|body| body.0.close());
        self.reply_body.iter().for_each(|body| body.abandon());
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        match &mut *self.0.0.lock() {
            Some((body, reader)) => {
                reader.clone_from(context.waker());
                Pin::new(body).poll_frame(context)
            }
            None => Poll::Ready(Some(Err(HttpError::ConnectionTerminated))),
        }
    }
}

impl Unread {
    fn close(&self) {
        let unread = self.0.lock().take();
        unread.inspect(|(_, reader)| reader.wake_by_ref());
    }
}

impl CutOnRelabel for Unread {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if !subject.may_hear_sender() {
            self.close();
        }
    }
}

impl ReplyPipe {
    /// Ends the body in an error, unless it has ended.
    pub(super) fn abandon(&self) {
        self.0.abort(HttpError::HttpResponseIncomplete);
    }
}

impl CutOnRelabel for ReplyPipe {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if !self.0.is_ended() && subject.reply().is_err() {
            self.0.abort(HttpError::HttpRequestDenied);
        }
    }
}

/// Sends the head of a reply, or word that it was refused. Returns the body of one that was allowed.
pub(super) fn send_reply(
    tracker: &LabelTracker,
    method: &Method,
    response: Response<Option<UnsentBody>>,
    reply_to: ReplyTo,
) -> Option<Registered<ReplyPipe>> {
    let (head, body) = open_reply(tracker, method, response).unzip();
    // The client may have gone.
    let _ = reply_to.send(head);
    body
}

/// The only way to a reply's body: it asks the monitor, and registers the cut.
fn open_reply(
    tracker: &LabelTracker,
    method: &Method,
    response: Response<Option<UnsentBody>>,
) -> Option<(AllowedReply, Registered<ReplyPipe>)> {
    tracker.settle_reply(|audience| ReplyKind::is_acted_on(&response, audience));
    let subject = tracker.now();
    let permit = subject.reply().ok()?;
    let (head, body) = response.into_parts();
    let has_no_body = method == Method::HEAD
        || [StatusCode::NO_CONTENT, StatusCode::NOT_MODIFIED].contains(&head.status);
    let fault = match declared_length(&head.headers) {
        _ if head.status.is_informational() => Some("answered with a 1xx status"),
        Err(InvalidLength) => Some("answered with a Content-Length that is not one number"),
        Ok(Some(1..)) if body.is_none() && !has_no_body => {
            Some("declared a Content-Length and wrote no body")
        }
        Ok(_) => None,
    };
    if let Some(fault) = fault {
        subject.failed(fault, "");
        return None;
    }
    let UnsentBody { pipe, mut reader } = body.unwrap_or_else(UnsentBody::empty);
    // Many guests give up at a failed write, which would leave their change half made.
    if !method.is_safe() {
        pipe.outlast_reader(subject.domain().limits.drain);
    }
    if has_no_body {
        pipe.become_sink();
        reader = UnsentBody::empty().reader;
    }
    let pipe = tracker.register(Arc::new(ReplyPipe(pipe)), &subject);
    Some(((permit, Response::from_parts(head, reader)), pipe))
}
