//! Logging a browser in at an OpenID provider (OpenID Connect Core 1.0, section 3.1).
//!
//! A login that is under way lives in the browser, and a finished one in the store. So any host that
//! shares the store can take any step.

mod code_flow;
mod discovery;
mod session;

use std::sync::Arc;
use std::time::Duration;

use difc_policy::{Oidc, Problem};
use difc_store::Store;
use http::header::AUTHORIZATION;
use http::{Request, StatusCode};
use url::Url;

use crate::accounts::{digest, new_secret};
use crate::claims::{self, Claims};
use crate::{Identity, LoginError, fetch, jwt, ring_provider};
use discovery::{Discovery, Endpoints};
use session::Session;

/// The errors that a provider may send a browser back with. Any other text is not repeated.
const KNOWN_ERRORS: [&str; 11] = [
    "access_denied",
    "account_selection_required",
    "consent_required",
    "interaction_required",
    "invalid_request",
    "invalid_scope",
    "login_required",
    "server_error",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_response_type",
];

/// Logs clients in under `[auth] kind = "oidc"`.
pub struct Provider {
    config: Arc<Oidc>,
    client_secret: Option<String>,
    discovery: Arc<Discovery>,
    /// A digest of the settings that give a login its meaning. A change of them ends all logins.
    settings: String,
}

/// A login that is under way. Its browser keeps the secret, from which its `state`, its `nonce` and
/// its PKCE verifier all come.
pub struct Attempt {
    pub secret: String,
}

/// What the provider sent the browser back with. An absent parameter is empty.
pub struct Callback<'a> {
    /// Where it did so, without the query.
    pub address: &'a Url,
    pub code: &'a str,
    pub error: &'a str,
    pub issuer: &'a str,
}

impl Provider {
    /// The new provider keeps what `old` has discovered, so a reload does not need the provider.
    pub fn new(config: &Arc<Oidc>, old: Option<&Self>) -> Result<Self, Problem> {
        ring_provider::install();
        let terms = &config.terms;
        let known = old.filter(|old| old.discovery.issuer == terms.issuer);
        let discover = || Arc::new(Discovery::new(&terms.issuer));
        let secret = config.client_secret.as_ref().map(|secret| secret.reveal());
        let settings = serde_json::json!([
            terms.issuer,
            config.client_id,
            terms.user,
            terms.groups,
            terms.claims
        ]);
        Ok(Self {
            config: config.clone(),
            client_secret: secret.transpose()?,
            discovery: known.map_or_else(discover, |old| old.discovery.clone()),
            settings: digest(&settings.to_string()),
        })
    }

    /// The provider's host name, which users know it by.
    pub fn name(&self) -> String {
        let url = Url::parse(&self.config.terms.issuer).ok();
        let host = url.as_ref().and_then(Url::host_str);
        host.unwrap_or_default().to_owned()
    }

    pub fn expiry(&self) -> Duration {
        self.config.expiry
    }

    /// Returns where to send the browser. With `asks_again`, the provider does not go by a login
    /// that it already has, so that the user can choose another.
    pub async fn begin(
        &self,
        callback: &Url,
        asks_again: bool,
    ) -> Result<(Attempt, Url), LoginError> {
        let (endpoints, secret) = (self.discovery.endpoints().await?, new_secret());
        let attempt = Attempt { secret };
        let mut url = self.authorization_url(&endpoints, &attempt, callback);
        if asks_again {
            url.query_pairs_mut().append_pair("prompt", "login");
        }
        Ok((attempt, url))
    }

    /// Returns the new login's secret, and ends the login that it `replaces`.
    pub async fn finish(
        &self,
        store: &Arc<Store>,
        attempt: &Attempt,
        callback: &Callback<'_>,
        replaces: Option<&str>,
    ) -> Result<String, LoginError> {
        // RFC 9207.
        if !callback.issuer.is_empty() && callback.issuer != self.config.terms.issuer {
            return Err(LoginError::refused("the answer is from another issuer"));
        }
        if callback.code.is_empty() {
            let error = KNOWN_ERRORS.iter().find(|known| **known == callback.error);
            let error = error.unwrap_or(&"with no code");
            return Err(LoginError::Refused(format!(
                "the provider answered {error}"
            )));
        }
        let endpoints = self.discovery.endpoints().await?;
        if endpoints.names_itself && callback.issuer.is_empty() {
            return Err(LoginError::refused("the answer does not name its issuer"));
        }
        let tokens = self.redeem(&endpoints, attempt, callback.address, callback.code);
        let tokens = tokens.await?;
        let claims = self
            .claims_in(&endpoints, &tokens.id_token, attempt)
            .await?;
        let claims = self
            .completed(&endpoints, claims, &tokens.access_token)
            .await?;
        let identity = claims::identity(&self.config.terms, &claims)?;
        if let Some(old) = replaces {
            Session::end(store, old).await?;
        }
        let session = Session::new(&self.settings, identity, tokens.id_token);
        session.begin(store, self.config.expiry).await
    }

