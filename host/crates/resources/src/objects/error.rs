//! Why an operation on an object failed. The guest may be told all of it.

use difc_monitor::{Denied, Subject};
use difc_store::StoreError;

pub enum Error {
    Denied(Denied),
    /// The guest asked for something that makes no sense.
    Invalid(String),
    /// The guest asked for too much.
    Limit(String),
    /// The mailbox or the database has no room.
    Full,
    Failed(String),
}

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

pub fn at_most(size: usize, most: usize, what: &str, unit: &str) -> Result<()> {
    match size <= most {
        true => Ok(()),
        false => Err(Error::Limit(format!(
            "{what} may have at most {most} {unit}"
        ))),
    }
}

impl Error {
    pub fn invalid(why: impl Into<String>) -> Self {
        Self::Invalid(why.into())
    }

    pub fn out_of_memory() -> Self {
        Self::Limit("it would take the instance past `limits.memory`".to_owned())
    }

    /// None for a denial, of which the interfaces that know no labels say no more.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Denied(_) => None,
            Self::Invalid(why) | Self::Limit(why) | Self::Failed(why) => Some(why),
            Self::Full => Some("it is full".to_owned()),
        }
    }

    /// Also tells the operator.
    pub(super) fn from_store(subject: &Subject, error: StoreError) -> Self {
        match error {
            StoreError::Refused(_) => Self::Limit(report(subject, error)),
            StoreError::Unavailable(_) => Self::Failed(report(subject, error)),
        }
    }

    /// Only a command with no policy has no store, and it is granted no bucket.
    pub(super) fn no_store() -> Self {
        Self::Failed(STORE_UNAVAILABLE.to_owned())
    }
}

impl From<Denied> for Error {
    fn from(denied: Denied) -> Self {
        Self::Denied(denied)
    }
}

const STORE_UNAVAILABLE: &str = "the store is unavailable";

/// Tells the operator of the store's failure, and returns as much of it as concerns the guest.
pub(super) fn report(subject: &Subject, error: StoreError) -> String {
    match error {
        StoreError::Refused(why) => {
            subject.failed(&format!("was refused by the store: {why}"), "");
            why
        }
        StoreError::Unavailable(why) => {
            subject.failed(&format!("could not use the store: {why}"), "");
            STORE_UNAVAILABLE.to_owned()
        }
    }
}
