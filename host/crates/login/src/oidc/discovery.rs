//! Where a provider's endpoints are (OpenID Connect Discovery 1.0).

use std::sync::Arc;
use std::time::Duration;

use difc_policy::Jwks;
use http::Uri;
use serde::Deserialize;
use url::Url;

use crate::keys::Keys;
use crate::reloaded::Reloaded;
use crate::{LoginError, fetch};

const FRESH_FOR: Duration = Duration::from_hours(1);

pub(super) struct Discovery {
    pub(super) issuer: String,
    loaded: Reloaded<Arc<Endpoints>>,
}

pub(super) struct Endpoints {
    pub(super) authorization: Url,
    pub(super) token: Url,
    pub(super) user_info: Option<Url>,
    pub(super) end_session: Option<Url>,
    pub(super) keys: Arc<Keys>,
    /// Whether the client's secret goes in the form, because the provider takes no `Basic` login.
    pub(super) wants_secret_in_form: bool,
    /// Whether it has promised `iss` in each answer (RFC 9207).
    pub(super) names_itself: bool,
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
    authorization_response_iss_parameter_supported: Option<bool>,
}

impl Discovery {
    pub(super) fn new(issuer: &str) -> Self {
        Self {
            issuer: issuer.to_owned(),
            loaded: Reloaded::new(None),
        }
    }

    /// Asks the provider when first needed. If it fails later, its last answer stays in use.
    pub(super) async fn endpoints(&self) -> Result<Arc<Endpoints>, LoginError> {
        if let Some(fresh) = self.loaded.younger_than(FRESH_FOR) {
            return Ok(fresh);
        }
        let issuer = self.issuer.trim_end_matches('/');
        let address = format!("{issuer}/.well-known/openid-configuration");
        let known = self.loaded.younger_than(Duration::MAX);
        let load = Endpoints::load(self.issuer.clone(), address.clone(), known.clone());
        (self.loaded.reload(known, Duration::MAX, load).await)
            .map_err(|fault| LoginError::Unavailable(format!("cannot read {address}: {fault}")))
    }
}

impl Endpoints {
    async fn load(
        issuer: String,
        address: String,
        known: Option<Arc<Self>>,
    ) -> Result<Arc<Self>, String> {
        let address = Uri::try_from(address).map_err(|cause| cause.to_string())?;
        let found: Metadata = serde_json::from_slice(&fetch::document(&address).await?)
            .map_err(|cause| format!("it does not describe an OpenID provider: {cause}"))?;
        if found.issuer != issuer {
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
        let kept = known.map(|known| known.keys.clone());
        let methods = found
            .token_endpoint_auth_methods_supported
            .unwrap_or_default();
        let takes = |method: &str| methods.iter().any(|listed| listed == method);
        Ok(Arc::new(Self {
            authorization: url(&found.authorization_endpoint)?,
            token: url(&found.token_endpoint)?,
            user_info: found.userinfo_endpoint.as_deref().map(url).transpose()?,
            end_session: found.end_session_endpoint.as_deref().map(url).transpose()?,
            keys: match kept.filter(|keys| keys.source == source) {
                Some(keys) => keys,
                None => Arc::new(Keys::new(source)?),
            },
            wants_secret_in_form: takes("client_secret_post") && !takes("client_secret_basic"),
            names_itself: found.authorization_response_iss_parameter_supported == Some(true),
        }))
    }
}
