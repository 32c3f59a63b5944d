//! The start of `difc-host serve`, at which each domain loads or fails by itself.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_policy::{Domain, Policy};
use difc_wasi::Guest;
use wasmtime::component::Linker;

use super::Deployment;
use crate::instance::{Failure, ReadyDomain, failure};
use crate::load::{Compiled, Engine, LocalState, linking};

/// A policy with no more domains than this loads them all before it serves.
const FEW_DOMAINS: usize = 8;

/// Domains that call each other in a circle, or one domain. It loads or fails as a whole.
type Unit<'a> = Vec<&'a Domain>;

/// What has been compiled before anything is written.
#[derive(Default)]
pub(super) struct FirstUnits {
    compiled: Vec<Vec<Compiled>>,
    failed: Vec<(Vec<String>, Error)>,
}

impl FirstUnits {
    /// Compiles the domains that run with no request, and at least one. Fails if none loads.
    pub(super) fn compile(
        policy: &Policy,
        engine: &Engine,
        linker: &Linker<Guest>,
        terminal: &Terminal,
    ) -> Result<Self, Error> {
        let one_way = policy.routes.iter().filter(|route| route.one_way);
        let early = (one_way
            .filter_map(|route| route.domain())
            .chain(policy.commands()))
        .chain(policy.mcp.iter().flat_map(|mcp| &mcp.domains));
        let early: HashSet<_> = early.map(|domain| &domain.name).collect();
        let (mut first, mut seen) = (Self::default(), HashSet::new());
        for domain in &policy.domains {
            let is_due = policy.domains.len() <= FEW_DOMAINS || early.contains(&domain.name);
            if !is_due && !first.compiled.is_empty() {
                continue;
            }
            for unit in units_for(policy, domain, |name| seen.contains(name)) {
                seen.extend(unit.iter().map(|own| own.name.as_str()));
                let loaded = Vec::from_iter(first.all());
                match compile(policy, (engine, linker, terminal), &unit, &loaded) {
                    Ok(compiled) => first.compiled.push(compiled),
                    Err(error) => first.failed.push((names(&unit), error)),
                }
            }
        }
        match first.compiled.is_empty() && !first.failed.is_empty() {
            true => Err(first.failed.swap_remove(0).1),
            false => Ok(first),
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Compiled> {
        self.compiled.iter().flatten()
    }
}

impl Deployment {
    /// Blocks. Fails if no domain can start.
    pub(super) fn start_units(&self, first: FirstUnits) -> Result<(), Error> {
        let mut failed = first.failed;
        for unit in first.compiled {
            let names = Vec::from_iter(unit.iter().map(|own| own.domain.name.clone()));
            failed.extend(self.add(Vec::new(), unit).err().map(|error| (names, error)));
        }
        let is_empty = || self.domains().next().is_none();
        let has_more = self.domains.len() > failed.iter().map(|(names, _)| names.len()).sum();
        if !has_more && !failed.is_empty() {
            return Err(failed.swap_remove(0).1);
        }
        failed
            .iter()
            .for_each(|(names, error)| self.give_up(names, error));
        self.load_while(|| !failed.is_empty() && is_empty());
        match failed.is_empty() || !is_empty() {
            true => Ok(()),
            false => Err(Error::failed("no domain has loaded")),
        }
    }

    /// Blocks. Loads the domains that the start left, and first those that a request waits for.
    pub(crate) fn load_while(&self, goes_on: impl Fn() -> bool) {
        let (policy, shared, terminal) = (&*self.policy, &self.shared, self.audit.terminal());
        let is_settled =
            |name: &str| (self.domains.get(name)).is_none_or(|slot| slot.loaded.initialized());
        let is_wanted = |domain: &Domain| {
            (self.domains.get(&domain.name)).is_some_and(|slot| slot.is_wanted.load(Relaxed))
        };
        let left = || {
            policy
                .domains
                .iter()
                .filter(|domain| !is_settled(&domain.name))
        };
        while let Some(domain) = left().min_by_key(|domain| !is_wanted(domain)) {
            for unit in units_for(policy, domain, is_settled) {
                if shared.stop.is_cancelled() || !goes_on() {
                    return;
                }
                let loaded = Vec::from_iter(self.domains().map(|ready| &ready.compiled));
                let tools = (&shared.engine, &shared.linker, terminal);
                let outcome = compile(policy, tools, &unit, &loaded).and_then(|compiled| {
                    LocalState::of(policy, loaded.iter().copied().chain(&compiled))
                        .claim(&shared.services, terminal)?;
                    self.add(Vec::new(), compiled)
                });
                outcome.unwrap_or_else(|error| self.give_up(&names(&unit), &error));
            }
        }
    }

    /// The domains that failed to load, and how many have yet to be tried.
    pub fn unready_domains(&self) -> (BTreeSet<&str>, usize) {
        let failed = self
            .domains
            .iter()
            .filter(|(_, slot)| matches!(slot.loaded.get(), Some(None)));
        let left = self
            .domains
            .values()
            .filter(|slot| !slot.loaded.initialized());
        (
            failed.map(|(name, _)| name.as_str()).collect(),
            left.count(),
        )
    }

    pub(crate) async fn wait_for(&self, domain: &Arc<Domain>) -> Result<Arc<ReadyDomain>, Failure> {
        let slot = self
            .domains
            .get(&domain.name)
            .ok_or(Failure::Broken(None))?;
        if !slot.loaded.initialized() {
            slot.is_wanted.store(true, Relaxed);
            let timeout = self
                .policy
                .settings
                .queue_timeout
                .max(domain.limits.timeout);
            // Boxed, or every request's future would carry room for it.
            let _ = Box::pin(tokio::time::timeout(timeout, slot.loaded.wait())).await;
        }
        let why = match slot.loaded.get() {
            Some(Some(deployed)) => return Ok(deployed.ready.clone()),
            Some(None) => "its component did not load",
            None => "its component is still loading",
        };
        Err(failure::overloaded(
            &self.monitor.activate_for_init(domain),
            why,
        ))
    }

    fn give_up(&self, names: &[String], error: &Error) {
        for name in names {
            let _ = self.domains.get(name).map(|slot| slot.loaded.set(None));
            (self.audit.terminal()).say(&format!(
                "{error}\nNot serving [domain.{name}]: its routes get 503 until a reload succeeds"
            ));
        }
    }
}

/// What must load for `domain` to run, with each callee before its callers.
fn units_for<'a>(
    policy: &'a Policy,
    domain: &'a Domain,
    is_settled: impl Fn(&str) -> bool,
) -> Vec<Unit<'a>> {
    let unsettled = policy
        .reach(domain)
        .into_iter()
        .filter(|own| !is_settled(&own.name));
    // Domains in one circle reach the same ones, and a caller reaches more than its callee.
    let mut units = HashMap::<BTreeSet<&str>, Unit<'_>>::new();
    for own in unsettled {
        let reach = policy
            .reach(own)
            .into_iter()
            .map(|other| other.name.as_str());
        units.entry(reach.collect()).or_default().push(own);
    }
    let mut units = Vec::from_iter(units);
    units.sort_by(|(one, _), (other, _)| (one.len(), one).cmp(&(other.len(), other)));
    units.into_iter().map(|(_, unit)| unit).collect()
}

fn compile(
    policy: &Policy,
    (engine, linker, terminal): (&Engine, &Linker<Guest>, &Terminal),
    unit: &Unit<'_>,
    loaded: &[&Compiled],
) -> Result<Vec<Compiled>, Error> {
    let is_own = |domain: &Domain| unit.iter().any(|own| own.name == domain.name);
    let compiled = Compiled::all(policy, engine, linker, terminal, is_own)?;
    linking::resolve_beside(policy, &compiled, loaded)?;
    Ok(compiled)
}

fn names(unit: &Unit<'_>) -> Vec<String> {
    unit.iter().map(|domain| domain.name.clone()).collect()
}
