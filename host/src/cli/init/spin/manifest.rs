//! `spin.toml` as it is written, in version 1 or 2. Each `rest` holds the keys that mean nothing here.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use difc_audit::terminal::printable;
use difc_policy::decode_text;
use serde::Deserialize;
use toml::{Table, Value};

use crate::Error;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
pub(super) struct Manifest {
    #[serde(default)]
    pub(super) application: Table,
    #[serde(default)]
    pub(super) variables: BTreeMap<String, Variable>,
    #[serde(default)]
    pub(super) trigger: BTreeMap<String, Vec<Trigger>>,
    #[serde(default)]
    pub(super) component: BTreeMap<String, Component>,
    #[serde(flatten)]
    pub(super) rest: Table,
}

#[derive(Deserialize)]
pub(super) struct Variable {
    pub(super) default: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Trigger {
    /// A path, or `{ private = true }`.
    pub(super) route: Option<Value>,
    /// A component's name, or its table.
    pub(super) component: Option<Value>,
    #[serde(flatten)]
    pub(super) rest: Table,
}

#[derive(Deserialize)]
pub(super) struct Component {
    /// A path, or a table that says where to download it.
    pub(super) source: Value,
    #[serde(default, alias = "config")]
    pub(super) variables: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) environment: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) files: Vec<Files>,
    #[serde(default)]
    pub(super) exclude_files: Vec<String>,
    #[serde(default)]
    pub(super) allowed_outbound_hosts: Vec<String>,
    #[serde(default)]
    pub(super) allowed_http_hosts: Vec<String>,
    #[serde(default)]
    pub(super) key_value_stores: Vec<String>,
    #[serde(default)]
    pub(super) sqlite_databases: Vec<String>,
    pub(super) build: Option<Build>,
    #[serde(default)]
    pub(super) dependencies: Table,
    #[serde(flatten)]
    pub(super) rest: Table,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a pattern, or `{ source, destination }`")]
pub(super) enum Files {
    Pattern(String),
    Placement { source: String, destination: String },
}

#[derive(Deserialize)]
pub(super) struct Build {
    pub(super) command: Commands,
    pub(super) workdir: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command, or a list of commands")]
pub(super) enum Commands {
    One(String),
    Several(Vec<String>),
}

impl Manifest {
    /// Every trigger of the result names its component, even if the file has its table in place.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let manifest = text(path).and_then(|text| Self::parse(&text));
        manifest.map_err(|cause| {
            let lines: Vec<_> = cause.lines().map(printable).collect();
            let (path, cause) = (path.display(), lines.join("\n"));
            Error::invalid(format!("cannot read the manifest {path}: {cause}"))
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let table: Table = toml::from_str(text).map_err(|cause| cause.to_string())?;
        let version = (table.get("spin_manifest_version")).or(table.get("spin_version"));
        let manifest = match version {
            Some(Value::Integer(2)) => toml::from_str(text),
            Some(Value::String(one)) if one == "1" => upgraded(table).try_into(),
            Some(other) => return Err(format!("its version is {other}, and not 2 or \"1\"")),
            None => return Err("it has no `spin_manifest_version`".to_owned()),
        };
        let mut manifest: Self = manifest.map_err(|cause| cause.to_string())?;
        for trigger in manifest.trigger.values_mut().flatten() {
            if let Some(table @ Value::Table(_)) = &mut trigger.component {
                let id = trigger.rest.get("id").and_then(Value::as_str);
                let is_taken = |name: &str| manifest.component.contains_key(name);
                let name = super::unused(id.unwrap_or("component"), is_taken);
                let table = std::mem::replace(table, name.clone().into());
                let component = table.try_into().map_err(|cause| format!("{cause}"))?;
                manifest.component.insert(name, component);
            }
        }
        Ok(manifest)
    }
}

fn text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| cause.to_string())?;
    match bytes.len() as u64 > MAX_BYTES {
        true => Err("it is larger than the limit of 4 MiB".to_owned()),
        // A string of several lines would keep each carriage return.
        false => decode_text(&bytes).map(|text| text.replace("\r\n", "\n")),
    }
}

/// Version 1 has one kind of trigger, and a list of components that each hold their own.
fn upgraded(mut old: Table) -> Table {
    let take = |table: &mut Table, key| match table.remove(key) {
        Some(Value::Table(inner)) => inner,
        _ => Table::new(),
    };
    let one = |key: &str, value: Value| Value::from(Table::from_iter([(key.to_owned(), value)]));
    let mut settings = take(&mut old, "trigger");
    let kind = settings.remove("type");
    let kind = kind.as_ref().and_then(Value::as_str).unwrap_or("http");
    let (mut triggers, mut components) = (Vec::new(), Table::new());
    let listed = old.get("component").and_then(Value::as_array).into_iter();
    for mut component in listed.flatten().filter_map(Value::as_table).cloned() {
        let (mut trigger, id) = (take(&mut component, "trigger"), component.remove("id"));
        let id = id.as_ref().and_then(Value::as_str).unwrap_or_default();
        trigger.insert("component".to_owned(), id.into());
        triggers.push(trigger);
        components.insert(id.to_owned(), component.into());
    }
    let tables = [
        ("application", one("trigger", one(kind, settings.into()))),
        ("variables", take(&mut old, "variables").into()),
        ("trigger", one(kind, triggers.into())),
        ("component", components.into()),
    ];
    Table::from_iter(tables.map(|(key, value)| (key.to_owned(), value)))
}
