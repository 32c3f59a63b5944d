//! Objects, and the rules for reading and writing them (3, 8 and 12).

use std::sync::Arc;

use super::explain;
use super::grant::Grant;
use super::permit::{Denied, Effect, Permit};
use super::subject::Subject;
use crate::label::{Label, TagSet};
use crate::policy::{Bucket, Database, Mailbox, Mount, Site, Tags};

/// Something that a guest holds, with its placeholders filled in.
pub(crate) struct Object<T> {
    grant: Arc<T>,
    /// None for a shared store, in which each entry has its writer's label (rule 12).
    pub(super) label: Option<Label>,
    pub(super) endpoint: Endpoint,
    /// Whether a placeholder has no value, so that the guest may hold it but not use it.
    is_withheld: bool,
    /// What a writer must flow to, if that is stricter than the label that a reader gets.
    pub(super) guard: Option<Arc<Label>>,
}

/// The tags that one handle overlooks, since its holder has used its privilege on it (rule 7).
#[derive(Clone, Default)]
pub(crate) struct Endpoint(pub(super) Option<Arc<Label>>);

/// In place of a grant, for an object that a guest made or was sent.
pub(crate) struct Made(Site, Option<Tags>);

impl Subject {
    pub(crate) fn mounts(&self) -> impl Iterator<Item = Object<Mount>> {
        self.domain.mounts.iter().map(|mount| self.object(mount))
    }

    pub(crate) fn buckets(&self) -> impl Iterator<Item = Object<Bucket>> {
        self.domain.buckets.iter().map(|bucket| self.object(bucket))
    }

    pub(crate) fn bucket(&self, name: &str) -> Result<Object<Bucket>, Denied> {
        let granted = self.domain.buckets.iter().find(|b| b.guest_name == name);
        granted
            .map(|bucket| self.object(bucket))
            .ok_or_else(|| self.deny(explain::no_bucket(self, name)))
    }

    pub(crate) fn databases(&self) -> impl Iterator<Item = Object<Database>> {
        self.domain
            .databases
            .iter()
            .map(|database| self.object(database))
    }

    pub(crate) fn database(&self, name: &str) -> Result<Object<Database>, Denied> {
        let granted = self
            .databases()
            .find(|database| database.grant.guest_name == name);
        granted.ok_or_else(|| self.deny(explain::no_database(self, name)))
    }

    pub(crate) fn report_cut_transaction(&self) {
        self.deny(explain::cut_transaction(self));
    }

    /// Whether what the guest knows may flow to `object`. Records nothing.
    pub(crate) fn may_influence<T>(&self, object: &Object<T>) -> bool {
        object
            .label_for_writing()
            .is_none_or(|label| object.endpoint.flows(&self.label, label))
    }

    /// Whether the guest could look at `object` without rising. Records nothing.
    pub(crate) fn may_observe<T>(&self, object: &Object<T>) -> bool {
        (object.label.as_ref()).is_none_or(|label| {
            object.endpoint.flows(label, &self.label)
                || object.endpoint.flows(&self.as_input(label), &self.label)
        })
    }

    /// Says why a write went nowhere: its stream was opened before a rise, and cut by it.
    pub(crate) fn report_cut(&self, mount: &Object<Mount>) {
        if let Some(label) = mount.label_for_writing() {
            self.deny(explain::write_down(self, mount, label));
        }
    }

    /// The permit, and the label that the guest must have before it uses the permit, if that is
    /// a new one. `text` is the path or key that the guest asked for, and decides nothing.
    pub(super) fn access<E: Effect>(
        &self,
        object: &Object<impl Grant>,
        text: &str,
    ) -> Result<(Permit<E>, Option<Label>), Denied> {
        if E::WRITES {
            self.require_unerased(object.label.as_ref().unwrap_or(&self.label))?;
        }
        let (permit, risen) = self.check_flow(object, text)?;
        Ok((permit.held_since(self.cause.since), risen))
    }

