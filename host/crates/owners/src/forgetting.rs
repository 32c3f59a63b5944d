//! Removing the records of a tag that has been erased, and of a user who has left.

use difc_label::TagSet;
use difc_policy::Right;
use difc_store::{OwnerRecords, Store};
use serde::de::DeserializeOwned;

use crate::owner::{Owner, OwnerError};
use crate::records::{Answer, Consent, Invitation, Offer, Receiver, Stored};
use crate::sharing::after_loss;

/// Removes every share of `tags`, and every consent for them.
pub fn forget(store: &Store, tags: &TagSet) -> Stored {
    let tags = tags.clone();
    store.write_owners(move |records| {
        let is_erased = |tag: &str| tag.parse().is_ok_and(|tag| tags.covers(&tag));
        remove_each(
            records,
            "access",
            |own: &Offer| is_erased(&own.tag),
            Offer::remove,
        )?;
        remove_each(
            records,
            "answer",
            |own: &Answer| is_erased(&own.tag),
            Answer::remove,
        )?;
        remove_each(
            records,
            "invitation",
            |own: &Invitation| is_erased(&own.tag),
            Invitation::remove,
        )?;
        remove_each(
            records,
            "consent",
            |own: &Consent| is_erased(&own.tag),
            Consent::remove,
        )
    })
}

impl Owner {
    /// The tags that end with this user's account: their own, and the documents that nobody else
    /// has. Fails if that would leave others with a document that has no owner.
    pub fn tags_of_account(&self) -> Result<TagSet, OwnerError> {
        let mut tags = self.policy.personal_tags(&self.client);
        for (document, is_shared) in self.owned_alone()? {
            if is_shared {
                return Err(OwnerError::Mistake(format!(
                    "others have \"{}\", and it has no other owner; hand it over or delete it first",
                    document.name
                )));
            }
            tags.insert(&self.document(&document.tag)?);
        }
        Ok(tags)
    }

    /// Puts on record that the user erases `tags`, which must all be theirs.
    pub fn begin_erasure(&self, tags: &TagSet) -> Result<(), OwnerError> {
        for tag in tags.iter() {
            self.monitor.admit_owner(tag, &self.client)?;
            match self.policy.share_of(tag) {
                Some(_) => self.close(tag)?,
                None => self.record(tag, "erased all data")?,
            }
        }
        Ok(())
    }

    /// Gives up every share and consent, once the account's own tags are erased.
    pub fn leave_all(&self) -> Result<(), OwnerError> {
        let user = self.user.clone();
        Ok(self.store.write_owners(move |records| {
            for offer in Offer::all_to(records, &Receiver::User(user.clone()))? {
                offer.remove(records)?;
                if offer.right == Right::Owner {
                    after_loss(records, &offer.tag)?;
                }
            }
            remove_each(
                records,
                "consent",
                |own: &Consent| own.by == user,
                Consent::remove,
            )?;
            let answers: Vec<Answer> = records.under(&["answer", &user])?;
            answers.iter().try_for_each(|answer| answer.remove(records))
        })?)
    }
}

fn remove_each<T: DeserializeOwned>(
    records: &OwnerRecords<'_>,
    kind: &str,
    is_unwanted: impl Fn(&T) -> bool,
    remove: impl Fn(&T, &OwnerRecords<'_>) -> Stored,
) -> Stored {
    let all: Vec<T> = records.under(&[kind])?;
    (all.iter().filter(|record| is_unwanted(record))).try_for_each(|record| remove(record, records))
}
