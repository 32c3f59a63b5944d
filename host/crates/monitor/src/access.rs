//! Which objects a guest is handed, and what it may do with them.

use std::sync::Arc;

use difc_label::Label;
use difc_policy::{Bucket, Database, Grant, Mailbox, Mount};

use crate::event::{Attempt, Decision, Event, MailboxEnd};
use crate::object::Object;
use crate::permit::{Effect, Permit};
use crate::subject::Subject;

impl Subject {
    pub fn mounts(&self) -> impl Iterator<Item = Object<Mount>> {
        self.domain.mounts.iter().map(|mount| self.object(mount))
    }

    pub fn buckets(&self) -> impl Iterator<Item = Object<Bucket>> {
        self.domain.buckets.iter().map(|bucket| self.object(bucket))
    }

    pub fn databases(&self) -> impl Iterator<Item = Object<Database>> {
        self.domain.databases.iter().map(|own| self.object(own))
    }

    pub fn bucket(&self, name: &str) -> Decision<Object<Bucket>> {
        let is_it = |bucket: &Bucket| bucket.guest_name == name;
        self.granted(&self.domain.buckets, is_it, Event::NoBucket, name)
    }

    pub fn database(&self, name: &str) -> Decision<Object<Database>> {
        let is_it = |database: &Database| database.guest_name == name;
        self.granted(&self.domain.databases, is_it, Event::NoDatabase, name)
    }

    pub fn mailbox(&self, name: &str, end: MailboxEnd) -> Decision<Object<Mailbox>> {
        self.require_not_init(Attempt::OpenMailbox)?;
        let grants = match end {
            MailboxEnd::Sending => &self.domain.sends,
            MailboxEnd::Receiving => &self.domain.receives,
        };
        let mailbox = self.granted(grants, |own| own.name == name, Event::NoMailbox(end), name)?;
        self.require_bound(&mailbox).map(|()| mailbox)
    }

    /// The permit, and the label that the guest must have before it uses the permit, if that is
    /// a new one. `text` is the path or key that the guest asked for, and decides nothing.
    pub(crate) fn access<E: Effect>(
        &self,
        object: &Object<impl Grant>,
        text: &str,
    ) -> Decision<(Permit<E>, Option<Label>)> {
        if E::WRITES {
            self.require_unerased(object.label.as_ref().unwrap_or(&self.label))?;
        }
        self.require_bound(object)?;
        if E::WRITES {
            self.require_writable(object, text)?;
        }
        let Some(label) = &object.label else {
            let mut permit = self.permit(&self.label, ()).seeing(self.view_of(object)?);
            permit.onlooker = self.onlooker().cloned();
            return Ok((permit, None));
        };
        let risen = self.rise_to_see::<E>(object, label, text)?;
        Ok((self.permit(label, ()), risen))
    }

    /// Rule 8. A writer must flow to the object. It learns how the write went, so it rises too.
    pub(crate) fn require_writable(&self, object: &Object<impl Grant>, text: &str) -> Decision {
        let any = || object.under::<dyn Grant>(object.grant.clone());
        let event = match object.label_for_writing() {
            _ if !object.grant.is_writable() => Event::ReadOnly(any()),
            Some(label) if !self.may_influence(object) => {
                Event::WriteDown(any(), object.endpoint.apply(&self.label), label.clone())
            }
            _ if self.only_reads(&object.label()) && !object.grant.has_rows() => {
                Event::OnlyReads(object.grant.location().clone())
            }
            _ => return Ok(()),
        };
        Err(self.deny_about(event, text))
    }

    pub(crate) fn require_bound(&self, object: &Object<impl Grant>) -> Decision {
        let event = || Event::Withheld(object.grant.location().clone());
        self.require(!object.is_withheld, event)
    }

    /// Rule 2. A guest gets only what its domain's grants name.
    fn granted<G: Grant>(
        &self,
        grants: &[Arc<G>],
        is_it: impl Fn(&G) -> bool,
        otherwise: Event,
        name: &str,
    ) -> Decision<Object<G>> {
        let grant = grants.iter().find(|grant| is_it(grant));
        (grant.map(|grant| self.object(grant))).ok_or_else(|| self.deny_about(otherwise, name))
    }

    /// Rule 3. A look joins the object's label to the guest's, within the ceiling.
    fn rise_to_see<E: Effect>(
        &self,
        object: &Object<impl Grant>,
        label: &Label,
        text: &str,
    ) -> Decision<Option<Label>> {
        if object.endpoint.flows(label, &self.label) {
            return Ok(None);
        }
        let (seen, location) = (object.endpoint.apply(label), object.grant.location());
        let risen = match E::READS {
            true => self.label.join(&self.as_input(&seen)),
            // The status of a write does not lower integrity.
            false => self.label.adding(seen.secrecy()),
        };
        self.require_within_ceiling(&risen, || Attempt::Read(location.clone()), text)?;
        if E::READS {
            self.record_endorsement(&seen, Some(location))?;
        }
        Ok(Some(risen).filter(|risen| *risen != self.label))
    }

    /// The label that a shared store's entries must flow to if the guest is to see them.
    fn view_of(&self, store: &Object<impl Grant>) -> Decision<Label> {
        if self.endorse_inputs.is_empty() {
            return Ok(self.label.clone());
        }
        self.record_endorsement(&Label::default(), Some(store.grant.location()))?;
        let needed = self.label.integrity().without(&self.endorse_inputs);
        Ok(Label::new(self.label.secrecy().clone(), needed))
    }
}
