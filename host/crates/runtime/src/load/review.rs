//! For `difc-host check`: compiles a policy's components, and compares their imports with their grants.

use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_policy::{Policy, Problem, StoreUrl};
use difc_wasi::imports;

use crate::load::component::Compiled;
use crate::load::engine::Engine;
use crate::load::folders;
use crate::load::linking;
use crate::load::local_state::LocalState;
use crate::load::stores;

const OUTGOING: &str = "wasi:http/outgoing-handler";

#[derive(Default)]
pub struct Review {
    pub warnings: Vec<String>,
    pub domains: Vec<DomainReview>,
}

pub struct DomainReview {
    pub name: String,
    /// Each import that has no grant, and what it lacks.
    pub ungranted: Vec<(String, String)>,
}

/// Finds what starting the host would refuse or warn of. It writes only to the compile cache.
pub fn review(policy: &Policy) -> Result<Review, Error> {
    folders::check(policy)?;
    stores::check(policy)?;
    crate::load::credentials::Credentials::read(policy, None)?;
    let terminal = Terminal::start(std::io::sink(), std::io::stderr())?;
    let compiled = load(policy, terminal.clone());
    terminal.flush();
    let compiled = compiled?;
    let (_, unfit_tools) = super::tools::of(policy, &compiled)?;
    let credentials = policy
        .networks
        .iter()
        .flat_map(|network| &network.credentials);
    let problems = (compiled.iter().flat_map(unused_grants))
        .chain(compiled.iter().filter_map(Compiled::capture_warning))
        .chain(LocalState::of(policy, &compiled).warning())
        .chain(unusable_store(policy))
        .chain(unfit_tools)
        .chain(credentials.filter_map(|credential| credential.value().err()));
    Ok(Review {
        warnings: problems.map(|problem| policy.warning(&problem)).collect(),
        domains: compiled.iter().map(ungranted_imports).collect(),
    })
}

fn load(policy: &Policy, terminal: Terminal) -> Result<Vec<Compiled>, Error> {
    let engine = Engine::new(policy, terminal.clone())?;
    let linker = imports::linker(&engine.wasmtime).map_err(Error::failed)?;
    let compiled = Compiled::all(policy, &engine, &linker, &terminal, |_| true)?;
    linking::resolve(policy, &compiled)?;
    Ok(compiled)
}

/// The interfaces through which each kind of grant is used, its key, and whether it is given.
fn grants(compiled: &Compiled) -> [(&'static str, &'static str, bool); 5] {
    let domain = &compiled.domain;
    let one_of = |usual, others: &[&'static str]| {
        let mut others = others.iter().copied();
        others.find(|own| compiled.imports(own)).unwrap_or(usual)
    };
    [
        (
            one_of(
                "wasi:config/store",
                &["spin:variables/variables", "fermyon:spin/variables"],
            ),
            "config",
            !domain.config.is_empty(),
        ),
        (
            "wasi:filesystem/preopens",
            "mounts",
            !domain.mounts.is_empty(),
        ),
        (OUTGOING, "networks", !domain.networks.is_empty()),
        (
            one_of(
                "wasi:keyvalue/store",
                &["spin:key-value/key-value", "fermyon:spin/key-value"],
            ),
            "buckets",
            !domain.buckets.is_empty(),
        ),
        (
            one_of("spin:sqlite/sqlite", &["fermyon:spin/sqlite"]),
            "databases",
            !domain.databases.is_empty(),
        ),
    ]
}

fn unusable_store(policy: &Policy) -> Option<Problem> {
    match &policy.settings.store {
        StoreUrl::Postgres(url) => url.address().err(),
        StoreUrl::Sqlite(_) => None,
    }
}

fn unused_grants(compiled: &Compiled) -> impl Iterator<Item = Problem> {
    let domain = &compiled.domain;
    let also_reaches_buckets =
        compiled.imports("difc:host/seals") || compiled.imports("difc:host/pickles");
    let knows_labels = compiled.imports.iter().any(|import| {
        import.name.starts_with("difc:host/") && import.name != "difc:host/checkpoint"
    });
    let others = [
        (
            OUTGOING,
            "calls",
            !domain.calls.is_empty() && compiled.foreign.is_empty(),
        ),
        ("difc:host/children", "spawns", !domain.spawns.is_empty()),
        ("difc:host/mailboxes", "sends", !domain.sends.is_empty()),
        (
            "difc:host/mailboxes",
            "receives",
            !domain.receives.is_empty(),
        ),
        (
            "difc:host/labels",
            "declassify",
            !domain.declassify.is_empty() && !knows_labels,
        ),
        (
            "difc:host/labels",
            "endorse",
            !domain.endorse.is_empty() && !knows_labels,
        ),
    ];
    (grants(compiled).into_iter().chain(others))
        .filter(move |(interface, _, is_given)| *is_given && !compiled.imports(interface))
        .filter(move |(_, key, _)| match *key {
            "buckets" => !also_reaches_buckets,
            "networks" => !uses_sockets(compiled),
            _ => true,
        })
        .map(move |(interface, key, _)| {
            let location = &domain.location;
            let problem = location.problem(format!("`{key}` in {location} can never be used: the component does not import {interface}"));
            match key {
                "declassify" => problem.help("it acts only when a guest asks; `declassify_replies` releases replies by itself"),
                _ => problem,
            }
        })
}

fn ungranted_imports(compiled: &Compiled) -> DomainReview {
    let mut ungranted: Vec<_> = (grants(compiled).into_iter())
        .filter(|(interface, _, is_given)| !is_given && compiled.imports(interface))
        .filter(|(interface, ..)| *interface != OUTGOING || compiled.domain.calls.is_empty())
        .map(|(interface, key, _)| (interface.to_owned(), format!("the domain has no `{key}`")))
        .collect();
    let mut networks = compiled.domain.networks.iter();
    if uses_sockets(compiled)
        && networks.all(|network| network.sockets.is_empty() && network.listen.is_empty())
    {
        ungranted.push((
            "wasi:sockets".to_owned(),
            "none of the domain's `networks` has a tcp:// or udp:// address".to_owned(),
        ));
    }
    let stubs = compiled.stubs.callable.iter();
    ungranted.extend(stubs.map(|name| (name.clone(), "this host does not offer it".to_owned())));
    DomainReview {
        name: compiled.domain.name.clone(),
        ungranted,
    }
}

fn uses_sockets(compiled: &Compiled) -> bool {
    compiled.imports("wasi:sockets/tcp") || compiled.imports("wasi:sockets/udp")
}
