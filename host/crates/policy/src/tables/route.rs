//! `[[route]]`: which domain or folder answers a request, and the request's label.

use std::sync::Arc;

use difc_label::{Label, Tag, TagSet};

use super::auth::Role;
use super::context::{Context, Use, find};
use super::domain::Domain;
use super::web_origin::WebOrigin;
use crate::description::{self, Browser, Spanned, Text, each};
use crate::problem::{Location, Problem};
use crate::syntax::host_path::HostPath;
use crate::syntax::link::Link;
use crate::syntax::pattern::{Pattern, Rank};
use crate::syntax::template::{Bindings, Placeholder, Tags};

#[derive(Debug)]
pub struct Route {
    pub location: Location,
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
    /// A client must be in one of these roles, unless there are none.
    pub roles: Vec<Arc<Role>>,
    pub strip_prefix: bool,
    /// Whether the host answers 202 itself, so that the guest owes no reply.
    pub one_way: bool,
    /// Whether an owner may send it a form from a higher page.
    pub releases: bool,
    /// Whether its label has all that its user may read of some family. It then writes nothing.
    pub is_overview: bool,
    pub needs_login: bool,
    pub browser: Browser,
    pub links: Vec<Link>,
    pub origins: Vec<Arc<WebOrigin>>,
}

/// The first segment of the host's own paths.
pub const OWN_SEGMENT: &str = "_difc";

#[derive(Debug)]
pub enum Target {
    Domain(Arc<Domain>),
    Folder(HostPath),
}

/// What routes need from the policy's other tables.
pub(crate) struct Routable<'a> {
    pub(crate) domains: &'a [Arc<Domain>],
    pub(crate) roles: &'a [Arc<Role>],
    pub(crate) origins: &'a [Arc<WebOrigin>],
    pub(crate) anonymous_accepts: &'a Tags,
    pub(crate) default_browser: Browser,
}

/// Checks every route, and sorts the most specific first.
pub(crate) fn check_routes(
    tables: &[Spanned<description::Route>],
    root: &Context<'_>,
    routable: &Routable<'_>,
) -> Result<Vec<Route>, Problem> {
    let check = |(index, table): (usize, &Spanned<description::Route>)| {
        root.table("[[route]]", &table.span, |mut context| {
            context.location.index = index;
            Route::check(table, context, routable)
        })
    };
    let routes = tables.iter().enumerate().map(check);
    let mut routes = routes.collect::<Result<Vec<_>, _>>()?;
    routes.sort_by(|a, b| a.rank().cmp(&b.rank()));
    if let Some([first, second]) = routes.array_windows().find(|[a, b]| a.rank() == b.rank()) {
        let message = format!("two routes match the same requests: `{}`", second.path);
        return Err(
            (second.location.problem(message)).related(&first.location.span, "the other one")
        );
    }
    Ok(routes)
}

impl Route {
    pub fn domain(&self) -> Option<&Arc<Domain>> {
        match &self.target {
            Target::Domain(domain) => Some(domain),
            Target::Folder(_) => None,
        }
    }

    /// The request's label. None if a placeholder has no value.
    pub fn label(&self, values: &Bindings) -> Option<Label> {
        Some(Label::new(
            self.secrecy.as_label(values)?,
            self.integrity.as_label(values)?,
        ))
    }

    /// The tags that the path's named segments pick. None if one of them picks none.
    pub fn picked_by(&self, values: &Bindings) -> Option<TagSet> {
        let mut tags = TagSet::default();
        for name in self.pattern.captures() {
            let segment = Placeholder::Path(name.clone());
            let (value, mut families) = (values.get(&segment)?, self.secrecy.families_of(&segment));
            tags.insert(&Tag::filled(families.next()?.clone(), value));
        }
        Some(tags)
    }

    pub fn serves_host(&self, hostname: &str) -> bool {
        self.hostname
            .as_ref()
            .is_none_or(|own| own.eq_ignore_ascii_case(hostname.trim_end_matches('.')))
    }

