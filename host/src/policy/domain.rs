//! `[domain.*]`: a component with its starting label, privileges, grants and limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::bucket::Bucket;
use super::changes::Stamp;
use super::database::Database;
use super::document::{Table, Value};
use super::function::Function;
use super::limits::Limits;
use super::mailbox::Mailbox;
use super::mount::Mount;
use super::network::Network;
use super::place::Segment;
use super::problem::{Problem, Site, Span};
use super::source::Embedded;
use super::tags::{Use, Vocabulary};
use super::template::{Bindings, Placeholder, Tags};
use crate::label::Privileges;

const KEYS: &[&str] = &[
    "component",
    "sha256",
    "build",
    "reuse",
    "idle",
    "init",
    "repeat_random",
    "start",
    "secrecy",
    "integrity",
    "clearance",
    "declassify",
    "declassify_replies",
    "endorse",
    "endorse_inputs",
    "demote",
    "mounts",
    "networks",
    "buckets",
    "databases",
    "calls",
    "spawns",
    "sends",
    "receives",
    "functions",
    "env",
    "config",
    "limits",
];

#[derive(Debug)]
pub(crate) struct Domain {
    pub(crate) name: String,
    pub(crate) site: Site,
    pub(crate) component: PathBuf,
    pub(crate) component_span: Span,
    pub(super) stamp: Stamp,
    /// The component itself, if the embedding program gave it instead of a file.
    pub(crate) embedded: Option<Embedded>,
    pub(crate) sha256: Option<([u8; 32], Span)>,
    pub(crate) build: Option<String>,
    pub(crate) reuse: Reuse,
    /// How long an instance is kept with nothing to do. None keeps it for good.
    pub(crate) idle: Option<Duration>,
    pub(crate) init: Option<(Init, Span)>,
    /// Whether instances may start from a checkpoint that holds random numbers.
    pub(crate) repeat_random: bool,
    /// Whether it is a command that the host runs and restarts.
    pub(crate) start: bool,
    pub(crate) secrecy: Tags,
    /// None keeps that of whoever calls it.
    pub(crate) integrity: Option<Tags>,
    pub(crate) clearance: Tags,
    pub(crate) declassify: Tags,
    pub(crate) declassify_replies: Tags,
    pub(crate) endorse: Tags,
    pub(crate) endorse_inputs: Tags,
    pub(crate) demote: Tags,
    pub(crate) mounts: Vec<Arc<Mount>>,
    pub(crate) networks: Vec<Arc<Network>>,
    pub(crate) buckets: Vec<Arc<Bucket>>,
    pub(crate) databases: Vec<Arc<Database>>,
    pub(crate) calls: Vec<Neighbour>,
    pub(crate) spawns: Vec<Neighbour>,
    pub(crate) sends: Vec<Arc<Mailbox>>,
    pub(crate) receives: Vec<Arc<Mailbox>>,
    pub(crate) functions: Vec<Arc<Function>>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) config: Vec<(String, String)>,
    pub(crate) limits: Limits,
    /// All that its label, privileges and grants are built from, and those of its neighbours.
    pub(crate) placeholders: Vec<Placeholder>,
}

/// What runs once, before the checkpoint that every instance starts from.
#[derive(Debug)]
pub(crate) enum Init {
    Request(http::Uri),
    /// `function`, or `interface#function`.
    Export(String),
}

/// Which activations may share an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reuse {
    Request,
    Connection,
    Label,
    Singleton,
}

/// Another domain, by name, since grants may run in a circle.
#[derive(Debug)]
pub(crate) struct Neighbour {
    pub(crate) name: String,
    pub(crate) span: Span,
}

pub(super) struct Grantable<'a> {
    pub(super) mounts: &'a [Arc<Mount>],
    pub(super) networks: &'a [Arc<Network>],
    pub(super) buckets: &'a [Arc<Bucket>],
    pub(super) databases: &'a [Arc<Database>],
    pub(super) mailboxes: &'a [Arc<Mailbox>],
    pub(super) functions: &'a [Arc<Function>],
    pub(super) domains: &'a [&'a str],
}

