//! `[domain.*]`: a component with its starting label, privileges, grants and limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use difc_label::Privileges;

use crate::bucket::Bucket;
use crate::changes::Stamp;
use crate::database::Database;
use crate::document::{Table, Value};
use crate::function::Function;
use crate::limits::Limits;
use crate::mailbox::Mailbox;
use crate::mount::Mount;
use crate::network::Network;
use crate::place::Segment;
use crate::problem::{Problem, Site, Span};
use crate::source::Embedded;
use crate::tags::{Use, Vocabulary};
use crate::template::{Bindings, Placeholder, Tags};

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
pub struct Domain {
    pub name: String,
    pub site: Site,
    pub component: PathBuf,
    pub component_span: Span,
    pub(crate) stamp: Stamp,
    /// The component itself, if the embedding program gave it instead of a file.
    pub embedded: Option<Embedded>,
    pub sha256: Option<([u8; 32], Span)>,
    pub build: Option<String>,
    pub reuse: Reuse,
    /// How long an instance is kept with nothing to do. None keeps it for good.
    pub idle: Option<Duration>,
    pub init: Option<(Init, Span)>,
    /// Whether instances may start from a checkpoint that holds random numbers.
    pub repeat_random: bool,
    /// Whether it is a command that the host runs and restarts.
    pub start: bool,
    pub secrecy: Tags,
    /// None keeps that of whoever calls it.
    pub integrity: Option<Tags>,
    pub clearance: Tags,
    pub declassify: Tags,
    pub declassify_replies: Tags,
    pub endorse: Tags,
    pub endorse_inputs: Tags,
    pub demote: Tags,
    pub mounts: Vec<Arc<Mount>>,
    pub networks: Vec<Arc<Network>>,
    pub buckets: Vec<Arc<Bucket>>,
    pub databases: Vec<Arc<Database>>,
    pub calls: Vec<Neighbour>,
    pub spawns: Vec<Neighbour>,
    pub sends: Vec<Arc<Mailbox>>,
    pub receives: Vec<Arc<Mailbox>>,
    pub functions: Vec<Arc<Function>>,
    pub env: Vec<(String, String)>,
    pub config: Vec<(String, String)>,
    pub limits: Limits,
    /// All that its label, privileges and grants are built from, and those of its neighbours.
    pub placeholders: Vec<Placeholder>,
}

/// What runs once, before the checkpoint that every instance starts from.
#[derive(Debug)]
pub enum Init {
    Request(http::Uri),
    /// `function`, or `interface#function`.
    Export(String),
}

/// Which activations may share an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    Request,
    Connection,
    Label,
    Singleton,
}

/// Another domain, by name, since grants may run in a circle.
#[derive(Debug)]
pub struct Neighbour {
    pub name: String,
    pub span: Span,
}

pub(crate) struct Grantable<'a> {
    pub(crate) mounts: &'a [Arc<Mount>],
    pub(crate) networks: &'a [Arc<Network>],
    pub(crate) buckets: &'a [Arc<Bucket>],
    pub(crate) databases: &'a [Arc<Database>],
    pub(crate) mailboxes: &'a [Arc<Mailbox>],
    pub(crate) functions: &'a [Arc<Function>],
    pub(crate) domains: &'a [&'a str],
}

impl Domain {
    pub fn privileges(&self, bindings: &Bindings) -> Privileges {
        Privileges {
            clearance: self.clearance.as_allowance(bindings),
            declassify: self.declassify.as_allowance(bindings),
            endorse: self.endorse.as_allowance(bindings),
            demote: self.demote.as_allowance(bindings),
        }
    }

    pub(crate) fn parse(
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
    pub fn neighbours(&self) -> impl Iterator<Item = &Neighbour> {
        self.calls.iter().chain(&self.spawns)
    }

    /// The privileges that a client's path may choose if the route's `secrecy` checks the tag.
    pub(crate) fn privilege_lists(&self) -> [&Tags; 4] {
        [
            &self.clearance,
            &self.declassify,
            &self.declassify_replies,
            &self.demote,
        ]
    }

    /// Likewise, if the route's `integrity` does.
    pub(crate) fn endorsements(&self) -> [&Tags; 2] {
        [&self.endorse, &self.endorse_inputs]
    }

    pub(crate) fn mailboxes(&self) -> impl Iterator<Item = &Arc<Mailbox>> {
        self.sends.iter().chain(&self.receives)
    }

    pub(crate) fn placeholder_uses(&self) -> impl Iterator<Item = (&Placeholder, &Span)> {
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
