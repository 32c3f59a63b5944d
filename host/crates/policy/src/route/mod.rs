//! `[[route]]`: which domain or folder answers a request, and the request's label.

mod links;

use std::sync::Arc;

use super::auth::{Auth, Role};
use super::document::{Table, Value};
use super::domain::Domain;
use super::pattern::{Pattern, Rank};
use super::place::Place;
use super::problem::{Problem, Site};
use super::settings::Settings;
use super::tags::{Use, Vocabulary};
use super::template::Tags;
use links::Link;
pub use links::is_followable;

#[derive(Debug)]
pub struct Route {
    pub site: Site,
    /// The pattern as written.
    pub path: String,
    pub pattern: Pattern,
    /// Lower case, with no port.
    pub hostname: Option<String>,
    pub target: Target,
    pub secrecy: Tags,
    /// An empty `secrecy` that is written out is no oversight.
    pub(crate) is_secrecy_written: bool,
    pub integrity: Tags,
    /// If there are any, a client must be in one.
    pub roles: Vec<Arc<Role>>,
    pub strip_prefix: bool,
    /// Whether the host answers 202 itself, so that the guest owes no reply.
    pub one_way: bool,
    pub needs_login: bool,
    pub browser: Browser,
    pub links: Vec<Link>,
}

/// What a route's pages may do in the browser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Browser {
    Strict,
    Scripts,
    Unconfined,
}

/// The first segment of the host's own paths.
pub const OWN_SEGMENT: &str = "_difc";

#[derive(Debug)]
pub enum Target {
    Domain(Arc<Domain>),
    Folder(Place),
}

/// Reads every route, and sorts the most specific first.
pub(crate) fn parse_all(
    root: &Table<'_>,
    words: &Vocabulary,
    settings: &Settings,
    domains: &[Arc<Domain>],
    roles: &[Arc<Role>],
    auth: Option<&Auth>,
) -> Result<Vec<Route>, Problem> {
    let mut accepted = roles
        .iter()
        .map(|role| &role.accepts)
        .chain(auth.map(|auth| &auth.accepts))
        .chain([&settings.anonymous_accepts]);
    // A public page with scripts could read a private route.
    let usual = if accepted.all(Tags::is_empty) {
        Browser::Unconfined
    } else {
        Browser::Strict
    };
    let mut routes = root.each("route", |route| {
        Route::parse(&route.table()?, words, settings, domains, roles, usual)
    })?;
    routes.sort_by(|a, b| a.rank().cmp(&b.rank()));
    match routes.array_windows().find(|[a, b]| a.rank() == b.rank()) {
        Some([first, second]) => Err(second
            .site
            .problem(format!(
                "two routes match the same requests: `{}`",
                second.path
            ))
            .related(&first.site.span, "the other one")),
        None => Ok(routes),
    }
}

impl Route {
    pub fn domain(&self) -> Option<&Arc<Domain>> {
        match &self.target {
            Target::Domain(domain) => Some(domain),
            Target::Folder(_) => None,
        }
    }

    pub fn serves_host(&self, hostname: &str) -> bool {
        self.hostname
            .as_ref()
            .is_none_or(|own| own.eq_ignore_ascii_case(hostname.trim_end_matches('.')))
    }

    /// Whether a browser can reach both under one host name.
    pub(crate) fn shares_origin_with(&self, other: &Self) -> bool {
        self.hostname.is_none() || other.hostname.is_none() || self.hostname == other.hostname
    }

    /// How messages name it.
    pub fn title(&self) -> String {
        let hostname = self.hostname.as_deref().unwrap_or_default();
        format!("[[route]] {hostname}{}", self.path)
    }

    fn parse(
        table: &Table<'_>,
        words: &Vocabulary,
        settings: &Settings,
        domains: &[Arc<Domain>],
        roles: &[Arc<Role>],
        usual: Browser,
    ) -> Result<Self, Problem> {
        table.only(&[
            "path",
            "hostname",
            "domain",
            "dir",
            "secrecy",
            "integrity",
            "login",
            "roles",
            "strip_prefix",
            "one_way",
            "browser",
            "links",
        ])?;
        let path = table.required("path")?;
        let pattern = Pattern::parse(path.str()?).map_err(|cause| path.problem(cause))?;
        if pattern.rank().first() == Some(&Rank::Literal(OWN_SEGMENT)) {
            return Err(path.problem(format!(
                "the paths under /{OWN_SEGMENT}/ are the host's own"
            )));
        }
        let target = target(table, domains)?;
        let modes = [
            ("strict", Browser::Strict),
            ("scripts", Browser::Scripts),
            ("unconfined", Browser::Unconfined),
        ];
        if matches!(target, Target::Folder(_)) && !pattern.is_open_ended() {
            let meant = format!("{}/...", path.str()?.trim_end_matches('/'));
            return Err(path
                .problem("a route with a `dir` serves all that lies below its path")
                .help(format!("write `path = \"{meant}\"`")));
        }
        let mut route = Self {
            site: table.site(),
            path: path.string()?,
            pattern,
            hostname: table.optional("hostname", hostname)?,
            target,
            secrecy: words.tags(table, "secrecy", Use::Label)?,
            is_secrecy_written: table.get("secrecy").is_some(),
            integrity: words.tags(table, "integrity", Use::Label)?,
            roles: table.each("roles", |name| {
                name.reference("role", roles, |role| &role.name)
            })?,
            strip_prefix: table.flag("strip_prefix", false)?,
            one_way: table.flag("one_way", false)?,
            needs_login: table.flag("login", false)?,
            browser: table
                .optional("browser", |mode| mode.choice(&modes))?
                .unwrap_or(usual),
            links: table.each("links", Link::parse)?,
        };
        if route.one_way && route.domain().is_none() {
            return Err(route
                .site
                .problem("a `one_way` route needs a `domain`, not a `dir`"));
        }
        route.needs_login |= route.is_closed_to(&settings.anonymous_accepts);
        Ok(route)
    }

    fn is_closed_to(&self, anonymous: &Tags) -> bool {
        let for_login = |domain: &Arc<Domain>| domain.placeholders.iter().any(|p| p.needs_login());
        !self.roles.is_empty()
            || !self.integrity.is_empty()
            || self.domain().is_some_and(for_login)
            || self.secrecy.placeholders().any(|(p, _)| p.needs_login())
            || self
                .secrecy
                .iter()
                .any(|(tag, _)| !anonymous.may_cover(tag))
    }

    fn rank(&self) -> impl Ord {
        (self.hostname.is_none(), &self.hostname, self.pattern.rank())
    }
}

fn target(table: &Table<'_>, domains: &[Arc<Domain>]) -> Result<Target, Problem> {
    match (table.get("domain"), table.get("dir")) {
        (Some(name), None) => name
            .reference("domain", domains, |domain| &domain.name)
            .map(Target::Domain),
        (None, Some(dir)) if dir.str()?.contains('{') => {
            Err(dir.problem("a static `dir` cannot have a placeholder"))
        }
        (None, Some(dir)) => Ok(Target::Folder(Place::new(&dir.path()?, dir.span()))),
        _ => Err((table.site()).problem("a route needs either a `domain` or a `dir`, not both")),
    }
}

fn hostname(value: &Value<'_>) -> Result<String, Problem> {
    let text = value.str()?;
    match url::Host::parse(text) {
        Ok(host) if !text.contains('*') => Ok(host.to_string().trim_end_matches('.').to_owned()),
        _ => Err(value.problem(format!(
            "`{text}` is not a host name; give one with no scheme, port or wildcard"
        ))),
    }
}