    fn check_flow<E: Effect>(
        &self,
        object: &Object<impl Grant>,
        text: &str,
    ) -> Result<(Permit<E>, Option<Label>), Denied> {
        self.require_bound(object)?;
        let site = object.grant.site();
        if E::WRITES && !object.grant.is_writable() {
            return Err(self.deny(explain::read_only(self, object).with_text(text)));
        }
        let Some(label) = &object.label else {
            return Ok((Permit::seeing(&self.label, self.view_of(site)?), None));
        };
        if E::WRITES && !self.may_influence(object) {
            let guard = object.label_for_writing().unwrap_or(label);
            return Err(self.deny(explain::write_down(self, object, guard).with_text(text)));
        }
        if object.endpoint.flows(label, &self.label) {
            return Ok((Permit::at(label), None));
        }
        let seen = object.endpoint.apply(label);
        let risen = match E::READS {
            true => self.label.join(&self.as_input(&seen)),
            // The status of a write does not lower integrity.
            false => Label::new(
                self.label.secrecy().union(seen.secrecy()),
                self.label.integrity().clone(),
            ),
        };
        self.require_within_ceiling(&risen, || format!("may not read {site}"), text)?;
        if E::READS {
            self.record_endorsement(&seen, &site.table)?;
        }
        Ok((
            Permit::at(label),
            Some(risen).filter(|risen| *risen != self.label),
        ))
    }

    /// Being handed an object raises nobody.
    pub(super) fn object<T: Grant>(&self, grant: &Arc<T>) -> Object<T> {
        let fill = |tags: &Tags| tags.as_label(self.bindings());
        let (secrecy, integrity) = (grant.secrecy().map(fill), grant.integrity().map(fill));
        let lacks_value = matches!(secrecy, Some(None)) || matches!(integrity, Some(None));
        Object {
            grant: grant.clone(),
            endpoint: Endpoint::default(),
            guard: None,
            is_withheld: lacks_value || (self.is_init && grant.has_placeholder()),
            label: secrecy.map(|tags| {
                Label::new(
                    tags.unwrap_or_default(),
                    integrity.flatten().unwrap_or_default(),
                )
            }),
        }
    }

    pub(super) fn require_bound(&self, object: &Object<impl Grant>) -> Result<(), Denied> {
        match object.is_withheld {
            true => Err(self.deny(explain::withheld(self, object.grant.site()))),
            false => Ok(()),
        }
    }
}

impl Endpoint {
    /// `label` as it looks through the handle, in either direction.
    pub(super) fn apply(&self, label: &Label) -> Label {
        match &self.0 {
            Some(waived) => label.waiving(waived.secrecy(), waived.integrity()),
            None => label.clone(),
        }
    }

    pub(super) fn flows(&self, from: &Label, to: &Label) -> bool {
        match self.0 {
            Some(_) => self.apply(from).flows_to(to),
            None => from.flows_to(to),
        }
    }
}

impl<T> Clone for Object<T> {
    fn clone(&self) -> Self {
        Self {
            grant: self.grant.clone(),
            label: self.label.clone(),
            endpoint: self.endpoint.clone(),
            is_withheld: self.is_withheld,
            guard: self.guard.clone(),
        }
    }
}

impl<T> Object<T> {
    pub(crate) fn grant(&self) -> &Arc<T> {
        &self.grant
    }

    pub(crate) fn label(&self) -> Label {
        self.label.clone().unwrap_or_default()
    }

    pub(crate) fn has_endpoint(&self) -> bool {
        self.endpoint.0.is_some()
    }

    pub(crate) fn set_endpoint(&mut self, endpoint: Endpoint) {
        self.endpoint = endpoint;
    }

    fn label_for_writing(&self) -> Option<&Label> {
        self.guard.as_deref().or(self.label.as_ref())
    }

    pub(super) fn secrecy(&self) -> TagSet {
        self.label().secrecy().clone()
    }
}

impl Object<Made> {
    /// `title` names it in denials: "a cell".
    pub(crate) fn made(title: &str, label: &Label) -> Self {
        Self {
            grant: Arc::new(Made(
                Site {
                    table: title.to_owned(),
                    line: None,
                    span: 0..0,
                },
                None,
            )),
            label: Some(label.clone()),
            endpoint: Endpoint::default(),
            is_withheld: false,
            guard: None,
        }
    }
}

impl From<&Object<Mailbox>> for Object<Made> {
    /// Its denials still point to the policy's table.
    fn from(named: &Object<Mailbox>) -> Self {
        Self {
            grant: Arc::new(Made(
                named.grant.site.clone(),
                Some(named.grant.secrecy.clone()),
            )),
            label: named.label.clone(),
            endpoint: named.endpoint.clone(),
            is_withheld: named.is_withheld,
            guard: None,
        }
    }
}

impl Grant for Made {
    fn site(&self) -> &Site {
        &self.0
    }
    fn secrecy(&self) -> Option<&Tags> {
        self.1.as_ref()
    }
    fn is_writable(&self) -> bool {
        true
    }
}
