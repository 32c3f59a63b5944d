//! Bytes in flight, with one writer and one reader.
//!
//! Unlike Wasmtime's, it ends well only if its writer says so, and it can stop the reader's pace
//! from showing at the writer.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use parking_lot::Mutex;
use wasmtime_wasi_http::Error as HttpError;

/// How far a writer may run ahead of its reader.
pub const WINDOW_BYTES: usize = 256 << 10;
/// What a chunk is charged beyond its bytes, so that tiny ones cannot pile up.
const CHUNK_OVERHEAD: usize = 64;
/// A spliced chunk may be a sliver of a large buffer, all of which it would keep alive. One that has
/// its buffer to itself is not copied.
const COPIED_BELOW: usize = 16 << 10;

/// The writing and controlling end.
#[derive(Clone)]
pub struct Pipe(Arc<Mutex<State>>);

pub struct PipeReader(Pipe);

/// Why a write was not taken.
#[derive(Debug, PartialEq)]
pub enum Rejected {
    Closed,
    /// The body is not of its declared length.
    Length {
        declared: u64,
        written: u64,
    },
    /// The reader is hidden, and the writer has used up its allowance.
    Overflow,
}

#[derive(Default)]
struct State {
    chunks: VecDeque<Bytes>,
    buffered: usize,
    window: usize,
    written: u64,
    declared: Option<u64>,
    /// While set, the writer never waits and never learns of the reader, for this many bytes.
    reader_hidden_for: Option<usize>,
    is_ended: bool,
    /// What follows the last chunk, until the reader takes it.
    last_frame: Option<Result<HeaderMap, HttpError>>,
    reader_left: bool,
    /// Once the reader has left, this many more bytes go nowhere before writes fail.
    spare: usize,
    /// Whether `spare` lapses when the reader begins to read.
    is_spare_for_unread: bool,
    /// Whether the writer went away while its reader still waited for more.
    was_dropped: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Pipe {
    pub fn new(declared: Option<u64>, window: usize) -> (Self, PipeReader) {
        let pipe = Self(Arc::new(Mutex::new(State {
            declared,
            window,
            ..State::default()
        })));
        (pipe.clone(), PipeReader(pipe))
    }

    /// Whether a write may be made now.
    pub fn has_room(&self) -> Result<bool, Rejected> {
        self.0.lock().has_room()
    }

    /// Ready once a write may be made, or would be rejected.
    pub(crate) fn poll_room(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut state = self.0.lock();
        if state.has_room() != Ok(false) {
            return Poll::Ready(());
        }
        state.writer = Some(context.waker().clone());
        Poll::Pending
    }

    pub async fn room(&self) {
        poll_fn(|context| self.poll_room(context)).await;
    }

    pub fn write(&self, chunk: Bytes) -> Result<(), Rejected> {
        let mut state = self.0.lock();
        state.has_room()?;
        let written = state.written + chunk.len() as u64;
        if let Some(declared) = state.declared.filter(|declared| written > *declared) {
            // What is buffered may be just the declared length, and must not pass for the body.
            state.discard();
            state.end(Some(Err(HttpError::HttpProtocolError)));
            return Err(Rejected::Length { declared, written });
        }
        if let Some(left) = state.reader_hidden_for {
            let Some(left) = left.checked_sub(chunk.len().max(CHUNK_OVERHEAD)) else {
                state.end(Some(Err(HttpError::HttpResponseBodySize(Some(written)))));
                return Err(Rejected::Overflow);
            };
            state.reader_hidden_for = Some(left);
        }
        state.written = written;
        if state.reader_left {
            state.spare = state.spare.saturating_sub(chunk.len().max(CHUNK_OVERHEAD));
        }
        if !chunk.is_empty() && !state.reader_left {
            state.buffered += chunk.len() + CHUNK_OVERHEAD;
            state.chunks.push_back(match chunk.len() {
                ..COPIED_BELOW => Vec::from(chunk).into_boxed_slice().into(),
                _ => chunk,
            });
            state.wake();
        }
        Ok(())
    }

    pub fn finish(&self, trailers: Option<HeaderMap>) -> Result<(), Rejected> {
        let mut state = self.0.lock();
        if state.is_ended {
            return Err(Rejected::Closed);
        }
        let written = state.written;
        if let Some(declared) = state.declared.filter(|declared| written != *declared) {
            state.end(Some(Err(HttpError::HttpProtocolError)));
            return Err(Rejected::Length { declared, written });
        }
        state.end(trailers.map(Ok));
        Ok(())
    }

    /// Ends the body in an error, unless it has ended. Returns whether it did so.
    pub fn abort(&self, error: HttpError) -> bool {
        let mut state = self.0.lock();
        let was_open = !state.is_ended;
        if was_open {
            state.end(Some(Err(error)));
        }
        was_open
    }

    /// As `abort`, for a writer that goes away.
    pub(crate) fn drop_writer(&self) {
        let mut state = self.0.lock();
        if !state.is_ended {
            state.was_dropped = !state.reader_left && !state.is_written();
            state.end(Some(Err(HttpError::HttpResponseIncomplete)));
        }
    }

    pub(crate) fn was_dropped(&self) -> bool {
        self.0.lock().was_dropped
    }

    /// Hides the reader from the writer for that many more bytes, unless it is already hidden.
    pub(crate) fn hide_reader(&self, allowance: usize) {
        let mut state = self.0.lock();
        state.reader_hidden_for.get_or_insert(allowance);
        state.wake();
    }

    /// Lets the writer go on for that many bytes after its reader has left.
    pub(crate) fn outlast_reader(&self, bytes: usize) {
        self.0.lock().spare = bytes;
    }

    /// As `outlast_reader`, but only if the reader leaves before it has begun to read.
    pub(crate) fn outlast_idle_reader(&self, bytes: usize) {
        let mut state = self.0.lock();
        (state.spare, state.is_spare_for_unread) = (bytes, true);
    }

    pub(crate) fn show_reader(&self) {
        self.0.lock().reader_hidden_for = None;
    }

    /// For a response that has no body on the wire: whatever is written goes nowhere.
    pub(crate) fn become_sink(&self) {
        let mut state = self.0.lock();
        state.discard();
        state.declared = None;
        state.reader_hidden_for = Some(usize::MAX);
        state.reader_left = true;
    }

    pub(crate) fn is_ended(&self) -> bool {
        self.0.lock().is_ended
    }
}

impl State {
    fn has_room(&self) -> Result<bool, Rejected> {
        match self.reader_hidden_for {
            _ if self.is_ended => Err(Rejected::Closed),
            Some(_) => Ok(true),
            None if self.reader_left && self.spare == 0 && !self.is_written() => {
                Err(Rejected::Closed)
            }
            None => Ok(self.buffered < self.window),
        }
    }

