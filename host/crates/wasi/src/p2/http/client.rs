//! The client of one activation: its request on the way in, and the reply on the way out.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::{CutOnRelabel, LabelTracker, Permit, Reply, Subject};
use http::{Method, Request, Response, StatusCode};
use http_body::{Body, Frame};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::p2::types::{
    HostIncomingRequest, HostOutgoingResponse, HostResponseOutparam,
};
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use super::body;
use crate::Guest;
use difc_resources::streams::{Pipe, PipeReader};

/// The start of a reply that the monitor has allowed. None if the guest gave no usable one.
pub type Head = Option<(Permit<Reply>, Response<PipeReader>)>;
pub type ReplyTo = oneshot::Sender<Head>;

/// Dropping it parts the guest from the client, so that a kept instance cannot show a later
/// activation's secrets to an earlier client, by writing or by its pace of reading.
#[derive(Default)]
pub(super) struct Client {
    reply_to: Option<ReplyTo>,
    method: Method,
    /// Whether it is another domain, which rises with this one until the reply ends.
    is_caller: bool,
    request_body: Option<RequestBody>,
    response_body: Option<Arc<ResponseBody>>,
}

#[derive(Clone)]
struct RequestBody(Arc<Upload>);

/// Empty once the guest may hear no more of it.
struct Upload(Mutex<Option<WasiBody>>);

pub(super) struct ResponseBody(pub(super) Pipe);

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    types.func_wrap("[static]response-outparam.set", set_response)
}

impl Guest {
    /// Makes the two arguments of `incoming-handler.handle`.
    pub fn receive(
        &mut self,
        request: Request<Option<WasiBody>>,
        reply_to: ReplyTo,
    ) -> Result<(
        Resource<HostIncomingRequest>,
        Resource<HostResponseOutparam>,
    )> {
        let (head, body) = request.into_parts();
        let subject = self.subject();
        let body = body.map(|body| RequestBody(Arc::new(Upload(Mutex::new(Some(body))))));
        if let Some(RequestBody(upload)) = &body {
            // Its start functions may already have changed its label.
            upload.on_relabel(&subject);
            self.tracker.register(Arc::clone(upload), &subject);
        }
        self.http.client = Client {
            reply_to: Some(reply_to),
            method: head.method.clone(),
            is_caller: subject.answers_a_caller(),
            request_body: body.clone(),
            response_body: None,
        };
        let scheme = if head.uri.scheme() == Some(&http::uri::Scheme::HTTPS) {
            Scheme::Https
        } else {
            Scheme::Http
        };
        let mut wasi = self.wasi_http();
        let request = match body {
            Some(body) => wasi.new_incoming_request(scheme, Request::from_parts(head, body)),
            None => {
                let nothing = http_body_util::Empty::new();
                wasi.new_incoming_request(scheme, Request::from_parts(head, nothing))
            }
        };
        // The reply goes through `Client`, so the handle itself carries nothing.
        Ok((request?, wasi.new_response_outparam_from_callback(drop)?))
    }

    /// Ends whatever the guest still has of its client's request and reply.
    pub fn part_from_client(&mut self) {
        self.http.client = Client::default();
    }

    /// What is missing from the reply, if the handler were to return now.
    pub fn unfinished_reply(&self) -> Option<&'static str> {
        match &self.http.client {
            Client {
                reply_to: Some(_), ..
            } => Some("returned without a response"),
            Client {
                response_body: Some(body),
                ..
            } if !body.0.is_ended() => Some("returned without finishing its response's body"),
            _ => None,
        }
    }

    /// Once its reply is whole, a callee may rise alone, so its caller must see no more of it.
    pub(super) fn release_caller_if_answered(&mut self) {
        let client = &self.http.client;
        if client.is_caller
            && client
                .response_body
                .as_ref()
                .is_some_and(|body| body.0.is_ended())
        {
            client.request_body.iter().for_each(|body| body.0.close());
            self.subject().end_reply();
        }
    }

    fn head(&mut self, response: HostOutgoingResponse, body: Option<(Pipe, PipeReader)>) -> Head {
        let mut head = Response::new(body);
        *head.status_mut() = response.status;
        *head.headers_mut() = response.headers.into();
        let (permit, head, body) = allow(&self.tracker, head, &self.http.client.method)?;
        self.http.client.response_body = Some(body);
        Some((permit, head))
    }
}

/// Checks the start of a reply, and ties its body to the label.
pub(super) fn allow(
    tracker: &LabelTracker,
    response: Response<Option<(Pipe, PipeReader)>>,
    method: &Method,
) -> Option<(Permit<Reply>, Response<PipeReader>, Arc<ResponseBody>)> {
    tracker.settle_reply(|| {
        difc_resources::ReplyKind::of(response.status(), response.headers()).acted_on()
    });
    let subject = tracker.now();
    let permit = subject.reply().ok()?;
    let (head, body) = response.into_parts();
    let has_no_body = method == Method::HEAD
        || matches!(
            head.status,
            StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
        );
    let fault = match body::declared_length(&head.headers) {
        _ if head.status.is_informational() => Some("answered with a 1xx status"),
        Err(()) => Some("answered with a Content-Length that is not one number"),
        Ok(Some(1..)) if body.is_none() && !has_no_body => {
            Some("declared a Content-Length and wrote no body")
        }
        Ok(_) => None,
    };
    if let Some(fault) = fault {
        subject.failed(fault, "");
        return None;
    }
    let (pipe, mut reader) = body.unwrap_or_else(body::empty);
    // Many guests give up at a failed write, which would leave their change half made.
    if !method.is_safe() {
        pipe.outlast_reader(subject.domain().limits.drain);
    }
    if has_no_body {
        pipe.become_sink();
        reader = body::empty().1;
    }
    let body = Arc::new(ResponseBody(pipe));
    tracker.register(Arc::clone(&body), &subject);
    Some((permit, Response::from_parts(head, reader), body))
}

fn set_response(
    mut store: StoreContextMut<'_, Guest>,
    (outparam, response): (
        Resource<HostResponseOutparam>,
        Result<Resource<HostOutgoingResponse>, ErrorCode>,
    ),
) -> Result<()> {
    let guest = store.data_mut();
    guest.table.delete(outparam)?;
    let response = match response {
        Ok(response) => Ok((
            guest.http.take_unsent(response.rep()),
            guest.table.delete(response)?,
        )),
        Err(code) => Err(code),
    };
    let Some(reply_to) = guest.http.client.reply_to.take() else {
        return Ok(());
    };
    let head = match response {
        Ok((body, response)) => guest.head(response, body),
        Err(code) => {
            guest
                .subject()
                .failed("answered with an error", &code.to_string());
            None
        }
    };
    // The client may have gone.
    let _ = reply_to.send(head);
    guest.release_caller_if_answered();
    Ok(())
}

impl Upload {
    fn close(&self) {
        let _dropped_after_the_lock = self.0.lock().take();
    }
}

impl CutOnRelabel for Upload {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if !subject.may_hear_sender() {
            self.close();
        }
    }
}

impl CutOnRelabel for ResponseBody {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if !self.0.is_ended() && subject.reply().is_err() {
            self.0.abort(HttpError::HttpRequestDenied);
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(body) = &self.request_body {
            body.0.close();
        }
        if let Some(body) = &self.response_body {
            body.0.abort(HttpError::HttpResponseIncomplete);
        }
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
            Some(body) => Pin::new(body).poll_frame(context),
            None => Poll::Ready(Some(Err(HttpError::ConnectionTerminated))),
        }
    }
}