    /// The table that lets pages of `origin` call the route. One that names the site comes before `*`.
    pub fn origin_for(&self, origin: &str) -> Option<&Arc<WebOrigin>> {
        let with = |url| self.origins.iter().find(|own| own.url.as_deref() == url);
        with(Some(origin)).or_else(|| with(None))
    }

    /// Whether a browser can reach both under one host name.
    pub(crate) fn shares_origin_with(&self, other: &Self) -> bool {
        self.hostname.is_none() || other.hostname.is_none() || self.hostname == other.hostname
    }

    /// How messages name the route.
    pub fn title(&self) -> String {
        let hostname = self.hostname.as_deref().unwrap_or_default();
        format!("[[route]] {hostname}{}", self.path)
    }

    fn check(
        table: &description::Route,
        context: Context<'_>,
        routable: &Routable<'_>,
    ) -> Result<Self, Problem> {
        let path = &table.path;
        let pattern = Pattern::parse(path).map_err(|cause| path.problem(cause))?;
        if pattern.rank().first() == Some(&Rank::Literal(OWN_SEGMENT)) {
            return Err(path.problem(format!(
                "the paths under /{OWN_SEGMENT}/ are the host's own"
            )));
        }
        let target = target(table, &context, routable.domains)?;
        if matches!(target, Target::Folder(_)) && !pattern.is_open_ended() {
            let meant = format!("{}/...", path.trim_end_matches('/'));
            return Err(path
                .problem("a route with a `dir` serves all that lies below its path")
                .help(format!("write `path = \"{meant}\"`")));
        }
        let secrecy = context.tags(&table.secrecy, Use::Request)?;
        let is_overview = (secrecy.families_of(&Placeholder::Readable).next()).is_some();
        let mut route = Self {
            path: path.value.clone(),
            pattern,
            hostname: table.hostname.as_ref().map(hostname).transpose()?,
            target,
            secrecy,
            is_secrecy_written: table.secrecy.is_some(),
            integrity: context.tags(&table.integrity, Use::Label)?,
            roles: each(&table.roles, |name| {
                find(name, "role", routable.roles, |role| &role.name)
            })?,
            strip_prefix: table.strip_prefix.unwrap_or(false),
            one_way: table.one_way.unwrap_or(false),
            releases: table.releases.unwrap_or(false),
            is_overview,
            needs_login: table.login.unwrap_or(false),
            browser: table.browser.unwrap_or(routable.default_browser),
            links: each(&table.links, Link::parse)?,
            origins: each(&table.origins, |name| {
                find(name, "origin", routable.origins, |origin| &origin.name)
            })?,
            location: context.location,
        };
        if route.one_way && route.domain().is_none() {
            return Err(route
                .location
                .problem("a `one_way` route needs a `domain`, not a `dir`"));
        }
        route.needs_login |= route.is_closed_to(routable.anonymous_accepts);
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

fn target(
    table: &description::Route,
    context: &Context<'_>,
    domains: &[Arc<Domain>],
) -> Result<Target, Problem> {
    match (&table.domain, &table.dir) {
        (Some(name), None) => {
            find(name, "domain", domains, |domain| &domain.name).map(Target::Domain)
        }
        (None, Some(dir)) if dir.contains('{') => {
            Err(dir.problem("a static `dir` cannot have a placeholder"))
        }
        (None, Some(dir)) => Ok(Target::Folder(HostPath::new(
            &context.path(dir)?,
            dir.span.clone(),
        ))),
        _ => {
            Err((context.location).problem("a route needs either a `domain` or a `dir`, not both"))
        }
    }
}

fn hostname(value: &Text) -> Result<String, Problem> {
    let text = value.as_str();
    match url::Host::parse(text) {
        Ok(host) if !text.contains('*') => Ok(host.to_string().trim_end_matches('.').to_owned()),
        _ => Err(value.problem(format!(
            "`{text}` is not a host name; give one with no scheme, port or wildcard"
        ))),
    }
}
