//! `[auth] kind = "jwt"`: a login that an issuer has signed.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use http::Uri;

use super::context::Context;
use crate::description::{self, JWT_ALGORITHMS, Text, each, in_order};
use crate::problem::{Problem, Span};

#[derive(Debug)]
pub struct Jwt {
    pub issuer: String,
    pub audience: String,
    pub jwks: Jwks,
    pub jwks_span: Span,
    pub algorithms: Vec<&'static str>,
    /// `user`, `groups` and `claims` name claims of the token.
    pub user: String,
    pub groups: Option<String>,
    pub claims: Vec<(Arc<str>, String)>,
    /// The cookie in which a browser keeps the token.
    pub cookie: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Jwks {
    File(PathBuf),
    Url(Uri),
}

impl Jwt {
    pub(super) fn check(table: &description::Auth, context: &Context<'_>) -> Result<Self, Problem> {
        let jwks = context.required("jwks", &table.jwks)?;
        Ok(Self {
            issuer: context.required("issuer", &table.issuer)?.clone(),
            audience: context.required("audience", &table.audience)?.clone(),
            jwks: Jwks::parse(jwks, context)?,
            jwks_span: jwks.span.clone(),
            algorithms: match table.algorithms {
                Some(_) => each(&table.algorithms, |name| name.one_of(&JWT_ALGORITHMS))?,
                None => JWT_ALGORITHMS.into(),
            },
            user: table
                .user
                .as_deref()
                .map_or("sub", String::as_str)
                .to_owned(),
            groups: table.groups.as_deref().cloned(),
            claims: (table.claims.iter().flat_map(in_order))
                .map(|(name, claim)| (name.as_str().into(), claim.value.clone()))
                .collect(),
            cookie: table.cookie.clone(),
        })
    }
}

impl Jwks {
    fn parse(value: &Text, context: &Context<'_>) -> Result<Self, Problem> {
        if !value.contains("://") {
            return context.path(value).map(Self::File);
        }
        let url: Uri = value.parsed("a URL")?;
        let is_local = |host: &str| {
            let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
            host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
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
