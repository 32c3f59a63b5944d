//! The policy file. A [`Policy`] is valid by construction, so nothing checks one twice.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod auth;
mod bare;
mod bucket;
mod builder;
mod changes;
mod database;
mod destination;
mod document;
mod domain;
mod facts;
mod flows;
mod front;
mod function;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod grant;
mod graph;
mod jwt;
mod limits;
mod mailbox;
mod mount;
mod network;
mod pattern;
mod place;
mod problem;
mod route;
mod rules;
mod running;
mod settings;
mod socket;
mod source;
mod store;
mod tags;
mod template;
mod vars;

use std::path::Path;
use std::sync::Arc;

pub use auth::{Auth, AuthKind, ProxyLogin, Role};
pub use bucket::Bucket;
pub use builder::{PolicyBuilder, Table};
pub use changes::Stamp;
pub use database::Database;
pub use destination::{Destination, Place};
pub use domain::{Domain, Init, Neighbour, Reuse};
pub use facts::is_private;
pub use flows::{Flows, Path as FlowPath};
pub use front::{LogFormat, Tls};
pub use function::Function;
pub use grant::Grant;
pub use jwt::{Jwks, Jwt};
pub use mailbox::{MAX_CAPACITY, Mailbox};
pub use mount::{FileLabels, Mount, directory_name, directory_value};
pub use network::{Allowed, Network, Origin};
pub use pattern::{Prefix, RequestPath};
pub use place::Segment;
pub use problem::{Problem, Site};
pub use route::{Browser, OWN_SEGMENT, Route, Target, is_followable};
pub use settings::Settings;
pub use socket::{SocketUrl, Transport};
pub use source::decode as decode_text;
pub use store::{PostgresAddress, StoreAt};
pub use template::{Bindings, Placeholder, Tags, toml_list};

use difc_error::Error;

use source::Source;
use tags::{Glossary, Vocabulary};
use vars::Var;

/// For editors. A test holds it to the parser.
pub const JSON_SCHEMA: &str = include_str!("schema.json");

const VERSION: u64 = 1;
const MAX_VAR_BYTES: usize = 1024;
const TABLES: &[&str] = &[
    "version", "tags", "server", "store", "terminal", "audit", "auth", "role", "route", "domain",
    "mount", "network", "bucket", "database", "mailbox", "function", "vars", "assert",
];

/// Which components run, what they may reach, and who may see each tag.
#[derive(Debug)]
pub struct Policy {
    source: Source,
    pub settings: Settings,
    pub auth: Option<Auth>,
    pub roles: Vec<Arc<Role>>,
    /// Most specific first.
    pub routes: Vec<Route>,
    pub domains: Vec<Arc<Domain>>,
    pub mounts: Vec<Arc<Mount>>,
    pub networks: Vec<Arc<Network>>,
    pub buckets: Vec<Arc<Bucket>>,
    pub databases: Vec<Arc<Database>>,
    pub mailboxes: Vec<Arc<Mailbox>>,
    pub functions: Vec<Arc<Function>>,
    pub vars: Vec<Var>,
    pub glossary: Glossary,
    assertions: Vec<flows::Assertion>,
    /// Under `run`, the one command that the host is for.
    pub runs: Option<Arc<Domain>>,
}