    /// Asks the store each time, so a login ends on every host at once.
    pub async fn identify(
        &self,
        store: &Arc<Store>,
        secret: &str,
    ) -> Result<Option<Identity>, LoginError> {
        let session = Session::find(store, secret).await?;
        Ok(session.and_then(|session| session.identity_under(&self.settings)))
    }

    /// Who a program is that has sent one of the provider's access tokens.
    pub async fn identify_token(&self, token: &str) -> Result<Identity, LoginError> {
        if self.config.terms.audiences.is_empty() {
            return Err(LoginError::refused(
                "a token is no login, since [auth] has no `audience`",
            ));
        }
        let endpoints = self.discovery.endpoints().await?;
        jwt::identify(&self.config.terms, &endpoints.keys, token).await
    }

    /// Ends the login here. Returns where the browser can end it at the provider too, which then
    /// sends it on to `back` (RP-Initiated Logout 1.0).
    pub async fn log_out(
        &self,
        store: &Arc<Store>,
        secret: Option<&str>,
        back: &Url,
    ) -> Result<Option<Url>, LoginError> {
        let ended = match secret {
            Some(secret) => Session::end(store, secret).await?,
            None => None,
        };
        // A provider that is down must not keep anyone from logging out here.
        let endpoints = self.discovery.endpoints().await.ok();
        let Some(mut url) = endpoints.and_then(|known| known.end_session.clone()) else {
            return Ok(None);
        };
        let hint = ended.and_then(|session| session.id_token_under(&self.settings));
        url.query_pairs_mut()
            .append_pair("client_id", &self.config.client_id)
            .append_pair("post_logout_redirect_uri", back.as_str())
            .extend_pairs(hint.map(|token| ("id_token_hint", token)));
        Ok(Some(url))
    }

    /// Core, section 3.1.3.7.
    async fn claims_in(
        &self,
        endpoints: &Endpoints,
        id_token: &str,
        attempt: &Attempt,
    ) -> Result<Claims, LoginError> {
        let claims = jwt::verify(&self.config.terms, &endpoints.keys, id_token).await?;
        let own = self.config.client_id.as_str();
        let is_ours = claims::texts(&claims, "aud").any(|named| named == own)
            && match claims.get("azp") {
                Some(party) => party == own,
                None => claims::texts(&claims, "aud").all(|named| named == own),
            };
        if !is_ours {
            return Err(LoginError::refused("the ID token is for another client"));
        }
        match claims::text(&claims, "nonce").is_some_and(|nonce| nonce == attempt.nonce()) {
            true => Ok(claims),
            false => Err(LoginError::refused("the ID token is for another login")),
        }
    }

    /// Many providers keep all but `sub` out of the ID token, and give it out as UserInfo.
    async fn completed(
        &self,
        endpoints: &Endpoints,
        signed: Claims,
        access_token: &str,
    ) -> Result<Claims, LoginError> {
        let lacks = |name: &String| {
            claims::find(&signed, name).is_none() || claims::lacks_flag(&signed, name)
        };
        let lacks_any = self.config.terms.used_claims().any(lacks);
        let Some(url) = endpoints.user_info.as_ref().filter(|_| lacks_any) else {
            return Ok(signed);
        };
        let mut all = user_info(url, access_token).await.map_err(|cause| {
            LoginError::Unavailable(format!("cannot read the user's claims at {url}: {cause}"))
        })?;
        // Core, section 5.3.2.
        let subject = claims::text(&signed, "sub");
        if subject.is_none() || claims::text(&all, "sub") != subject {
            return Err(LoginError::refused(
                "the provider's UserInfo is of another user",
            ));
        }
        all.extend(signed);
        Ok(all)
    }
}

impl Attempt {
    pub fn state(&self) -> String {
        digest(&format!("state {}", self.secret))
    }

    fn nonce(&self) -> String {
        digest(&format!("nonce {}", self.secret))
    }

    fn verifier(&self) -> String {
        digest(&format!("verifier {}", self.secret))
    }
}

async fn user_info(url: &Url, access_token: &str) -> Result<Claims, String> {
    let request =
        Request::get(url.as_str()).header(AUTHORIZATION, format!("Bearer {access_token}"));
    let request = request
        .body(Vec::new())
        .map_err(|cause| cause.to_string())?;
    let answer = fetch::send(request).await?;
    match answer.status() {
        StatusCode::OK => serde_json::from_slice(answer.body())
            .map_err(|_| "its answer is not a JSON object; turn signed UserInfo off".to_owned()),
        status => Err(format!("it answered {status}")),
    }
}
