//! The response to a guest's request, as the guest gets it.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use difc_monitor::{
    Guarded, LabelTracker, Object, Permit, Read, Registered, SafeOnRelabel, Unlock,
};
use difc_policy::Network;
use http::Response;
use http::response::Parts;
use http_body::{Body, Frame};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use wasmtime_wasi_http::Error as HttpError;

use super::exchange::{Exchange, Recipient};
use crate::streams::PipeReader;

/// Dropping it cancels the request, unless a cut has hidden the guest from the recipient.
pub struct PendingResponse {
    exchange: Registered<Exchange>,
    state: State,
}

/// Dropping it cancels the rest of the exchange, unless a cut has hidden the guest.
pub struct ResponseBody {
    reader: PipeReader,
    exchange: Registered<Exchange>,
}

type Head = oneshot::Receiver<Result<Parts, HttpError>>;

enum State {
    /// A peer's response, before the guest's first look.
    Unread(LabelTracker, Guarded<Unread, Network>),
    Waiting(Head, ResponseBody),
    Ready(Result<Response<ResponseBody>, HttpError>),
    Taken,
}

struct Unread(Mutex<Option<(Head, ResponseBody)>>);

impl PendingResponse {
    /// The first look at a peer's response is a read, whether or not the response has come (rule 3).
    /// To poll is to look.
    pub fn look(&mut self) {
        let denied = State::Ready(Err(HttpError::HttpRequestDenied));
        if self.exchange.is_download_cut() {
            self.state = denied;
        } else if let State::Unread(tracker, unread) = &self.state {
            let read = unread.unlock::<Read>(tracker, "").ok().flatten();
            self.state = read.map_or(denied, |(head, body)| State::Waiting(head, body));
        }
    }

    /// Whether the rise that comes with the first look would cut the request's own body.
    pub fn would_look_cut_upload(&self) -> bool {
        matches!(&self.state, State::Unread(tracker, unread)
            if !tracker.now().may_reach_after_reading(unread.object()))
    }

    pub fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.look();
        if let State::Waiting(head, _) = &mut self.state {
            let head = ready!(Pin::new(head).poll(context));
            if let State::Waiting(_, body) = std::mem::replace(&mut self.state, State::Taken) {
                let head = head.unwrap_or(Err(HttpError::ConnectionTerminated));
                self.state = State::Ready(head.map(|head| Response::from_parts(head, body)));
            }
        }
        Poll::Ready(())
    }

    /// Pending while the response has not come, and None once it has been taken.
    pub fn take(&mut self) -> Poll<Option<Result<Response<ResponseBody>, HttpError>>> {
        ready!(self.poll_ready(&mut Context::from_waker(Waker::noop())));
        Poll::Ready(match std::mem::replace(&mut self.state, State::Taken) {
            State::Ready(response) => Some(response),
            _ => None,
        })
    }

    pub(super) fn new(
        tracker: &LabelTracker,
        exchange: &Registered<Exchange>,
        head: Head,
        reader: PipeReader,
    ) -> Self {
        let exchange = exchange.clone();
        let body = ResponseBody {
            reader,
            exchange: exchange.clone(),
        };
        let state = match &exchange.recipient {
            Recipient::Peer { peer, .. } => {
                let unread = Unread(Mutex::new(Some((head, body))));
                State::Unread(tracker.clone(), peer.clone().guard(unread))
            }
            // A caller rises with its callee from the start.
            Recipient::Callee(_) => {
                exchange.note_look();
                State::Waiting(head, body)
            }
        };
        Self { exchange, state }
    }
}

/// The response's exchange is registered.
impl SafeOnRelabel for Unread {}

impl Unlock<'_, Read, Network> for &Unread {
    type Open = Option<(Head, ResponseBody)>;

    fn unlock(self, _: &Object<Network>, _: Permit<Read>) -> Self::Open {
        (self.0.lock().take()).inspect(|(_, body)| body.exchange.note_look())
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        match self.exchange.is_download_cut() {
            true => Poll::Ready(Some(Err(HttpError::HttpRequestDenied))),
            false => Pin::new(&mut self.reader).poll_frame(context),
        }
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        self.exchange.cancel_unless_cut();
    }
}
