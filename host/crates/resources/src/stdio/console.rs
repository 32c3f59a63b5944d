//! A served guest's stdout and stderr, as whole lines on the host's terminal.

use std::sync::Arc;

use bytes::Bytes;
use difc_audit::terminal::{Stream, Terminal};
use difc_monitor::{CutOnRelabel, Event, LabelTracker, Permit, Print, Registered, Subject};
use difc_policy::Domain;
use parking_lot::Mutex;

use crate::streams::{Sink, StreamError};

/// A longer line is shown in pieces.
const MAX_LINE_BYTES: usize = 8 << 10;

pub struct Console(Registered<Lines>);

pub struct ConsoleWriter(Registered<Lines>, Stream);

struct Lines {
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
    /// Holds the subject until it has recorded that output is hidden.
    Hidden(Option<Arc<Subject>>),
}

impl Console {
    pub fn open(terminal: Terminal, tracker: &LabelTracker) -> Self {
        let subject = tracker.now();
        let lines = Lines {
            terminal,
            domain: subject.domain().clone(),
            state: Mutex::new(State::of(&subject)),
        };
        Self(tracker.register(Arc::new(lines), &subject))
    }

    pub fn writer(&self, stream: Stream) -> ConsoleWriter {
        ConsoleWriter(self.0.clone(), stream)
    }

    pub fn flush(&self) {
        self.0.show_unfinished(&mut self.0.state.lock());
    }
}

impl Sink for ConsoleWriter {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.0.write(self.1, &bytes);
        Ok(())
    }
}

impl CutOnRelabel for Lines {
    /// Half a line is shown now, or what the guest does after its rise could decide whether it is.
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let mut state = self.state.lock();
        self.show_unfinished(&mut state);
        *state = State::of(subject);
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.show_unfinished(&mut self.state.lock());
    }
}

impl Lines {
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