    /// A reader may leave once it has the declared length, without waiting for the end.
    fn is_written(&self) -> bool {
        self.is_ended || self.declared == Some(self.written)
    }

    fn end(&mut self, last_frame: Option<Result<HeaderMap, HttpError>>) {
        self.is_ended = true;
        self.last_frame = last_frame;
        self.wake();
    }

    fn discard(&mut self) {
        self.chunks.clear();
        self.buffered = 0;
    }

    fn wake(&mut self) {
        (self.reader.take().into_iter().chain(self.writer.take())).for_each(Waker::wake);
    }
}

impl PipeReader {
    /// Whether the writer has nothing more to write, so that leaving now abandons nobody.
    pub fn is_written(&self) -> bool {
        self.0.0.lock().is_written()
    }

    /// Waits until the writer has written something, or has ended the body.
    pub(crate) async fn begun(&self) {
        poll_fn(|context| {
            let mut state = self.0.0.lock();
            if state.written > 0 || state.is_ended {
                return Poll::Ready(());
            }
            state.reader = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Whether the body ended short because its writer went away.
    pub fn was_abandoned(&self) -> bool {
        let state = self.0.0.lock();
        state.declared != Some(state.written)
            && matches!(
                state.last_frame,
                Some(Err(HttpError::HttpResponseIncomplete))
            )
    }
}

impl Body for PipeReader {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        let mut state = self.0.0.lock();
        if state.is_spare_for_unread {
            state.spare = 0;
        }
        if let Some(chunk) = state.chunks.pop_front() {
            state.buffered -= chunk.len() + CHUNK_OVERHEAD;
            if let Some(writer) = state.writer.take() {
                writer.wake();
            }
            Poll::Ready(Some(Ok(Frame::data(chunk))))
        } else if state.is_ended {
            Poll::Ready(
                state
                    .last_frame
                    .take()
                    .map(|last| last.map(Frame::trailers)),
            )
        } else {
            state.reader = Some(context.waker().clone());
            Poll::Pending
        }
    }

    fn is_end_stream(&self) -> bool {
        let state = self.0.0.lock();
        state.is_ended && state.chunks.is_empty() && state.last_frame.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let state = self.0.0.lock();
        match state.is_ended && state.last_frame.is_none() {
            true => {
                SizeHint::with_exact((state.buffered - state.chunks.len() * CHUNK_OVERHEAD) as u64)
            }
            false => SizeHint::default(),
        }
    }
}

impl Drop for PipeReader {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.reader_left = true;
        state.discard();
        state.wake();
    }
}
