//! A program's stdin: a request's body, or the host's own stdin.

use std::io::Read;
use std::sync::{Arc, Once, OnceLock};
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_audit::terminal;
use difc_monitor::{CutOnRelabel, LabelTracker, Registered, Subject};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use crate::streams::{BodyReader, CHUNK_BYTES, Pipe, Rejected, Source, StreamError, WINDOW_BYTES};

#[derive(Clone)]
pub struct Stdin(Registered<Input>);

struct Input {
    reader: Mutex<BodyReader>,
    copier: Option<Arc<HostStdinCopier>>,
}

/// Copies the host's own stdin into a pipe, from when it is first needed.
struct HostStdinCopier {
    pipe: Pipe,
    runtime: Handle,
    started: Once,
    /// The guest as it was when its pace stopped showing.
    cut: OnceLock<Arc<Subject>>,
}

impl Stdin {
    pub fn of_request(body: Option<WasiBody>, tracker: &LabelTracker) -> Self {
        Self::register(body, None, tracker)
    }

    pub fn of_host(tracker: &LabelTracker) -> Self {
        let (pipe, reader) = Pipe::new(None, WINDOW_BYTES);
        let copier = HostStdinCopier {
            pipe,
            runtime: Handle::current(),
            started: Once::new(),
            cut: OnceLock::new(),
        };
        Self::register(Some(reader.boxed_unsync()), Some(copier), tracker)
    }

    fn register(
        body: Option<WasiBody>,
        copier: Option<HostStdinCopier>,
        tracker: &LabelTracker,
    ) -> Self {
        let input = Input {
            reader: Mutex::new(BodyReader::new(body)),
            copier: copier.map(Arc::new),
        };
        Self(tracker.register(Arc::new(input), &tracker.now()))
    }
}

impl Source for Stdin {
    fn poll_ready(&mut self, context: &mut Context<'_>, _: usize) -> Poll<()> {
        self.0.copier.iter().for_each(HostStdinCopier::start);
        self.0.reader.lock().poll_ready(context)
    }

    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        self.0.copier.iter().for_each(HostStdinCopier::start);
        self.0.reader.lock().read(size)
    }
}

impl CutOnRelabel for Input {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if let Some(copier) = self.copier.as_ref().filter(|_| !subject.may_pace_stdin()) {
            let _ = copier.cut.set(subject.clone());
            copier.pipe.hide_reader(subject.domain().limits.drain);
            copier.start();
        }
        if !subject.may_hear_sender() {
            self.reader.lock().cut();
        }
    }
}

impl HostStdinCopier {
    fn start(self: &Arc<Self>) {
        self.started.call_once(|| {
            let copier = self.clone();
            if difc_system::threads::spawn("stdin", move || copier.copy()).is_err() {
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
