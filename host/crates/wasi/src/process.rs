//! A guest that runs as a program: its arguments, its stdin, and where its stdout leads.

use std::future::poll_fn;
use std::io::{IsTerminal, Read};
use std::sync::{Arc, Once, OnceLock};

use bytes::Bytes;
use difc_audit::terminal::{self, Stream};
use difc_monitor::{CutOnRelabel, Event, LabelTracker, Subject};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use crate::Guest;
use crate::p2::io::{stream_error, within_permit};
use difc_resources::http::CgiReply;
use difc_resources::streams::BodyReader;
use difc_resources::streams::{Pipe, Rejected, WINDOW_BYTES};

const CHUNK_BYTES: usize = 64 << 10;

pub(crate) struct Process {
    pub(crate) arguments: Vec<String>,
    /// The domain's `env` overrides these.
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) stdin: Stdin,
    /// None if it has the host's own standard streams.
    pub(crate) reply: Option<CgiReply>,
}

#[derive(Clone)]
pub(crate) struct Stdin(Arc<Input>);

struct Input {
    inflow: Mutex<BodyReader>,
    feed: Option<Arc<Feed>>,
}

/// Copies the host's own stdin, from when it is first needed.
struct Feed {
    pipe: Pipe,
    runtime: Handle,
    started: Once,
    /// The guest as it was when it lost its say in the pace.
    cut: OnceLock<Arc<Subject>>,
}

/// The host's own stdout or stderr, or a sink while the label may not flow there.
pub(crate) struct Direct {
    tracker: LabelTracker,
    stream: Stream,
    is_explained: bool,
}

impl Guest {
    /// Gives it the host's own standard streams.
    pub fn attach_to_terminal(&mut self, arguments: Vec<String>) {
        let (pipe, reader) = Pipe::new(None, WINDOW_BYTES);
        let feed = Feed {
            pipe,
            runtime: Handle::current(),
            started: Once::new(),
            cut: OnceLock::new(),
        };
        self.process = Some(Box::new(Process {
            arguments,
            variables: Vec::new(),
            stdin: Stdin::tethered(Some(reader.boxed_unsync()), Some(feed), &self.tracker),
            reply: None,
        }));
    }

    /// Whether it has the host's own stdin (None), stdout or stderr, and that is a terminal.
    pub(crate) fn has_terminal(&self, stream: Option<Stream>) -> bool {
        self.process
            .as_ref()
            .is_some_and(|process| process.reply.is_none())
            && match stream {
                None => std::io::stdin().is_terminal(),
                Some(Stream::Stdout) => std::io::stdout().is_terminal(),
                Some(Stream::Stderr) => std::io::stderr().is_terminal(),
            }
    }
}

impl Stdin {
    pub(crate) fn of_request(body: Option<WasiBody>, tracker: &LabelTracker) -> Self {
        Self::tethered(body, None, tracker)
    }

    fn tethered(body: Option<WasiBody>, feed: Option<Feed>, tracker: &LabelTracker) -> Self {
        let input = Arc::new(Input {
            inflow: Mutex::new(BodyReader::new(body)),
            feed: feed.map(Arc::new),
        });
        tracker.register(Arc::clone(&input), &tracker.now());
        Self(input)
    }
}

impl CutOnRelabel for Input {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if let Some(feed) = self.feed.as_ref().filter(|_| !subject.may_pace_stdin()) {
            let _ = feed.cut.set(subject.clone());
            feed.pipe.hide_reader(subject.domain().limits.drain);
            feed.start();
        }
        if !subject.may_hear_sender() {
            self.inflow.lock().cut();
        }
    }
}

impl Feed {
    fn start(self: &Arc<Self>) {
        self.started.call_once(|| {
            let feed = self.clone();
            if difc_system::threads::spawn("stdin", move || feed.copy()).is_err() {
                self.pipe.abort(HttpError::ConnectionTerminated);
            }
        });
    }

    fn copy(&self) {
        let mut chunk = vec![0; CHUNK_BYTES];
        let outcome = loop {
            self.runtime.block_on(self.pipe.room());
            let written = match std::io::stdin().read(&mut chunk) {
                Ok(0) => break self.pipe.finish(None),
                Ok(count) => self.pipe.write(Bytes::copy_from_slice(
                    chunk.get(..count).unwrap_or_default(),
                )),
                Err(cause) if terminal::should_retry(&cause) => Ok(()),
                Err(_) => Err(Rejected::Closed),
            };
            if written.is_err() {
                break written;
            }
        };
        self.pipe.abort(HttpError::ConnectionTerminated);
        if let (Err(Rejected::Overflow), Some(subject)) = (outcome, self.cut.get()) {
            subject.failed(
                "had more than `limits.drain` of stdin left when its label rose",
                "",
            );
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Stdin {
    async fn ready(&mut self) {
        self.0.feed.iter().for_each(Feed::start);
        poll_fn(|context| self.0.inflow.lock().poll_ready(context)).await;
    }
}

impl InputStream for Stdin {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.0.feed.iter().for_each(Feed::start);
        self.0.inflow.lock().read(size).map_err(stream_error)
    }
}

impl Direct {
    pub(crate) fn new(tracker: LabelTracker, stream: Stream) -> Self {
        Self {
            tracker,
            stream,
            is_explained: false,
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Direct {
    async fn ready(&mut self) {}
}

impl OutputStream for Direct {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        within_permit(&bytes, CHUNK_BYTES)?;
        let subject = self.tracker.now();
        let Some(permit) = subject.print() else {
            if !bytes.is_empty() && !std::mem::replace(&mut self.is_explained, true) {
                subject.deny(Event::HiddenOutput);
            }
            return Ok(());
        };
        terminal::pass_on(&permit, self.stream, &bytes).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::BrokenPipe => StreamError::Closed,
            _ => StreamError::LastOperationFailed(cause.into()),
        })
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(CHUNK_BYTES)
    }
}
