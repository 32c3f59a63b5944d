//! What a guest that knows labels may ask for.

use std::sync::Arc;

use difc_label::{Label, Privileges, TagSet};

use crate::event::{Attempt, Decision, Event, Release};
use crate::object::Endpoint;
use crate::subject::Subject;

/// The host keeps gained privileges outside `limits.memory`.
pub const MAX_GAINED_TAGS: usize = 1 << 16;

impl Subject {
    /// Rule 7. A privilege acts only when a guest that holds it asks, and only once that is on record.
    pub fn exercise(&self, needed: &Privileges, attempt: Attempt) -> Decision {
        if needed.is_empty() {
            return Ok(());
        }
        let mut pairs = needed.sets().into_iter().zip(self.privileges.sets());
        let holds_all = pairs.all(|((_, needed), (_, held))| needed.is_subset(held));
        let event = || Event::Unprivileged(attempt.clone(), needed.without(&self.privileges));
        self.require(holds_all, event)?;
        self.commit(Release::Asked(self, &attempt, needed))
    }

    /// Lets one handle act as if the guest had `label`. `what` names the handle in records.
    pub fn endpoint(&self, label: &Label, what: &'static str) -> Decision<Endpoint> {
        let differing = |a: &TagSet, b: &TagSet| a.without(b).union(&b.without(a));
        let needed = Privileges {
            clearance: label.secrecy().without(self.label.secrecy()),
            declassify: differing(label.secrecy(), self.label.secrecy()),
            endorse: differing(label.integrity(), self.label.integrity()),
            demote: self.label.integrity().without(label.integrity()),
        };
        self.exercise(&needed, Attempt::LabelHandle(what))?;
        let waived = Label::new(needed.declassify, needed.endorse);
        Ok(Endpoint(
            (waived != Label::default()).then(|| waived.into()),
        ))
    }

    /// Lets what the guest knows go to `label`. Below its own, that is a use of privilege.
    pub fn claim(&self, label: &Label, what: &'static str) -> Decision {
        self.relabel_data(&self.label, label, Attempt::Lower(what))
    }

    pub(crate) fn relabel_data(&self, from: &Label, to: &Label, attempt: Attempt) -> Decision {
        let needed = Privileges {
            declassify: from.secrecy().without(to.secrecy()),
            endorse: to.integrity().without(from.integrity()),
            ..Privileges::default()
        };
        self.exercise(&needed, attempt)
    }

    pub fn require_room_for(&self, privileges: &Privileges) -> Decision {
        self.require_not_init(Attempt::GainPrivileges)?;
        let held = self.gained.as_ref().map_or(0, |gained| gained.widest());
        let fits = held + privileges.widest() <= MAX_GAINED_TAGS;
        self.require(fits, || Event::TooManyPrivileges)
    }

    pub(crate) fn becoming(&self, label: Label) -> Decision<Self> {
        if label == self.label {
            return Ok(self.clone());
        }
        self.require(!self.has_fixed_label(), || Event::FixedLabel(label.clone()))?;
        self.require_within_ceiling(&self.label.join(&label), || Attempt::ChangeLabel, "")?;
        self.relabel_data(&self.label, &label, Attempt::LowerInstance)?;
        Ok(self.at(label))
    }

    pub(crate) fn gaining(&self, more: &Privileges) -> Self {
        self.changed(|state| {
            let gained = state.gained.as_ref().map(|gained| gained.union(more));
            state.gained = Some(Arc::new(gained.unwrap_or_else(|| more.clone())));
            state.privileges = state.privileges.union(more);
        })
    }

    pub(crate) fn forgetting(&self, lost: &Privileges) -> Self {
        self.changed(|state| {
            let gained = state.gained.as_ref().map(|gained| gained.without(lost));
            state.gained = gained.filter(|gained| !gained.is_empty()).map(Arc::new);
            state.privileges = state.privileges.without(lost);
        })
    }
}
