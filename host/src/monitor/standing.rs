//! An instance's label as it changes, and cutting what a change leaves behind (rule 5).
//!
//! A callee raises its caller from another task, so the label lives behind a lock. Locks are taken
//! from callee to caller, never the other way.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::changes::{Activity, Changes};
use super::grant::Grant;
use super::object::Object;
use super::permit::{Denied, Effect, Permit};
use super::subject::{Subject, Who};
use crate::label::{Label, Privileges};

/// An instance's place under its starting label.
pub(crate) type Turn = OwnedSemaphorePermit;

/// Something open whose other end could feel what the guest does after a change of label.
pub(crate) trait Tether: Send + Sync {
    /// Runs before the guest has the new label. It must not ask the [`Standing`] anything.
    fn relabel(&self, subject: &Arc<Subject>);
}

#[derive(Clone)]
pub(crate) struct Standing(Arc<Mutex<State>>);

/// One activation of an instance, for a callee that may outlast it.
pub(super) struct Follower {
    state: Weak<Mutex<State>>,
    activation: u64,
}

struct State {
    subject: Arc<Subject>,
    tethers: Vec<Weak<dyn Tether>>,
    turn: Option<Turn>,
    changes: Option<Changes>,
    activation: u64,
}

impl Standing {
    pub(crate) fn new(subject: Arc<Subject>, turn: Option<Turn>) -> Self {
        Self(Arc::new(Mutex::new(State {
            subject,
            tethers: Vec::new(),
            turn,
            changes: None,
            activation: 0,
        })))
    }

    pub(crate) fn now(&self) -> Arc<Subject> {
        self.0.lock().subject.clone()
    }

    /// Starts another activation of the same label, privileges and grants (rule 11).
    pub(crate) fn begin(&self, subject: Arc<Subject>, turn: Option<Turn>) {
        let mut state = self.0.lock();
        state.subject = match &state.subject.gained {
            Some(gained) => Arc::new(subject.gaining(gained)),
            None => subject,
        };
        state.turn = turn;
    }

    /// After this no callee can raise the instance. Returns its turn, if it still has it.
    pub(crate) fn end(&self) -> Option<Turn> {
        let mut state = self.0.lock();
        state.activation += 1;
        state.tethers.retain(|tether| tether.strong_count() > 0);
        state.turn.take()
    }

    /// From now on, what the guest begins to change is noted in `changes`.
    pub(crate) fn note_in(&self, changes: Changes) {
        self.0.lock().changes = Some(changes);
    }

    pub(crate) fn note(&self, activity: Activity) {
        self.0.lock().note(activity);
    }

    /// Gives back what the instance had gained when it was captured.
    pub(crate) fn regain(&self, gained: &Privileges) {
        let mut state = self.0.lock();
        state.subject = Arc::new(state.subject.gaining(gained));
    }

    /// Has `tether` checked at each change. `seen` is the subject under which it was opened.
    pub(crate) fn tether(&self, tether: &Arc<impl Tether + 'static>, seen: &Arc<Subject>) {
        let mut state = self.0.lock();
        if !Arc::ptr_eq(&state.subject, seen) {
            tether.relabel(&state.subject);
        }
        if state.tethers.len() == state.tethers.capacity() {
            state.tethers.retain(|tether| tether.strong_count() > 0);
        }
        state.tethers.push(Arc::<_>::downgrade(tether) as _);
    }

    /// The only way to a permit for an object, so no rise can skip the cut.
    pub(crate) fn access<E: Effect>(
        &self,
        object: &Object<impl Grant>,
        text: &str,
    ) -> Result<Permit<E>, Denied> {
        let mut state = self.0.lock();
        let (permit, risen) = state.subject.access(object, text)?;
        if let Some(label) = risen {
            let next = state.subject.at(label);
            state.change(next)?;
        }
        // A take may change nothing, so its import says when it does.
        if E::WRITES && !E::READS {
            state.note(Activity::Write);
        }
        Ok(permit)
    }

    /// Replaces the subject by the one that `decide` allows.
    pub(super) fn change(
        &self,
        decide: impl FnOnce(&Subject) -> Result<Subject, Denied>,
    ) -> Result<(), Denied> {
        let mut state = self.0.lock();
        let next = decide(&state.subject)?;
        state.change(next)
    }

    pub(super) fn follower(&self) -> (Arc<Subject>, Follower) {
        let state = self.0.lock();
        let follower = Follower {
            state: Arc::downgrade(&self.0),
            activation: state.activation,
        };
        (state.subject.clone(), follower)
    }
}

impl Follower {
    /// The callee's ceiling was cut from the caller's, so this needs no check. It cannot fail,
    /// which would tell a lower callee of its caller.
    pub(super) fn rise_to(&self, label: &Label, is_open: impl FnOnce() -> bool) {
        let Some(state) = self.state.upgrade() else {
            return;
        };
        let mut state = state.lock();
        let label = &state.subject.as_input(label);
        if state.activation == self.activation && !label.flows_to(&state.subject.label) && is_open()
        {
            let next = state.subject.at(state.subject.label.join(label));
            if next.announce().is_err() {
                next.lead_caller();
            }
            state.settle(next);
        }
    }

    pub(super) fn note(&self, activity: Activity) {
        if let Some(state) = self.state.upgrade() {
            let state = state.lock();
            if state.activation == self.activation {
                state.note(activity);
            }
        }
    }

    pub(super) fn label(&self) -> Option<Label> {
        Some(self.state.upgrade()?.lock().subject.label.clone())
    }
}

impl State {
    fn note(&self, activity: Activity) {
        if let Some(changes) = &self.changes {
            changes.note(activity);
        }
        // A callee that waits for a message says nothing of the one that its caller holds.
        if let Who::Caller(link) = &self.subject.receiver.who
            && !matches!(activity, Activity::Waiting(_))
        {
            link.note(activity);
        }
    }

    fn change(&mut self, next: Subject) -> Result<(), Denied> {
        if next.label == self.subject.label {
            self.subject = Arc::new(next);
        } else {
            next.announce()?;
            self.settle(next);
        }
        Ok(())
    }

    fn settle(&mut self, next: Subject) {
        self.subject = Arc::new(next);
        for tether in self.tethers.iter().filter_map(Weak::upgrade) {
            tether.relabel(&self.subject);
        }
        self.turn = None;
    }
}
