//! The `stream<u8>`s of a typed call. They follow the rules of a request's body and a reply's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::{CutOnRelabel, Denied, Event, LabelTracker, Link, Registered, Subject};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use rustix::io::Errno;
use wasmtime_wasi_http::Error as HttpError;

use super::{BodyReader, Pipe, PipeReader, Sink, Source, StreamError, WINDOW_BYTES};
use crate::http::ReplyPipe;
use crate::network::register;
use crate::stdio::Stdin;

/// A stream that a guest writes. Dropping it unfinished ends the stream in an error.
pub struct StreamWriter {
    pipe: Pipe,
    /// Keeps the cut registered while the guest writes.
    _cut: Box<dyn Send + Sync>,
}

/// The reading end of a stream. Only the other side of its call gets anything out of it.
pub struct UnreadStream {
    pipe: Pipe,
    reader: PipeReader,
}

/// A caller's side of one call.
pub struct CallerStreams(Registered<Caller>);

/// A callee's side of one call. Dropping it closes the arguments' streams.
pub struct CalleeStreams(Vec<Pipe>);

struct Caller {
    link: Arc<Link>,
    arguments: Vec<Pipe>,
    results: Mutex<Vec<Pipe>>,
    /// Once set, nothing that the caller does shows at the callee (rule 5).
    is_detached: AtomicBool,
    /// Once set, nothing of the callee shows at the caller.
    is_deaf: AtomicBool,
}

struct Received(BodyReader, Registered<Caller>);

struct PipeSink(Pipe);

fn streams(count: usize) -> Vec<UnreadStream> {
    let made = std::iter::repeat_with(|| Pipe::new(None, WINDOW_BYTES));
    (made.take(count))
        .map(|(pipe, reader)| UnreadStream { pipe, reader })
        .collect()
}

impl CallerStreams {
    /// Also makes both ends of `count` streams to the callee.
    pub fn new(
        caller: &LabelTracker,
        link: Arc<Link>,
        count: usize,
    ) -> (Self, Vec<StreamWriter>, Vec<UnreadStream>) {
        let unread = streams(count);
        let own = Caller {
            link,
            arguments: unread.iter().map(|own| own.pipe.clone()).collect(),
            results: Mutex::default(),
            is_detached: AtomicBool::new(false),
            is_deaf: AtomicBool::new(false),
        };
        let own = register(caller, own);
        let writer = |stream: &UnreadStream| StreamWriter::new(&stream.pipe, own.clone());
        let writers = unread.iter().map(writer).collect();
        (Self(own), writers, unread)
    }

    /// One of the result's streams, as the caller may read it.
    pub fn receive(&self, caller: &LabelTracker, stream: UnreadStream) -> impl Source + use<> {
        self.0.results.lock().push(stream.pipe);
        self.0.on_relabel(&caller.now());
        let reader = BodyReader::new(Some(stream.reader.boxed_unsync()));
        Received(reader, self.0.clone())
    }
}

impl CalleeStreams {
    /// Also gives the arguments' streams, as the callee may read them.
    pub fn new(callee: &LabelTracker, arguments: Vec<UnreadStream>) -> (Self, Vec<Stdin>) {
        let open = |own: UnreadStream| {
            let reader = Stdin::of_request(Some(own.reader.boxed_unsync()), callee);
            (own.pipe, reader)
        };
        let (pipes, readers) = arguments.into_iter().map(open).unzip();
        (Self(pipes), readers)
    }

    /// Asks whether the caller may have the result, and makes both ends of its `count` streams.
    pub fn reply(
        &self,
        callee: &LabelTracker,
        count: usize,
    ) -> Result<(Vec<StreamWriter>, Vec<UnreadStream>), Denied> {
        let subject = callee.now();
        let _allowed = subject.reply()?;
        let unread = streams(count);
        let writer = |stream: &UnreadStream| {
            let cut = callee.register(Arc::new(ReplyPipe(stream.pipe.clone())), &subject);
            StreamWriter::new(&stream.pipe, cut)
        };
        Ok((unread.iter().map(writer).collect(), unread))
    }

    /// Call it once the result's streams have ended. The callee may then rise alone.
    pub fn end_reply(self, callee: &LabelTracker) {
        drop(self);
        callee.now().end_reply();
    }
}

impl Drop for CalleeStreams {
    fn drop(&mut self) {
        for pipe in &self.0 {
            pipe.abort(HttpError::ConnectionTerminated);
        }
    }
}

impl CutOnRelabel for Caller {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let abort =
            || (self.arguments.iter()).filter(|pipe| pipe.abort(HttpError::HttpRequestDenied));
        if !self.link.is_attached(subject)
            && !self.is_detached.swap(true, SeqCst)
            && abort().count() > 0
        {
            subject.deny(Event::CutCall);
        }
        if self.is_detached.load(SeqCst) {
            let drain = subject.domain().limits.drain;
            (self.results.lock().iter()).for_each(|pipe| pipe.hide_reader(drain));
        }
        if !self.link.may_be_heard_by(subject) {
            self.is_deaf.store(true, SeqCst);
            abort().for_each(drop);
        }
    }
}

impl StreamWriter {
    fn new(pipe: &Pipe, cut: impl Send + Sync + 'static) -> Self {
        Self {
            pipe: pipe.clone(),
            _cut: Box::new(cut),
        }
    }

    pub fn sink(&self) -> impl Sink + Unpin + use<> {
        PipeSink(self.pipe.clone())
    }

    pub fn finish(self) {
        let _cut_already = self.pipe.finish(None);
    }
}

impl Drop for StreamWriter {
    fn drop(&mut self) {
        self.pipe.abort(HttpError::HttpResponseIncomplete);
    }
}

impl Sink for PipeSink {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll_room(context)
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        self.0.has_room().or(Err(StreamError::Closed))
    }

    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.0.write(bytes).or(Err(StreamError::Closed))
    }
}

impl Source for Received {
    fn poll_ready(&mut self, context: &mut Context<'_>, _: usize) -> Poll<()> {
        match self.1.is_deaf.load(SeqCst) {
            true => Poll::Ready(()),
            false => self.0.poll_ready(context),
        }
    }

    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        match self.1.is_deaf.load(SeqCst) {
            true => Err(Errno::ACCESS.into()),
            false => self.0.read(size),
        }
    }
}
