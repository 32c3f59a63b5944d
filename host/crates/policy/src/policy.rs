//! A checked policy, and the questions that the host asks of it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use difc_error::Error;
use difc_label::TagSet;

use crate::description::Description;
use crate::problem::{Location, Problem};
use crate::source::Source;
use crate::syntax::pattern::RequestPath;
use crate::syntax::template::{Bindings, Placeholder, TagTemplate, Tags};
use crate::tables::{
    Assertion, Auth, AuthKind, Bucket, CallGraph, Database, DeclaredTags, Domain, Function, Jwks,
    Mailbox, Mcp, Mount, Network, Role, Route, Schedule, Settings, Share, Tool, Var, WebOrigin,
};

const MAX_VAR_BYTES: usize = 1024;

/// Which components run, what they may reach, and who may see each tag.
#[derive(Debug)]
pub struct Policy {
    #[doc(hidden)]
    pub written: Arc<WrittenPolicy>,
    #[doc(hidden)]
    pub settings: Settings,
    #[doc(hidden)]
    pub auth: Option<Auth>,
    #[doc(hidden)]
    pub roles: Vec<Arc<Role>>,
    #[doc(hidden)]
    pub shares: Vec<Arc<Share>>,
    /// The most specific route is first.
    #[doc(hidden)]
    pub routes: Vec<Route>,
    #[doc(hidden)]
    pub origins: Vec<Arc<WebOrigin>>,
    #[doc(hidden)]
    pub domains: Vec<Arc<Domain>>,
    #[doc(hidden)]
    pub mounts: Vec<Arc<Mount>>,
    #[doc(hidden)]
    pub networks: Vec<Arc<Network>>,
    #[doc(hidden)]
    pub buckets: Vec<Arc<Bucket>>,
    #[doc(hidden)]
    pub databases: Vec<Arc<Database>>,
    #[doc(hidden)]
    pub mailboxes: Vec<Arc<Mailbox>>,
    #[doc(hidden)]
    pub functions: Vec<Arc<Function>>,
    #[doc(hidden)]
    pub mcp: Option<Arc<Mcp>>,
    #[doc(hidden)]
    pub schedules: Vec<Arc<Schedule>>,
    #[doc(hidden)]
    pub vars: Vec<Var>,
    #[doc(hidden)]
    pub tags: DeclaredTags,
    /// Under `run`, the one command that the host is for.
    #[doc(hidden)]
    pub runs: Option<Arc<Domain>>,
    /// Whether the host is for one command, one call or one agent, and so serves nothing.
    #[doc(hidden)]
    pub is_narrowed: bool,
    pub(crate) guarded_hosts: BTreeSet<String>,
    pub(crate) assertions: Vec<Assertion>,
}

/// What a [`Policy`] was made from. A change is made to a copy of this, which is then checked anew.
pub struct WrittenPolicy {
    pub(crate) source: Arc<Source>,
    pub(crate) description: Description,
}

#[doc(hidden)]
impl Policy {
    /// The most specific route that matches.
    pub fn route_for(&self, hostname: &str, path: &RequestPath<'_>) -> Option<&Route> {
        self.routes
            .iter()
            .find(|route| route.serves_host(hostname) && route.pattern.matches(path))
    }

    /// The line that a table is on now. A kept instance's `location` may be an earlier policy's.
    pub fn line_of(&self, location: &Location) -> Option<usize> {
        let mut locations = (self.domains.iter().map(|domain| &domain.location))
            .chain(self.mounts.iter().map(|mount| &mount.location))
            .chain(self.networks.iter().map(|network| &network.location))
            .chain(self.buckets.iter().map(|bucket| &bucket.location))
            .chain(self.mailboxes.iter().map(|mailbox| &mailbox.location))
            .chain(self.functions.iter().map(|function| &function.location));
        let now = locations.find(|own| own.table == location.table);
        now.unwrap_or(location).line
    }

    /// The file's name as the operator gave it.
    pub fn name(&self) -> &str {
        &self.source().name
    }

    /// The folder that the policy's paths are relative to.
    pub fn folder(&self) -> &Path {
        &self.source().folder
    }

    /// Words a problem that shows only once a file that the policy names is opened.
    pub fn refusal(&self, problem: &Problem) -> Error {
        problem.as_error(self.source())
    }

