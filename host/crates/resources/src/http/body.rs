//! The body of a request or a reply that a guest writes. It leads nowhere until its message is allowed.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::Subject;
use http::HeaderMap;
use http::header::CONTENT_LENGTH;
use wasmtime_wasi_http::Error as HttpError;

use crate::streams::{Pipe, PipeReader, Rejected, Sink, StreamError};

/// Dropping it unfinished ends the body in an error, and so does a trap.
/// [`Responder::finish_body`](super::Responder::finish_body) ends it well.
pub struct BodyWriter(BodySink);

/// The reading end of a body. Only sending a request, or replying, gets anything out of it.
pub struct UnsentBody {
    pub(super) pipe: Pipe,
    pub(super) reader: PipeReader,
}

#[derive(Clone, Copy)]
pub enum MessageKind {
    Request,
    Reply,
}

#[derive(Clone)]
struct BodySink {
    pipe: Pipe,
    kind: MessageKind,
    /// The guest as it was when it made the body.
    writer: Arc<Subject>,
}

/// A `Content-Length` that is not one number.
pub(super) struct InvalidLength;

impl BodyWriter {
    /// The guest may run `window` bytes ahead of the reader. None if the headers' `Content-Length` is
    /// not one number.
    pub fn new(
        writer: Arc<Subject>,
        kind: MessageKind,
        headers: &HeaderMap,
        window: usize,
    ) -> Option<(Self, UnsentBody)> {
        let unsent = UnsentBody::new(declared_length(headers).ok()?, window);
        let pipe = unsent.pipe.clone();
        Some((Self(BodySink { pipe, kind, writer }), unsent))
    }

    pub fn sink(&self) -> impl Sink + use<> {
        self.0.clone()
    }

    pub(super) fn finish(self, trailers: Option<HeaderMap>) -> Result<(), HttpError> {
        (self.0.pipe.finish(trailers)).map_err(|rejected| self.0.report(&rejected))
    }
}

impl Drop for BodyWriter {
    fn drop(&mut self) {
        self.0.pipe.drop_writer();
    }
}

impl UnsentBody {
    pub(super) fn new(declared: Option<u64>, window: usize) -> Self {
        let (pipe, reader) = Pipe::new(declared, window);
        Self { pipe, reader }
    }

    pub fn is_being_written(&self) -> bool {
        !self.pipe.is_ended()
    }

    /// For a message that has no body.
    pub(super) fn empty() -> Self {
        let empty = Self::new(None, 0);
        let _ = empty.pipe.finish(None);
        empty
    }
}

impl BodySink {
    /// The guest may have left the label that `writer` has, so a report holds no number that it chose.
    fn report(&self, rejected: &Rejected) -> HttpError {
        match *rejected {
            Rejected::Closed => HttpError::ConnectionTerminated,
            Rejected::Length { declared, written } => {
                let summary = match written > declared {
                    true => "wrote a body longer than its Content-Length",
                    false => "wrote a body shorter than its Content-Length",
                };
                self.writer.failed(summary, "");
                match self.kind {
                    MessageKind::Request => HttpError::HttpRequestBodySize(Some(written)),
                    MessageKind::Reply => HttpError::HttpResponseBodySize(Some(written)),
                }
            }
            Rejected::Overflow => {
                let summary =
                    "sent more than `limits.drain` to a peer whose answer it had not read";
                self.writer.failed(summary, "");
                HttpError::HttpRequestBodySize(None)
            }
        }
    }

    fn stream_error(&self, rejected: &Rejected) -> StreamError {
        match rejected {
            Rejected::Closed => StreamError::Closed,
            _ => StreamError::Failed(io::Error::other(self.report(rejected))),
        }
    }
}

impl Sink for BodySink {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.pipe.poll_room(context)
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        (self.pipe.has_room()).map_err(|rejected| self.stream_error(&rejected))
    }

    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        (self.pipe.write(bytes)).map_err(|rejected| self.stream_error(&rejected))
    }
}

pub(super) fn declared_length(headers: &HeaderMap) -> Result<Option<u64>, InvalidLength> {
    let mut values = headers.get_all(CONTENT_LENGTH).iter();
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(value), None) if value.as_bytes().iter().all(u8::is_ascii_digit) => {
            let length = value.to_str().ok().and_then(|text| text.parse().ok());
            length.map(Some).ok_or(InvalidLength)
        }
        _ => Err(InvalidLength),
    }
}
