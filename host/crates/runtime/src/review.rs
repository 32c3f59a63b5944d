//! Loading a policy's components without running them, and setting their imports beside their
//! grants.

use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_policy::{Policy, Problem, Reuse, StoreAt};
use difc_wasi::imports;

use crate::component::Loaded;
use crate::engine::Engine;
use crate::{folders, stores, wiring};

const OUTGOING: &str = "wasi:http/outgoing-handler";

#[derive(Default)]
pub struct Review {
    pub warnings: Vec<String>,
    pub domains: Vec<DomainReview>,
}

pub struct DomainReview {
    pub name: String,
    /// Each import that has no grant, and what it lacks.
    pub ungranted: Vec<(&'static str, String)>,
}

/// Changes nothing but the compile cache.
pub fn review(policy: &Policy) -> Result<Review, Error> {
    folders::check(policy)?;
    stores::check(policy)?;
    super::credentials::Credentials::read(policy, None)?;
    let terminal = Terminal::start(std::io::sink(), std::io::stderr())?;
    let loaded = load(policy, terminal.clone());
    terminal.flush();
    let loaded = loaded?;
    let credentials = policy
        .networks
        .iter()
        .flat_map(|network| &network.credentials);
    let problems = (loaded.iter().flat_map(unused_grants))
        .chain(loaded.iter().filter_map(Loaded::capture_warning))
        .chain(local_state(policy, &loaded))
        .chain(credentials.filter_map(|credential| credential.value().err()));
    Ok(Review {
        warnings: problems.map(|problem| policy.warning(&problem)).collect(),
        domains: loaded.iter().map(ungranted_imports).collect(),
    })
}

fn load(policy: &Policy, terminal: Terminal) -> Result<Vec<Loaded>, Error> {
    let engine = Engine::new(policy, terminal)?;
    let linker = imports::linker(&engine.wasmtime).map_err(Error::failed)?;
    let loaded = Loaded::all(policy, &engine, &linker, |_| true)?;
    wiring::check(
        policy,
        &loaded.iter().map(Loaded::parts).collect::<Vec<_>>(),
    )?;
    Ok(loaded)
}

/// The interfaces through which each kind of grant is used, its key, and whether it is given.
fn grants(loaded: &Loaded) -> [(&'static str, &'static str, bool); 5] {
    let domain = &loaded.domain;
    let one_of = |usual, other| if loaded.imports(other) { other } else { usual };
    [
        (
            one_of("wasi:config/store", "fermyon:spin/variables"),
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
            one_of("wasi:keyvalue/store", "fermyon:spin/key-value"),
            "buckets",
            !domain.buckets.is_empty(),
        ),
        (
            one_of("spin:sqlite/sqlite", "fermyon:spin/sqlite"),
            "databases",
            !domain.databases.is_empty(),
        ),
    ]
}

/// What hosts that share a store do not share.
fn local_state(policy: &Policy, loaded: &[Loaded]) -> Vec<Problem> {
    let StoreAt::Postgres(url) = &policy.settings.store else {
        return Vec::new();
    };
    let mut local = Vec::new();
    for one in loaded {
        let site = &one.domain.site;
        if matches!(one.domain.reuse, Reuse::Label | Reuse::Singleton) || one.domain.start {
            local.push(format!("the instances of {site}"));
        }
        if one.imports("difc:host/cells") {
            local.push(format!("the cells of {site}"));
        }
    }
    local.extend(
        policy
            .mounts
            .iter()
            .filter(|mount| mount.writable)
            .map(|mount| mount.site.to_string()),
    );
    local.extend(
        policy
            .databases
            .iter()
            .map(|database| database.site.to_string()),
    );
    let warning = (!local.is_empty()).then(|| {
        let problem = policy.settings.store_site.problem(format!("each host has its own copy of {}", local.join(", ")));
        problem.help("with several hosts, have the load balancer send all of one label's requests to one of them")
    });
    warning.into_iter().chain(url.address().err()).collect()
}

fn unused_grants(loaded: &Loaded) -> impl Iterator<Item = Problem> {
    let domain = &loaded.domain;
    let also_reaches_buckets =
        loaded.imports("difc:host/seals") || loaded.imports("difc:host/pickles");
    let knows_labels = loaded.imports.iter().any(|import| {
        import.name.starts_with("difc:host/") && import.name != "difc:host/checkpoint"
    });
    let others = [
        (
            OUTGOING,
            "calls",
            !domain.calls.is_empty() && loaded.foreign.is_empty(),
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
    (grants(loaded).into_iter().chain(others))
        .filter(move |(interface, _, is_given)| *is_given && !loaded.imports(interface))
        .filter(move |(_, key, _)| match *key {
            "buckets" => !also_reaches_buckets,
            "networks" => !uses_sockets(loaded),
            _ => true,
        })
        .map(move |(interface, key, _)| {
            let site = &domain.site;
            let problem = site.problem(format!("`{key}` in {site} can never be used: the component does not import {interface}"));
            match key {
                "declassify" => problem.help("it acts only when a guest asks; `declassify_replies` releases replies by itself"),
                _ => problem,
            }
        })
}

fn ungranted_imports(loaded: &Loaded) -> DomainReview {
    let mut ungranted: Vec<_> = (grants(loaded).into_iter())
        .filter(|(interface, _, is_given)| !is_given && loaded.imports(interface))
        .filter(|(interface, ..)| *interface != OUTGOING || loaded.domain.calls.is_empty())
        .map(|(interface, key, _)| (interface, format!("the domain has no `{key}`")))
        .collect();
    let mut networks = loaded.domain.networks.iter();
    if uses_sockets(loaded)
        && networks.all(|network| network.sockets.is_empty() && network.listen.is_empty())
    {
        ungranted.push((
            "wasi:sockets",
            "none of the domain's `networks` has a tcp:// or udp:// address".to_owned(),
        ));
    }
    DomainReview {
        name: loaded.domain.name.clone(),
        ungranted,
    }
}

fn uses_sockets(loaded: &Loaded) -> bool {
    loaded.imports("wasi:sockets/tcp") || loaded.imports("wasi:sockets/udp")
}
