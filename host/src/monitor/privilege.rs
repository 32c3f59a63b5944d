//! What a guest that knows labels may ask for. Privilege acts only through these (rule 7).

use std::sync::Arc;

use super::explain;
use super::object::Endpoint;
use super::permit::Denied;
use super::standing::Standing;
use super::subject::Subject;
use crate::label::{Label, Privileges, Tag, TagSet};

/// The host keeps them outside `limits.memory`.
pub(super) const MAX_GAINED_TAGS: usize = 1 << 16;

impl Standing {
    /// Changes the label to what `wanted` makes of it.
    pub(crate) fn relabel(&self, wanted: impl FnOnce(&Label) -> Label) -> Result<(), Denied> {
        self.change(|subject| subject.becoming(wanted(&subject.label)))
    }

    /// A tag that nobody has seen. The guest gains every privilege over it.
    pub(crate) fn make_tag(&self) -> Result<Tag, Denied> {
        let tag = Tag::made(rand::random());
        self.gain(&Privileges::over(tag.clone().into()))?;
        Ok(tag)
    }

    /// `privileges` must have come from a guest that held them.
    pub(crate) fn gain(&self, privileges: &Privileges) -> Result<(), Denied> {
        self.change(|subject| {
            subject.require_room_for(privileges)?;
            Ok(subject.gaining(privileges))
        })
    }

    /// Those that the policy gives come back with the next activation.
    pub(crate) fn forget(&self, privileges: &Privileges) {
        let _never_denied = self.change(|subject| {
            let gained = subject
                .gained
                .as_ref()
                .map(|gained| gained.without(privileges));
            let next = Subject {
                privileges: subject.privileges.without(privileges),
                gained: gained.filter(|gained| !gained.is_empty()).map(Arc::new),
                ..subject.clone()
            };
            Ok(next.bounded())
        });
    }
}

impl Subject {
    /// Lets one handle act as if the guest had `label`. `what` names the handle.
    pub(crate) fn endpoint(&self, label: &Label, what: &str) -> Result<Endpoint, Denied> {
        let differing = |a: &TagSet, b: &TagSet| a.without(b).union(&b.without(a));
        let waived = Label::new(
            differing(label.secrecy(), self.label.secrecy()),
            differing(label.integrity(), self.label.integrity()),
        );
        let needed = Privileges {
            clearance: label.secrecy().without(self.label.secrecy()),
            declassify: waived.secrecy().clone(),
            endorse: waived.integrity().clone(),
            demote: self.label.integrity().without(label.integrity()),
        };
        self.exercise(&needed, || format!("label {what}"))?;
        Ok(Endpoint(
            (waived != Label::default()).then(|| Arc::new(waived)),
        ))
    }

    /// Lets what the guest knows go to `label`. Below its own, that is a use of privilege.
    pub(crate) fn claim(&self, label: &Label, what: &str) -> Result<(), Denied> {
        self.relabel_data(&self.label, label, what)
    }

    pub(crate) fn relabel_data(&self, from: &Label, to: &Label, what: &str) -> Result<(), Denied> {
        let needed = Privileges {
            declassify: from.secrecy().without(to.secrecy()),
            endorse: to.integrity().without(from.integrity()),
            ..Privileges::default()
        };
        self.exercise(&needed, || format!("lower the label of {what}"))
    }

    /// `how` says where they go: "to a child".
    pub(crate) fn pass_on(&self, privileges: &Privileges, how: &str) -> Result<(), Denied> {
        self.exercise(privileges, || format!("pass privileges {how}"))
    }

    pub(crate) fn prove(&self, privileges: &Privileges) -> Result<(), Denied> {
        self.exercise(privileges, || "prove that it holds privileges".to_owned())
    }

    pub(crate) fn require_room_for(&self, privileges: &Privileges) -> Result<(), Denied> {
        self.require_not_init("gain privileges")?;
        let held = self.gained.as_ref().map_or(0, |gained| gained.widest());
        match held + privileges.widest() <= MAX_GAINED_TAGS {
            true => Ok(()),
            false => Err(self.deny(explain::too_many_privileges(self))),
        }
    }

    pub(super) fn becoming(&self, label: Label) -> Result<Self, Denied> {
        if label == self.label {
            return Ok(self.clone());
        }
        if self.has_fixed_label() {
            return Err(self.deny(explain::fixed_label(self, &label)));
        }
        let attempt = || "may not change its label".to_owned();
        self.require_within_ceiling(&self.label.join(&label), attempt, "")?;
        self.claim(&label, "its instance")?;
        Ok(self.at(label))
    }

    pub(super) fn gaining(&self, more: &Privileges) -> Self {
        let gained = self
            .gained
            .as_ref()
            .map_or_else(|| more.clone(), |gained| gained.union(more));
        let next = Self {
            privileges: self.privileges.union(more),
            gained: Some(Arc::new(gained)),
            ..self.clone()
        };
        next.bounded()
    }

    pub(crate) fn refuse_during_init(&self, attempt: &str) -> Denied {
        self.deny(explain::during_init(self, attempt))
    }

    pub(super) fn require_not_init(&self, attempt: &str) -> Result<(), Denied> {
        match self.is_init {
            true => Err(self.refuse_during_init(attempt)),
            false => Ok(()),
        }
    }

    /// Refuses unless the guest holds `needed`, and records that it used them.
    fn exercise(&self, needed: &Privileges, attempt: impl Fn() -> String) -> Result<(), Denied> {
        if needed.is_empty() {
            return Ok(());
        }
        let lacking: Vec<_> = (needed.sets().into_iter().zip(self.privileges.sets()))
            .filter(|((_, needed), (_, held))| !needed.is_subset(held))
            .map(|((key, needed), (_, held))| (key, needed.without(held)))
            .collect();
        if let Some((key, tags)) = lacking.first() {
            let record = explain::unprivileged(self, &attempt(), key, &lacking);
            return Err(self.deny(record.tags(tags.clone())));
        }
        self.commit(explain::exercised(self, &attempt(), needed))
    }
}
