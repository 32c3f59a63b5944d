//! The host's own stdout or stderr, byte for byte, for the one guest that the operator runs.

use std::io::ErrorKind;

use bytes::Bytes;
use difc_audit::terminal::{self, Stream};
use difc_monitor::{Event, LabelTracker};

use crate::streams::{Sink, StreamError};

/// It buffers nothing and asks before each write, so there is nothing to cut.
pub struct Passthrough {
    tracker: LabelTracker,
    stream: Stream,
    has_reported_hiding: bool,
}

impl Passthrough {
    pub fn new(tracker: &LabelTracker, stream: Stream) -> Self {
        Self {
            tracker: tracker.clone(),
            stream,
            has_reported_hiding: false,
        }
    }
}

impl Sink for Passthrough {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let subject = self.tracker.now();
        let Some(permit) = subject.print() else {
            if !bytes.is_empty() && !std::mem::replace(&mut self.has_reported_hiding, true) {
                subject.deny(Event::HiddenOutput);
            }
            return Ok(());
        };
        terminal::pass_on(&permit, self.stream, &bytes).map_err(|cause| match cause.kind() {
            ErrorKind::BrokenPipe => StreamError::Closed,
            _ => StreamError::Failed(cause),
        })
    }
}
