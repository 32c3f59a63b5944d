//! Checking who a client is: the host's own accounts, and tokens that an issuer has signed.

mod accounts;
mod jwt;
mod keys;
mod management;
mod password;
mod throttle;

use std::sync::Arc;

pub(crate) use accounts::{Account, Accounts};
pub(crate) use jwt::Issuer;
pub(crate) use management::{Change, MAX_NAME_CHARS};
pub(crate) use password::MIN_PASSWORD_CHARS;

use crate::policy::Placeholder;
use crate::store::StoreError;

pub(crate) struct Identity {
    pub(crate) user: Arc<str>,
    /// Its groups and claims.
    pub(crate) others: Vec<(Placeholder, Arc<str>)>,
}

#[derive(Debug)]
pub(crate) enum LoginError {
    /// The host has worded it, so anyone may be told.
    Refused(String),
    Throttled,
    /// The text is for the operator.
    Unavailable(String),
}

impl LoginError {
    fn refused(why: &str) -> Self {
        Self::Refused(why.to_owned())
    }
}

impl From<StoreError> for LoginError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Refused(why) => Self::Refused(why),
            StoreError::Unavailable(why) => {
                Self::Unavailable(format!("the store is unavailable: {why}"))
            }
        }
    }
}
