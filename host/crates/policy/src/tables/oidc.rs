//! `[auth] kind = "oidc"`: a login at an OpenID provider.

use std::fmt;
use std::time::Duration;

use http::Uri;

use super::context::Context;
use super::jwt::{TokenTerms, is_protected};
use crate::description::{self, SecretVariable, Spanned, Text, TextOr, each};
use crate::problem::Problem;

/// The host hears of no change at the provider until the user logs in again.
const DEFAULT_EXPIRY: Duration = Duration::from_hours(12);
const DEFAULT_SCOPES: [&str; 2] = ["profile", "email"];

#[derive(Debug)]
pub struct Oidc {
    /// Its audiences are those of the access tokens that programs may log in with.
    pub terms: TokenTerms,
    pub client_id: String,
    pub client_secret: Option<ClientSecret>,
    /// The first is `openid`.
    pub scopes: Vec<String>,
    pub expiry: Duration,
}

pub struct ClientSecret(Spanned<TextOr<SecretVariable>>);

impl Oidc {
    pub(super) fn check(table: &description::Auth, context: &Context<'_>) -> Result<Self, Problem> {
        let issuer = context.required("issuer", &table.issuer)?;
        let url: Uri = issuer.parsed("a URL")?;
        if !is_protected(&url) || issuer.contains(['?', '#']) {
            return Err(issuer.problem("`issuer` is an https:// URL with no query, since whoever answers there can log in as anyone"));
        }
        let client_id = context.required("client_id", &table.client_id)?;
        if client_id.is_empty() {
            return Err(
                client_id.problem("`client_id` needs the name that the provider has for this host")
            );
        }
        let mut scopes = match table.scopes {
            Some(_) => each(&table.scopes, scope)?,
            None => DEFAULT_SCOPES.map(String::from).into(),
        };
        scopes.retain(|scope| scope != "openid");
        scopes.insert(0, "openid".to_owned());
        Ok(Self {
            terms: TokenTerms::check(table, context)?,
            client_id: client_id.value.clone(),
            client_secret: table.client_secret.clone().map(ClientSecret),
            scopes,
            expiry: table.expiry.map_or(DEFAULT_EXPIRY, |time| time.0),
        })
    }
}

impl ClientSecret {
    /// Reads the environment, if the policy names a variable.
    pub fn reveal(&self) -> Result<String, Problem> {
        match &self.0.value {
            TextOr::Text(secret) => Ok(secret.clone()),
            TextOr::Other(SecretVariable { env }) => {
                let secret = std::env::var(env).map(|secret| secret.trim().to_owned());
                (secret.ok().filter(|secret| !secret.is_empty())).ok_or_else(|| {
                    (self.0).problem(format!(
                        "`client_secret` needs the environment variable {env}"
                    ))
                })
            }
        }
    }
}

impl fmt::Debug for ClientSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientSecret").finish_non_exhaustive()
    }
}

/// RFC 6749, section 3.3.
fn scope(name: &Text) -> Result<String, Problem> {
    let fits = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    match !name.is_empty() && name.bytes().all(fits) {
        true => Ok(name.value.clone()),
        false => Err(name
            .problem(format!("`{}` is not the name of one scope", name.value))
            .help("list each by itself: `scopes = [\"profile\", \"groups\"]`")),
    }
}
