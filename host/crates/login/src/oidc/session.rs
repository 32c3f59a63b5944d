//! A finished login at a provider, as the store keeps it.

use std::sync::Arc;
use std::time::Duration;

use difc_policy::Placeholder;
use difc_store::Store;
use serde::{Deserialize, Serialize};

use crate::accounts::new_secret;
use crate::{Identity, LoginError, Sealed};

const KIND: &str = "oidc-1";

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    /// The digest of the settings under which the login was made.
    settings: String,
    user: Arc<str>,
    /// Each claim under its name, and each group under none.
    others: Vec<(Option<Arc<str>>, Arc<str>)>,
    /// Tells the provider whom to log out.
    id_token: String,
}

impl Session {
    pub(super) fn new(settings: &str, identity: Identity, id_token: String) -> Self {
        let named = |(placeholder, value)| match placeholder {
            Placeholder::Claim(name) => (Some(name), value),
            _ => (None, value),
        };
        Self {
            settings: settings.to_owned(),
            user: identity.user,
            others: identity.others.into_iter().map(named).collect(),
            id_token,
        }
    }

    /// Returns the login's secret.
    pub(super) async fn begin(
        self,
        store: &Arc<Store>,
        life: Duration,
    ) -> Result<String, LoginError> {
        let secret = new_secret();
        Sealed::at(store, KIND, &secret).write(&self, life).await?;
        Ok(secret)
    }

    pub(super) async fn find(store: &Arc<Store>, secret: &str) -> Result<Option<Self>, LoginError> {
        Sealed::at(store, KIND, secret).read().await
    }

    pub(super) async fn end(store: &Arc<Store>, secret: &str) -> Result<Option<Self>, LoginError> {
        Sealed::at(store, KIND, secret).take().await
    }

    pub(super) fn identity_under(self, settings: &str) -> Option<Identity> {
        let bound = |(name, value): (Option<_>, _)| {
            (name.map_or(Placeholder::Groups, Placeholder::Claim), value)
        };
        (self.settings == settings).then(|| Identity {
            user: self.user,
            others: self.others.into_iter().map(bound).collect(),
        })
    }

    /// One provider's token is not shown to the next.
    pub(super) fn id_token_under(self, settings: &str) -> Option<String> {
        (self.settings == settings).then_some(self.id_token)
    }
}
