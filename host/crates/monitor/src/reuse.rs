//! When an instance, or a checkpoint of it, may serve another activation.

use std::sync::Arc;

use difc_policy::{Placeholder, Reuse};
use serde::Serialize;

use crate::event::{Decision, Event};
use crate::permit::{Keep, Permit};
use crate::state::Who;
use crate::subject::Subject;

/// What is kept for later activations. An instance names the client's connection, if there is one.
#[derive(Clone, Copy, Serialize)]
pub enum Kept {
    Instance(Option<u64>),
    Checkpoint,
}

impl Subject {
    /// Rule 11. Two activations of one domain share what is `kept` only if their keys are equal, and
    /// so their starting labels, privileges and grants. None if the domain keeps no such thing.
    pub fn reuse_key(&self, kept: Kept) -> Option<impl Serialize> {
        let kept = match (kept, self.domain.reuse) {
            (Kept::Checkpoint, _) | (Kept::Instance(Some(_)), Reuse::Connection) => kept,
            (_, Reuse::Label | Reuse::Singleton) => Kept::Instance(None),
            (_, Reuse::Request | Reuse::Connection) => return None,
        };
        let bindings = self.bindings().only(&self.domain.placeholders);
        let label = (self.start.secrecy(), self.start.integrity());
        let onlooker =
            (self.bindings().get(&Placeholder::User)).filter(|_| self.only_reads(&self.start));
        Some((label, kept, bindings, onlooker))
    }

    /// Rule 11. A client's request may run beside others in one instance only if nothing can change its
    /// label. A guest that `knows_of_labels` can make a tag, and so always could.
    pub fn may_overlap(&self, knows_of_labels: bool) -> bool {
        let domain = &self.domain;
        // A callee is told of one request's user, and a transaction or a consent ends with one request.
        let keeps_requests_apart = !(domain.calls.is_empty()
            && domain.functions.is_empty()
            && domain.databases.is_empty()
            && (domain.networks.iter()).all(|network| network.consent.is_none()));
        matches!(self.receiver.who, Who::Client(_))
            && self.stays_within(&self.label)
            && !knows_of_labels
            && !keeps_requests_apart
    }

    /// Whether this activation's instance may also take `other`, which has the same reuse key.
    pub fn may_answer_for(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.monitor, &other.monitor) && self.keep().and(other.keep()).is_some()
    }

    /// An instance that has left its starting label is not kept.
    pub fn keep(&self) -> Option<Permit<Keep>> {
        (!self.has_changed && !self.is_erased()).then(|| self.permit(&self.label, ()))
    }

    /// As `keep`, for a guest that has asked, and so is owed an explanation.
    pub fn checkpoint(&self) -> Decision<Permit<Keep>> {
        self.keep().ok_or_else(|| self.deny(Event::LateCheckpoint))
    }

    /// Whether a child may start from the checkpoint that was taken at this one's starting label.
    pub fn may_share_checkpoint(&self, child: &Self) -> bool {
        Arc::ptr_eq(&self.domain, &child.domain) && self.start.flows_to(&child.label)
    }
}
