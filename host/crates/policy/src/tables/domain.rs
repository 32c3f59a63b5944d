//! `[domain.*]`: a component with its starting label, privileges, grants and limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use difc_label::{Label, Privileges};

use super::bucket::Bucket;
use super::context::{Context, Use, find};
use super::database::Database;
use super::function::Function;
use super::limits::Limits;
use super::mailbox::Mailbox;
use super::mount::Mount;
use super::network::Network;
use crate::description::{self, ComponentBytes, List, Map, Reuse, Spanned, Text, each, in_order};
use crate::file_version::FileVersion;
use crate::problem::{Location, Problem, Span};
use crate::syntax::host_path::Segment;
use crate::syntax::template::{Bindings, Placeholder, Tags};

#[derive(Debug)]
pub struct Domain {
    pub name: String,
    pub location: Location,
    pub component: PathBuf,
    pub component_span: Span,
    pub(crate) component_version: FileVersion,
    /// The component itself, if the embedding program gave it instead of a file.
    pub embedded: Option<ComponentBytes>,
    pub sha256: Option<([u8; 32], Span)>,
    pub wit: Option<(PathBuf, Span)>,
    pub build: Option<String>,
    pub reuse: Reuse,
    /// How long an instance is kept with nothing to do. None keeps it for good.
    pub idle: Option<Duration>,
    pub init: Option<(Init, Span)>,
    /// Whether instances may start from a checkpoint that holds random numbers.
    pub repeat_random: bool,
    /// Whether the domain is a command that the host runs and restarts.
    pub start: bool,
    pub secrecy: Tags,
    /// None keeps the caller's integrity.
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
    pub calls: Vec<DomainRef>,
    pub spawns: Vec<DomainRef>,
    pub sends: Vec<Arc<Mailbox>>,
    pub receives: Vec<Arc<Mailbox>>,
    pub functions: Vec<Arc<Function>>,
    pub env: Vec<(String, String)>,
    pub config: Vec<(String, String)>,
    pub limits: Limits,
    /// Every placeholder in its label, privileges and grants, or in those of a domain that it reaches.
    pub placeholders: Vec<Placeholder>,
}

/// What runs once, before the checkpoint that every instance starts from.
#[derive(Debug)]
pub enum Init {
    Request(http::Uri),
    /// `function`, or `interface#function`.
    Export(String),
}

/// An item of `calls` or `spawns`. It is a name, since two domains may refer to each other.
#[derive(Debug)]
pub struct DomainRef {
    pub name: String,
    pub span: Span,
}

