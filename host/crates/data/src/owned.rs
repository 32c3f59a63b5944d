//! An owner's own data: what they see of it, and erasing it.

use difc_error::Error;
use difc_label::TagSet;
use difc_owners::{Owner, OwnerError};

use crate::StoredData;

impl<'a> StoredData<'a> {
    /// What is stored under the tags that `owner` owns.
    pub fn owned_by(owner: &'a Owner) -> Result<Self, Error> {
        Self::of_owner(owner, owner.owned())
    }

    fn of_owner(owner: &'a Owner, tags: TagSet) -> Result<Self, Error> {
        let stored = Self::in_store(owner.policy(), owner.store().clone(), tags)?;
        let sight = Some(owner.sight());
        Ok(Self { sight, ..stored })
    }
}

pub fn delete_document(owner: &Owner, tag: &str) -> Result<(), OwnerError> {
    erase(owner, owner.document(tag)?.into(), || Ok(()))
}

/// `end_account` runs once the data is gone, before the user could write any more.
pub fn erase_account(
    owner: &Owner,
    end_account: impl FnOnce() -> Result<(), Error>,
) -> Result<(), OwnerError> {
    let finish = || {
        owner
            .leave_all()
            .map_err(Error::failed)
            .and_then(|()| end_account())
    };
    erase(owner, owner.tags_of_account()?, finish)
}

/// It tells no count, which would include labels that the owner does not accept.
fn erase(
    owner: &Owner,
    tags: TagSet,
    finish: impl FnOnce() -> Result<(), Error>,
) -> Result<(), OwnerError> {
    owner.begin_erasure(&tags)?;
    let erased = StoredData::of_owner(owner, tags).and_then(|stored| stored.erase_and(0, finish));
    erased
        .map(drop)
        .map_err(|cause| OwnerError::Unavailable(cause.to_string()))
}
