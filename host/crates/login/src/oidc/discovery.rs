//! Where a provider's endpoints are (OpenID Connect Discovery 1.0).

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_policy::Jwks;
use http::Uri;
use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use crate::keys::Keys;
use crate::{LoginError, fetch};

const FRESH_FOR: Duration = Duration::from_hours(1);
/// Anyone can start a login.
const PAUSE_BETWEEN_LOADS: Duration = Duration::from_secs(2);

pub(super) struct Discovery {
    pub(super) issuer: String,
    loaded: Mutex<Option<(Arc<Endpoints>, Instant)>>,
    /// When the last load ended, and why it failed. The lock is held during a load.
    last_try: tokio::sync::Mutex<Option<(Instant, String)>>,
}

pub(super) struct Endpoints {
    pub(super) authorization: Url,
    pub(super) token: Url,
    pub(super) user_info: Option<Url>,
    pub(super) end_session: Option<Url>,
    pub(super) keys: Arc<Keys>,
    /// Whether the client's secret goes in the form, because the provider takes no `Basic` login.
    pub(super) wants_secret_in_form: bool,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    end_session_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Discovery {
    pub(super) fn new(issuer: &str) -> Self {
        Self {
            issuer: issuer.to_owned(),
            loaded: Mutex::default(),
            last_try: Default::default(),
        }
    }

    /// Asks the provider when first needed. If it fails later, its last answer stays in use.
    pub(super) async fn endpoints(&self) -> Result<Arc<Endpoints>, LoginError> {
        let known = self.loaded.lock().clone();
        let mut last_try = match (known, self.last_try.try_lock()) {
            (Some((known, at)), _) if at.elapsed() < FRESH_FOR => return Ok(known),
            (_, Ok(turn)) => turn,
            (Some((known, _)), Err(_)) => return Ok(known),
            (None, Err(_)) => self.last_try.lock().await,
        };
        if (last_try.as_ref()).is_none_or(|(tried, _)| tried.elapsed() > PAUSE_BETWEEN_LOADS) {
            let keep = |found| *self.loaded.lock() = Some((Arc::new(found), Instant::now()));
            let fault = self.load().await.map(keep).err();
            *last_try = Some((Instant::now(), fault.unwrap_or_default()));
        }
        self.known().ok_or_else(|| {
            let fault = last_try.as_ref().map_or("", |(_, fault)| fault);
            LoginError::Unavailable(format!("cannot read {}: {fault}", self.address()))
        })
    }

    fn known(&self) -> Option<Arc<Endpoints>> {
        self.loaded.lock().clone().map(|(known, _)| known)
    }

    fn address(&self) -> String {
        let issuer = self.issuer.trim_end_matches('/');
        format!("{issuer}/.well-known/openid-configuration")
    }

    async fn load(&self) -> Result<Endpoints, String> {
        let address = Uri::try_from(self.address()).map_err(|cause| cause.to_string())?;
        let found: Metadata = serde_json::from_slice(&fetch::document(&address).await?)
            .map_err(|cause| format!("it does not describe an OpenID provider: {cause}"))?;
        if found.issuer != self.issuer {
            let named = found.issuer;
            return Err(format!(
                "it names the issuer {named:?}, and `issuer` must be exactly that"
            ));
        }
        let uri = |text: &str| {
            let uri = Url::parse(text)
                .ok()
                .and_then(|url| url.as_str().parse().ok());
            uri.filter(|uri| fetch::may_lead(&address, uri))
                .ok_or_else(|| format!("its endpoint {text:?} is not an https:// URL"))
        };
        let url = |text: &str| uri(text).and(Url::parse(text).map_err(|cause| cause.to_string()));
        let source = Jwks::Url(uri(&found.jwks_uri)?);
        let kept = self.known().map(|known| known.keys.clone());
        let methods = found
            .token_endpoint_auth_methods_supported
            .unwrap_or_default();
        let takes = |method: &str| methods.iter().any(|listed| listed == method);
        Ok(Endpoints {
            authorization: url(&found.authorization_endpoint)?,
            token: url(&found.token_endpoint)?,
            user_info: found.userinfo_endpoint.as_deref().map(url).transpose()?,
            end_session: found.end_session_endpoint.as_deref().map(url).transpose()?,
            keys: match kept.filter(|keys| keys.source == source) {
                Some(keys) => keys,
                None => Arc::new(Keys::new(source)?),
            },
            wants_secret_in_form: takes("client_secret_post") && !takes("client_secret_basic"),
        })
    }
}