/// The tables that a domain may name.
pub(crate) struct Grantable<'a> {
    pub(crate) mounts: &'a [Arc<Mount>],
    pub(crate) networks: &'a [Arc<Network>],
    pub(crate) buckets: &'a [Arc<Bucket>],
    pub(crate) databases: &'a [Arc<Database>],
    pub(crate) mailboxes: &'a [Arc<Mailbox>],
    pub(crate) functions: &'a [Arc<Function>],
    pub(crate) domains: &'a Map<Spanned<description::Domain>>,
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

    /// The domain's label, without each tag whose placeholder has no value.
    pub fn own_label(&self, values: &Bindings) -> Label {
        let fill = |tags: &Tags| tags.as_allowance(values);
        let integrity = self.integrity.as_ref().map(fill);
        Label::new(fill(&self.secrecy), integrity.unwrap_or_default())
    }

    /// A placeholder of its label or its grants that has no value. A client may be in no group.
    pub fn unfilled(&self, values: &Bindings) -> Option<&Placeholder> {
        (self.placeholders.iter())
            .find(|name| **name != Placeholder::Groups && values.get(name).is_none())
    }

    pub(crate) fn check(
        table: &description::Domain,
        context: Context<'_>,
        all: &Grantable<'_>,
    ) -> Result<Self, Problem> {
        let (component, location) = (context.path(&table.component)?, &context.location);
        let reuse = table.reuse.unwrap_or(Reuse::Request);
        let default_idle = (reuse != Reuse::Singleton).then_some(Duration::from_hours(1));
        let mount = |name: &Text| find(name, "mount", all.mounts, |own| &own.name);
        let network = |name: &Text| find(name, "network", all.networks, |own| &own.name);
        let database = |name: &Text| find(name, "database", all.databases, |own| &own.name);
        let mailbox = |name: &Text| find(name, "mailbox", all.mailboxes, |own| &own.name);
        let function = |name: &Text| find(name, "function", all.functions, |own| &own.name);
        let bucket = |name: &Text| match all.buckets.iter().find(|own| own.name == name.value) {
            Some(bucket) => Ok(bucket.clone()),
            None => Bucket::implied(name).map(Arc::new),
        };
        Ok(Self {
            name: context.name.to_owned(),
            component_span: table.component.span.clone(),
            component_version: FileVersion::of(&component),
            component,
            embedded: table.component_bytes.clone(),
            sha256: table.sha256.as_ref().map(digest).transpose()?,
            wit: (table.wit.as_ref())
                .map(|wit| Ok((context.path(wit)?, wit.span.clone())))
                .transpose()?,
            build: table.build.clone(),
            reuse,
            idle: table.idle.map(|time| time.0).or(default_idle),
            init: table.init.as_ref().map(init).transpose()?,
            repeat_random: table.repeat_random.unwrap_or(false),
            start: table.start.unwrap_or(false),
            secrecy: context.tags(&table.secrecy, Use::Label)?,
            integrity: (table.integrity.is_some())
                .then_some(context.tags(&table.integrity, Use::Label)?),
            endorse: context.tags(&table.endorse, Use::Grant)?,
            endorse_inputs: context.tags(&table.endorse_inputs, Use::Grant)?,
            demote: context.tags(&table.demote, Use::Grant)?,
            clearance: context.tags(&table.clearance, Use::Grant)?,
            declassify: context.tags(&table.declassify, Use::Grant)?,
            declassify_replies: context.tags(&table.declassify_replies, Use::Grant)?,
            mounts: grants(&table.mounts, location, mount, |own| &own.guest)?,
            networks: grants(&table.networks, location, network, |own| &own.name)?,
            buckets: grants(&table.buckets, location, bucket, |own| &own.guest_name)?,
            databases: grants(&table.databases, location, database, |own| &own.guest_name)?,
            calls: domain_refs(&table.calls, location, all)?,
            spawns: domain_refs(&table.spawns, location, all)?,
            sends: grants(&table.sends, location, mailbox, |own| &own.name)?,
            receives: grants(&table.receives, location, mailbox, |own| &own.name)?,
            functions: grants(&table.functions, location, function, |own| &own.guest_name)?,
            env: pairs(&table.env),
            config: pairs(&table.config),
            limits: table.limits.unwrap_or_default().into(),
            placeholders: Vec::new(),
            location: context.location,
        })
    }

    pub(crate) fn callees_and_children(&self) -> impl Iterator<Item = &DomainRef> {
        self.calls.iter().chain(&self.spawns)
    }

    /// The privileges that a client's path may choose if the route's `secrecy` checks the tag.
    pub(crate) fn privilege_lists(&self) -> [&Tags; 4] {
        let replies = &self.declassify_replies;
        [&self.clearance, &self.declassify, replies, &self.demote]
    }

    /// The privileges that a client's path may choose if the route's `integrity` checks the tag.
    pub(crate) fn endorsements(&self) -> [&Tags; 2] {
        [&self.endorse, &self.endorse_inputs]
    }

    /// The integrity that it starts with, or that its grants ask of it.
    pub(crate) fn integrity_lists(&self) -> impl Iterator<Item = &Tags> {
        (self.integrity.iter())
            .chain(self.mounts.iter().map(|mount| &mount.integrity))
            .chain(self.buckets.iter().map(|bucket| &bucket.integrity))
            .chain(self.mailboxes().map(|mailbox| &mailbox.integrity))
            .chain(self.networks.iter().map(|network| &network.requires))
            .chain(self.functions.iter().map(|function| &function.requires))
    }

    pub(crate) fn mailboxes(&self) -> impl Iterator<Item = &Arc<Mailbox>> {
        self.sends.iter().chain(&self.receives)
    }

    pub(crate) fn placeholder_uses(&self) -> impl Iterator<Item = (&Placeholder, &Span)> {
        let (functions, networks) = (self.functions.iter(), self.networks.iter());
        let lists = ([&self.secrecy].into_iter().chain(&self.integrity))
            .chain(self.privilege_lists())
            .chain(self.endorsements())
            .chain(self.mailboxes().flat_map(|m| [&m.secrecy, &m.integrity]))
            .chain(functions.flat_map(|f| [&f.accepts, &f.response_secrecy, &f.response_integrity]))
            .chain(self.functions.iter().map(|function| &function.requires))
            .chain(self.networks.iter().map(|network| &network.requires))
            .chain(self.buckets.iter().map(|bucket| &bucket.integrity))
            .chain(self.mounts.iter().flat_map(|m| [&m.secrecy, &m.integrity]))
            .chain(self.buckets.iter().flat_map(|bucket| &bucket.secrecy))
            .chain(networks.flat_map(|n| [&n.accepts, &n.response_secrecy, &n.response_integrity]));
        let folders = self.mounts.iter().flat_map(|mount| {
            mount.host.below.iter().filter_map(|segment| match segment {
                Segment::Filled(placeholder) => Some((placeholder, &mount.host.span)),
                Segment::Name(_) => None,
            })
        });
        lists.flat_map(Tags::placeholders).chain(folders)
    }
}

