//! Finds out who a client is. Each way of logging in ends in an [`Identity`], from which
//! `difc-http` fills the policy's placeholders. Nothing here knows clients' requests or labels.
//!
//! - [`Accounts`] are the host's own users, with passwords, browser logins and API tokens. They are
//!   kept in the store, so every host that shares it sees a change at once.
//! - An [`Issuer`] checks JWTs that another service has signed, and follows that service's keys.
//! - A [`Provider`] logs browsers in through OpenID Connect.
//! - [`Sealed`] records are those in the store that only one browser can open.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod accounts;
mod claims;
mod fetch;
mod guesses;
mod jwt;
mod keys;
mod management;
mod oidc;
mod password;
mod reloaded;
mod ring_provider;
mod sealed;
mod throttle;

use std::fmt;
use std::sync::Arc;

pub use accounts::{Account, Accounts, PasswordAttempt};
pub use guesses::REMEMBERED_FOR;
pub use jwt::Issuer;
pub use management::{AccountChange, MAX_NAME_CHARS};
pub use oidc::{Attempt, Callback, Provider};
pub use password::MIN_PASSWORD_CHARS;
pub use sealed::Sealed;
pub use throttle::Throttle;

use difc_policy::Placeholder;
use difc_store::StoreError;
use password::MAX_PASSWORD_BYTES;

pub struct Identity {
    pub user: Arc<str>,
    /// The user's groups and claims.
    pub others: Vec<(Placeholder, Arc<str>)>,
}

/// What a user can put right by typing something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    WrongPassword,
    NameTaken,
    UnfitName,
    UnfitPassword,
}

#[derive(Debug)]
pub enum LoginError {
    Mistake(Mistake),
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

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongPassword => f.write_str("the name or the password is wrong"),
            Self::NameTaken => f.write_str("that name is taken"),
            Self::UnfitName => write!(
                f,
                "a name has up to {MAX_NAME_CHARS} letters, digits, and any of . _ - @ +"
            ),
            Self::UnfitPassword => write!(
                f,
                "a password has at least {MIN_PASSWORD_CHARS} characters, and at most {MAX_PASSWORD_BYTES} bytes"
            ),
        }
    }
}

impl From<Mistake> for LoginError {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(mistake)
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