impl Domain {
    pub(crate) fn privileges(&self, bindings: &Bindings) -> Privileges {
        Privileges {
            clearance: self.clearance.as_allowance(bindings),
            declassify: self.declassify.as_allowance(bindings),
            endorse: self.endorse.as_allowance(bindings),
            demote: self.demote.as_allowance(bindings),
        }
    }

    pub(super) fn parse(
        table: &Table<'_>,
        words: &Vocabulary,
        grantable: &Grantable<'_>,
    ) -> Result<Self, Problem> {
        table.only(KEYS)?;
        let component = table.required("component")?;
        let reuse = table
            .optional("reuse", Reuse::parse)?
            .unwrap_or(Reuse::Request);
        let mailboxes = |key| {
            grants(
                table,
                key,
                |mailbox: &Mailbox| &mailbox.name,
                |name| name.reference("mailbox", grantable.mailboxes, |mailbox| &mailbox.name),
            )
        };
        Ok(Self {
            name: table.name.to_owned(),
            site: table.site(),
            component: component.path()?,
            component_span: component.span(),
            stamp: Stamp::of(&component.path()?),
            embedded: table.embedded_component(),
            sha256: table.optional("sha256", digest)?,
            build: table.optional("build", Value::string)?,
            reuse,
            idle: table
                .optional("idle", Value::duration)?
                .or(reuse.default_idle()),
            init: table.optional("init", |init| Ok((Init::parse(init)?, init.span())))?,
            repeat_random: table.flag("repeat_random", false)?,
            start: table.flag("start", false)?,
            secrecy: words.tags(table, "secrecy", Use::Label)?,
            integrity: table
                .optional("integrity", |_| words.tags(table, "integrity", Use::Label))?,
            endorse: words.tags(table, "endorse", Use::Grant)?,
            endorse_inputs: words.tags(table, "endorse_inputs", Use::Grant)?,
            demote: words.tags(table, "demote", Use::Grant)?,
            clearance: words.tags(table, "clearance", Use::Grant)?,
            declassify: words.tags(table, "declassify", Use::Grant)?,
            declassify_replies: words.tags(table, "declassify_replies", Use::Grant)?,
            mounts: grants(
                table,
                "mounts",
                |mount: &Mount| &mount.guest,
                |name| name.reference("mount", grantable.mounts, |mount| &mount.name),
            )?,
            networks: grants(
                table,
                "networks",
                |network: &Network| &network.name,
                |name| name.reference("network", grantable.networks, |network| &network.name),
            )?,
            buckets: grants(
                table,
                "buckets",
                |bucket: &Bucket| &bucket.guest_name,
                |name| {
                    name.reference("bucket", grantable.buckets, |bucket| &bucket.name)
                        .or_else(|_| Bucket::implied(name).map(Arc::new))
                },
            )?,
            databases: grants(
                table,
                "databases",
                |database: &Database| &database.guest_name,
                |name| name.reference("database", grantable.databases, |database| &database.name),
            )?,
            calls: neighbours(table, "calls", grantable.domains)?,
            spawns: neighbours(table, "spawns", grantable.domains)?,
            sends: mailboxes("sends")?,
            receives: mailboxes("receives")?,
            functions: grants(
                table,
                "functions",
                |function: &Function| &function.guest_name,
                |name| name.reference("function", grantable.functions, |function| &function.name),
            )?,
            env: strings(&table.table("env")?)?,
            config: strings(&table.table("config")?)?,
            limits: Limits::parse(&table.table("limits")?)?,
            placeholders: Vec::new(),
        })
    }

    /// The domains that it may call or start.
    pub(crate) fn neighbours(&self) -> impl Iterator<Item = &Neighbour> {
        self.calls.iter().chain(&self.spawns)
    }

    /// The privileges that a client's path may choose if the route's `secrecy` checks the tag.
    pub(super) fn privilege_lists(&self) -> [&Tags; 4] {
        [
            &self.clearance,
            &self.declassify,
            &self.declassify_replies,
            &self.demote,
        ]
    }

    /// Likewise, if the route's `integrity` does.
    pub(super) fn endorsements(&self) -> [&Tags; 2] {
        [&self.endorse, &self.endorse_inputs]
    }

