//! Byte streams in the one shape that every version of WASI binds to.

mod body_reader;
mod call;
mod pipe;

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use bytes::Bytes;
use rustix::io::Errno;

pub use body_reader::BodyReader;
pub use call::{CalleeStreams, CallerStreams, StreamWriter, UnreadStream};
pub use pipe::{Pipe, PipeReader, Rejected, WINDOW_BYTES};

/// The most that one read or write moves. A chunk waits in the host's memory until it is taken.
pub const CHUNK_BYTES: usize = 64 << 10;

pub enum StreamError {
    /// A source has ended, or a sink takes nothing more.
    Closed,
    Failed(io::Error),
    /// A sink that takes one write at a time was given another.
    NotReady,
}

/// Bytes on their way to a guest.
pub trait Source: Send + 'static {
    /// Ready once `read` would give bytes or an error. `wanted` is how many to fetch, if any must be.
    fn poll_ready(&mut self, context: &mut Context<'_>, wanted: usize) -> Poll<()>;

    /// Never waits: the answer is empty if nothing has arrived.
    fn read(&mut self, size: usize) -> Result<Bytes, StreamError>;

    /// Ready once no work for this stream is left on another thread.
    fn poll_idle(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }
}

/// Bytes on their way from a guest. By default it is always ready.
pub trait Sink: Send + 'static {
    /// Ready once `has_room` would give true or an error.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        Ok(true)
    }

    /// Never waits. The caller gives at most [`CHUNK_BYTES`] for each time that there was room.
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError>;

    /// Ready once no work for this stream is left on another thread.
    fn poll_idle(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }
}

impl dyn Source {
    pub async fn read_when_ready(&mut self, size: usize) -> Result<Bytes, StreamError> {
        poll_fn(|context| self.poll_ready(context, size)).await;
        self.read(size)
    }
}

impl dyn Sink {
    pub async fn write_when_ready(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        poll_fn(|context| self.poll_ready(context)).await;
        self.write(bytes)
    }
}

impl From<Errno> for StreamError {
    fn from(cause: Errno) -> Self {
        Self::Failed(cause.into())
    }
}
