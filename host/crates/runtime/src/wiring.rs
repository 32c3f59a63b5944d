//! Matching each foreign import to a callee's export or a function of the embedding program, and
//! checking that every domain exports what it is used for.

use std::sync::Arc;

use difc_audit::terminal::printable;
use difc_error::Error;
use difc_policy::{Domain, Function, Policy, Problem, Reuse};
use difc_wasi::calls::{Foreign, find_export, signature};
use wasmtime::component::{Component, ComponentExportIndex};

use crate::component::Entries;
use crate::module::runs_once;

/// What wiring needs to know of a domain's component.
pub(crate) struct Parts<'a> {
    pub(crate) name: &'a str,
    /// None for a core module.
    pub(crate) component: Option<&'a Component>,
    pub(crate) foreign: &'a [Foreign],
    pub(crate) entries: &'a Entries,
}

pub(crate) enum Wire {
    Domain(String, ComponentExportIndex),
    Function(Arc<Function>),
}

impl Parts<'_> {
    pub(crate) fn is_command(&self) -> bool {
        self.component.is_none() || self.entries.command.is_some()
    }

    /// A command does so through CGI.
    pub(crate) fn answers_requests(&self, domain: &Domain) -> bool {
        self.entries.handler.is_some()
            || (self.is_command() && domain.init.is_none() && domain.reuse == Reuse::Request)
    }
}

/// The wires of each of `all`, in order.
pub(crate) fn check(policy: &Policy, all: &[Parts<'_>]) -> Result<Vec<Vec<Wire>>, Error> {
    let wires = |parts: &Parts<'_>| {
        let Some(domain) = policy
            .domains
            .iter()
            .find(|domain| domain.name == parts.name)
        else {
            return Ok(Vec::new());
        };
        let wires = parts
            .foreign
            .iter()
            .map(|import| wire(domain, import, all))
            .collect::<Result<_, _>>()?;
        has_its_entries(policy, domain, parts).map(|()| wires)
    };
    all.iter()
        .map(wires)
        .collect::<Result<_, Problem>>()
        .map_err(|problem| policy.refusal(&problem))
}

fn wire(domain: &Domain, import: &Foreign, all: &[Parts<'_>]) -> Result<Wire, Problem> {
    let name = import.name();
    let mut found = Vec::new();
    for call in &domain.calls {
        let callee = all.iter().find(|parts| parts.name == call.name);
        let Some((function, index)) =
            callee.and_then(|callee| find_export(callee.component?, &name))
        else {
            continue;
        };
        let exported = match signature(&function) {
            Ok(exported) if exported.matches(&import.signature) => {
                found.push((
                    format!("[domain.{}]", call.name),
                    Wire::Domain(call.name.clone(), index),
                ));
                continue;
            }
            Ok(exported) => exported.to_string(),
            Err(fault) => format!("a function that {fault}"),
        };
        let message = format!(
            "{} and [domain.{}] disagree on `{name}`",
            domain.site, call.name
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
        .filter(|function| answers_for(function, import))
    {
        found.push((function.site.to_string(), Wire::Function(function.clone())));
    }
    match (found.pop(), found.pop()) {
        (Some((_, wire)), None) => Ok(wire),
        (Some((second, _)), Some((first, _))) => Err(domain.site.problem(format!(
            "{} imports `{name}`, which both {first} and {second} offer",
            domain.site
        ))),
        (None, _) => {
            let imported = import.interface.as_ref().unwrap_or(&import.function);
            Err(blame(domain, &format!("imports `{imported}`, which this host does not offer")).help(format!(
                "name a domain that exports `{name}` in `calls`, or a function of the embedding program in `functions`"
            )))
        }
    }
}

fn answers_for(function: &Function, import: &Foreign) -> bool {
    match (function.guest_name.split_once('#'), &import.interface) {
        (Some((wanted, name)), Some(interface)) => {
            name == import.function
                && (wanted == interface || interface.split('@').next() == Some(wanted))
        }
        _ => function.guest_name == import.function,
    }
}

fn has_its_entries(policy: &Policy, domain: &Domain, parts: &Parts<'_>) -> Result<(), Problem> {
    let is_routed = policy
        .routes
        .iter()
        .filter_map(|route| route.domain())
        .any(|own| own.name == domain.name);
    match (
        is_routed && !parts.answers_requests(domain),
        parts.is_command(),
    ) {
        (true, true) => return Err(runs_once(domain)),
        (true, false) => {
            return Err(blame(domain, "does not export `wasi:http/incoming-handler@0.2.x`")
                .help("a route leads to a component of the `wasi:http/proxy` world, or to a command, which runs as CGI"));
        }
        (false, _) => {}
    }
    if policy.commands().any(|command| command.name == domain.name) {
        if !parts.is_command() {
            return Err(blame(domain, "does not export `wasi:cli/run@0.2.x`").help(
                match parts.entries.handler {
                    _ if policy.runs.is_none() => "`start = true` runs a command",
                    Some(_) => "it answers HTTP requests, so use `difc-host serve`",
                    None => "`run` takes a command, which is a program with a `main`",
                },
            ));
        }
        if policy.runs.is_some() && domain.init.is_some() {
            return Err(runs_once(domain));
        }
    }
    let mut spawns = policy.domains.iter().flat_map(|parent| &parent.spawns);
    match spawns.find(|spawn| spawn.name == domain.name) {
        Some(spawn) if parts.entries.region.is_none() => {
            let message = format!(
                "{} cannot be a child: its component does not export `difc:host/region`",
                domain.site
            );
            Err(Problem::new(spawn.span.clone(), message))
        }
        _ => Ok(()),
    }
}

/// Words a problem with a domain's component.
pub(crate) fn blame(domain: &Domain, fault: &str) -> Problem {
    let component = match domain.embedded {
        Some(_) => format!("the component of {}", domain.site),
        None => domain.component.display().to_string(),
    };
    // The fault may quote names from the component.
    Problem::new(
        domain.component_span.clone(),
        printable(&format!("{component} {fault}")),
    )
}
