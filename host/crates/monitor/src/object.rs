//! The label of something that a guest holds, and whether data may flow to it or from it.

use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_policy::{Grant, Location, Mailbox, Network, Tags};

use crate::state::LabelState;

/// A grant with its placeholders filled in. It gives no access to anything.
pub struct Object<G: ?Sized> {
    pub(crate) grant: Arc<G>,
    /// None for a shared store, in which each entry has its writer's label (rule 12).
    pub(crate) label: Option<Label>,
    pub(crate) endpoint: Endpoint,
    /// Whether a placeholder has no value, so that the guest may hold the object but not use it.
    pub(crate) is_withheld: bool,
    /// What a writer must flow to, if that is stricter than the label that a reader gets.
    pub(crate) write_label: Option<Arc<Label>>,
}

/// The tags that one handle overlooks, since its holder has used its privilege on it (rule 7).
#[derive(Clone, Default)]
pub struct Endpoint(pub(crate) Option<Arc<Label>>);

/// Takes the place of a grant, for an object that a guest made or was sent.
pub struct Made(Location, Option<Tags>);

impl LabelState {
    /// Rule 1. Whether what the guest knows may flow to `object`.
    pub fn may_influence<G: ?Sized>(&self, object: &Object<G>) -> bool {
        (object.label_for_writing()).is_none_or(|label| object.endpoint.flows(&self.label, label))
    }

    /// Whether the guest could look at `object` without rising.
    pub fn may_observe<G>(&self, object: &Object<G>) -> bool {
        let is_seen = |label: &Label| object.endpoint.flows(label, &self.label);
        (object.label.as_ref()).is_none_or(|label| is_seen(label) || is_seen(&self.as_input(label)))
    }

    /// The guest's secrecy tags that `peer` does not accept.
    pub fn refused_by(&self, peer: &Object<Network>) -> TagSet {
        match peer.endpoint.apply(&self.label).secrecy() {
            held if held.is_empty() => held.clone(),
            held => held.without(&self.accepted_by(&peer.grant)),
        }
    }

    /// The integrity that `peer` requires, and the guest lacks.
    pub fn lacking_for(&self, peer: &Object<Network>) -> TagSet {
        match &peer.grant.requires {
            none if none.is_empty() => TagSet::default(),
            required => self.lacking(required, &peer.endpoint.apply(&self.label)),
        }
    }

    /// A tag whose placeholder has no value is one that nobody has.
    pub fn lacking(&self, required: &Tags, label: &Label) -> TagSet {
        let required = required.as_label(self.bindings());
        (required.unwrap_or_else(TagSet::everything)).without(label.integrity())
    }

    /// A peer that needs consent accepts only the tags that an owner has agreed for.
    pub(crate) fn accepted_by(&self, peer: &Network) -> TagSet {
        let listed = peer.accepts.as_allowance(self.bindings());
        let agreed = || self.bindings().rights()?.consents.get(&peer.name);
        match peer.consent {
            Some(_) => agreed().map_or_else(TagSet::default, |tags| listed.intersection(tags)),
            None => listed,
        }
    }

    /// Being handed an object raises nobody.
    pub(crate) fn object<G: Grant>(&self, grant: &Arc<G>) -> Object<G> {
        let fill = |tags: &Tags| tags.as_label(self.bindings());
        let (secrecy, integrity) = (grant.secrecy().map(fill), grant.integrity().map(fill));
        let lacks_value = matches!(secrecy, Some(None)) || matches!(integrity, Some(None));
        let integrity = integrity.flatten().unwrap_or_default();
        Object {
            grant: grant.clone(),
            label: secrecy.map(|tags| Label::new(tags.unwrap_or_default(), integrity)),
            endpoint: Endpoint::default(),
            is_withheld: lacks_value || (self.is_init && grant.has_placeholder()),
            write_label: None,
        }
    }
}

impl Endpoint {
    /// `label` as it looks through the handle, in either direction.
    pub(crate) fn apply(&self, label: &Label) -> Label {
        let waive = |tags: &Arc<Label>| label.waiving(tags.secrecy(), tags.integrity());
        self.0.as_ref().map_or_else(|| label.clone(), waive)
    }

    pub(crate) fn flows(&self, from: &Label, to: &Label) -> bool {
        match self.0 {
            Some(_) => self.apply(from).flows_to(to),
            None => from.flows_to(to),
        }
    }
}

impl<G: ?Sized> Object<G> {
    pub fn grant(&self) -> &Arc<G> {
        &self.grant
    }

    pub fn label(&self) -> Label {
        self.label.clone().unwrap_or_default()
    }

    pub fn has_endpoint(&self) -> bool {
        self.endpoint.0.is_some()
    }

    pub fn set_endpoint(&mut self, endpoint: Endpoint) {
        self.endpoint = endpoint;
    }

    pub(crate) fn label_for_writing(&self) -> Option<&Label> {
        self.write_label.as_deref().or(self.label.as_ref())
    }

    pub(crate) fn under<H: ?Sized>(&self, grant: Arc<H>) -> Object<H> {
        Object {
            grant,
            label: self.label.clone(),
            endpoint: self.endpoint.clone(),
            is_withheld: self.is_withheld,
            write_label: self.write_label.clone(),
        }
    }
}

impl<G> Clone for Object<G> {
    fn clone(&self) -> Self {
        self.under(self.grant.clone())
    }
}

impl Object<Made> {
    /// `title` names it in denials.
    pub fn made(title: &str, label: &Label) -> Self {
        Self {
            grant: Arc::new(Made(Location::titled(title), None)),
            label: Some(label.clone()),
            endpoint: Endpoint::default(),
            is_withheld: false,
            write_label: None,
        }
    }
}

/// Its denials still point to the policy's table.
impl From<&Object<Mailbox>> for Object<Made> {
    fn from(named: &Object<Mailbox>) -> Self {
        let Mailbox {
            location, secrecy, ..
        } = &*named.grant;
        named.under(Arc::new(Made(location.clone(), Some(secrecy.clone()))))
    }
}

impl Grant for Made {
    fn location(&self) -> &Location {
        &self.0
    }
    fn secrecy(&self) -> Option<&Tags> {
        self.1.as_ref()
    }
    fn is_writable(&self) -> bool {
        true
    }
}
