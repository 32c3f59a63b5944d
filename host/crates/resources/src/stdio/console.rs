//! A served guest's stdout and stderr, as whole lines on the host's terminal and in its file of output.

use std::sync::Arc;

use bytes::Bytes;
use difc_audit::terminal::{Stream, Terminal};
use difc_monitor::{
    CutOnRelabel, Event, KeepOutput, LabelTracker, Permit, Print, Registered, Subject,
};
use difc_policy::Domain;
use difc_store::OutputLog;
use parking_lot::Mutex;

use crate::streams::{Sink, StreamError};

/// A longer line is shown in pieces.
const MAX_LINE_BYTES: usize = 8 << 10;

pub struct Console(Registered<Lines>);

pub struct ConsoleWriter(Registered<Lines>, Stream);

struct Lines {
    terminal: Terminal,
    log: Option<Arc<OutputLog>>,
    domain: Arc<Domain>,
    state: Mutex<State>,
}

struct State {
    /// None if the terminal does not accept the label.
    shown: Option<Permit<Print>>,
    kept: Arc<Permit<KeepOutput>>,
    /// Held until it has recorded that output is hidden.
    unwarned: Option<Arc<Subject>>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Console {
    pub fn open(terminal: Terminal, log: Option<Arc<OutputLog>>, tracker: &LabelTracker) -> Self {
        let subject = tracker.now();
        let lines = Lines {
            terminal,
            log,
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
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !state.line(stream).is_empty() {
                self.end_line(state, stream);
            }
        }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        let mut state = self.state.lock();
        if let Some(subject) = state.unwarned.take_if(|_| !bytes.is_empty()) {
            subject.deny(Event::HiddenOutput);
        }
        for byte in bytes {
            let line = state.line(stream);
            if *byte != b'\n' {
                line.push(*byte);
            }
            if *byte == b'\n' || line.len() >= MAX_LINE_BYTES {
                self.end_line(&mut state, stream);
            }
        }
    }

    fn end_line(&self, state: &mut State, stream: Stream) {
        let line = std::mem::take(state.line(stream));
        if let Some(permit) = &state.shown {
            self.terminal
                .print(permit, &self.domain.name, stream, &line);
        }
        if let Some(log) = &self.log {
            log.keep(&state.kept, &self.domain.name, &line);
        }
    }
}

impl State {
    fn of(subject: &Arc<Subject>) -> Self {
        let shown = subject.print();
        Self {
            unwarned: shown.is_none().then(|| subject.clone()),
            kept: Arc::new(subject.keep_output()),
            stdout: Vec::new(),
            stderr: Vec::new(),
            shown,
        }
    }

    fn line(&mut self, stream: Stream) -> &mut Vec<u8> {
        match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        }
    }
}
