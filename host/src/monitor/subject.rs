//! One activation at one moment: its label, how far that may change, and whom it answers.

use std::sync::Arc;

use super::calls::Link;
use super::permit::{Denied, Keep, Permit, Print, Reply};
use super::{Monitor, explain};
use crate::label::{Label, Privileges, Tag, TagSet};
use crate::policy::{Bindings, Domain, Reuse};

/// A label is in the host's memory, which `limits.memory` does not count.
pub(super) const MAX_LABEL_BYTES: usize = 16 << 20;

/// It never changes. A [`Standing`](super::Standing) holds an instance's latest.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(super) monitor: Arc<Monitor>,
    pub(super) domain: Arc<Domain>,
    pub(super) cause: Cause,
    pub(super) receiver: Receiver,
    pub(super) privileges: Privileges,
    /// Those that the instance made or was sent, which it keeps between activations.
    pub(super) gained: Option<Arc<Privileges>>,
    /// Secrecy tags that its replies shed without asking.
    pub(super) declassify_replies: TagSet,
    /// Integrity tags that its inputs gain without asking.
    pub(super) endorse_inputs: TagSet,
    /// The label of the request or call that started it.
    pub(super) sent: Label,
    pub(super) start: Label,
    pub(super) label: Label,
    /// It may come to have any label that flows to this one, whose integrity is its floor.
    pub(super) ceiling: Label,
    pub(super) has_changed: bool,
    /// `init` runs for nobody, so it has no grant that has a placeholder (rule 11).
    pub(super) is_init: bool,
    /// A copy that only answers "would this be allowed?", and records nothing.
    pub(super) is_supposed: bool,
}

/// What passes from a request to every call and child that it leads to.
#[derive(Clone, Default)]
pub(super) struct Cause {
    pub(super) bindings: Bindings,
    /// Tags that the embedding program named.
    pub(super) given: TagSet,
    /// Whether guests are told the user's name.
    pub(super) shows_user: bool,
    /// Whether the host runs it as a command, of which a domain has one at a time.
    pub(super) is_command: bool,
    pub(super) depth: u8,
    /// The last errand that the host had heard of when it began.
    pub(super) since: i64,
    /// Stands for the client whose share of the host it uses.
    pub(super) party: Option<u64>,
}

/// Whoever learns how the activation ends.
#[derive(Clone)]
pub(super) struct Receiver {
    pub(super) who: Who,
    /// The highest label that it can take.
    pub(super) accepts: Label,
    /// Tags that it takes without rising.
    pub(super) holds: TagSet,
}

#[derive(Clone)]
pub(super) enum Who {
    Client(Audience),
    Program,
    Caller(Arc<Link>),
    Parent,
    Nobody,
}

/// What a client will do with the reply, as far as that narrows the ceiling.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    Any,
    /// It may be a browser, which would show it as a strict page.
    Browser,
    /// It is a browser, which opens it in a tab or saves it.
    Navigation,
    /// It has been sent the head of a reply that it acts on.
    SentPage,
    PartOfPage,
}

impl Receiver {
    /// A receiver whose label the activation cannot change.
    pub(super) fn fixed(who: Who, accepts: Label) -> Self {
        Self {
            who,
            holds: accepts.secrecy().clone(),
            accepts,
        }
    }

    pub(super) fn nobody() -> Self {
        Self::fixed(Who::Nobody, Label::secret(TagSet::everything()))
    }
}

impl Subject {
    pub(crate) fn domain(&self) -> &Arc<Domain> {
        &self.domain
    }

    pub(crate) fn bindings(&self) -> &Bindings {
        &self.cause.bindings
    }

    pub(crate) fn label(&self) -> &Label {
        &self.label
    }

    pub(crate) fn starting_label(&self) -> &Label {
        &self.start
    }

    pub(crate) fn ceiling(&self) -> &Label {
        &self.ceiling
    }

    pub(crate) fn privileges(&self) -> &Privileges {
        &self.privileges
    }

    pub(crate) fn gained(&self) -> Option<&Arc<Privileges>> {
        self.gained.as_ref()
    }

    pub(crate) fn shows_user(&self) -> bool {
        self.cause.shows_user
    }

    /// Whether a guest may use `tag` in a label.
    pub(crate) fn may_name(&self, tag: &Tag) -> bool {
        self.monitor.policy.glossary.allows(tag)
    }

    /// An instance that has left its starting label serves no other activation, itself or through
    /// a checkpoint (rule 11).
    pub(crate) fn keep(&self) -> Option<Permit<Keep>> {
        (!self.has_changed && !self.is_erased()).then(|| Permit::at(&self.label))
    }

    /// As `keep`, for a guest that has asked, and so is owed an explanation.
    pub(crate) fn checkpoint(&self) -> Result<Permit<Keep>, Denied> {
        self.keep()
            .ok_or_else(|| self.deny(explain::late_checkpoint(self)))
    }

    /// Whether all that this activation can come to know may flow to `label`.
    pub(crate) fn stays_within(&self, label: &Label) -> bool {
        self.ceiling.flows_to(label)
    }

    /// Whether the reply can come to hold labelled data, now or after a rise.
    pub(crate) fn may_hold_secrets(&self) -> bool {
        !self.ceiling.secrecy().is_empty()
    }

