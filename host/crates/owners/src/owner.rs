//! One user who acts on their data.

use std::fmt;
use std::sync::Arc;

use difc_label::{Label, Tag, TagSet};
use difc_monitor::{Monitor, Permit, Read, Refusal};
use difc_policy::{Bindings, Placeholder, Policy};
use difc_store::{OwnerRecords, Store, StoreError, now};

use crate::records::{Event, Stored};
use crate::rights;

#[derive(Clone)]
pub struct Owner {
    pub(crate) store: Arc<Store>,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) client: Bindings,
    pub(crate) user: String,
}

#[derive(Debug)]
pub enum OwnerError {
    /// It is the same whether or not there is such a document.
    NotYours,
    /// What the user can put right, in words for them.
    Mistake(String),
    /// The text is for the operator.
    Unavailable(String),
}

impl Owner {
    /// `client` has a login's values.
    pub fn new(
        store: Arc<Store>,
        monitor: Arc<Monitor>,
        policy: Arc<Policy>,
        mut client: Bindings,
    ) -> Result<Self, OwnerError> {
        let user = client
            .get(&Placeholder::User)
            .ok_or(OwnerError::NotYours)?
            .to_string();
        policy.bind_defaults(&mut client);
        client.set_rights(store.read_owners(|records| rights::read(records, &policy, &client))?);
        Ok(Self {
            store,
            monitor,
            policy,
            client,
            user,
        })
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// What the user may be shown of stored data.
    pub fn sight(&self) -> Permit<Read> {
        self.monitor.sight_of(&self.client)
    }

    /// The login's values, with its rights.
    pub fn client(&self) -> &Bindings {
        &self.client
    }

    pub fn owned(&self) -> TagSet {
        (self.client.rights()).map_or_else(TagSet::default, |rights| rights.owned.clone())
    }

    /// Adds to the history of a page that held `held`.
    pub fn note_release(&self, held: &TagSet, what: String) -> Result<(), OwnerError> {
        let (own, held) = (self.clone(), held.clone());
        Ok(self
            .store
            .write_owners(move |records| own.note(records, held, what))?)
    }

    /// Does what only an owner of `tag` may. It is in the audit log first, as `act`, and afterwards
    /// in the tag's history, as `what`.
    pub(crate) fn change<T: Send + 'static>(
        &self,
        tag: &Tag,
        (act, what): (&str, String),
        change: impl FnOnce(&Self, &OwnerRecords<'_>) -> Stored<T> + Send + 'static,
    ) -> Result<T, OwnerError> {
        self.monitor.admit_owner(tag, &self.client)?;
        self.record(tag, act)?;
        let (mut own, tag) = (self.clone(), tag.clone());
        let write = move |records: &OwnerRecords<'_>| {
            // Another owner may have removed this one meanwhile.
            own.client
                .set_rights(rights::read(records, &own.policy, &own.client)?);
            if own.monitor.admit_owner(&tag, &own.client).is_err() {
                return Ok(None);
            }
            let done = change(&own, records)?;
            own.note(records, tag.into(), what).map(|()| Some(done))
        };
        self.store.write_owners(write)?.ok_or(OwnerError::NotYours)
    }

    pub(crate) fn record(&self, tag: &Tag, act: &str) -> Result<(), OwnerError> {
        let unrecorded = |_| OwnerError::Unavailable("the audit log cannot be written".to_owned());
        self.monitor
            .record_act(&self.user, tag, act)
            .map_err(unrecorded)
    }

    pub(crate) fn note(&self, records: &OwnerRecords<'_>, tags: TagSet, what: String) -> Stored {
        let event = Event {
            at: now(),
            by: self.user.clone(),
            tags: tags.to_string(),
            what,
        };
        records.add_event(&Label::secret(tags), &event)
    }
}

/// Undoes the transaction, and is shown to the user.
pub(crate) fn mistake<T>(why: impl Into<String>) -> Stored<T> {
    Err(StoreError::Refused(why.into()))
}

impl From<StoreError> for OwnerError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Refused(why) => Self::Mistake(why),
            StoreError::Unavailable(why) => {
                Self::Unavailable(format!("the store is unavailable: {why}"))
            }
        }
    }
}

impl From<Refusal> for OwnerError {
    fn from(_: Refusal) -> Self {
        Self::NotYours
    }
}

impl fmt::Display for OwnerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotYours => f.write_str("there is no such thing, or it is not this user's to do"),
            Self::Mistake(why) | Self::Unavailable(why) => f.write_str(why),
        }
    }
}
