//! `[auth]` and `[role.*]`: who a client is, and what it may be sent.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use ipnet::IpNet;

use super::context::{Context, Use};
use super::jwt::Jwt;
use super::oidc::Oidc;
use crate::description::{self, AuthKind as Kind, Text, each, in_order, strings};
use crate::problem::{Location, Problem};
use crate::syntax::template::Tags;

const DEFAULT_USER_HEADER: HeaderName = HeaderName::from_static("x-forwarded-user");
const DEFAULT_EXPIRY: Duration = Duration::from_hours(7 * 24);

#[derive(Debug)]
pub struct Auth {
    pub location: Location,
    pub kind: AuthKind,
    pub accepts: Tags,
    /// The integrity that a logged-in client's requests may carry.
    pub vouches: Tags,
    pub owns: Tags,
    /// In both lists of cookies, a final `*` matches any ending.
    strip_cookies: Vec<String>,
    pass_cookies: Vec<String>,
    pub pass_headers: Vec<HeaderName>,
}

/// Who checks a login.
#[derive(Debug)]
pub enum AuthKind {
    Header(ProxyLogin),
    Embedded,
    Accounts {
        allows_signup: bool,
        expiry: Duration,
    },
    Jwt(Arc<Jwt>),
    Oidc(Arc<Oidc>),
}

/// A login that a proxy in front of the host has checked, and reports in headers.
#[derive(Debug)]
pub struct ProxyLogin {
    pub user: HeaderName,
    pub groups: Option<HeaderName>,
    pub claims: Vec<(Arc<str>, HeaderName)>,
    pub proxies: Vec<IpNet>,
}

#[derive(Debug)]
pub struct Role {
    pub name: String,
    pub location: Location,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub accepts: Tags,
    pub vouches: Tags,
    pub owns: Tags,
}

impl Auth {
    pub(crate) fn check(table: &description::Auth, context: Context<'_>) -> Result<Self, Problem> {
        let kind = context.required("kind", &table.kind).map_err(|problem| {
            problem.help("it is \"accounts\", \"oidc\", \"jwt\", \"header\" or \"embedded\"")
        })?;
        Ok(Self {
            kind: match kind {
                Kind::Header => AuthKind::Header(ProxyLogin::check(table, &context)?),
                Kind::Jwt => AuthKind::Jwt(Jwt::check(table, &context)?.into()),
                Kind::Oidc => AuthKind::Oidc(Oidc::check(table, &context)?.into()),
                Kind::Embedded => AuthKind::Embedded,
                Kind::Accounts => AuthKind::Accounts {
                    allows_signup: table.signup.unwrap_or(false),
                    expiry: table.expiry.map_or(DEFAULT_EXPIRY, |time| time.0),
                },
            },
            accepts: context.tags(&table.accepts, Use::Login)?,
            vouches: context.tags(&table.vouches, Use::Login)?,
            owns: context.tags(&table.owns, Use::Login)?,
            strip_cookies: strings(&table.strip_cookies),
            pass_cookies: strings(&table.pass_cookies),
            pass_headers: each(&table.pass_headers, header_name)?,
            location: context.location,
        })
    }

    pub fn is_login_cookie(&self, name: &[u8]) -> bool {
        let is_jwts = matches!(&self.kind, AuthKind::Jwt(jwt) if jwt.cookie.as_ref().is_some_and(|own| own.as_bytes() == name));
        is_jwts || is_listed(&self.strip_cookies, name)
    }

    pub fn passes_cookie(&self, name: &[u8]) -> bool {
        is_listed(&self.pass_cookies, name)
    }

    /// Whether the host serves the pages at which a browser logs in and out.
    pub fn has_login_page(&self) -> bool {
        matches!(self.kind, AuthKind::Accounts { .. } | AuthKind::Oidc(_))
    }

    /// Whether something else logs clients in, with cookies and headers that the host cannot know.
    pub fn is_external(&self) -> bool {
        !matches!(self.kind, AuthKind::Accounts { .. })
    }
}

impl ProxyLogin {
    fn check(table: &description::Auth, context: &Context<'_>) -> Result<Self, Problem> {
        let proxies = context
            .required("proxies", &table.proxies)
            .map_err(|problem| {
                problem.help(
                    "identity headers are believed only from these: `proxies = [\"127.0.0.1/32\"]`",
                )
            })?;
        if proxies.is_empty() {
            return Err(proxies.problem("with no proxy to believe, nobody could log in"));
        }
        Ok(Self {
            user: (table.user.as_ref()).map_or(Ok(DEFAULT_USER_HEADER), header_name)?,
            groups: table.groups.as_ref().map(header_name).transpose()?,
            claims: (table.claims.iter().flat_map(in_order))
                .map(|(name, header)| Ok((name.as_str().into(), header_name(header)?)))
                .collect::<Result<_, Problem>>()?,
            proxies: proxies.iter().map(ip_range).collect::<Result<_, _>>()?,
        })
    }

    pub fn headers(&self) -> impl Iterator<Item = &HeaderName> {
        let claims = self.claims.iter().map(|(_, header)| header);
        [&self.user].into_iter().chain(&self.groups).chain(claims)
    }
}

impl Role {
    pub(crate) fn check(table: &description::Role, context: Context<'_>) -> Result<Self, Problem> {
        Ok(Self {
            name: context.name.to_owned(),
            users: strings(&table.users),
            groups: strings(&table.groups),
            accepts: context.tags(&table.accepts, Use::Login)?,
            vouches: context.tags(&table.vouches, Use::Login)?,
            owns: context.tags(&table.owns, Use::Login)?,
            location: context.location,
        })
    }
}

fn is_listed(names: &[String], name: &[u8]) -> bool {
    names.iter().any(|listed| match listed.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix.as_bytes()),
        None => name == listed.as_bytes(),
    })
}

pub(super) fn header_name(name: &Text) -> Result<HeaderName, Problem> {
    name.parsed("the name of an HTTP header")
}

pub(super) fn ip_range(proxy: &Text) -> Result<IpNet, Problem> {
    match proxy.parse::<IpAddr>() {
        Ok(address) => Ok(address.into()),
        Err(_) => proxy.parsed("an IP address or a range, such as 10.0.0.0/8"),
    }
}
