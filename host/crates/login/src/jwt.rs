//! Checking a signed token (RFC 7519).

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use difc_policy::{Jwks, Jwt, Placeholder, Problem};
use difc_store::now;
use serde_json::{Map, Value};

use crate::keys::Keys;
use crate::{Identity, LoginError};

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// For clocks that differ.
const LEEWAY_SECONDS: f64 = 30.0;

/// A claim, and the flag that says whether the issuer has checked it. The first two are from
/// OpenID Connect Core, section 5.1, and the last is Entra ID's.
const VERIFIED_BY: [(&str, &str); 3] = [
    ("email", "email_verified"),
    ("phone_number", "phone_number_verified"),
    ("email", "xms_edov"),
];

type Claims = Map<String, Value>;

pub struct Issuer {
    terms: Arc<Jwt>,
    keys: Arc<Keys>,
}

impl Issuer {
    /// Blocks. It keeps the keys that `old` has fetched, so a reload does not need the issuer.
    pub fn new(terms: &Arc<Jwt>, old: Option<&Self>) -> Result<Self, Problem> {
        let fetched =
            old.filter(|old| matches!(terms.jwks, Jwks::Url(_)) && old.keys.source == terms.jwks);
        let keys = fetched.map_or_else(
            || Keys::new(terms.jwks.clone()).map(Arc::new),
            |old| Ok(old.keys.clone()),
        );
        let keys = keys.map_err(|cause| {
            Problem::new(
                terms.jwks_span.clone(),
                format!("cannot read the keys in {}: {cause}", terms.jwks),
            )
        })?;
        Ok(Self {
            terms: terms.clone(),
            keys,
        })
    }

    pub async fn identify(&self, token: &str) -> Result<Identity, LoginError> {
        let malformed = || LoginError::refused("the token is not a signed JWT of at most 16 KiB");
        let (signed, signature) = token
            .rsplit_once('.')
            .filter(|_| token.len() <= MAX_TOKEN_BYTES)
            .ok_or_else(malformed)?;
        let (head, claims) = signed
            .split_once('.')
            .and_then(|(head, claims)| object(head).zip(object(claims)))
            .ok_or_else(malformed)?;
        let signature = BASE64_URL_SAFE_NO_PAD
            .decode(signature)
            .map_err(|_| malformed())?;
        let algorithm = text(&head, "alg")
            .filter(|name| self.terms.algorithms.contains(name) && !head.contains_key("crit"));
        let algorithm = algorithm.ok_or_else(|| {
            LoginError::refused("the token's algorithm is not among `algorithms`, or it has `crit`")
        })?;
        let kid = text(&head, "kid");
        let keys = self.keys.for_id(kid).await;
        let keys = keys.map_err(|cause| {
            LoginError::Unavailable(format!(
                "cannot read the keys in {}: {cause}",
                self.terms.jwks
            ))
        })?;
        match keys
            .iter()
            .any(|key| key.has_id(kid) && key.verifies(algorithm, signed.as_bytes(), &signature))
        {
            true => self.read(&claims).map_err(LoginError::refused),
            false => Err(LoginError::refused("no key in `jwks` has signed the token")),
        }
    }

    fn read(&self, claims: &Claims) -> Result<Identity, &'static str> {
        let (terms, now) = (&*self.terms, now() as f64);
        let require = |holds: bool, fault| holds.then_some(()).ok_or(fault);
        require(
            text(claims, "iss") == Some(&terms.issuer),
            "the token's `iss` is not `issuer`",
        )?;
        require(
            texts(claims, "aud").any(|audience| audience == terms.audience),
            "the token's `aud` lacks `audience`",
        )?;
        require(
            claims
                .get("exp")
                .and_then(Value::as_f64)
                .is_some_and(|end| now < end + LEEWAY_SECONDS),
            "the token has expired, or has no `exp`",
        )?;
        require(
            claims.get("nbf").is_none_or(|start| {
                start
                    .as_f64()
                    .is_some_and(|start| start < now + LEEWAY_SECONDS)
            }),
            "the token is not valid yet",
        )?;
        let mut used = ([&terms.user].into_iter().chain(&terms.groups))
            .chain(terms.claims.iter().map(|(_, name)| name));
        require(
            !used.any(|name| is_unverified(claims, name)),
            "the issuer has not verified the email address or phone number that the login is made from",
        )?;
        let groups = terms
            .groups
            .iter()
            .flat_map(|name| texts(claims, name))
            .map(|group| (Placeholder::Groups, group.into()));
        let named = terms.claims.iter().filter_map(|(own, name)| {
            Some((Placeholder::Claim(own.clone()), text(claims, name)?.into()))
        });
        Ok(Identity {
            user: text(claims, &terms.user)
                .ok_or("the token lacks the claim that `user` names")?
                .into(),
            others: groups.chain(named).collect(),
        })
    }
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

fn object(part: &str) -> Option<Claims> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok()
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
