//! The facts about one activation at one moment: its label, how far that may change, and whom it answers.

use std::sync::Arc;

use difc_label::{Label, Member, Privileges, Tag, TagSet};
use difc_policy::{Bindings, Domain, Placeholder, Policy, Reuse};

/// Anyone may read these facts. Only those inside a `Subject` count in a decision.
#[derive(Clone)]
pub struct LabelState {
    pub policy: Arc<Policy>,
    pub domain: Arc<Domain>,
    pub cause: Cause,
    pub receiver: Receiver,
    pub privileges: Privileges,
    /// The privileges that the instance made or was sent, which it keeps between activations.
    pub gained: Option<Arc<Privileges>>,
    /// Secrecy tags that its replies shed without asking.
    pub declassify_replies: TagSet,
    /// Integrity tags that its inputs gain without asking.
    pub endorse_inputs: TagSet,
    /// The label of the request or call that started it.
    pub sent: Label,
    pub start: Label,
    pub label: Label,
    /// It may come to have any label that flows to this one, whose integrity is its floor.
    pub ceiling: Label,
    pub has_changed: bool,
    /// `init` runs for nobody, so it has no grant that has a placeholder (rule 11).
    pub is_init: bool,
}

/// What passes from a request to every call and child that it leads to.
#[derive(Clone, Default)]
pub struct Cause {
    pub bindings: Bindings,
    /// Tags that the embedding program named.
    pub given: TagSet,
    /// Whether guests are told the user's name.
    pub shows_user: bool,
    /// Whether the host runs it as a command, of which a domain has one at a time.
    pub is_command: bool,
    /// Whether its route has all that the client may read, and so writes nothing.
    pub is_overview: bool,
    pub depth: u8,
    /// The number of the last admin request that the host had seen when it began.
    pub since: i64,
    /// Stands for the client whose share of the host it uses.
    pub client_id: Option<u64>,
}

/// Whoever learns how the activation ends.
#[derive(Clone)]
pub struct Receiver {
    pub who: Who,
    /// The highest label that the receiver can take.
    pub accepts: Label,
    /// Tags that the receiver takes without rising.
    pub holds: TagSet,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Who {
    Client(Audience),
    Program,
    Agent,
    Caller,
    Parent,
    Nobody,
}

/// What a client will do with the reply, as far as that narrows the ceiling.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Any,
    /// The client may be a browser, which would show the reply as a strict page.
    Browser,
    /// The client is a browser, which opens the reply in a tab or saves it.
    Navigation,
    /// The client has been sent the head of a reply that it acts on.
    SentPage,
    PartOfPage,
    /// The client is a page of a site that the route lists in `origins`.
    OtherSite,
}

impl LabelState {
    pub fn domain(&self) -> &Arc<Domain> {
        &self.domain
    }

    pub fn bindings(&self) -> &Bindings {
        &self.cause.bindings
    }

    pub fn label(&self) -> &Label {
        &self.label
    }

    /// Whether all that this activation can come to know may flow to `label`.
    pub fn stays_within(&self, label: &Label) -> bool {
        self.ceiling.flows_to(label)
    }

    /// Whether the reply can come to hold labelled data, now or after a rise.
    pub fn may_hold_secrets(&self) -> bool {
        !self.ceiling.secrecy().is_empty()
    }

    /// Whether a record may spell out `tag`. A guest can hide a secret in a member's name, so a
    /// record has only the family of a member that the host did not name itself.
    pub fn is_named_by_host(&self, tag: &Tag) -> bool {
        let is_known = || self.policy.tags.spells(tag) || self.cause.given.names(tag);
        !matches!(tag.which_member(), Member::One(value) if !self.bindings().holds(value) && !is_known())
    }

    /// Rule 17. Whether the guest may change nothing that has its label joined with `target`.
    pub fn only_reads(&self, target: &Label) -> bool {
        self.cause.is_overview
            || is_reader_of(self.bindings(), &self.label)
            || is_reader_of(self.bindings(), target)
    }

    /// The user of a guest that only reads. Such a guest shares no instance and no lock with others.
    pub(crate) fn onlooker(&self) -> Option<&Arc<str>> {
        (self.bindings().get(&Placeholder::User)).filter(|_| self.only_reads(&self.label))
    }

    pub fn has_fixed_label(&self) -> bool {
        self.domain.reuse == Reuse::Singleton && self.receiver.who != Who::Parent
    }

    /// The secrecy tags that it may hold although its receiver does not accept them.
    pub fn releasable(&self) -> TagSet {
        self.privileges.declassify.union(&self.declassify_replies)
    }

    /// An activation that has `label`, and no privilege with which to leave it.
    pub(crate) fn fixed(policy: &Arc<Policy>, domain: &Arc<Domain>, label: Label) -> Self {
        Self {
            policy: policy.clone(),
            domain: domain.clone(),
            cause: Cause::default(),
            receiver: Receiver::fixed(Who::Nobody, label.clone()),
            privileges: Privileges::default(),
            gained: None,
            declassify_replies: TagSet::default(),
            endorse_inputs: TagSet::default(),
            sent: label.clone(),
            start: label.clone(),
            ceiling: label.clone(),
            label,
            has_changed: false,
            is_init: false,
        }
    }

    /// Rule 6. The ceiling is what the guest has clearance for and its receiver can take.
    pub(crate) fn work_out_ceiling(&self) -> Label {
        if self.has_fixed_label() {
            return self.label.clone();
        }
        let (held, accepts) = (&self.privileges, &self.receiver.accepts);
        let secrecy = match held.clearance.is_empty() && !self.has_changed {
            true => self.label.secrecy().clone(),
            false => (self.start.secrecy().union(&held.clearance))
                .intersection(&accepts.secrecy().union(&self.releasable()))
                .union(self.label.secrecy()),
        };
        let owed = accepts.integrity().without(&held.endorse);
        let kept = self.label.integrity().without(&held.demote);
        Label::new(secrecy, kept.union(&owed))
    }

    /// `label` as it counts when this guest takes it in, under `endorse_inputs`.
    pub(crate) fn as_input(&self, label: &Label) -> Label {
        label.waiving(&TagSet::default(), &self.endorse_inputs)
    }

    /// The label of its reply, under `declassify_replies`.
    pub(crate) fn reply_label(&self) -> Label {
        (self.label).waiving(&self.declassify_replies, &TagSet::default())
    }
}

impl Receiver {
    /// A receiver whose label the activation cannot change.
    pub(crate) fn fixed(who: Who, accepts: Label) -> Self {
        let holds = accepts.secrecy().clone();
        Self {
            who,
            accepts,
            holds,
        }
    }

    pub(crate) fn nobody() -> Self {
        Self::fixed(Who::Nobody, Label::secret(TagSet::everything()))
    }
}

/// Whether `label` has a document that `client` may only read.
pub(crate) fn is_reader_of(client: &Bindings, label: &Label) -> bool {
    (client.rights()).is_some_and(|rights| label.is_under(&rights.read_only))
}
