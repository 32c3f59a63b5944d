//! What ties a caller to its callee until the reply ends, so that the two rise in step (rule 6).

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use difc_label::Label;
use parking_lot::Mutex;

use crate::event::Report;
use crate::object::Endpoint;
use crate::state::LabelState;

pub struct Link {
    pub(crate) caller: Box<dyn Caller>,
    endpoint: Endpoint,
    is_open: AtomicBool,
    /// The join of every label that the callee had until its reply ended.
    pub(crate) highest: Mutex<Label>,
    /// The join of every label that the caller has been shown.
    shown: Mutex<Label>,
}

/// Work that stopping the guest would leave half done.
#[derive(Clone, Copy)]
pub enum Activity {
    /// The guest writes, or asks somebody else to.
    Write,
    /// The guest is about to take a message, which nobody else will then handle.
    Take,
    /// That take gave it none.
    TookNothing,
    /// Whether the guest is waiting for its next message, and so is done with the earlier ones.
    Waiting(bool),
}

/// One activation of the caller, which the callee may outlast.
pub(crate) trait Caller: Send + Sync {
    fn label(&self) -> Option<Label>;
    fn rise_to(&self, label: &Label, is_open: &AtomicBool);
    fn note(&self, activity: Activity);
    fn note_denial(&self, _: &Report) {}
}

impl Link {
    /// Whether the callee may feel what `caller` does, letting go included.
    pub fn is_attached(&self, caller: &LabelState) -> bool {
        self.endpoint.flows(&caller.label, &self.highest.lock())
    }

    /// The opposite of `is_attached`, for the caller's current label.
    pub fn runs_alone(&self) -> bool {
        let is_attached = |label| self.endpoint.flows(&label, &self.highest.lock());
        !self.caller.label().is_some_and(is_attached)
    }

    /// Whether `caller` may go on reading the reply.
    pub fn may_be_heard_by(&self, caller: &LabelState) -> bool {
        (self.endpoint).flows(&caller.as_input(&self.shown.lock()), &caller.label)
    }

    pub fn shown(&self) -> Label {
        self.shown.lock().clone()
    }

    /// Call it only once the caller can see nothing more of the callee.
    pub fn close(&self) {
        self.is_open.store(false, SeqCst);
    }

    pub(crate) fn new(caller: Box<dyn Caller>, endpoint: Endpoint, sent: &Label) -> Self {
        Self {
            caller,
            endpoint,
            is_open: AtomicBool::new(true),
            highest: Mutex::new(sent.clone()),
            shown: Mutex::new(sent.clone()),
        }
    }

    /// The caller can tell whether it is attached, so the mark stops when it stops following.
    pub(crate) fn reach(&self, label: &Label) {
        self.raise_if_open(&self.highest, label);
    }

    pub(crate) fn show(&self, label: &Label) {
        if self.raise_if_open(&self.shown, label) {
            (self.caller).rise_to(&self.endpoint.apply(label), &self.is_open);
        }
    }

    /// A callee's work is part of its caller's, but its wait for a message says nothing of the
    /// one that its caller holds. Once the callee rises alone, it may say nothing.
    pub(crate) fn note(&self, activity: Activity) {
        if self.is_open.load(SeqCst) && !matches!(activity, Activity::Waiting(_)) {
            self.caller.note(activity);
        }
    }

    fn raise_if_open(&self, mark: &Mutex<Label>, label: &Label) -> bool {
        let (is_open, mut mark) = (self.is_open.load(SeqCst), mark.lock());
        if is_open && !label.flows_to(&mark) {
            *mark = mark.join(label);
        }
        is_open
    }
}