    /// Whether the guest may go on reading the request that started it.
    pub(crate) fn may_hear_sender(&self) -> bool {
        match &self.receiver.who {
            Who::Caller(link) => self.as_input(&link.highest()).flows_to(&self.label),
            _ => self.as_input(&self.sent).flows_to(&self.label),
        }
    }

    /// Whether whoever feeds the host's stdin may feel how fast the guest reads.
    pub(crate) fn may_pace_stdin(&self) -> bool {
        let known = self.sent.secrecy().union(&self.monitor.terminal_accepts);
        self.label.secrecy().is_subset(&known)
    }

    pub(crate) fn print(&self) -> Option<Permit<Print>> {
        let accepted = (self.label.secrecy()).is_subset(&self.monitor.terminal_accepts);
        accepted.then(|| Permit::at(&self.label))
    }

    /// Rule 6. A caller has risen to the reply's label by the time that this returns.
    pub(crate) fn reply(&self) -> Result<Permit<Reply>, Denied> {
        let shown = self.shown();
        if !shown.flows_to(&self.receiver.accepts) {
            return Err(self.deny(explain::reply_kept(self, &shown)));
        }
        if let (Who::Caller(link), false) = (&self.receiver.who, self.is_supposed) {
            link.show(&shown);
        }
        Ok(Permit::seeing(&self.label, shown).held_since(self.cause.since))
    }

    /// Its label, as its reply has it.
    pub(super) fn shown(&self) -> Label {
        self.label
            .waiving(&self.declassify_replies, &TagSet::default())
    }

    pub(crate) fn party(&self) -> Option<u64> {
        self.cause.party
    }

    /// The reply is whole, so a caller rises no further with this callee.
    pub(crate) fn end_reply(&self) {
        if let Who::Caller(link) = &self.receiver.who {
            link.close();
        }
    }

    pub(crate) fn answers_a_caller(&self) -> bool {
        matches!(self.receiver.who, Who::Caller(_))
    }

    pub(super) fn has_fixed_label(&self) -> bool {
        self.domain.reuse == Reuse::Singleton && !matches!(self.receiver.who, Who::Parent)
    }

    /// Rule 6's `D`.
    pub(super) fn releasable(&self) -> TagSet {
        self.privileges.declassify.union(&self.declassify_replies)
    }

    /// Works out the ceiling, from the label and the privileges as they now are.
    pub(super) fn bounded(mut self) -> Self {
        if self.has_fixed_label() {
            self.ceiling = self.label.clone();
            return self;
        }
        let Privileges {
            clearance,
            endorse,
            demote,
            ..
        } = &self.privileges;
        let accepts = &self.receiver.accepts;
        let secrecy = match clearance.is_empty() && !self.has_changed {
            true => self.label.secrecy().clone(),
            false => (self.start.secrecy().union(clearance))
                .intersection(&accepts.secrecy().union(&self.releasable()))
                .union(self.label.secrecy()),
        };
        let owed = accepts.integrity().without(endorse);
        self.ceiling = Label::new(secrecy, self.label.integrity().without(demote).union(&owed));
        self
    }

    /// The subject after a change of label that has been allowed.
    pub(super) fn at(&self, label: Label) -> Self {
        Self {
            label,
            has_changed: true,
            ..self.clone()
        }
        .bounded()
    }

    /// Refuses a rise past the ceiling. `verb` and `what` say what the guest was trying.
    pub(super) fn require_within_ceiling(
        &self,
        label: &Label,
        attempt: impl FnOnce() -> String,
        text: &str,
    ) -> Result<(), Denied> {
        let record = if !label.flows_to(&self.ceiling) {
            explain::above_ceiling(self, attempt(), label)
        } else if label.tags().map(|tag| tag.bytes()).sum::<usize>() > MAX_LABEL_BYTES {
            explain::label_too_large(self, attempt())
        } else {
            return Ok(());
        };
        Err(self.deny(record.with_text(text)))
    }

    /// What must happen before the guest starts.
    pub(super) fn introduce(&self) -> Result<(), Denied> {
        self.record_endorsement(&self.sent, "what it is called with")?;
        self.announce()
    }

    /// What must happen before the guest has this label.
    ///
    /// Once it holds a tag that its receiver does not, its reply, its trap and its timeout all tell
    /// of that tag. So the receiver rises too, or else the use of privilege is on disk.
    pub(super) fn announce(&self) -> Result<(), Denied> {
        let secrecy = self.label.secrecy();
        let owed = self.receiver.accepts.integrity();
        if !secrecy.is_subset(&self.receiver.holds) || !owed.is_subset(self.label.integrity()) {
            let released = secrecy
                .without(&self.receiver.holds)
                .intersection(&self.releasable());
            let tags = released.union(&owed.without(self.label.integrity()));
            if !tags.is_empty() {
                self.commit(explain::release(self, tags))?;
            }
        }
        self.lead_caller();
        Ok(())
    }

    pub(super) fn lead_caller(&self) {
        if let (Who::Caller(link), false) = (&self.receiver.who, self.is_supposed) {
            link.reach(&self.label);
            let shown = self
                .label
                .waiving(&self.releasable(), &self.privileges.endorse);
            // A tag that it took under a privilege which it has since forgotten stays its own.
            let accepts = &self.receiver.accepts;
            let secrecy = shown.secrecy().intersection(accepts.secrecy());
            link.show(&Label::new(
                secrecy,
                shown.integrity().union(accepts.integrity()),
            ));
        }
    }
}