    pub fn warning(&self, problem: &Problem) -> String {
        problem.as_warning(self.source())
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

    pub fn terminal_accepts(&self) -> TagSet {
        (self.settings.terminal_accepts).as_allowance(&Bindings::default())
    }

    /// The domains that run as commands.
    pub fn commands(&self) -> impl Iterator<Item = &Arc<Domain>> {
        let started = (self.domains.iter()).filter(|domain| domain.start && !self.is_narrowed);
        started.chain(&self.runs)
    }

    /// Whether the policy stands for the options of `run APP.wasm`. It then keeps no audit log.
    pub fn is_standalone(&self) -> bool {
        self.source().is_standalone
    }

    /// Whether some table puts terms on `host`, which a network that is open to any host would lift.
    pub fn guards_host(&self, host: &str) -> bool {
        self.guarded_hosts.contains(host.trim_end_matches('.'))
    }

    /// `start`, and each domain that it can call or start, directly or not.
    pub fn reach<'a>(&'a self, start: &'a Domain) -> Vec<&'a Domain> {
        CallGraph::of(&self.domains).reach(start)
    }

    /// The integrity that a call of `tool` in `domain` has a use for.
    pub fn integrity_for(&self, tool: &Tool, domain: &Domain) -> Tags {
        let lists = self
            .reach(domain)
            .into_iter()
            .flat_map(Domain::integrity_lists);
        Tags::new(
            lists
                .chain([&tool.response_integrity])
                .flat_map(Tags::iter)
                .cloned()
                .collect(),
        )
    }

    /// Each placeholder with which some label names a member of `family`.
    pub fn placeholders_of(&self, family: &str) -> BTreeSet<&Placeholder> {
        let (routes, networks) = (self.routes.iter(), self.networks.iter());
        let labels = (routes.flat_map(|route| [&route.secrecy, &route.integrity]))
            .chain(self.domains.iter().map(|domain| &domain.secrecy))
            .chain(self.mounts.iter().map(|mount| &mount.secrecy))
            .chain(self.buckets.iter().flat_map(|bucket| &bucket.secrecy))
            .chain(self.mailboxes.iter().map(|mailbox| &mailbox.secrecy))
            .chain(networks.map(|network| &network.response_secrecy))
            .chain(self.mcp.iter().map(|mcp| &mcp.secrecy))
            .chain((self.functions.iter()).flat_map(|own| [&own.accepts, &own.response_secrecy]));
        (labels.flat_map(Tags::iter))
            .filter_map(|(tag, _)| match tag {
                TagTemplate::Filled(_, Placeholder::Readable) => None,
                TagTemplate::Filled(own, placeholder) if **own == *family => Some(placeholder),
                _ => None,
            })
            .collect()
    }

    /// The placeholder that a run of `schedule` fills with its member. None unless one stands out: any
    /// other names somebody else.
    pub fn filled_by(&self, schedule: &Schedule) -> Option<&Placeholder> {
        self.filled_for(schedule.family.as_ref()?.name())
    }

    pub(crate) fn filled_for(&self, family: &str) -> Option<&Placeholder> {
        let (mut found, defaults) = (self.placeholders_of(family), self.bind_vars(&[]).ok()?);
        // One that a client's path fills could stand for another family too.
        let is_fixed = |own: &Placeholder| {
            matches!(own, Placeholder::Path(_) | Placeholder::Connection)
                || defaults.get(own).is_some()
        };
        found.retain(|own| !is_fixed(own));
        let only = found.first().filter(|_| found.len() == 1);
        found.get(&Placeholder::User).or(only).copied()
    }

    pub(crate) fn source(&self) -> &Source {
        &self.written.source
    }

    /// What each kind of client accepts.
    pub(crate) fn client_lists(&self) -> impl Iterator<Item = &Tags> {
        let roles = self.roles.iter().map(|role| &role.accepts);
        roles
            .chain(self.auth.iter().map(|auth| &auth.accepts))
            .chain(self.shares.iter().map(|share| &share.tags))
            .chain([&self.settings.anonymous_accepts])
    }

    pub(crate) fn jwks_file(&self) -> Option<&Path> {
        match &self.auth.as_ref()?.kind {
            AuthKind::Jwt(jwt) => match &jwt.jwks {
                Jwks::File(file) => Some(file),
                Jwks::Url(_) => None,
            },
            _ => None,
        }
    }
}

/// A description may hold passwords, so only its name is shown.
impl fmt::Debug for WrittenPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.name)
    }
}
