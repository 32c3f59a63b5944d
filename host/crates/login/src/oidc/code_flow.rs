//! OAuth's authorization code flow, with PKCE (RFC 6749 and RFC 7636).

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::discovery::Endpoints;
use super::{Attempt, Provider};
use crate::{LoginError, fetch};

#[derive(Deserialize)]
pub(super) struct Tokens {
    pub(super) id_token: String,
    pub(super) access_token: String,
}

impl Provider {
    pub(super) fn authorization_url(
        &self,
        endpoints: &Endpoints,
        attempt: &Attempt,
        callback: &Url,
    ) -> Url {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(attempt.verifier()));
        let mut url = endpoints.authorization.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.config.client_id),
            ("redirect_uri", callback.as_str()),
            ("scope", &self.config.scopes.join(" ")),
            ("state", &attempt.state()),
            ("nonce", &attempt.nonce()),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    pub(super) async fn redeem(
        &self,
        endpoints: &Endpoints,
        attempt: &Attempt,
        callback: &Url,
        code: &str,
    ) -> Result<Tokens, LoginError> {
        let failed = |cause: String| {
            LoginError::Unavailable(format!(
                "cannot get tokens from {}: {cause}",
                endpoints.token
            ))
        };
        let (id, verifier) = (self.config.client_id.as_str(), attempt.verifier());
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", callback.as_str()),
            ("code_verifier", &verifier),
        ];
        let mut request = Request::post(endpoints.token.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        match self.client_secret.as_deref() {
            Some(secret) if endpoints.wants_secret_in_form => {
                fields.extend([("client_id", id), ("client_secret", secret)]);
            }
            Some(secret) => {
                let pair = [id, secret].map(|part| {
                    form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>()
                });
                let login = BASE64_STANDARD.encode(pair.join(":"));
                request = request.header(AUTHORIZATION, format!("Basic {login}"));
            }
            None => fields.push(("client_id", id)),
        }
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        let request = request.body(form.into_bytes());
        let request = request.map_err(|cause| failed(cause.to_string()))?;
        let answer = fetch::send(request).await.map_err(failed)?;
        if answer.status() == StatusCode::OK {
            let tokens = serde_json::from_slice(answer.body());
            return tokens
                .map_err(|_| failed("its answer lacks an ID token or an access token".into()));
        }
        let body: serde_json::Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        Err(
            match body.get("error").and_then(serde_json::Value::as_str) {
                Some("invalid_grant") => {
                    LoginError::refused("the provider's code has expired or been used")
                }
                Some("invalid_client") => {
                    failed("it does not accept `client_id` and `client_secret`".into())
                }
                Some(error) => failed(format!("it answered {error:?}")),
                None => failed(format!("it answered {}", answer.status())),
            },
        )
    }
}
