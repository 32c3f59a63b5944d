//! Mailboxes, and stored sealed values: writes that may tell the writer nothing.

use std::sync::Arc;

use difc_label::Label;
use difc_policy::{Bucket, Grant};

use crate::event::{Attempt, Denied, Event};
use crate::object::Object;
use crate::permit::{Effect, Permit, Post};
use crate::subject::Subject;

impl Subject {
    /// Rule 4. A message must flow to its mailbox's fixed label, so a sender raises nobody. The
    /// permit has the message's label: `label`, or else the sender's own.
    pub fn send(
        &self,
        mailbox: &Object<impl Grant>,
        label: Option<Label>,
    ) -> Result<Permit<Post>, Denied> {
        let own = mailbox.endpoint.apply(&self.label);
        let (message, target) = (label.as_ref().unwrap_or(&own), mailbox.label());
        let any = || mailbox.under::<dyn Grant>(mailbox.grant.clone());
        self.require(message.flows_to(&target), || {
            Event::SendDown(any(), message.clone())
        })?;
        self.relabel_data(&own, message, Attempt::LowerMessage)?;
        self.require_unerased(&target)?;
        Ok(self.permit(message, ()))
    }

    /// Rule 9. A sender is told how a send went only if the mailbox's secrecy may flow back to it.
    pub fn hears_back<G>(&self, mailbox: &Object<G>) -> bool {
        let seen = mailbox.endpoint.apply(&mailbox.label());
        seen.secrecy().is_subset(self.label.secrecy())
    }

    /// For keeping the one-way request that the guest is about to handle.
    pub fn store_request(&self) -> Permit<Post> {
        self.permit(&self.label, ())
    }

    /// Lets the host use a bucket at a sealed value's label, on behalf of a guest that is not
    /// told how that went. The guest could have taken the label itself.
    pub fn delegate<E: Effect>(
        &self,
        bucket: &Object<Bucket>,
        label: &Label,
        key: &str,
    ) -> Result<(Permit<E>, Arc<Self>), Denied> {
        let label = self.label.join(label);
        self.require_within_ceiling(&label, || Attempt::ReachStore, key)?;
        let mut delegate = self.at(label);
        // What the delegate reads has that label, and no other.
        if !E::WRITES {
            delegate.state.ceiling = delegate.label.clone();
        }
        let (permit, _) = delegate.access(bucket, key)?;
        Ok((permit, Arc::new(delegate)))
    }
}
