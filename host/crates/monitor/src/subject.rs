//! The monitor, and a guest as the monitor knows it: what it may rise to, and how it is refused.

use std::ops::Deref;
use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_policy::{Location, Policy};

use crate::erasures::Erasures;
use crate::event::{Attempt, Decision, Denied, Event, Recorder, Release, Report};
use crate::link::Link;
use crate::permit::Permit;
use crate::state::LabelState;

/// A label is in the host's memory, which `limits.memory` does not count.
pub const MAX_LABEL_BYTES: usize = 16 << 20;

/// Decides under one policy.
pub struct Monitor {
    pub(crate) policy: Arc<Policy>,
    pub(crate) terminal_accepts: TagSet,
    pub(crate) recorder: Arc<dyn Recorder>,
    pub erasures: Arc<Erasures>,
}

/// One activation at one moment. It never changes, and only the monitor makes one.
#[derive(Clone)]
pub struct Subject {
    pub(crate) state: LabelState,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) caller: Option<Arc<Link>>,
    /// Set in a copy that only answers "would this be allowed?", and records nothing.
    pub(crate) is_supposed: bool,
}

impl Monitor {
    pub fn new(policy: Arc<Policy>, recorder: Arc<dyn Recorder>, erasures: Arc<Erasures>) -> Self {
        Self {
            terminal_accepts: policy.terminal_accepts(),
            policy,
            recorder,
            erasures,
        }
    }

    /// Whether the terminal may be told what a guest with this secrecy chose.
    pub fn may_print(&self, secrecy: &TagSet) -> bool {
        secrecy.is_subset(&self.terminal_accepts)
    }

    pub(crate) fn subject(self: &Arc<Self>, mut state: LabelState) -> Subject {
        state.ceiling = state.work_out_ceiling();
        Subject {
            state,
            monitor: self.clone(),
            caller: None,
            is_supposed: false,
        }
    }
}

impl Subject {
    /// Records something that the guest was not allowed, such as the effect of a cut.
    pub fn deny(&self, event: Event) -> Denied {
        self.deny_about(event, "")
    }

    /// Records what went wrong. The guest had a hand in `cause`, so that has the guest's label.
    pub fn failed(&self, summary: &str, cause: &str) -> Report {
        self.deny_about(Event::Failed(summary.to_owned()), cause).0
    }

    /// As `failed`, for what did not stop the guest.
    pub fn warn(&self, summary: &str, cause: &str) {
        self.deny_about(Event::Warned(summary.to_owned()), cause);
    }

    /// Whether the guest may know of data that has been erased since it started.
    pub fn is_erased(&self) -> bool {
        self.monitor.erasures.forbid(&self.label, self.cause.since)
    }

    /// Whether a tag that the guest may come to hold has been erased since it started.
    pub fn may_hold_erased(&self) -> bool {
        self.monitor.erasures.any_since(self.cause.since, |tag| {
            self.ceiling.secrecy().covers(tag) || self.label.is_under(&tag.clone().into())
        })
    }

    pub fn deny_about(&self, event: Event, text: &str) -> Denied {
        let report = Report {
            state: Box::new(self.state.clone()),
            event: Box::new(event),
            text: text.to_owned(),
        };
        if !self.is_supposed {
            self.monitor.recorder.record(&report, self.is_erased());
            (self.caller.iter()).for_each(|link| link.caller.note_denial(&report));
        }
        Denied(report)
    }

    pub(crate) fn require(&self, holds: bool, event: impl FnOnce() -> Event) -> Decision {
        holds.then_some(()).ok_or_else(|| self.deny(event()))
    }

    pub(crate) fn require_not_init(&self, attempt: Attempt) -> Decision {
        self.require(!self.is_init, || Event::DuringInit(attempt))
    }

    pub(crate) fn require_unerased(&self, target: &Label) -> Decision {
        let is_erased = self.monitor.erasures.forbid(target, self.cause.since);
        self.require(!is_erased, || Event::Erased)
    }

