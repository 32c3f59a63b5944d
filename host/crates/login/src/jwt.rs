//! Checking a signed token (RFC 7519).

use std::sync::Arc;

use difc_policy::{Jwks, Jwt, Placeholder, Problem};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use serde_json::{Map, Value};

use crate::keys::Keys;
use crate::{Identity, LoginError, ring_provider};

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// The issuer's clock may differ from the host's.
const LEEWAY_SECONDS: u64 = 30;
const MALFORMED: &str = "the token is not a signed JWT of at most 16 KiB";

/// A claim, and the flag that says whether the issuer has checked it. The first two are from
/// OpenID Connect Core, section 5.1, and the last is Entra ID's.
const VERIFIED_BY: [(&str, &str); 3] = [
    ("email", "email_verified"),
    ("phone_number", "phone_number_verified"),
    ("email", "xms_edov"),
];

type Claims = Map<String, Value>;

/// Checks tokens against `[auth] kind = "jwt"`.
pub struct Issuer {
    config: Arc<Jwt>,
    keys: Arc<Keys>,
}

impl Issuer {
    /// Blocks. The new issuer keeps the keys that `old` has fetched, so a reload does not need the issuer.
    pub fn new(config: &Arc<Jwt>, old: Option<&Self>) -> Result<Self, Problem> {
        ring_provider::install();
        let fetched =
            old.filter(|old| matches!(config.jwks, Jwks::Url(_)) && old.keys.source == config.jwks);
        let keys = fetched.map_or_else(
            || Keys::new(config.jwks.clone()).map(Arc::new),
            |old| Ok(old.keys.clone()),
        );
        let keys = keys.map_err(|cause| {
            Problem::new(
                config.jwks_span.clone(),
                format!("cannot read the keys in {}: {cause}", config.jwks),
            )
        })?;
        Ok(Self {
            config: config.clone(),
            keys,
        })
    }

    pub async fn identify(&self, token: &str) -> Result<Identity, LoginError> {
        let header = self.header_of(token).map_err(LoginError::refused)?;
        let kid = header.kid.as_deref();
        let keys = self.keys.for_id(kid).await.map_err(|cause| {
            let source = &self.config.jwks;
            LoginError::Unavailable(format!("cannot read the keys in {source}: {cause}"))
        })?;
        let mut validation = Validation::new(header.alg);
        validation.set_audience(&[&self.config.audience]);
        validation.set_required_spec_claims(&["aud", "exp"]);
        (validation.leeway, validation.validate_nbf) = (LEEWAY_SECONDS, true);
        let outcome = keys.iter().filter(|key| key.has_id(kid)).find_map(|key| {
            match jsonwebtoken::decode(token, key.for_algorithm(header.alg)?, &validation) {
                Ok(token) => Some(self.identity_in(&token.claims)),
                Err(error) => fault_of_token(error.kind()).map(Err),
            }
        });
        (outcome.unwrap_or(Err("no key in `jwks` has signed the token")))
            .map_err(LoginError::refused)
    }

    fn header_of(&self, token: &str) -> Result<Header, &'static str> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(MALFORMED);
        }
        let header = jsonwebtoken::decode_header(token).map_err(|error| match error.kind() {
            // `"alg": "none"` ends up here.
            ErrorKind::Json(cause) if cause.is_data() => {
                "the token's algorithm is not among `algorithms`, or its header is malformed"
            }
            _ => MALFORMED,
        })?;
        let is_its_algorithm = |name: &&str| name.parse() == Ok(header.alg);
        match self.config.algorithms.iter().any(is_its_algorithm) && header.crit.is_none() {
            true => Ok(header),
            false => Err("the token's algorithm is not among `algorithms`, or it has `crit`"),
        }
    }

    fn identity_in(&self, claims: &Claims) -> Result<Identity, &'static str> {
        let config = &*self.config;
        // `jsonwebtoken` would also accept a list of issuers.
        if text(claims, "iss") != Some(&config.issuer) {
            return Err("the token's `iss` is not `issuer`");
        }
        let mut used = ([&config.user].into_iter().chain(&config.groups))
            .chain(config.claims.iter().map(|(_, name)| name));
        if used.any(|name| is_unverified(claims, name)) {
            return Err(
                "the issuer has not verified the email address or phone number that the login is made from",
            );
        }
        let groups = config
            .groups
            .iter()
            .flat_map(|name| texts(claims, name))
            .map(|group| (Placeholder::Groups, group.into()));
        let named = config.claims.iter().filter_map(|(own, name)| {
            Some((Placeholder::Claim(own.clone()), text(claims, name)?.into()))
        });
        Ok(Identity {
            user: text(claims, &config.user)
                .ok_or("the token lacks the claim that `user` names")?
                .into(),
            others: groups.chain(named).collect(),
        })
    }
}

/// None if the error only shows that this key did not sign the token, as another still may have.
fn fault_of_token(error: &ErrorKind) -> Option<&'static str> {
    let claim = match error {
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            claim.as_str()
        }
        ErrorKind::InvalidAudience => "aud",
        ErrorKind::ExpiredSignature => "exp",
        ErrorKind::ImmatureSignature => "nbf",
        ErrorKind::InvalidToken | ErrorKind::Base64(_) | ErrorKind::Json(_) => {
            return Some(MALFORMED);
        }
        _ => return None,
    };
    Some(match claim {
        "aud" => "the token's `aud` lacks `audience`",
        "exp" => "the token has expired, or has no `exp`",
        "nbf" => "the token is not valid yet",
        _ => MALFORMED,
    })
}

/// Whether the issuer says that it has not checked the claim `name`, so that anyone could have typed
/// it in. An issuer that says nothing, as Entra ID and Cloudflare Access do, is taken at its word.
fn is_unverified(claims: &Claims, name: &str) -> bool {
    // Some issuers write the flag as a string.
    let is_denied =
        |flag: &str| find(claims, flag).is_some_and(|value| *value != true && *value != "true");
    // Another claim, such as `preferred_username`, may be a copy of the address.
    let is_copy_of = |source| {
        text(claims, source)
            .is_some_and(|address| texts(claims, name).any(|own| own.eq_ignore_ascii_case(address)))
    };
    is_denied(&format!("{name}_verified"))
        || (VERIFIED_BY.iter()).any(|(source, flag)| is_denied(flag) && is_copy_of(source))
}

/// `a.b` is the claim of that name, or else `b` within `a`.
fn find<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        name.split_once('.')
            .and_then(|(outer, inner)| find(claims.get(outer)?.as_object()?, inner))
    })
}

fn text<'a>(claims: &'a Claims, name: &str) -> Option<&'a str> {
    find(claims, name)?.as_str()
}

/// One string, or a list of them.
fn texts<'a>(claims: &'a Claims, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let values = find(claims, name).map(|value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    });
    values.into_iter().flatten().filter_map(Value::as_str)
}
