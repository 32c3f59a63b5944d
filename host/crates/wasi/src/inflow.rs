//! A body, as the bytes that an `input-stream` gives.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use http_body::Body;
use rustix::io::Errno;
use wasmtime_wasi::p2::{StreamError, StreamResult};
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

pub(crate) struct Inflow {
    chunk: Bytes,
    rest: Rest,
}

enum Rest {
    Open(WasiBody),
    Failed(Errno),
    Ended,
}

impl Inflow {
    pub(crate) fn new(body: Option<WasiBody>) -> Self {
        Self {
            chunk: Bytes::new(),
            rest: body.map_or(Rest::Ended, Rest::Open),
        }
    }

    /// Gives nothing more, and no clean end.
    pub(crate) fn cut(&mut self) {
        self.chunk.clear();
        self.rest = Rest::Failed(Errno::ACCESS);
    }

    pub(crate) fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while let (true, Rest::Open(body)) = (self.chunk.is_empty(), &mut self.rest) {
            match ready!(Pin::new(body).poll_frame(context)) {
                Some(Ok(frame)) => self.chunk = frame.into_data().unwrap_or_default(),
                Some(Err(HttpError::HttpRequestDenied)) => self.rest = Rest::Failed(Errno::ACCESS),
                Some(Err(_)) => self.rest = Rest::Failed(Errno::CONNRESET),
                None => self.rest = Rest::Ended,
            }
        }
        Poll::Ready(())
    }

    pub(crate) fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let _ = self.poll_ready(&mut Context::from_waker(Waker::noop()));
        match self.rest {
            Rest::Ended if self.chunk.is_empty() => Err(StreamError::Closed),
            Rest::Failed(cause) if self.chunk.is_empty() => Err(failure(cause)),
            _ => Ok(self.chunk.split_to(size.min(self.chunk.len()))),
        }
    }
}

pub(crate) fn failure(cause: Errno) -> StreamError {
    StreamError::LastOperationFailed(std::io::Error::from(cause).into())
}
