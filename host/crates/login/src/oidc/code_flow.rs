//! OAuth's authorization code flow with PKCE, by the `oauth2` crate over the host's own HTTP client.

use std::io;
use std::pin::Pin;

use oauth2::basic::{
    BasicErrorResponse, BasicErrorResponseType, BasicRequestTokenError,
    BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RequestTokenError, Scope, StandardRevocableToken, StandardTokenResponse, TokenResponse,
    TokenUrl,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::discovery::Endpoints;
use super::{Attempt, Provider};
use crate::{LoginError, fetch};

pub(super) struct Tokens {
    pub(super) id_token: String,
    pub(super) access_token: String,
}

type Client = oauth2::Client<
    BasicErrorResponse,
    StandardTokenResponse<OpenIdFields, BasicTokenType>,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

#[derive(Debug, Serialize, Deserialize)]
struct OpenIdFields {
    id_token: String,
}

struct OwnHttpClient;

impl Provider {
    pub(super) fn authorization_url(
        &self,
        endpoints: &Endpoints,
        attempt: &Attempt,
        callback: &Url,
    ) -> Url {
        let verifier = PkceCodeVerifier::new(attempt.verifier());
        let (url, _state) = (self.client(endpoints, callback))
            .set_auth_uri(AuthUrl::from_url(endpoints.authorization.clone()))
            .authorize_url(|| CsrfToken::new(attempt.state()))
            .add_scopes(self.config.scopes.iter().cloned().map(Scope::new))
            .add_extra_param("nonce", attempt.nonce())
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
            .url();
        url
    }

    pub(super) async fn redeem(
        &self,
        endpoints: &Endpoints,
        attempt: &Attempt,
        callback: &Url,
        code: &str,
    ) -> Result<Tokens, LoginError> {
        let client = self.client(endpoints, callback);
        let client = client.set_token_uri(TokenUrl::from_url(endpoints.token.clone()));
        let answer = (client.exchange_code(AuthorizationCode::new(code.to_owned())))
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier()))
            .request_async(&OwnHttpClient)
            .await
            .map_err(|error| explained(error, &endpoints.token))?;
        Ok(Tokens {
            id_token: answer.extra_fields().id_token.clone(),
            access_token: answer.access_token().secret().clone(),
        })
    }

    fn client(&self, endpoints: &Endpoints, callback: &Url) -> Client {
        let client = Client::new(ClientId::new(self.config.client_id.clone()))
            .set_redirect_uri(RedirectUrl::from_url(callback.clone()))
            .set_auth_type(match endpoints.wants_secret_in_form {
                true => AuthType::RequestBody,
                false => AuthType::BasicAuth,
            });
        match &self.client_secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.clone())),
            None => client,
        }
    }
}

impl ExtraTokenFields for OpenIdFields {}

impl<'c> AsyncHttpClient<'c> for OwnHttpClient {
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<HttpResponse>> + Send>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async { fetch::send(request).await.map_err(io::Error::other) })
    }
}

/// The answer's text stays out of the words, since it may hold a token.
fn explained(error: BasicRequestTokenError<io::Error>, endpoint: &Url) -> LoginError {
    let cause = match error {
        RequestTokenError::ServerResponse(refusal) => match refusal.error() {
            BasicErrorResponseType::InvalidGrant => {
                return LoginError::refused("the provider's code has expired or been used");
            }
            BasicErrorResponseType::InvalidClient => {
                "it does not accept `client_id` and `client_secret`".to_owned()
            }
            other => format!("it answered {:?}", other.as_ref()),
        },
        RequestTokenError::Request(cause) => cause.to_string(),
        RequestTokenError::Parse(..) => {
            "its answer lacks `id_token`, `access_token` or `token_type`".to_owned()
        }
        RequestTokenError::Other(cause) => cause,
    };
    LoginError::Unavailable(format!("cannot get tokens from {endpoint}: {cause}"))
}
