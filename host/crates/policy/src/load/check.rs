//! From a description to a checked policy.

use std::path::Path;
use std::sync::Arc;

use difc_error::Error;

use crate::checks;
use crate::description::{self, Browser, Description, VERSION};
use crate::policy::{Policy, WrittenPolicy};
use crate::problem::{Location, Problem};
use crate::source::Source;
use crate::syntax::template::Tags;
use crate::tables::{
    Assertion, Auth, Bucket, Context, Database, Declarations, Domain, Function, Grantable, Mailbox,
    Mcp, Mount, Network, Role, Routable, Schedule, Settings, Share, WebOrigin, check_routes,
    collect_placeholders,
};

impl Policy {
    /// Reads and validates a policy file.
    ///
    /// # Errors
    /// If the file cannot be read or is refused. The message shows the line and the cause.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_source(Source::read(path.as_ref())?)
    }

    pub(crate) fn from_source(source: Source) -> Result<Self, Error> {
        let description = description::from_text(&source.text);
        Self::from_description(
            description.map_err(|problem| problem.as_error(&source))?,
            source,
        )
    }

    pub(super) fn from_description(
        description: Description,
        source: Source,
    ) -> Result<Self, Error> {
        let source = Arc::new(source);
        check(description, source.clone()).map_err(|problem| problem.as_error(&source))
    }
}

pub(super) fn check(description: Description, source: Arc<Source>) -> Result<Policy, Problem> {
    let written = Arc::new(WrittenPolicy {
        source,
        description,
    });
    let (source, tables) = (&*written.source, &written.description);
    if tables.version.is_none() {
        return Err(Problem::new(0..0, "the policy has no `version`")
            .help(format!("make `version = {VERSION}` its first line")));
    }
    let declared = Declarations::check(tables)?;
    let root = Context {
        source,
        declared: &declared,
        name: "",
        location: Location::default(),
    };
    let settings = Settings::check(tables, &root)?;
    let auth = (tables.auth.as_ref())
        .map(|auth| root.table("[auth]", &auth.span, |context| Auth::check(auth, context)))
        .transpose()?;
    let roles = root.named("role", &tables.role, Role::check)?;
    let shares = root.named("share", &tables.share, |table, context| {
        Share::check(table, context, &roles)
    })?;
    let origins = root.named("origin", &tables.origin, WebOrigin::check)?;
    let mounts = root.named("mount", &tables.mount, Mount::check)?;
    let networks = root.named("network", &tables.network, Network::check)?;
    let buckets = root.named("bucket", &tables.bucket, Bucket::check)?;
    let databases = root.named("database", &tables.database, Database::check)?;
    let mailboxes = root.named("mailbox", &tables.mailbox, Mailbox::check)?;
    let functions = root.named("function", &tables.function, Function::check)?;

    let grantable = Grantable {
        mailboxes: &mailboxes,
        functions: &functions,
        domains: &tables.domain,
        mounts: &mounts,
        networks: &networks,
        buckets: &buckets,
        databases: &databases,
    };
    let mut domains = root.named("domain", &tables.domain, |table, context| {
        Domain::check(table, context, &grantable)
    })?;
    // A program that embeds the host may add its domains later.
    let has_servers = (tables.mcp.iter()).any(|mcp| !mcp.server.is_empty());
    if domains.is_empty() && source.file.is_some() && !has_servers {
        return Err(Problem::new(0..0, "the policy has no domain")
            .help("add `[domain.app]` with `component = \"app.wasm\"`"));
    }
    collect_placeholders(&mut domains);
    let mcp = Mcp::check_all(tables, &root, &domains)?;

    let no_client_accepts_a_tag = (roles.iter().map(|role| &role.accepts))
        .chain(auth.iter().map(|auth| &auth.accepts))
        .chain(shares.iter().map(|share| &share.tags))
        .chain([&settings.anonymous_accepts])
        .all(Tags::is_empty);
    let routable = Routable {
        domains: &domains,
        roles: &roles,
        origins: &origins,
        anonymous_accepts: &settings.anonymous_accepts,
        // A public page with scripts could read a private route.
        default_browser: match no_client_accepts_a_tag {
            true => Browser::Unconfined,
            false => Browser::Strict,
        },
    };
    let routes = check_routes(&tables.route, &root, &routable)?;
    let schedules = tables.schedule.iter().map(|table| {
        root.table("[[schedule]]", &table.span, |context| {
            Schedule::check(table, context, &domains).map(Arc::new)
        })
    });
    let schedules = schedules.collect::<Result<_, _>>()?;
    let assertions = tables.assert.iter().map(|table| {
        root.table("[[assert]]", &table.span, |context| {
            Assertion::check(table, context, tables)
        })
    });
    let assertions = assertions.collect::<Result<_, _>>()?;

    let servers = mcp.iter().flat_map(|mcp| &mcp.servers);
    let guarded_hosts = (networks.iter().filter(|network| network.has_terms()))
        .flat_map(|network| network.hosts())
        .chain(servers.filter_map(|server| server.host()));
    let policy = Policy {
        guarded_hosts: guarded_hosts.map(str::to_owned).collect(),
        written,
        settings,
        auth,
        roles,
        shares,
        routes,
        origins,
        domains,
        mounts,
        networks,
        buckets,
        databases,
        mailboxes,
        functions,
        mcp,
        schedules,
        vars: declared.vars,
        tags: declared.tags.into_inner(),
        runs: None,
        is_narrowed: false,
        assertions,
    };
    checks::check(&policy)?;
    Ok(policy)
}
