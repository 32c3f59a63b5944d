//! A policy written in code. Its tables are read into the same description as a file is.

use std::collections::HashMap;
use std::path::PathBuf;

use difc_error::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::description::{self, ComponentBytes, Description, Spanned, Text, VERSION};
use crate::policy::Policy;
use crate::source::Source;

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
    component: Option<ComponentBytes>,
    /// The first mistake, which is reported when the table is used.
    fault: Option<String>,
}

/// Builds a [`Policy`] from [`Table`]s.
#[derive(Clone, Debug)]
#[must_use]
pub struct PolicyBuilder {
    root: Table,
    /// The components that were given as bytes, by their domain's name.
    components: HashMap<String, Option<ComponentBytes>>,
    folder: PathBuf,
}

impl Policy {
    /// Starts a policy that is written in code.
    pub fn builder() -> PolicyBuilder {
        PolicyBuilder {
            root: Table::new().set("version", VERSION),
            components: HashMap::new(),
            folder: ".".into(),
        }
    }

    /// The same policy with one domain set or, given no table, removed.
    #[doc(hidden)]
    pub fn with_domain(&self, name: &str, table: Option<Table>) -> Result<Self, Error> {
        let source = Source::in_code(self.folder().to_owned());
        let mut description = self.written.description.clone();
        if let Some(mut table) = table {
            let component_bytes = table.component.take();
            let domain = description::Domain {
                component_bytes,
                ..table.read(&format!("domain.{name}"), &source)?
            };
            (description.domain).insert(Text::new(name, name), Spanned::new(name, domain));
        } else {
            description.domain.remove(name);
        }
        Self::from_description(description, source)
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
            Err(cause) => {
                let fault = format!("`{key}` cannot have that value: {cause}");
                self.fault.get_or_insert(fault);
            }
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
        self.component = Some(ComponentBytes(bytes.into().into()));
        self.set("component", "(bytes)")
    }

    fn read<T: DeserializeOwned>(self, path: &str, source: &Source) -> Result<T, Error> {
        if let Some(fault) = self.fault {
            return Err(Error::invalid(fault));
        }
        description::from_table(path, self.entries).map_err(|problem| problem.as_error(source))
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
    /// The folder that paths are relative to, and that holds `.difc`. The default is the working
    /// directory.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = folder.into();
        self
    }

    /// Declares a tag, or a family such as `tenant:*`.
    pub fn tag(mut self, tag: &str, description: &str) -> Self {
        let tags = self.root.take_table("tags").set(tag, description);
        self.table("tags", tags)
    }

    /// Sets a table that a policy has one of, such as `server`, `auth` or `vars`.
    pub fn table(mut self, name: &str, table: Table) -> Self {
        self.root = self.root.table(name, table);
        self
    }

    /// Sets `[kind.name]`, such as `[domain.plugin]` or `[mount.home]`.
    pub fn named(mut self, kind: &str, name: &str, mut table: Table) -> Self {
        if kind == "domain" {
            self.components
                .insert(name.to_owned(), table.component.take());
        }
        let all = self.root.take_table(kind).table(name, table);
        self.table(kind, all)
    }

    /// Adds a `[[route]]`.
    pub fn route(mut self, route: Table) -> Self {
        self.root.fault = self.root.fault.or(route.fault);
        let routes = self.root.entries.entry("route");
        let routes = routes.or_insert_with(|| toml::value::Array::new().into());
        if let Some(routes) = routes.as_array_mut() {
            routes.push(route.entries.into());
        }
        self
    }

    /// Validates the policy, as [`Policy::load`] does.
    ///
    /// # Errors
    /// If the policy is refused. The message names the table and the cause.
    pub fn build(mut self) -> Result<Policy, Error> {
        let folder = std::path::absolute(&self.folder).map_err(|cause| {
            Error::invalid(format!("the policy's folder is not a path: {cause}"))
        })?;
        let source = Source::in_code(folder);
        let mut description: Description = self.root.read("", &source)?;
        for (name, domain) in &mut description.domain {
            domain.value.component_bytes = self.components.remove(name.as_str()).flatten();
        }
        Policy::from_description(description, source)
    }
}
