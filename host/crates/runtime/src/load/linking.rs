//! Matches each foreign import to a callee's export or a function of the embedding program, and
//! checks that every domain exports what it is used for.

use std::sync::Arc;

use difc_audit::terminal::printable;
use difc_error::Error;
use difc_policy::{Domain, Function, Policy, Problem};
use difc_wasi::calls::{Foreign, find_export, signature};
use wasmtime::component::ComponentExportIndex;

use crate::load::component::Compiled;
use crate::load::component_problem;
use crate::load::module::runs_once;

/// What a call to a foreign import reaches.
pub(crate) enum ImportTarget {
    Domain(String, ComponentExportIndex),
    Function(Arc<Function>),
}

/// For each of `all`, the target of each of its foreign imports.
pub(crate) fn resolve<'a>(
    policy: &Policy,
    all: impl IntoIterator<Item = &'a Compiled>,
) -> Result<Vec<Vec<ImportTarget>>, Error> {
    resolve_beside(policy, all, &[])
}

/// As `resolve`, for domains that may also call those in `loaded`.
pub(crate) fn resolve_beside<'a>(
    policy: &Policy,
    own: impl IntoIterator<Item = &'a Compiled>,
    loaded: &[&'a Compiled],
) -> Result<Vec<Vec<ImportTarget>>, Error> {
    let own: Vec<_> = own.into_iter().collect();
    let all = [&own, loaded].concat();
    let targets = |compiled: &&Compiled| {
        // A domain that a reload keeps was compiled under the old policy, whose spans are stale.
        let mut domains = policy.domains.iter();
        let Some(domain) = domains.find(|domain| domain.name == compiled.domain.name) else {
            return Ok(Vec::new());
        };
        let is_loaded = |name: &str| all.iter().any(|other| other.domain.name == name);
        if let Some(callee) =
            (domain.calls.iter().chain(&domain.spawns)).find(|callee| !is_loaded(&callee.name))
        {
            let message = format!(
                "{} needs [domain.{}], which did not load",
                domain.location, callee.name
            );
            return Err(Problem::new(callee.span.clone(), message));
        }
        let imports = compiled.foreign.iter();
        let targets = imports
            .map(|import| target(domain, import, &all))
            .collect::<Result<_, _>>()?;
        check_exports(policy, domain, compiled).map(|()| targets)
    };
    let targets: Result<_, Problem> = own.iter().map(targets).collect();
    targets.map_err(|problem| policy.refusal(&problem))
}

fn target(domain: &Domain, import: &Foreign, all: &[&Compiled]) -> Result<ImportTarget, Problem> {
    let name = import.name();
    let mut found = Vec::new();
    for call in &domain.calls {
        let callee = all.iter().find(|callee| callee.domain.name == call.name);
        let Some((function, index)) =
            callee.and_then(|callee| find_export(callee.linked.component()?, &name))
        else {
            continue;
        };
        let exported = match signature(&function) {
            Ok(exported) if exported.matches(&import.signature) => {
                found.push((
                    format!("[domain.{}]", call.name),
                    ImportTarget::Domain(call.name.clone(), index),
                ));
                continue;
            }
            Ok(exported) => exported.to_string(),
            Err(fault) => format!("a function that {fault}"),
        };
        let message = format!(
            "{} and [domain.{}] disagree on `{name}`",
            domain.location, call.name
        );
        let help = format!(
            "{} imports {}\n{} exports {exported}",
            domain.name, import.signature, call.name
        );
        return Err(Problem::new(call.span.clone(), printable(&message)).help(help));
    }
    for function in domain
        .functions
        .iter()
        .filter(|function| is_offered_as(function, import.interface.as_deref(), &import.function))
    {
        if import.signature.has_streams {
            let message = format!("`{name}` passes a stream, so only a domain can offer it");
            return Err(function.location.problem(printable(&message)));
        }
        found.push((
            function.location.to_string(),
            ImportTarget::Function(function.clone()),
        ));
    }
    match (found.pop(), found.pop()) {
        (Some((_, target)), None) => Ok(target),
        (Some((second, _)), Some((first, _))) => Err(domain.location.problem(format!(
            "{} imports `{name}`, which both {first} and {second} offer",
            domain.location
        ))),
        (None, _) => {
            let imported = import.interface.as_ref().unwrap_or(&import.function);
            Err(component_problem(domain, &format!("imports `{imported}`, which this host does not offer")).help(format!(
                "name a domain that exports `{name}` in `calls`, or a function of the embedding program in `functions`"
            )))
        }
    }
}

pub(super) fn is_offered_as(function: &Function, interface: Option<&str>, imported: &str) -> bool {
    match (function.guest_name.split_once('#'), interface) {
        (Some((wanted, name)), Some(interface)) => {
            name == imported && (wanted == interface || interface.split('@').next() == Some(wanted))
        }
        _ => function.guest_name == imported,
    }
}

fn check_exports(policy: &Policy, domain: &Domain, compiled: &Compiled) -> Result<(), Problem> {
    let is_routed = policy
        .routes
        .iter()
        .filter_map(|route| route.domain())
        .chain(
            policy
                .schedules
                .iter()
                .filter(|own| own.path.is_some())
                .map(|own| &own.domain),
        )
        .any(|own| own.name == domain.name);
    let mut as_command = (policy.schedules.iter())
        .filter(|own| own.path.is_none() && own.domain.name == domain.name);
    if let Some(schedule) = as_command.next().filter(|_| !compiled.is_command()) {
        let problem = schedule
            .location
            .problem(format!("{} is not a command", domain.location));
        return Err(problem.help("give the schedule a `path`, to which the host sends a POST"));
    }
    match (
        is_routed && !compiled.answers_requests(),
        compiled.is_command(),
    ) {
        (true, true) => return Err(runs_once(domain)),
        (true, false) => {
            return Err(component_problem(domain, "does not export `wasi:http/incoming-handler@0.2.x` or `wasi:http/handler@0.3.x`")
                .help("a route leads to a component of the `wasi:http/proxy` or `wasi:http/service` world, or to a command, which runs as CGI"));
        }
        (false, _) => {}
    }
    if policy.commands().any(|command| command.name == domain.name) {
        if !compiled.is_command() {
            return Err(component_problem(
                domain,
                "does not export `wasi:cli/run@0.2.x` or `@0.3.x`",
            )
            .help(match compiled.entries.handler {
                _ if policy.runs.is_none() => "`start = true` runs a command",
                Some(_) => "it answers HTTP requests, so use `difc-host serve`",
                None => "`run` takes a command, which is a program with a `main`",
            }));
        }
        if policy.runs.is_some() && domain.init.is_some() {
            return Err(runs_once(domain));
        }
    }
    let mut spawns = policy.domains.iter().flat_map(|parent| &parent.spawns);
    match spawns.find(|spawn| spawn.name == domain.name) {
        Some(spawn) if compiled.entries.region.is_none() => {
            let message = format!(
                "{} cannot be a child: its component does not export `difc:host/region`",
                domain.location
            );
            Err(Problem::new(spawn.span.clone(), message))
        }
        _ => Ok(()),
    }
}
