//! Checking who a client is: the host's own accounts, and tokens that an issuer has signed.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod accounts;
mod jwt;
mod keys;
mod management;
mod password;
mod throttle;

use std::sync::Arc;

pub use accounts::{Account, Accounts};
pub use jwt::Issuer;
pub use management::{AccountChange, MAX_NAME_CHARS};
pub use password::MIN_PASSWORD_CHARS;

use difc_policy::Placeholder;
use difc_store::StoreError;

pub struct Identity {
    pub user: Arc<str>,
    /// Its groups and claims.
    pub others: Vec<(Placeholder, Arc<str>)>,
}

#[derive(Debug)]
pub enum LoginError {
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
