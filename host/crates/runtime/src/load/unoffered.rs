//! Before anything is compiled: which imports get a stub, and which refuse their component.

use difc_audit::terminal::{Terminal, printable};
use difc_policy::{Domain, Function, Policy, Problem};
use difc_wasi::imports::classify;

use crate::load::component_problem;
use crate::load::survey::{Import, Survey};

/// The interfaces that link as stubs.
#[derive(Clone, Default)]
pub(crate) struct Stubs {
    pub(crate) all: Vec<String>,
    /// Those that have more than types.
    pub(crate) callable: Vec<String>,
}

impl Stubs {
    /// Fails if the component needs anything else that neither the host nor the policy provides.
    pub(crate) fn of(policy: &Policy, domain: &Domain) -> Result<Self, Problem> {
        let survey = Survey::of(domain)?;
        let mut lacking: Vec<_> = survey.unoffered().collect();
        for callee in &policy.domains {
            if !lacking.is_empty() && domain.calls.iter().any(|call| call.name == callee.name) {
                let exports = Survey::of(callee)?.exports;
                lacking.retain(|import| !exports.iter().any(|own| answers(own, &import.name)));
            }
        }
        lacking.retain(|import| !domain.functions.iter().any(|own| provides(own, import)));
        let (stubs, mut refused): (Vec<_>, Vec<_>) =
            lacking.into_iter().partition(|import| import.may_be_stub());
        refused.retain(|import| !import.functions.is_empty());
        if !refused.is_empty() {
            return Err(refusal(domain, &refused));
        }
        let callable = stubs.iter().filter(|stub| !stub.functions.is_empty());
        Ok(Self {
            all: stubs.iter().map(|stub| stub.name.clone()).collect(),
            callable: callable.map(|stub| stub.name.clone()).collect(),
        })
    }

    pub(crate) fn announce(&self, domain: &Domain, terminal: &Terminal) {
        if !self.callable.is_empty() {
            let names: Vec<_> = self.callable.iter().map(|name| named(name)).collect();
            terminal.say(&printable(&format!(
                "{} imports what this host does not offer, so a call to it is denied: {}",
                domain.name,
                names.join(", ")
            )));
        }
    }
}

/// An import with no version takes any, as in `find_export`.
fn answers(export: &str, import: &str) -> bool {
    let (name, version) = import.split_once('@').unwrap_or((import, ""));
    let (own_name, own_version) = export.split_once('@').unwrap_or((export, ""));
    own_name == name && (version.is_empty() || series(version) == series(own_version))
}

/// What compatible versions have in common, as Wasmtime has it: `1` of `1.2.3`, and `0.2` of `0.2.3`.
fn series(version: &str) -> &str {
    let plain = version.split('+').next().unwrap_or(version);
    let end = match plain.split('.').collect::<Vec<_>>()[..] {
        _ if plain.contains('-') => version.len(),
        ["0", "0", ..] => version.len(),
        ["0", minor, ..] => 2 + minor.len(),
        [major, ..] => major.len(),
        [] => 0,
    };
    version.get(..end).unwrap_or(version)
}

fn provides(function: &Function, import: &Import) -> bool {
    let interface = import.is_interface.then_some(import.name.as_str());
    (import.functions.iter()).any(|name| super::linking::is_offered_as(function, interface, name))
}

fn refusal(domain: &Domain, refused: &[&Import]) -> Problem {
    let names: Vec<_> = refused.iter().map(|import| named(&import.name)).collect();
    let fault = format!(
        "imports {}, which this host does not offer",
        names.join(", ")
    );
    let example = refused
        .first()
        .map(|import| match import.functions.first() {
            Some(function) if import.is_interface => format!("{}#{function}", import.name),
            _ => import.name.clone(),
        });
    component_problem(domain, &fault).help(format!(
        "name a domain that exports `{}` in `calls`, or a function of the embedding program in `functions`",
        printable(&example.unwrap_or_default())
    ))
}

fn named(import: &str) -> String {
    match classify(import) {
        Err(versions) if !versions.is_empty() => {
            format!("`{import}` (only {} here)", versions.join(" and "))
        }
        _ => format!("`{import}`"),
    }
}
