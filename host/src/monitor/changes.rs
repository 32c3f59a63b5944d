//! Whether an activation has begun to change something, so that stopping it would leave work half done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::subject::Subject;

/// One activation's, shared with whoever may want to stop it.
#[derive(Clone, Default)]
pub(crate) struct Changes(Arc<Noted>);

#[derive(Default)]
struct Noted {
    has_written: AtomicBool,
    messages_taken: AtomicUsize,
    awaits_message: AtomicBool,
}

#[derive(Clone, Copy)]
pub(crate) enum Activity {
    /// It writes, or asks somebody else to.
    Write,
    /// It is about to take a message, which nobody else will then handle.
    Take,
    /// That take gave it none.
    TookNothing,
    /// Whether it is waiting for its next message, and so is done with the earlier ones.
    Waiting(bool),
}

impl Changes {
    pub(crate) fn note(&self, activity: Activity) {
        match activity {
            Activity::Write => self.0.has_written.store(true, SeqCst),
            Activity::Take => drop(self.0.messages_taken.fetch_add(1, SeqCst)),
            Activity::TookNothing => drop(self.0.messages_taken.fetch_sub(1, SeqCst)),
            Activity::Waiting(is_waiting) => self.0.awaits_message.store(is_waiting, SeqCst),
        }
    }

    pub(crate) fn have_begun(&self) -> bool {
        self.0.has_written.load(SeqCst) || self.holds_message()
    }

    pub(crate) fn holds_message(&self) -> bool {
        self.0.messages_taken.load(SeqCst) > 0 && !self.0.awaits_message.load(SeqCst)
    }
}

impl Subject {
    /// Whether the host runs it as a command, which has no end of its own to run to.
    pub(crate) fn is_command(&self) -> bool {
        self.cause.is_command
    }
}
