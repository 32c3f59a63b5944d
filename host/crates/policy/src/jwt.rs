//! `[auth] kind = "jwt"`: a login that an issuer has signed.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use http::Uri;

use crate::document::{Table, Value};
use crate::problem::{Problem, Span};

pub(crate) const KEYS: &[&str] = &[
    "issuer",
    "audience",
    "jwks",
    "algorithms",
    "user",
    "groups",
    "claims",
    "cookie",
];
/// None has a shared secret, so no public key can be taken for one.
const ALGORITHMS: [&str; 9] = [
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA",
];

#[derive(Debug)]
pub struct Jwt {
    pub issuer: String,
    pub audience: String,
    pub jwks: Jwks,
    pub jwks_span: Span,
    pub algorithms: Vec<&'static str>,
    /// These three name claims of the token.
    pub user: String,
    pub groups: Option<String>,
    pub claims: Vec<(Arc<str>, String)>,
    /// Where a browser keeps the token.
    pub cookie: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Jwks {
    File(PathBuf),
    Url(Uri),
}

impl Jwt {
    pub(crate) fn parse(table: &Table<'_>) -> Result<Self, Problem> {
        let (jwks, claims) = (table.required("jwks")?, table.table("claims")?.values());
        let algorithms = table.each("algorithms", |name| {
            name.choice(&ALGORITHMS.map(|name| (name, name)))
        })?;
        Ok(Self {
            issuer: table.required("issuer")?.string()?,
            audience: table.required("audience")?.string()?,
            jwks: Jwks::parse(&jwks)?,
            jwks_span: jwks.span(),
            algorithms: if table.get("algorithms").is_some() {
                algorithms
            } else {
                ALGORITHMS.into()
            },
            user: table
                .optional("user", Value::string)?
                .unwrap_or_else(|| "sub".to_owned()),
            groups: table.optional("groups", Value::string)?,
            claims: claims
                .map(|claim| Ok((claim.key.into(), claim.string()?)))
                .collect::<Result<_, Problem>>()?,
            cookie: table.optional("cookie", Value::string)?,
        })
    }
}

impl Jwks {
    fn parse(value: &Value<'_>) -> Result<Self, Problem> {
        if !value.str()?.contains("://") {
            return value.path().map(Self::File);
        }
        let url: Uri = value.parsed("a URL")?;
        let is_local = |host: &str| {
            host == "localhost"
                || host
                    .trim_matches(['[', ']'])
                    .parse::<IpAddr>()
                    .is_ok_and(|ip| ip.is_loopback())
        };
        match (url.scheme_str(), url.host()) {
            (Some("https"), Some(_)) => Ok(Self::Url(url)),
            (Some("http"), Some(host)) if is_local(host) => Ok(Self::Url(url)),
            _ => Err(value.problem("`jwks` is a file or an https:// URL, since whoever can change the keys can log in as anyone")),
        }
    }
}

impl fmt::Display for Jwks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}
