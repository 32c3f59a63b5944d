//! Mailboxes and sealed values: writes that may tell the writer nothing, and data held unseen.

use difc_label::Label;
use difc_policy::{Bucket, Grant};

use crate::event::{Attempt, Decision, Event};
use crate::guarded::{Guarded, Open, Unlock};
use crate::object::{Made, Object};
use crate::permit::{Effect, Permit, Post, Read, Status};
use crate::subject::Subject;

/// Contents that nobody can change, so that one copy can safely have two labels.
pub trait Immutable: Clone {}

impl<R> Guarded<R> {
    /// The permit has the message's label: `label`, or else the sender's own.
    pub fn unlock_to_send<'a>(
        &'a self,
        sender: &Subject,
        label: Option<Label>,
    ) -> Decision<Open<'a, R, Post>>
    where
        &'a R: Unlock<'a, Post>,
    {
        let permit = sender.send(&self.object, label)?;
        Ok(Unlock::unlock(&self.resource, &self.object, permit))
    }

    /// None if `sender` may not learn whether the mailbox has room.
    pub fn unlock_status<'a>(&'a self, sender: &Subject) -> Option<Open<'a, R, Status>>
    where
        &'a R: Unlock<'a, Status>,
    {
        let permit = sender.permit(&self.object.label(), ());
        (sender.hears_back(&self.object))
            .then(|| Unlock::unlock(&self.resource, &self.object, permit))
    }

    /// None unless `reader` may look without rising.
    pub fn unlock_for<'a>(&'a self, reader: &Subject) -> Option<Open<'a, R, Read>>
    where
        &'a R: Unlock<'a, Read>,
    {
        let permit = reader.permit(&self.object.label(), ());
        (reader.may_observe(&self.object))
            .then(|| Unlock::unlock(&self.resource, &self.object, permit))
    }

    /// The same contents go lower only by a use of privilege (rule 7).
    pub fn relabel(&self, holder: &Subject, to: &Label, title: &'static str) -> Decision<Self>
    where
        R: Immutable,
    {
        holder.relabel_data(&self.object.label(), to, Attempt::Lower(title))?;
        let (object, resource) = (Object::made(title, to), self.resource.clone());
        Ok(Self { object, resource })
    }

    /// For another holder, who gets the label, but not this one's endpoint or grant.
    pub fn passed_on(mut self, title: &str) -> Self {
        self.object = Object::made(title, &self.object.label());
        self
    }
}

impl<B> Guarded<B, Bucket> {
    /// Lets the host use a bucket at a sealed value's label, on behalf of a guest that is not told
    /// how that went. The guest could have taken the label itself. Also returns who has that label.
    pub fn unlock_at<'a, E: Effect>(
        &'a self,
        guest: &Subject,
        label: &Label,
        key: &str,
    ) -> Decision<(Open<'a, B, E, Bucket>, Subject)>
    where
        &'a B: Unlock<'a, E, Bucket>,
    {
        let (object, label) = (&self.object, guest.label.join(label));
        guest.require_within_ceiling(&label, || Attempt::ReachStore, key)?;
        let mut delegate = guest.at(label);
        // What the delegate reads has that label, and no other.
        if !E::WRITES {
            delegate.state.ceiling = delegate.label.clone();
        }
        let (permit, _) = delegate.access(object, key)?;
        Ok((Unlock::unlock(&self.resource, object, permit), delegate))
    }
}

impl Subject {
    /// Rule 4. A message must flow to its mailbox's fixed label, so a sender raises nobody. The
    /// permit has the message's label: `label`, or else the sender's own.
    pub(crate) fn send(&self, to: &Object<Made>, label: Option<Label>) -> Decision<Permit<Post>> {
        let own = to.endpoint.apply(&self.label);
        let (message, target) = (label.as_ref().unwrap_or(&own), to.label());
        let event = || Event::SendDown(to.under::<dyn Grant>(to.grant.clone()), message.clone());
        self.require(message.flows_to(&target), event)?;
        self.relabel_data(&own, message, Attempt::LowerMessage)?;
        self.require_unerased(&target)?;
        self.require_not_only_reading(&target, to.grant.location())?;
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
}