    pub(super) fn mailboxes(&self) -> impl Iterator<Item = &Arc<Mailbox>> {
        self.sends.iter().chain(&self.receives)
    }

    pub(super) fn placeholder_uses(&self) -> impl Iterator<Item = (&Placeholder, &Span)> {
        let lists = ([&self.secrecy].into_iter().chain(&self.integrity))
            .chain(self.privilege_lists())
            .chain(self.endorsements())
            .chain(self.mailboxes().flat_map(|m| [&m.secrecy, &m.integrity]))
            .chain(
                self.functions
                    .iter()
                    .flat_map(|f| [&f.accepts, &f.response_secrecy, &f.response_integrity]),
            )
            .chain(self.buckets.iter().map(|bucket| &bucket.integrity))
            .chain(self.mounts.iter().flat_map(|m| [&m.secrecy, &m.integrity]))
            .chain(self.buckets.iter().flat_map(|bucket| &bucket.secrecy))
            .chain(
                self.networks
                    .iter()
                    .flat_map(|n| [&n.accepts, &n.response_secrecy, &n.response_integrity]),
            );
        let folders = self.mounts.iter().flat_map(|mount| {
            mount.host.below.iter().filter_map(|segment| match segment {
                Segment::Filled(placeholder) => Some((placeholder, &mount.host.span)),
                Segment::Name(_) => None,
            })
        });
        lists.flat_map(Tags::placeholders).chain(folders)
    }
}

impl Init {
    fn parse(value: &Value<'_>) -> Result<Self, Problem> {
        match value.str()?.starts_with('/') {
            true => value.parsed("a request's path").map(Self::Request),
            false => value.string().map(Self::Export),
        }
    }
}

impl Reuse {
    fn parse(value: &Value<'_>) -> Result<Self, Problem> {
        let choices = [
            ("request", Self::Request),
            ("connection", Self::Connection),
            ("label", Self::Label),
            ("singleton", Self::Singleton),
        ];
        value.choice(&choices)
    }

    fn default_idle(self) -> Option<Duration> {
        (self != Self::Singleton).then_some(Duration::from_hours(1))
    }
}

/// Reads a list of grants, no two of which the guest may know by one name.
fn grants<T>(
    table: &Table<'_>,
    key: &str,
    known_as: impl Fn(&T) -> &String,
    find: impl Fn(&Value<'_>) -> Result<Arc<T>, Problem>,
) -> Result<Vec<Arc<T>>, Problem> {
    let mut taken: Vec<(String, Span)> = Vec::new();
    table.each(key, |name| {
        let grant = find(name)?;
        let known = known_as(&grant);
        if let Some((_, first)) = taken.iter().find(|(other, _)| other == known) {
            let message = format!("two {key} of {} are both `{known}`", table.site());
            return Err(name.problem(message).related(first, "the other one"));
        }
        taken.push((known.clone(), name.span()));
        Ok(grant)
    })
}

fn neighbours(table: &Table<'_>, key: &str, domains: &[&str]) -> Result<Vec<Neighbour>, Problem> {
    let mut seen = Vec::new();
    table.each(key, |item| {
        let name = item.string()?;
        if !domains.contains(&name.as_str()) {
            let problem = item.problem(format!("there is no [domain.{name}]"));
            return Err(problem.suggest(&name, domains.iter().copied()));
        }
        // As in a URL.
        let folded = name.to_ascii_lowercase();
        if seen.contains(&folded) {
            return Err(item.problem(format!(
                "`{key}` of {} names `{folded}` twice",
                table.site()
            )));
        }
        seen.push(folded);
        Ok(Neighbour {
            name,
            span: item.span(),
        })
    })
}

fn strings(table: &Table<'_>) -> Result<Vec<(String, String)>, Problem> {
    let pair = |value: Value<'_>| Ok((value.key.to_owned(), value.string()?));
    table.values().map(pair).collect()
}

fn digest(value: &Value<'_>) -> Result<([u8; 32], Span), Problem> {
    let mut digest = [0; 32];
    hex::decode_to_slice(value.str()?, &mut digest)
        .map_err(|_| value.problem("`sha256` is 64 hexadecimal digits"))?;
    Ok((digest, value.span()))
}