/// Looks up a list of grants, no two of which the guest may know by one name.
fn grants<T>(
    names: &List,
    domain: &Location,
    find: impl Fn(&Text) -> Result<Arc<T>, Problem>,
    known_as: impl Fn(&T) -> &String,
) -> Result<Vec<Arc<T>>, Problem> {
    let mut taken: Vec<(String, Span)> = Vec::new();
    each(names, |name| {
        let grant = find(name)?;
        let known = known_as(&grant);
        if let Some((_, first)) = taken.iter().find(|(other, _)| other == known) {
            let message = format!("two {} of {domain} are both `{known}`", name.key);
            return Err(name.problem(message).related(first, "the other one"));
        }
        taken.push((known.clone(), name.span.clone()));
        Ok(grant)
    })
}

fn domain_refs(
    names: &List,
    domain: &Location,
    all: &Grantable<'_>,
) -> Result<Vec<DomainRef>, Problem> {
    let mut seen = Vec::new();
    each(names, |item| {
        let (key, span, name) = (&item.key, item.span.clone(), item.value.clone());
        if !all.domains.contains_key(item) {
            let problem = item.problem(format!("there is no [domain.{name}]"));
            return Err(problem.suggest(&name, in_order(all.domains).map(|(own, _)| own.as_str())));
        }
        // A guest may call a domain by a URL, whose host name ignores case.
        let folded = name.to_ascii_lowercase();
        if seen.contains(&folded) {
            return Err(item.problem(format!("`{key}` of {domain} names `{folded}` twice")));
        }
        seen.push(folded);
        Ok(DomainRef { name, span })
    })
}

fn pairs(map: &Option<Map<String>>) -> Vec<(String, String)> {
    let entries = map.iter().flat_map(in_order);
    (entries.map(|(key, value)| (key.value.clone(), value.clone()))).collect()
}

fn init(text: &Text) -> Result<(Init, Span), Problem> {
    let init = match text.starts_with('/') {
        true => Init::Request(text.parsed("a request's path")?),
        false => Init::Export(text.value.clone()),
    };
    Ok((init, text.span.clone()))
}

pub(super) fn digest(text: &Text) -> Result<([u8; 32], Span), Problem> {
    let mut digest = [0; 32];
    hex::decode_to_slice(&text.value, &mut digest)
        .map_err(|_| text.problem("`sha256` is 64 hexadecimal digits"))?;
    Ok((digest, text.span.clone()))
}