    pub(crate) fn require_not_only_reading(&self, target: &Label, place: &Location) -> Decision {
        self.require(!self.only_reads(target), || Event::OnlyReads(place.clone()))
    }

    pub(crate) fn require_within_ceiling(
        &self,
        label: &Label,
        attempt: impl FnOnce() -> Attempt,
        text: &str,
    ) -> Decision {
        if !label.flows_to(&self.ceiling) {
            Err(self.deny_about(Event::AboveCeiling(attempt(), label.clone()), text))
        } else if label.tags().map(|tag| tag.bytes()).sum::<usize>() > MAX_LABEL_BYTES {
            Err(self.deny_about(Event::LabelTooLarge(attempt()), text))
        } else {
            Ok(())
        }
    }

    /// Rule 15. A use of privilege that cannot be put on disk is refused.
    pub(crate) fn commit(&self, release: Release<'_>) -> Decision {
        match self.is_supposed {
            true => Ok(()),
            false => (self.monitor.recorder.commit(release))
                .map_err(|cause| self.deny(Event::Unrecorded(cause))),
        }
    }

    pub(crate) fn permit<E, T>(&self, label: &Label, target: T) -> Permit<E, T> {
        let mut permit = Permit::new(label, target);
        (permit.since, permit.client_id) = (self.cause.since, self.cause.client_id);
        permit
    }

    /// Whose part of the host's pools it uses.
    pub fn tenant(&self) -> u64 {
        crate::permit::tenant(self.cause.client_id, &self.sent)
    }

    /// The subject after a change that has been allowed, with the ceiling that follows from it.
    pub(crate) fn changed(&self, change: impl FnOnce(&mut LabelState)) -> Self {
        let mut next = self.clone();
        change(&mut next.state);
        next.state.ceiling = next.work_out_ceiling();
        next
    }

    pub(crate) fn at(&self, label: Label) -> Self {
        self.changed(|state| (state.label, state.has_changed) = (label, true))
    }

    /// Puts it on record if the guest keeps any integrity that `input` lacks.
    pub(crate) fn record_endorsement(&self, input: &Label, source: Option<&Location>) -> Decision {
        if self.endorse_inputs.is_empty() {
            return Ok(());
        }
        let kept = self.label.integrity().intersection(&self.endorse_inputs);
        match kept.without(input.integrity()) {
            tags if tags.is_empty() => Ok(()),
            tags => self.commit(Release::EndorsedInput(self, source, tags)),
        }
    }

    /// Must run before the guest has this label. Once the guest holds a tag that its receiver does
    /// not, its reply, its trap and its timeout all tell of that tag. So the receiver rises too, or
    /// else the use of privilege is on disk.
    pub(crate) fn announce(&self) -> Decision {
        let (secrecy, integrity) = (self.label.secrecy(), self.label.integrity());
        let (holds, owed) = (&self.receiver.holds, self.receiver.accepts.integrity());
        if !secrecy.is_subset(holds) || !owed.is_subset(integrity) {
            let released = secrecy.without(holds).intersection(&self.releasable());
            let tags = released.union(&owed.without(integrity));
            if !tags.is_empty() {
                self.commit(Release::ToReceiver(self, tags))?;
            }
        }
        self.raise_caller();
        Ok(())
    }

    pub(crate) fn raise_caller(&self) {
        if let (Some(link), false) = (&self.caller, self.is_supposed) {
            link.reach(&self.label);
            let shown = (self.label).waiving(&self.releasable(), &self.privileges.endorse);
            // A tag that the guest took under a privilege which it has since forgotten stays its own.
            let accepts = &self.receiver.accepts;
            let secrecy = shown.secrecy().intersection(accepts.secrecy());
            let integrity = shown.integrity().union(accepts.integrity());
            link.show(&Label::new(secrecy, integrity));
        }
    }
}

impl Deref for Subject {
    type Target = LabelState;

    fn deref(&self) -> &LabelState {
        &self.state
    }
}
