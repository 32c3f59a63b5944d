//! A guest's stdout and stderr: whole lines on the terminal, or a sink once its label may not
//! flow there.

use std::sync::Arc;

use bytes::Bytes;
use difc_audit::terminal::{Stream, Terminal};
use difc_monitor::{CutOnRelabel, Event, LabelTracker, Permit, Print, Subject};
use difc_policy::Domain;
use parking_lot::Mutex;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

/// A longer line is shown in pieces.
const MAX_LINE_BYTES: usize = 8 << 10;
const MAX_WRITE_BYTES: usize = 64 << 10;

pub(crate) struct Console {
    terminal: Terminal,
    domain: Arc<Domain>,
    state: Mutex<State>,
}

enum State {
    Shown {
        permit: Permit<Print>,
        stdout: Vec<u8>,
        stderr: Vec<u8>,
    },
    /// The subject goes once it has said so.
    Hidden(Option<Arc<Subject>>),
}

pub(crate) struct ConsoleStream(pub(crate) Arc<Console>, pub(crate) Stream);

impl Console {
    pub(crate) fn open(terminal: Terminal, tracker: &LabelTracker) -> Arc<Self> {
        let subject = tracker.now();
        let console = Arc::new(Self {
            terminal,
            domain: subject.domain().clone(),
            state: Mutex::new(State::of(&subject)),
        });
        tracker.register(Arc::clone(&console), &subject);
        console
    }

    pub(crate) fn flush(&self) {
        self.show_unfinished(&mut self.state.lock());
    }

    fn show_unfinished(&self, state: &mut State) {
        if let State::Shown {
            permit,
            stdout,
            stderr,
        } = state
        {
            for (stream, line) in [(Stream::Stdout, stdout), (Stream::Stderr, stderr)] {
                if !line.is_empty() {
                    self.terminal.print(permit, &self.domain.name, stream, line);
                    line.clear();
                }
            }
        }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        let mut state = self.state.lock();
        let (permit, line) = match (&mut *state, stream) {
            (State::Shown { permit, stdout, .. }, Stream::Stdout) => (permit, stdout),
            (State::Shown { permit, stderr, .. }, Stream::Stderr) => (permit, stderr),
            (State::Hidden(subject), _) => {
                if let Some(subject) = subject.take_if(|_| !bytes.is_empty()) {
                    subject.deny(Event::HiddenOutput);
                }
                return;
            }
        };
        for byte in bytes {
            if *byte != b'\n' {
                line.push(*byte);
            }
            if *byte == b'\n' || line.len() >= MAX_LINE_BYTES {
                self.terminal.print(permit, &self.domain.name, stream, line);
                line.clear();
            }
        }
    }
}

impl CutOnRelabel for Console {
    /// Half a line is shown now, or what the guest does after its rise could decide whether it is.
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let mut state = self.state.lock();
        self.show_unfinished(&mut state);
        *state = State::of(subject);
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.flush();
    }
}

impl State {
    fn of(subject: &Arc<Subject>) -> Self {
        match subject.print() {
            Some(permit) => Self::Shown {
                permit,
                stdout: Vec::new(),
                stderr: Vec::new(),
            },
            None => Self::Hidden(Some(subject.clone())),
        }
    }
}

#[async_trait::async_trait]
impl Pollable for ConsoleStream {
    async fn ready(&mut self) {}
}

impl OutputStream for ConsoleStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        crate::p2::io::within_permit(&bytes, MAX_WRITE_BYTES)?;
        self.0.write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}
