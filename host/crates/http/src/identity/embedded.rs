//! A login that the embedding program has checked.

use std::sync::Arc;

use difc_login::Identity;
use difc_policy::{Bindings, Placeholder};

use crate::request::MAX_VALUE_BYTES;

/// Who a client is. Put one in a request's extensions, under `[auth] kind = "embedded"`.
///
/// A value that is empty or longer than 1,024 bytes counts as absent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Login {
    user: Arc<str>,
    others: Vec<(Placeholder, Arc<str>)>,
}

impl Login {
    pub(crate) fn of(Identity { user, others }: Identity) -> Self {
        Self { user, others }
    }

    /// The value of `{auth.user}`.
    pub fn new(user: &str) -> Self {
        Self {
            user: user.into(),
            others: Vec::new(),
        }
    }

    /// Adds a value of `{auth.groups}`.
    pub fn group(mut self, group: &str) -> Self {
        self.others.push((Placeholder::Groups, group.into()));
        self
    }

    /// Sets `{claim.NAME}`.
    pub fn claim(mut self, name: &str, value: &str) -> Self {
        let claim = Placeholder::Claim(name.into());
        self.others.retain(|(known, _)| *known != claim);
        self.others.push((claim, value.into()));
        self
    }

    pub(crate) fn bind(&self, bindings: &mut Bindings) {
        if is_name(&&*self.user) {
            bindings.bind(Placeholder::User, self.user.clone());
            let others = self.others.iter().filter(|(_, value)| is_name(&&**value));
            others.for_each(|(name, value)| bindings.bind(name.clone(), value.clone()));
        }
    }
}

/// Whether `value` may become part of a tag.
pub(super) fn is_name(value: &&str) -> bool {
    (1..=MAX_VALUE_BYTES).contains(&value.len())
}
