//! Finds out who a client is. Either way of logging in ends in an [`Identity`], from which
//! `difc-http` fills the policy's placeholders. Nothing here knows HTTP requests or labels.
//!
//! - [`Accounts`] are the host's own users, with passwords, browser logins and API tokens. They are
//!   kept in the store, so every host that shares it sees a change at once.
//! - An [`Issuer`] checks JWTs that another service has signed, and follows that service's keys.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod accounts;
mod jwt;
mod keys;
mod management;
mod password;
mod ring_provider;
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
    /// The user's groups and claims.
    pub others: Vec<(Placeholder, Arc<str>)>,
}

#[derive(Debug)]
pub enum LoginError {
    /// The text is the host's own, so the client may see it.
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
