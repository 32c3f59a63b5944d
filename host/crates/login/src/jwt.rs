//! Checking a signed token (RFC 7519).

use std::sync::Arc;

use difc_policy::{Jwks, Jwt, Problem, TokenTerms};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};

use crate::claims::{self, Claims};
use crate::keys::Keys;
use crate::{Identity, LoginError, ring_provider};

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// The issuer's clock may differ from the host's.
const LEEWAY_SECONDS: u64 = 30;
const MALFORMED: &str = "the token is not a signed JWT of at most 16 KiB";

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
        identify(&self.config.terms, &self.keys, token).await
    }
}

/// Who a client is that has sent `token` with its request.
pub(crate) async fn identify(
    terms: &TokenTerms,
    keys: &Keys,
    token: &str,
) -> Result<Identity, LoginError> {
    let claims = verify(terms, keys, token).await?;
    // Cognito's access tokens name their app in `client_id` alone.
    let named_in = match claims.contains_key("aud") {
        true => "aud",
        false => "client_id",
    };
    let is_ours = |named: &str| terms.audiences.iter().any(|own| own == named);
    if !claims::texts(&claims, named_in).any(|named| is_ours(&named)) {
        return Err(LoginError::refused(
            "the token's `aud` lacks `audience`, or it has no `aud` and its `client_id` does",
        ));
    }
    claims::identity(terms, &claims)
}

/// Checks the signature, the issuer and the times. The caller must check whom the token is for.
pub(crate) async fn verify(
    terms: &TokenTerms,
    keys: &Keys,
    token: &str,
) -> Result<Claims, LoginError> {
    let header = header_of(terms, token).map_err(LoginError::refused)?;
    let kid = header.kid.as_deref();
    let keys = keys.for_id(kid).await.map_err(|cause| {
        LoginError::Unavailable(format!("cannot read the keys in {}: {cause}", keys.source))
    })?;
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["exp"]);
    validation.leeway = LEEWAY_SECONDS;
    (validation.validate_nbf, validation.validate_aud) = (true, false);
    let outcome = keys.iter().filter(|key| key.has_id(kid)).find_map(|key| {
        match jsonwebtoken::decode::<Claims>(token, key.for_algorithm(header.alg)?, &validation) {
            Ok(token) => Some(Ok(token.claims)),
            Err(error) => fault_of_token(error.kind()).map(Err),
        }
    });
    let claims = outcome.unwrap_or(Err("no key in `jwks` has signed the token"));
    let claims = claims.map_err(LoginError::refused)?;
    // `jsonwebtoken` would also accept a list of issuers.
    match claims
        .get("iss")
        .is_some_and(|named| *named == terms.issuer)
    {
        true => Ok(claims),
        false => Err(LoginError::refused("the token's `iss` is not `issuer`")),
    }
}

fn header_of(terms: &TokenTerms, token: &str) -> Result<Header, &'static str> {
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
    match terms.algorithms.iter().any(is_its_algorithm) && header.crit.is_none() {
        true => Ok(header),
        false => Err("the token's algorithm is not among `algorithms`, or it has `crit`"),
    }
}

/// None if the error only shows that this key did not sign the token, as another still may have.
fn fault_of_token(error: &ErrorKind) -> Option<&'static str> {
    let claim = match error {
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            claim.as_str()
        }
        ErrorKind::ExpiredSignature => "exp",
        ErrorKind::ImmatureSignature => "nbf",
        ErrorKind::InvalidToken | ErrorKind::Base64(_) | ErrorKind::Json(_) => {
            return Some(MALFORMED);
        }
        _ => return None,
    };
    Some(match claim {
        "exp" => "the token has expired, or has no `exp`",
        "nbf" => "the token is not valid yet",
        _ => MALFORMED,
    })
}
