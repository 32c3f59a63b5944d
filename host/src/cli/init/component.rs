//! A plan from what a component imports.

use std::path::Path;

use difc_audit::terminal::printable;
use difc_runtime::{Survey, survey};

use super::Arguments;
use super::plan::{Domain, Mount, Plan, Route, Target, plain_name, unused};
use crate::{Error, Policy};

/// The exports through which a component answers a route, each without the end of its version.
const ENTRIES: [&str; 4] = [
    "wasi:http/incoming-handler@0.2.",
    "wasi:http/handler@0.3.",
    "wasi:cli/run@0.2.",
    "wasi:cli/run@0.3.",
];

pub(super) fn plan(path: &Path, folder: &Path, arguments: &Arguments) -> Result<Plan, Error> {
    let survey = read(path)?;
    if let Some(fault) = fault(&survey, false) {
        let message = format!("{} {fault}", path.display());
        return Err(Error::invalid(printable(&message).into_owned()));
    }
    let imports = |names: &[&str]| {
        let mut all = survey.imports.iter().map(|import| &import.name);
        all.any(|own| names.iter().any(|name| own.starts_with(name)))
    };
    let default_if = |is_used: bool| Vec::from_iter(is_used.then(|| "default".to_owned()));
    let mut plan = Plan::default();
    let mut domain = Domain {
        name: plain_name(&path.file_stem().unwrap_or_default().to_string_lossy()),
        component: (path.file_name().unwrap_or_default().to_string_lossy()).into_owned(),
        buckets: default_if(imports(&[
            "wasi:keyvalue/",
            "spin:key-value/",
            "fermyon:spin/key-value@",
        ])),
        databases: default_if(imports(&["spin:sqlite/", "fermyon:spin/sqlite@"])),
        config: arguments.variables.clone(),
        ..Domain::default()
    };
    if survey.is_core_module || imports(&["wasi:filesystem/preopens@"]) {
        domain.mounts.push(Mount {
            // What a folder holds already must not become some user's.
            host: unused("data", |name| folder.join(name).symlink_metadata().is_ok()),
            guest: "/data".to_owned(),
            is_per_user: true,
        });
    }
    let trusted = arguments.trusted.iter();
    domain.networks = trusted.map(|url| plan.network(url, true)).collect();
    let name = &domain.name;
    if domain.networks.is_empty() && imports(&["wasi:http/outgoing-handler@", "wasi:http/client@"])
    {
        plan.notes.push(format!(
            "`{name}` can send HTTP requests, and is granted no host. `--trust-host URL` grants one"
        ));
    }
    if domain.config.is_empty()
        && imports(&["wasi:config/", "spin:variables/", "fermyon:spin/variables@"])
    {
        plan.notes.push(format!(
            "`{name}` can read variables, and is given none. They go in `config` in [domain.{name}]"
        ));
    }
    plan.losses.extend(stubs(name, &survey));
    plan.routes.push(Route {
        path: "/...".to_owned(),
        target: Target::Domain(name.clone()),
    });
    plan.domains.push(domain);
    plan.declare_databases(folder);
    Ok(plan)
}

pub(super) fn read(path: &Path) -> Result<Survey, Error> {
    let policy = Policy::for_component(path)?;
    let domain = policy.domains.first();
    survey(&policy, domain.ok_or_else(|| Error::failed("no domain"))?)
}

/// Why the component could not answer a route. With `has_callees`, other domains supply its imports.
pub(super) fn fault(survey: &Survey, has_callees: bool) -> Option<String> {
    let is_entry = |name: &String| ENTRIES.iter().any(|entry| name.starts_with(entry));
    let refused = (survey.unoffered())
        .filter(|import| !has_callees && !import.may_be_stub() && !import.functions.is_empty());
    let refused: Vec<_> = refused.map(|import| format!("`{}`", import.name)).collect();
    if let Some(cause) = &survey.invalid {
        Some(format!("is damaged, or is not valid WebAssembly: {cause}"))
    } else if !refused.is_empty() {
        let names = refused.join(", ");
        Some(format!("imports {names}, which this host does not offer"))
    } else if survey.is_core_module {
        (!survey.exports.iter().any(|name| name == "_start")).then(|| {
            "is a core module with no `_start`; build it as a component, such as with Rust's `wasm32-wasip2`".to_owned()
        })
    } else {
        (!survey.exports.iter().any(is_entry))
            .then(|| "exports neither a `wasi:http` handler nor a command".to_owned())
    }
}

pub(super) fn stubs(name: &str, survey: &Survey) -> Option<String> {
    let stubs =
        (survey.unoffered()).filter(|import| import.may_be_stub() && !import.functions.is_empty());
    let names: Vec<_> = stubs.map(|import| import.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "`{name}` imports what this host does not offer, so a call to it is denied: {}",
            names.join(", ")
        )
    })
}
