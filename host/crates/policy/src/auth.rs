//! `[auth]` and `[role.*]`: who a client is, and what it may be sent.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use ipnet::IpNet;

use crate::document::{Table, Value};
use crate::jwt::{self, Jwt};
use crate::problem::{Problem, Site};
use crate::tags::{Use, Vocabulary};
use crate::template::Tags;

const DEFAULT_USER_HEADER: HeaderName = HeaderName::from_static("x-forwarded-user");

const COMMON_KEYS: [&str; 6] = [
    "kind",
    "accepts",
    "vouches",
    "strip_cookies",
    "pass_cookies",
    "pass_headers",
];
const DEFAULT_EXPIRY: Duration = Duration::from_hours(7 * 24);

#[derive(Debug)]
pub struct Auth {
    pub site: Site,
    pub kind: AuthKind,
    pub accepts: Tags,
    /// The integrity that a logged-in client's requests may carry.
    pub vouches: Tags,
    /// Names; a final `*` matches any ending.
    strip_cookies: Vec<String>,
    /// As `strip_cookies`.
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
    pub site: Site,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub accepts: Tags,
    pub vouches: Tags,
}

type ParseKind = fn(&Table<'_>) -> Result<AuthKind, Problem>;

impl Auth {
    pub(crate) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        let kinds: [(&str, (&[&str], ParseKind)); 4] = [
            (
                "header",
                (&["user", "groups", "claims", "proxies"], ProxyLogin::parse),
            ),
            ("accounts", (&["signup", "expiry"], accounts)),
            (
                "jwt",
                (jwt::KEYS, |table| {
                    Jwt::parse(table).map(|jwt| AuthKind::Jwt(jwt.into()))
                }),
            ),
            ("embedded", (&["claims"], embedded)),
        ];
        let Some((keys, parse)) = table.optional("kind", |kind| kind.choice(&kinds))? else {
            // A misspelt `kind` is better reported as that.
            table.only(
                &kinds
                    .iter()
                    .flat_map(|(_, (keys, _))| *keys)
                    .chain(&COMMON_KEYS)
                    .copied()
                    .collect::<Vec<_>>(),
            )?;
            return Err(table
                .site()
                .problem("[auth] needs the key `kind`")
                .help("it is \"accounts\", \"jwt\", \"header\" or \"embedded\""));
        };
        table.only(&[&COMMON_KEYS, keys].concat())?;
        Ok(Self {
            site: table.site(),
            kind: parse(table)?,
            accepts: words.tags(table, "accepts", Use::Login)?,
            vouches: words.tags(table, "vouches", Use::Login)?,
            strip_cookies: table.each("strip_cookies", Value::string)?,
            pass_cookies: table.each("pass_cookies", Value::string)?,
            pass_headers: table.each("pass_headers", header_name)?,
        })
    }

    pub fn is_login_cookie(&self, name: &[u8]) -> bool {
        let is_jwts = matches!(&self.kind, AuthKind::Jwt(jwt) if jwt.cookie.as_ref().is_some_and(|own| own.as_bytes() == name));
        is_jwts || is_listed(&self.strip_cookies, name)
    }

    pub fn passes_cookie(&self, name: &[u8]) -> bool {
        is_listed(&self.pass_cookies, name)
    }

    /// Whether something else logs clients in, with cookies and headers that the host cannot know.
    pub fn is_external(&self) -> bool {
        !matches!(self.kind, AuthKind::Accounts { .. })
    }
}

impl ProxyLogin {
    fn parse(table: &Table<'_>) -> Result<AuthKind, Problem> {
        let proxies = table.required("proxies").map_err(|problem| {
            problem.help(
                "identity headers are believed only from these: `proxies = [\"127.0.0.1/32\"]`",
            )
        })?;
        if proxies.list()?.is_empty() {
            return Err(proxies.problem("with no proxy to believe, nobody could log in"));
        }
        let claims = table.table("claims")?.values();
        Ok(AuthKind::Header(Self {
            user: table
                .optional("user", header_name)?
                .unwrap_or(DEFAULT_USER_HEADER),
            groups: table.optional("groups", header_name)?,
            claims: claims
                .map(|claim| Ok((claim.key.into(), header_name(&claim)?)))
                .collect::<Result<_, Problem>>()?,
            proxies: table.each("proxies", network)?,
        }))
    }

    pub fn headers(&self) -> impl Iterator<Item = &HeaderName> {
        let claims = self.claims.iter().map(|(_, header)| header);
        [&self.user].into_iter().chain(&self.groups).chain(claims)
    }
}

fn accounts(table: &Table<'_>) -> Result<AuthKind, Problem> {
    Ok(AuthKind::Accounts {
        allows_signup: table.flag("signup", false)?,
        expiry: table
            .optional("expiry", Value::duration)?
            .unwrap_or(DEFAULT_EXPIRY),
    })
}

/// Its `claims` have descriptions in place of headers.
fn embedded(table: &Table<'_>) -> Result<AuthKind, Problem> {
    table
        .table("claims")?
        .values()
        .try_for_each(|claim| claim.str().map(drop))
        .map(|()| AuthKind::Embedded)
}

impl Role {
    pub(crate) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        table.only(&["users", "groups", "accepts", "vouches"])?;
        Ok(Self {
            name: table.name.to_owned(),
            site: table.site(),
            users: table.each("users", Value::string)?,
            groups: table.each("groups", Value::string)?,
            accepts: words.tags(table, "accepts", Use::Login)?,
            vouches: words.tags(table, "vouches", Use::Login)?,
        })
    }
}

fn is_listed(names: &[String], name: &[u8]) -> bool {
    names.iter().any(|listed| match listed.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix.as_bytes()),
        None => name == listed.as_bytes(),
    })
}

fn header_name(name: &Value<'_>) -> Result<HeaderName, Problem> {
    name.parsed("the name of an HTTP header")
}

pub(crate) fn network(proxy: &Value<'_>) -> Result<IpNet, Problem> {
    match proxy.str()?.parse::<IpAddr>() {
        Ok(address) => Ok(address.into()),
        Err(_) => proxy.parsed("an IP address or a range, such as 10.0.0.0/8"),
    }
}
