//! An agent's credential for HTTP. It is no login, so it opens nothing but the agent's tools.

use std::sync::Arc;

use difc_error::Error;
use difc_label::Label;
use difc_policy::{AuthKind, Bindings, Policy};
use difc_store::{Store, now};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::stored::StoredAgent;

const PREFIX: &str = "difc_agent_";
/// The host cannot ask another service whether a user still has their groups, or is still there.
const LIFE_SECONDS_WITHOUT_ACCOUNT: i64 = 7 * 24 * 3600;

/// It is stored under its token's digest.
#[derive(Serialize, Deserialize)]
pub struct TokenHolder {
    /// The user's login when the token was made.
    pub login: Bindings,
    pub agent: String,
    until: Option<i64>,
}

impl StoredAgent {
    /// Only for the user. It ends the agent's earlier token, and leaves its label as it is.
    pub async fn make_token(&self, policy: &Policy) -> Result<String, Error> {
        let secret = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()));
        let is_external = |kind: &AuthKind| !matches!(kind, AuthKind::Accounts { .. });
        let holder = TokenHolder {
            login: self.agent.user().lasting(),
            agent: self.name.clone(),
            until: (policy.auth.as_ref().filter(|auth| is_external(&auth.kind)))
                .map(|_| now() + LIFE_SECONDS_WITHOUT_ACCOUNT),
        };
        self.set_token(Some((digest(&secret), holder))).await?;
        Ok(secret)
    }

    pub async fn revoke_token(&self) -> Result<(), Error> {
        self.set_token(None).await
    }

    async fn set_token(&self, token: Option<(String, TokenHolder)>) -> Result<(), Error> {
        let public = Label::default();
        self.write(move |state, records| {
            if let Some(old) = state.token.take() {
                records.remove(&public, &["token", &old])?;
            }
            if let Some((key, holder)) = token {
                records.put(&public, &["token", &key], &holder)?;
                state.token = Some(key);
            }
            Ok(())
        })
        .await
    }
}

pub async fn holder_of(store: &Arc<Store>, secret: &str) -> Result<Option<TokenHolder>, Error> {
    let key = digest(secret);
    let find = store.read_agents(move |records| records.get(&Label::default(), &["token", &key]));
    let is_valid = |holder: &TokenHolder| holder.until.is_none_or(|until| now() < until);
    Ok(find.await?.filter(is_valid))
}

fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
