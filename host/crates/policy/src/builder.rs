//! A policy written in code. It becomes TOML, so one parser checks every policy.

use std::collections::HashMap;
use std::path::PathBuf;

use difc_error::Error;
use serde::Serialize;

use crate::source::{Embedded, Source};
use crate::{Policy, Problem};

/// Changes the tables of a policy. None if it cannot.
type Rewrite<'a> = dyn Fn(&mut toml::Table) -> Option<()> + 'a;

/// One table of a policy, with the keys that a policy file has.
///
/// ```
/// let plugin = difc_host::Table::new()
///     .set("component", "plugin.wasm")
///     .set("buckets", ["default"])
///     .table("limits", difc_host::Table::new().set("timeout", "2s"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Table {
    entries: toml::Table,
    component: Option<Embedded>,
    /// The first mistake, which is reported when the table is used.
    fault: Option<String>,
}

/// Builds a [`Policy`] from [`Table`]s.
#[derive(Clone, Debug)]
#[must_use]
pub struct PolicyBuilder {
    root: Table,
    components: HashMap<String, Embedded>,
    folder: PathBuf,
}

impl Policy {
    /// A function that loads a copy of this policy, with a change to its tables. Its error is one line.
    pub fn rewriter(&self) -> impl Fn(&Rewrite<'_>) -> Result<Self, String> + use<> {
        let old = self.source.clone();
        move |change| {
            let root = old.text.parse().ok();
            let root = root.and_then(|mut root| change(&mut root).map(|()| root));
            let text = root.ok_or("not valid TOML")?.to_string();
            let mut source = Source::new(
                old.name.clone(),
                &text,
                old.folder.clone(),
                old.file.clone(),
            );
            source.components = old.components.clone();
            source.is_bare_command = old.is_bare_command;
            Self::parse(&source).map_err(Problem::into_message)
        }
    }

    /// No other policy has this number while this one or a `rewriter` of it lasts.
    pub fn text_identity(&self) -> usize {
        self.source.text.as_ptr().addr()
    }
}

impl Table {
    /// A table with no keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key` to a string, a number, a flag or a list.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        match toml::Value::try_from(value) {
            Ok(value) => drop(self.entries.insert(key.to_owned(), value)),
            Err(cause) => drop(
                self.fault
                    .get_or_insert(format!("`{key}` cannot have that value: {cause}")),
            ),
        }
        self
    }

    /// Sets `key` to a table, such as a domain's `limits`.
    pub fn table(mut self, key: &str, table: Self) -> Self {
        self.fault = self.fault.or(table.fault);
        self.entries.insert(key.to_owned(), table.entries.into());
        self
    }

    /// For a domain: gives its component as bytes, in place of the path in `component`.
    pub fn component_bytes(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.component = Some(Embedded(bytes.into().into()));
        self.set("component", "(bytes)")
    }

    fn take_table(&mut self, key: &str) -> Self {
        let entries = match self.entries.remove(key) {
            Some(toml::Value::Table(entries)) => entries,
            _ => toml::Table::new(),
        };
        Self {
            entries,
            ..Self::default()
        }
    }
}

impl PolicyBuilder {
    pub(crate) fn new() -> Self {
        Self {
            root: Table::new().set("version", super::VERSION),
            components: HashMap::new(),
            folder: ".".into(),
        }
    }

    pub(crate) fn from_source(source: &Source) -> Result<Self, Error> {
        let entries = source.text.parse().map_err(Error::invalid)?;
        Ok(Self {
            root: Table {
                entries,
                ..Table::default()
            },
            components: source.components.clone(),
            folder: source.folder.clone(),
        })
    }

    /// The folder that paths are relative to, and that holds `.difc`. The default is the working
    /// directory.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            ..self
        }
    }

    /// Declares a tag, or a family such as `tenant:*`.
    pub fn tag(mut self, tag: &str, description: &str) -> Self {
        let tags = self.root.take_table("tags").set(tag, description);
        self.table("tags", tags)
    }

    /// Sets a table that a policy has one of, such as `server`, `auth` or `vars`.
    pub fn table(self, name: &str, table: Table) -> Self {
        Self {
            root: self.root.table(name, table),
            ..self
        }
    }

    /// Sets `[kind.name]`, such as `[domain.plugin]` or `[mount.home]`.
    pub fn named(mut self, kind: &str, name: &str, mut table: Table) -> Self {
        if kind == "domain" {
            self.components.remove(name);
            self.components
                .extend(table.component.take().map(|bytes| (name.to_owned(), bytes)));
        }
        let all = self.root.take_table(kind).table(name, table);
        self.table(kind, all)
    }

    /// Adds a `[[route]]`.
    pub fn route(mut self, route: Table) -> Self {
        self.root.fault = self.root.fault.or(route.fault);
        let routes = self
            .root
            .entries
            .entry("route")
            .or_insert_with(|| toml::value::Array::new().into());
        if let Some(routes) = routes.as_array_mut() {
            routes.push(route.entries.into());
        }
        self
    }

    /// Validates the policy, as [`Policy::load`] does.
    ///
    /// # Errors
    /// If the policy is refused. The message names the table and the cause.
    pub fn build(self) -> Result<Policy, Error> {
        if let Some(fault) = self.root.fault {
            return Err(Error::invalid(fault));
        }
        let folder = std::path::absolute(&self.folder).map_err(|cause| {
            Error::invalid(format!("the policy's folder is not a path: {cause}"))
        })?;
        let text = self.root.entries.to_string();
        let mut source = Source::new("the policy".to_owned(), &text, folder, None);
        source.components = self.components;
        Policy::from_source(source)
    }

    pub(crate) fn without_domain(mut self, name: &str) -> Self {
        let mut domains = self.root.take_table("domain");
        domains.entries.remove(name);
        self.components.remove(name);
        self.table("domain", domains)
    }
}
