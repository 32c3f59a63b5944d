//! A plan from a Spin manifest. The manifest is a stranger's, so it can name nothing of the host's.

mod hosts;
mod manifest;
mod mounts;
mod routes;
mod source;
mod variables;

use std::collections::BTreeSet;
use std::path::Path;

use difc_audit::terminal::printable;
use toml::{Table, Value};

use super::plan::{Domain, Plan, Route, Target, plain_name, spelt, unused};
use super::{Arguments, component};
use crate::Error;
use hosts::Hosts;
use manifest::{Component, Manifest};
use variables::Variables;

/// Keys that change nothing about how an app runs.
const DESCRIPTIVE: [&str; 4] = ["spin_manifest_version", "description", "targets", "tool"];

struct Translation<'a> {
    manifest: &'a Manifest,
    arguments: &'a Arguments,
    /// The app's folder, with no links in its path.
    root: &'a Path,
    variables: Variables,
    /// Each route's path, and the name of its component.
    routes: Vec<(String, String)>,
    plan: Plan,
}

pub(super) fn plan(path: &Path, folder: &Path, arguments: &Arguments) -> Result<Plan, Error> {
    let (manifest, mut plan) = (Manifest::read(path)?, Plan::default());
    plan.losses.extend(other_keys(&manifest.rest));
    let mut translation = Translation {
        manifest: &manifest,
        arguments,
        root: &folder.canonicalize().map_err(Error::failed)?,
        variables: Variables::new(&manifest, &arguments.variables)?,
        routes: routes::of(&manifest, &mut plan.losses),
        plan,
    };
    translation.add_components();
    let mut plan = translation.plan;
    plan.declare_databases(folder);
    if !(plan.routes.iter()).any(|route| matches!(route.target, Target::Domain(_))) {
        let lines = plan
            .losses
            .iter()
            .map(|loss| format!("\n  - {}", printable(loss)));
        let (path, lines) = (path.display(), String::from_iter(lines));
        return Err(Error::invalid(format!(
            "{path} has no route to a component that this host can run{lines}"
        )));
    }
    let is_granted = |url: &&url::Url| plan.networks.iter().any(|own| own.url == **url);
    match arguments.trusted.iter().find(|url| !is_granted(url)) {
        Some(url) => Err(Error::invalid(format!(
            "no component's `allowed_outbound_hosts` allows {}",
            spelt(url)
        ))),
        None => Ok(plan),
    }
}

