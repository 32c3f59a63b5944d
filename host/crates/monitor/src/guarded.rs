//! A resource behind its label. Nothing reaches the resource except through a decision.

use difc_policy::Grant;

use crate::event::Decision;
use crate::link::Activity;
use crate::object::{Endpoint, Made, Object};
use crate::permit::{Effect, Permit};
use crate::tracker::{LabelTracker, Registered};

/// Like `Mutex<R>`, except that the key is the monitor's decision, and it opens one effect only.
pub struct Guarded<R, G = Made> {
    pub(crate) object: Object<G>,
    pub(crate) resource: R,
}

/// What `&R` or `&mut R` offers for the effect `E`. The monitor calls this once it has allowed `E`.
pub trait Unlock<'a, E, G = Made> {
    type Open;

    fn unlock(self, object: &'a Object<G>, permit: Permit<E>) -> Self::Open;
}

pub(crate) type Open<'a, R, E, G = Made> = <&'a R as Unlock<'a, E, G>>::Open;

/// A resource that leaks nothing after a change of label. Either it moves data only while it is
/// unlocked, and says so by implementing this, or it is [`Registered`] to be cut.
pub trait SafeOnRelabel {}

impl<R> SafeOnRelabel for Registered<R> {}

impl<'a, R, E, G> Unlock<'a, E, G> for &'a Registered<R>
where
    &'a R: Unlock<'a, E, G>,
{
    type Open = Open<'a, R, E, G>;

    fn unlock(self, object: &'a Object<G>, permit: Permit<E>) -> Self::Open {
        <&R>::unlock(self, object, permit)
    }
}

impl<G> Object<G> {
    pub fn guard<R: SafeOnRelabel>(self, resource: R) -> Guarded<R, G> {
        let object = self;
        Guarded { object, resource }
    }
}

impl<R, G: Grant> Guarded<R, G> {
    pub fn object(&self) -> &Object<G> {
        &self.object
    }

    pub fn set_endpoint(&mut self, endpoint: Endpoint) {
        self.object.endpoint = endpoint;
    }

    /// May raise the guest. `text` is the path or key that it asked for, and decides nothing.
    pub fn unlock<'a, E: Effect>(
        &'a self,
        tracker: &LabelTracker,
        text: &str,
    ) -> Decision<Open<'a, R, E, G>>
    where
        &'a R: Unlock<'a, E, G>,
    {
        let permit = tracker.access(&self.object, text)?;
        Ok(Unlock::unlock(&self.resource, &self.object, permit))
    }

    /// For a stream, which never raises the guest. None while the guest's label may not use it.
    pub fn unlock_as_is<'a, E: Effect>(
        &'a mut self,
        tracker: &LabelTracker,
    ) -> Option<<&'a mut R as Unlock<'a, E, G>>::Open>
    where
        &'a mut R: Unlock<'a, E, G>,
    {
        let (subject, object) = (tracker.now(), &self.object);
        if (E::READS && !subject.may_observe(object))
            || (E::WRITES && !subject.may_influence(object))
        {
            return None;
        }
        if E::WRITES {
            tracker.note(Activity::Write);
        }
        let permit = subject.permit(&object.label(), ());
        Some(Unlock::unlock(&mut self.resource, object, permit))
    }
}

impl<R: Clone, G> Clone for Guarded<R, G> {
    fn clone(&self) -> Self {
        let (object, resource) = (self.object.clone(), self.resource.clone());
        Self { object, resource }
    }
}
