//! Whether an activation has begun to change something, so that stopping it would leave work half done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use difc_monitor::{Activity, ActivityObserver, LabelTracker};

/// What one activation has begun. It is shared with whoever may want to stop the activation.
#[derive(Clone, Default)]
pub struct WorkBegun(Arc<Counts>);

#[derive(Default)]
struct Counts {
    has_written: AtomicBool,
    messages_taken: AtomicUsize,
    awaits_message: AtomicBool,
}

impl WorkBegun {
    /// From now on, what the guest begins to change is noted here.
    pub fn follow(&self, tracker: &LabelTracker) {
        tracker.set_observer(self.0.clone());
    }

    pub fn note_write(&self) {
        self.0.note(Activity::Write);
    }

    pub fn have_begun(&self) -> bool {
        self.0.has_written.load(SeqCst) || self.holds_message()
    }

    pub fn holds_message(&self) -> bool {
        self.0.messages_taken.load(SeqCst) > 0 && !self.0.awaits_message.load(SeqCst)
    }
}

impl ActivityObserver for Counts {
    fn note(&self, activity: Activity) {
        match activity {
            Activity::Write => self.has_written.store(true, SeqCst),
            Activity::Take => drop(self.messages_taken.fetch_add(1, SeqCst)),
            Activity::TookNothing => drop(self.messages_taken.fetch_sub(1, SeqCst)),
            Activity::Waiting(is_waiting) => self.awaits_message.store(is_waiting, SeqCst),
        }
    }
}
