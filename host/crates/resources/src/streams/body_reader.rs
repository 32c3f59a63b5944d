//! Reads an HTTP body, or a pipe, as plain bytes.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use http_body::Body;
use rustix::io::Errno;
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use super::StreamError;

pub struct BodyReader {
    chunk: Bytes,
    rest: Rest,
}

enum Rest {
    Open(WasiBody),
    Failed(Errno),
    Ended,
}

impl BodyReader {
    pub fn new(body: Option<WasiBody>) -> Self {
        Self {
            chunk: Bytes::new(),
            rest: body.map_or(Rest::Ended, Rest::Open),
        }
    }

    /// Gives nothing more, and no clean end.
    pub fn cut(&mut self) {
        self.chunk.clear();
        self.rest = Rest::Failed(Errno::ACCESS);
    }

    pub fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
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

    pub fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        let _ = self.poll_ready(&mut Context::from_waker(Waker::noop()));
        match self.rest {
            Rest::Ended if self.chunk.is_empty() => Err(StreamError::Closed),
            Rest::Failed(cause) if self.chunk.is_empty() => Err(cause.into()),
            _ => Ok(self.chunk.split_to(size.min(self.chunk.len()))),
        }
    }
}
