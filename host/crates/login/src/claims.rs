//! Making a login from what an issuer says of a user.

use std::borrow::Cow;

use difc_policy::{Placeholder, TokenTerms};
use serde_json::{Map, Value};

use crate::{Identity, LoginError};

/// A claim, and the flag that says whether the issuer has checked it. The first two are from
/// OpenID Connect Core, section 5.1, and the last is Entra ID's.
const VERIFIED_BY: [(&str, &str); 3] = [
    ("email", "email_verified"),
    ("phone_number", "phone_number_verified"),
    ("email", "xms_edov"),
];

pub(crate) type Claims = Map<String, Value>;

pub(crate) fn identity(terms: &TokenTerms, claims: &Claims) -> Result<Identity, LoginError> {
    if terms.used_claims().any(|name| is_unverified(claims, name)) {
        return Err(LoginError::refused(
            "the issuer has not verified the email address or phone number that the login is made from",
        ));
    }
    let user = text(claims, &terms.user).filter(|user| !user.is_empty());
    let user =
        user.ok_or_else(|| LoginError::refused("the token lacks the claim that `user` names"))?;
    let groups = (terms.groups.iter())
        .flat_map(|name| texts(claims, name))
        .map(|group| (Placeholder::Groups, group.into()));
    let named = terms.claims.iter().filter_map(|(own, name)| {
        Some((Placeholder::Claim(own.clone()), text(claims, name)?.into()))
    });
    Ok(Identity {
        user: user.into(),
        others: groups.chain(named).collect(),
    })
}

/// `a.b` is the claim of that name, or else `b` within `a`.
pub(crate) fn find<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        name.split_once('.')
            .and_then(|(outer, inner)| find(claims.get(outer)?.as_object()?, inner))
    })
}

pub(crate) fn text<'a>(claims: &'a Claims, name: &str) -> Option<Cow<'a, str>> {
    as_text(find(claims, name)?)
}

/// One value, or a list of them.
pub(crate) fn texts<'a>(
    claims: &'a Claims,
    name: &str,
) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
    let values = find(claims, name).map(|value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    });
    values.into_iter().flatten().filter_map(as_text)
}

/// Any number but a whole one of 64 bits has been rounded, and so could be another user's.
fn as_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string().into()),
        _ => None,
    }
}

/// Whether the issuer says that it has not checked the claim `name`, so that anyone could have typed
/// it in. An issuer that says nothing, as Entra ID and Cloudflare Access do, is taken at its word.
fn is_unverified(claims: &Claims, name: &str) -> bool {
    // Some issuers write the flag as a string.
    let is_denied =
        |flag: &str| find(claims, flag).is_some_and(|value| *value != true && *value != "true");
    is_denied(&format!("{name}_verified"))
        || (VERIFIED_BY.iter())
            .any(|(source, flag)| is_denied(flag) && is_copy_of(claims, name, source))
}

/// Whether the claim `name` is an address of which `claims` do not say if it was checked.
pub(crate) fn lacks_flag(claims: &Claims, name: &str) -> bool {
    let flags_of = |source| VERIFIED_BY.iter().filter(move |(own, _)| own == source);
    VERIFIED_BY.iter().any(|(source, _)| {
        is_copy_of(claims, name, source)
            && flags_of(source).all(|(_, flag)| find(claims, flag).is_none())
    })
}

/// Another claim, such as `preferred_username`, may be a copy of the address.
fn is_copy_of(claims: &Claims, name: &str, source: &str) -> bool {
    text(claims, source)
        .is_some_and(|address| texts(claims, name).any(|own| own.eq_ignore_ascii_case(&address)))
}