impl Translation<'_> {
    /// Adds those that a route leads to, and those that they call.
    fn add_components(&mut self) {
        let mut waiting: Vec<_> = self
            .routes
            .iter()
            .rev()
            .map(|(_, own)| own.clone())
            .collect();
        let mut seen = BTreeSet::new();
        while let Some(name) = waiting.pop() {
            if !self.has_domain(&name) && seen.insert(name.clone()) {
                match self.add_component(&name) {
                    Ok(callees) => waiting.extend(callees),
                    Err(why) => self.lose(&name, &format!("all of it: {why}")),
                }
            }
        }
        for name in self
            .manifest
            .component
            .keys()
            .filter(|own| !seen.contains(*own))
        {
            self.lose(name, "all of it: no route or other component leads to it");
        }
        let names: BTreeSet<_> = self
            .plan
            .domains
            .iter()
            .map(|own| own.name.clone())
            .collect();
        for domain in &mut self.plan.domains {
            domain.calls.retain(|callee| names.contains(callee));
        }
        let routes = self.routes.iter().filter(|(_, name)| names.contains(name));
        self.plan.routes.extend(routes.map(|(path, name)| Route {
            path: path.clone(),
            target: Target::Domain(name.clone()),
        }));
    }

    /// Returns the names of those that it calls.
    fn add_component(&mut self, name: &str) -> Result<Vec<String>, String> {
        let (manifest, root) = (self.manifest, self.root);
        let component = manifest
            .component
            .get(name)
            .ok_or("there is no such component")?;
        let stores = (component.key_value_stores.iter()).chain(&component.sqlite_databases);
        let mut names = stores.map(String::as_str).chain([name]);
        if let Some(odd) = names.find(|own| own.is_empty() || plain_name(own) != *own) {
            return Err(format!(
                "`{odd}` is not a name of letters, digits, `-` and `_`"
            ));
        }
        if source::is_file_server(component) && !root.join(format!("{name}.wasm")).exists() {
            return self.add_file_server(name, component).map(|()| Vec::new());
        }
        let is_wagi = routes::is_wagi(manifest, name);
        let mut domain = source::domain(name, component, root, is_wagi, &mut self.plan)?;
        self.inspect(&domain, component)?;
        domain.calls = self.add_dependencies(name, &component.dependencies)?;
        domain.mounts = mounts::of(name, component, root, &mut self.plan);
        domain.buckets.clone_from(&component.key_value_stores);
        domain.databases.clone_from(&component.sqlite_databases);
        domain.env = component.environment.clone().into_iter().collect();
        for (key, template) in &component.variables {
            match self.variables.fill(template) {
                Ok(value) => domain.config.push((key.clone(), value)),
                Err(why) => self.lose(name, &format!("the variable `{key}`: {why}")),
            }
        }
        self.add_hosts(&mut domain, component);
        other_keys(&component.rest).for_each(|key| self.lose(name, &key));
        let callees = domain.calls.clone();
        self.plan.domains.push(domain);
        Ok(callees)
    }

    /// Looks at a component that has been built already.
    fn inspect(&mut self, domain: &Domain, component: &Component) -> Result<(), String> {
        let path = self.root.join(&domain.component);
        if !path.exists() {
            self.plan.needs_build = true;
            return Ok(());
        }
        let unreadable = |_| format!("{} is not WebAssembly", domain.component);
        let survey = component::read(&path).map_err(unreadable)?;
        let is_routed = self.routes.iter().any(|(_, own)| *own == domain.name);
        let fault = component::fault(&survey, !component.dependencies.is_empty());
        if let Some(fault) = fault.filter(|_| is_routed) {
            return Err(format!("{} {fault}", domain.component));
        }
        (self.plan.losses).extend(component::stubs(&domain.name, &survey));
        Ok(())
    }

    fn add_file_server(&mut self, name: &str, component: &Component) -> Result<(), String> {
        let paths = self.routes.iter().filter(|(_, own)| own == name);
        let paths: Vec<_> = paths.map(|(path, _)| path.clone()).collect();
        let mounts = match paths.iter().all(|path| path.ends_with("/...")) {
            true => mounts::of(name, component, self.root, &mut self.plan),
            false => Vec::new(),
        };
        let folder = match mounts.as_slice() {
            [mount] if mount.guest == "/" => &mount.host,
            _ => return source::located(name, &component.source, self.root).map(drop),
        };
        for key in component.environment.keys() {
            self.lose(
                name,
                &format!("`{key}`, since the host serves its files itself"),
            );
        }
        self.plan.routes.extend(paths.into_iter().map(|path| Route {
            path,
            target: Target::Folder(folder.clone()),
        }));
        Ok(())
    }

    /// Each becomes a domain that the component calls. Returns their names.
    fn add_dependencies(&mut self, name: &str, all: &Table) -> Result<Vec<String>, String> {
        let (mut callees, mut new) = (Vec::new(), Vec::<Domain>::new());
        for (import, dependency) in all {
            if let Some(other) = dependency.get("component").and_then(Value::as_str) {
                callees.push(other.to_owned());
                continue;
            }
            let own = plain_name(import.split('@').next().unwrap_or(import));
            let own = unused(&own, |own| {
                self.manifest.component.contains_key(own)
                    || self.has_domain(own)
                    || callees.iter().any(|other| other == own)
            });
            // A bare string is a package's version, and not a path.
            let table = Value::from(dependency.as_table().cloned().unwrap_or_default());
            let domain = source::located(&own, &table, self.root)
                .map_err(|why| format!("its dependency `{import}`: {why}"))?;
            if !new.iter().any(|other| other.component == domain.component) {
                callees.push(own);
                new.push(domain);
            }
        }
        if !all.is_empty() {
            self.plan.notes.push(format!(
                "Each dependency of `{name}` runs as a domain with grants of its own. A call to one can pass no resource, so compose any that needs one into the component"
            ));
        }
        self.plan.domains.extend(new);
        Ok(callees)
    }

    fn add_hosts(&mut self, domain: &mut Domain, component: &Component) {
        let trusted = &self.arguments.trusted;
        let hosts = Hosts::of(component, &self.variables, trusted);
        let network = |url| self.plan.network(url, trusted.contains(url));
        domain.networks = hosts.urls.iter().map(network).collect();
        let is_callee = |name: &&String| {
            let is_named = |own: &String| own == "*" || own.eq_ignore_ascii_case(name);
            hosts.components.iter().any(is_named)
                || (hosts.has_own_routes && self.routes.iter().any(|(_, own)| own == *name))
        };
        (domain.calls).extend(self.manifest.component.keys().filter(is_callee).cloned());
        (hosts.losses.iter()).for_each(|loss| self.lose(&domain.name, loss));
    }

    fn has_domain(&self, name: &str) -> bool {
        self.plan.domains.iter().any(|own| own.name == name)
    }

    fn lose(&mut self, component: &str, what: &str) {
        self.plan.losses.push(format!("`{component}`: {what}"));
    }
}

fn other_keys(table: &Table) -> impl Iterator<Item = String> {
    let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
    (table.iter())
        .filter(move |(key, value)| !DESCRIPTIVE.contains(&key.as_str()) && !is_empty(value))
        .map(|(key, _)| format!("the key `{key}`"))
}
