//! A request's body on its way to the guest, under `max_body`.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use difc_policy::Policy;
use http::StatusCode;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use tokio::time::Sleep;
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use crate::response::BoxError;

/// A body as hyper, or the embedding program's framework, gives it.
pub(crate) trait Incoming:
    Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static
{
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static> Incoming for B {}

/// Tells whether a body has turned out too long, or too slow.
pub(crate) struct Limit(Option<Arc<OnceLock<StatusCode>>>);

struct Limited<B> {
    body: Pin<Box<B>>,
    bytes_left: u64,
    timeout: Duration,
    /// Set while the host waits for the client.
    timer: Option<Pin<Box<Sleep>>>,
    fault: Arc<OnceLock<StatusCode>>,
}

impl Limit {
    pub(crate) fn apply(
        body: impl Incoming,
        max_bytes: u64,
        timeout: Duration,
    ) -> Result<(Option<WasiBody>, Self), StatusCode> {
        if body.size_hint().lower() > max_bytes {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        if body.is_end_stream() {
            return Ok((None, Self(None)));
        }
        let fault = Arc::<OnceLock<_>>::default();
        let limited = Limited {
            body: Box::pin(body),
            bytes_left: max_bytes,
            timeout,
            timer: None,
            fault: fault.clone(),
        };
        Ok((Some(limited.boxed_unsync()), Self(Some(fault))))
    }

    pub(crate) fn fault(&self) -> Option<StatusCode> {
        self.0.as_ref()?.get().copied()
    }
}

/// Reads all of a body before any guest runs, so that none can signal by its pace of reading.
pub(crate) async fn read_all(
    body: Option<WasiBody>,
    limit: &Limit,
    timeout: Duration,
) -> Result<Bytes, StatusCode> {
    let Some(body) = body else {
        return Ok(Bytes::new());
    };
    match tokio::time::timeout(timeout, body.collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        _ => Err(limit.fault().unwrap_or(StatusCode::REQUEST_TIMEOUT)),
    }
}

/// Reads a body that is for the host itself.
pub(crate) async fn read_own(
    policy: &Policy,
    body: impl Incoming,
    max_bytes: u64,
) -> Result<Bytes, StatusCode> {
    let timeout = policy.settings.client_timeout;
    let (body, limit) = Limit::apply(body, max_bytes, timeout)?;
    read_all(body, &limit, timeout).await
}

/// A browser reads no answer until it has sent its whole body.
pub(crate) async fn discard(body: impl Incoming, max_bytes: u64, timeout: Duration) {
    if let Ok((Some(mut body), _)) = Limit::apply(body, max_bytes, timeout) {
        while let Some(Ok(_)) = body.frame().await {}
    }
}

impl<B: Incoming> Body for Limited<B> {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        let Poll::Ready(frame) = self.body.as_mut().poll_frame(context) else {
            let timeout = self.timeout;
            let start = || Box::pin(tokio::time::sleep(timeout));
            ready!(self.timer.get_or_insert_with(start).as_mut().poll(context));
            let _ = self.fault.set(StatusCode::REQUEST_TIMEOUT);
            return Poll::Ready(Some(Err(HttpError::ConnectionReadTimeout)));
        };
        self.timer = None;
        let frame = frame.transpose();
        let frame = frame.map_err(|error| match error.into().downcast::<hyper::Error>() {
            Ok(error) => HttpError::from(*error),
            Err(_) => HttpError::ConnectionTerminated,
        })?;
        // Trailers are dropped: they could carry the headers that the host removes.
        let Some(chunk) = frame.and_then(|frame| frame.into_data().ok()) else {
            return Poll::Ready(None);
        };
        let Some(left) = self.bytes_left.checked_sub(chunk.len() as u64) else {
            let _ = self.fault.set(StatusCode::PAYLOAD_TOO_LARGE);
            return Poll::Ready(Some(Err(HttpError::HttpRequestBodySize(None))));
        };
        self.bytes_left = left;
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }
}