impl Policy {
    /// Reads and validates a policy file.
    ///
    /// # Errors
    /// If the file cannot be read or is refused. The message shows the line and the cause.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_source(Source::read(path.as_ref())?)
    }

    /// The policy of a bare component: public, no files, no network, and a `default` bucket.
    pub fn for_component(path: &Path) -> Result<Self, Error> {
        Self::from_source(bare::for_serving(path)?)
    }

    /// Starts a policy that is written in code.
    pub fn builder() -> PolicyBuilder {
        PolicyBuilder::new()
    }

    /// What is allowed but probably not meant, each as a message with its line.
    pub fn warnings(&self) -> Vec<String> {
        let warnings = rules::warnings(self);
        warnings.iter().map(|found| self.warning(found)).collect()
    }

    /// The same policy with one domain set or, given no table, removed.
    pub fn with_domain(&self, name: &str, table: Option<Table>) -> Result<Self, Error> {
        let builder = PolicyBuilder::from_source(&self.source)?;
        match table {
            Some(table) => builder.named("domain", name, table),
            None => builder.without_domain(name),
        }
        .build()
    }

    /// The values that an operator or a program gives, and the defaults of the rest.
    pub fn bind_vars(&self, given: &[(Arc<str>, Arc<str>)]) -> Result<Bindings, String> {
        let mut bindings = Bindings::default();
        for (name, value) in given.iter().rev() {
            if !self.vars.iter().any(|var| var.name == *name) {
                return Err(format!("[vars] has no `{name}`"));
            }
            if !(1..=MAX_VAR_BYTES).contains(&value.len()) {
                return Err(format!(
                    "the value of `{name}` must have from 1 to {MAX_VAR_BYTES} bytes"
                ));
            }
            let var = Placeholder::Var(name.clone());
            if bindings.get(&var).is_none() {
                bindings.bind(var, value.clone());
            }
        }
        self.bind_defaults(&mut bindings);
        Ok(bindings)
    }

    /// Gives each `{var.*}` that has no value its default.
    pub fn bind_defaults(&self, bindings: &mut Bindings) {
        for Var { name, default } in &self.vars {
            let var = Placeholder::Var(name.clone());
            if let (None, Some(default)) = (bindings.get(&var), default) {
                bindings.bind(var, default.clone());
            }
        }
    }

    /// What each kind of client accepts.
    fn client_lists(&self) -> impl Iterator<Item = &Tags> {
        let roles = self.roles.iter().map(|role| &role.accepts);
        roles
            .chain(self.auth.iter().map(|auth| &auth.accepts))
            .chain([&self.settings.anonymous_accepts])
    }

    fn has_accepting_clients(&self) -> bool {
        !self.client_lists().all(Tags::is_empty)
    }

    fn is_built_in_code(&self) -> bool {
        self.source.file.is_none()
    }

    /// The most specific route that matches.
    pub fn route_for(&self, hostname: &str, path: &RequestPath<'_>) -> Option<&Route> {
        self.routes
            .iter()
            .find(|route| route.serves_host(hostname) && route.pattern.matches(path))
    }

    /// The line that a table is on now. A kept instance knows it from an earlier policy.
    pub fn line_of(&self, site: &Site) -> Option<usize> {
        let mut sites = (self.domains.iter().map(|domain| &domain.site))
            .chain(self.mounts.iter().map(|mount| &mount.site))
            .chain(self.networks.iter().map(|network| &network.site))
            .chain(self.buckets.iter().map(|bucket| &bucket.site))
            .chain(self.mailboxes.iter().map(|mailbox| &mailbox.site))
            .chain(self.functions.iter().map(|function| &function.site));
        sites
            .find(|own| own.table == site.table)
            .unwrap_or(site)
            .line
    }

    /// The file's name as the operator gave it.
    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// The folder that the policy's paths are relative to.
    pub fn folder(&self) -> &Path {
        &self.source.folder
    }

    /// A problem that shows only once a file that the policy names is opened.
    pub fn refusal(&self, problem: &Problem) -> Error {
        problem.as_error(&self.source)
    }

    pub fn warning(&self, problem: &Problem) -> String {
        problem.as_warning(&self.source)
    }

    fn from_source(source: Source) -> Result<Self, Error> {
        Self::parse(&source).map_err(|problem| problem.as_error(&source))
    }

    fn parse(source: &Source) -> Result<Self, Problem> {
        let document = document::parse(source)?;
        let root = document::Table::root(source, &document);
        check_version(&root)?;
        root.only(TABLES)?;

        let vars = vars::parse_all(&root)?;
        let words = Vocabulary::parse(&root, &vars)?;
        let settings = Settings::parse(&root, &words)?;
        let auth = root.optional("auth", |auth| Auth::parse(&auth.table()?, &words))?;
        let roles = root.named("role", |table| Role::parse(table, &words))?;
        let mounts = root.named("mount", |table| Mount::parse(table, &words))?;
        let networks = root.named("network", |table| Network::parse(table, &words))?;
        let buckets = root.named("bucket", |table| Bucket::parse(table, &words))?;
        let databases = root.named("database", Database::parse)?;
        let mailboxes = root.named("mailbox", |table| Mailbox::parse(table, &words))?;
        let functions = root.named("function", |table| Function::parse(table, &words))?;
        let names: Vec<_> = root
            .table("domain")?
            .values()
            .map(|domain| domain.key)
            .collect();
        let grantable = domain::Grantable {
            mailboxes: &mailboxes,
            functions: &functions,
            domains: &names,
            mounts: &mounts,
            networks: &networks,
            buckets: &buckets,
            databases: &databases,
        };
        let mut domains = root.named("domain", |table| Domain::parse(table, &words, &grantable))?;
        // A program that embeds the host may add its domains later.
        if domains.is_empty() && source.file.is_some() {
            return Err(Problem::new(0..0, "the policy has no domain")
                .help("add `[domain.app]` with `component = \"app.wasm\"`"));
        }
        graph::settle_placeholders(&mut domains);
        let routes = route::parse_all(&root, &words, &settings, &domains, &roles, auth.as_ref())?;

        let assertions = root.each("assert", |table| {
            flows::Assertion::parse(&table.table()?, &root, &words)
        })?;

        let policy = Self {
            source: source.clone(),
            settings,
            auth,
            roles,
            routes,
            domains,
            mounts,
            networks,
            buckets,
            databases,
            mailboxes,
            functions,
            vars,
            glossary: words.into_glossary(),
            assertions,
            runs: None,
        };
        rules::check(&policy)?;
        Ok(policy)
    }
}

fn check_version(root: &document::Table<'_>) -> Result<(), Problem> {
    let Some(version) = root.get("version") else {
        // A misspelt `version` is better reported as that.
        root.only(TABLES)?;
        return Err(Problem::new(0..0, "the policy has no `version`")
            .help(format!("make `version = {VERSION}` its first line")));
    };
    match version.number(0..=u64::MAX)? {
        VERSION => Ok(()),
        other => Err(version.problem(format!(
            "this difc-host reads policies of version {VERSION}, not {other}"
        ))),
    }
}
