//! `[auth] kind = "jwt"`: a login that an issuer has signed.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use http::{HeaderName, Uri};

use super::auth::header_name;
use super::context::Context;
use crate::description::{self, JWT_ALGORITHMS, Spanned, Text, TextOr, each, in_order};
use crate::problem::{Problem, Span};

#[derive(Debug)]
pub struct Jwt {
    pub terms: TokenTerms,
    pub jwks: Jwks,
    pub jwks_span: Span,
    /// The cookie in which a browser keeps the token.
    pub cookie: Option<String>,
    /// The header that holds the token, in place of `Authorization`.
    pub header: Option<HeaderName>,
}

/// Which tokens are believed, and how a login is made from one.
#[derive(Debug)]
pub struct TokenTerms {
    pub issuer: String,
    /// A token must be for one of these.
    pub audiences: Vec<String>,
    pub algorithms: Vec<&'static str>,
    /// `user`, `groups` and `claims` name claims of the token.
    pub user: String,
    pub groups: Option<String>,
    pub claims: Vec<(Arc<str>, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Jwks {
    File(PathBuf),
    Url(Uri),
}

impl Jwt {
    pub(super) fn check(table: &description::Auth, context: &Context<'_>) -> Result<Self, Problem> {
        let jwks = context.required("jwks", &table.jwks)?;
        let terms = TokenTerms::check(table, context)?;
        context.required("audience", &table.audience)?;
        Ok(Self {
            terms,
            jwks: Jwks::parse(jwks, context)?,
            jwks_span: jwks.span.clone(),
            cookie: table.cookie.clone(),
            header: table.header.as_ref().map(header_name).transpose()?,
        })
    }
}

impl TokenTerms {
    pub(super) fn check(table: &description::Auth, context: &Context<'_>) -> Result<Self, Problem> {
        Ok(Self {
            issuer: context.required("issuer", &table.issuer)?.value.clone(),
            audiences: table.audience.as_ref().map_or(Ok(Vec::new()), audiences)?,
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
        })
    }

    /// The token's claims that a login is made from.
    pub fn used_claims(&self) -> impl Iterator<Item = &String> {
        let others = self.claims.iter().map(|(_, name)| name);
        [&self.user].into_iter().chain(&self.groups).chain(others)
    }
}

impl Jwks {
    fn parse(value: &Text, context: &Context<'_>) -> Result<Self, Problem> {
        if !value.contains("://") {
            return context.path(value).map(Self::File);
        }
        let url: Uri = value.parsed("a URL")?;
        match is_protected(&url) {
            true => Ok(Self::Url(url)),
            false => Err(value.problem("`jwks` is a file or an https:// URL, since whoever can change the keys can log in as anyone")),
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

/// Whether nobody on the network can read or change what is sent to `url`.
pub fn is_protected(url: &Uri) -> bool {
    let is_local = |host: &str| {
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
    };
    match (url.scheme_str(), url.host()) {
        (Some("https"), Some(_)) => true,
        (Some("http"), Some(host)) => is_local(host),
        _ => false,
    }
}

fn audiences(written: &Spanned<TextOr<Vec<Text>>>) -> Result<Vec<String>, Problem> {
    match &written.value {
        TextOr::Text(one) => Ok(vec![one.clone()]),
        TextOr::Other(none) if none.is_empty() => {
            Err(written.problem("with no audience to accept, no token could log in"))
        }
        TextOr::Other(all) => Ok(all.iter().map(|one| one.value.clone()).collect()),
    }
}
