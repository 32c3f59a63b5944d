//! A body that fails only once its reply's head has left. A browser whose connection breaks with
//! no head at all sends its request again, which would tell a lower route what a risen guest did.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::time::Sleep;

use crate::response::{Body, BoxError};

/// The connection writes what it has as soon as the body waits.
const TIME_TO_WRITE: Duration = Duration::from_millis(50);

pub(super) struct DelayedError {
    body: Body,
    failure: Option<(BoxError, Pin<Box<Sleep>>)>,
}

impl DelayedError {
    pub(super) fn around(body: Body) -> Body {
        Body::new(Self {
            body,
            failure: None,
        })
    }
}

impl http_body::Body for DelayedError {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        loop {
            if let Some((_, wait)) = &mut self.failure {
                ready!(wait.as_mut().poll(context));
                return Poll::Ready(self.failure.take().map(|(cause, _)| Err(cause)));
            }
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Err(cause)) => {
                    self.failure = Some((cause, Box::pin(tokio::time::sleep(TIME_TO_WRITE))));
                }
                frame => return Poll::Ready(frame),
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.failure.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
