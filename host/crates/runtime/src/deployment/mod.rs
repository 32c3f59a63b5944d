//! One policy with its domains ready to run. A reload, or a change of one domain, makes a new one.

mod backlog;
mod client_limits;
mod connection;
mod functions;
mod init;
mod loading;
mod registration;
mod shared;

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use difc_audit::Audit;
use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_login::Accounts;
use difc_monitor::{Erasures, Monitor};
use difc_owners::RightsCache;
use difc_policy::{Bindings, Domain, Policy, Problem};
use difc_store::{OutputLog, Store, StoreError};
use difc_wasi::{HostResources, imports};
use hashlink::DefaultHashBuilder;
use tokio::sync::{Semaphore, SetOnce};

use crate::instance::{ParkedInstances, ReadyDomain};
use crate::load::{
    Compiled, Credentials, Engine, Export, ImportTarget, LocalState, folders, linking, stores,
    tools,
};

pub(crate) use backlog::BacklogEntry;
pub(crate) use client_limits::ClientSlot;
pub use connection::Connection;
pub use functions::Caller;
pub(crate) use functions::Functions;
use loading::FirstUnits;
pub(crate) use shared::SharedState;

/// An activation, and all that it calls, stays with the deployment that it began in.
pub struct Deployment {
    pub policy: Arc<Policy>,
    pub(crate) shared: Arc<SharedState>,
    pub(crate) monitor: Arc<Monitor>,
    pub audit: Arc<Audit>,
    pub credentials: Credentials,
    /// The exports of the domains in `[mcp]`.
    pub tools: Vec<Arc<Export>>,
    /// What the layers above keep for as long as this policy is in use.
    pub attached: OnceLock<Arc<dyn Any + Send + Sync>>,
    rights: Arc<RightsCache>,
    domains: HashMap<String, Slot, DefaultHashBuilder>,
}

#[derive(Default)]
struct Slot {
    /// Empty while the domain is loading, and None if that failed.
    loaded: SetOnce<Option<DeployedDomain>>,
    /// Whether a request has waited for it.
    is_wanted: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loading {
    AllOrNone,
    EachAlone,
}

pub(crate) struct DeployedDomain {
    pub(crate) ready: Arc<ReadyDomain>,
    /// One for each of the domain's foreign imports.
    pub(crate) import_targets: Vec<ImportTarget>,
    /// How many requests the domain may run at once. None if no other domain has a route.
    pub(crate) request_limit: Option<Arc<Semaphore>>,
}

impl Deployment {
    /// Blocks. Nothing is written until the components that it starts with have loaded.
    pub(crate) fn first(
        policy: Arc<Policy>,
        functions: Functions,
        terminal: Terminal,
        loading: Loading,
    ) -> Result<Arc<Self>, Error> {
        let services = Arc::new(HostResources::new(&policy, terminal.clone()));
        let credentials = check(&policy, &functions, &services, None)?;
        let engine = Engine::new(&policy, terminal.clone())?;
        let linker = imports::linker(&engine.wasmtime).map_err(Error::failed)?;
        let (compiled, units) = match loading {
            Loading::AllOrNone => (
                Compiled::all(&policy, &engine, &linker, &terminal, |_| true)?,
                FirstUnits::default(),
            ),
            Loading::EachAlone => (
                Vec::new(),
                FirstUnits::compile(&policy, &engine, &linker, &terminal)?,
            ),
        };
        linking::resolve(&policy, &compiled)?;
        LocalState::of(&policy, compiled.iter().chain(units.all())).claim(&services, &terminal)?;

        services.networks.open_listeners(&policy)?;
        let erasures = Arc::<Erasures>::default();
        let audit = Arc::new(Audit::start(policy.clone(), terminal)?);
        stores::open(&policy, &services, &audit, &erasures)?;
        if !policy.is_standalone() {
            (services.output)
                .get_or_init(|| OutputLog::new(policy.settings.output_file(), erasures.clone()));
        }
        folders::create(&policy)?;
        engine.start_clock()?;
        let settings = &policy.settings;
        let shared = SharedState::new(settings, engine, linker, services, functions, &erasures)?;
        let first = Self::new(policy, Arc::new(shared), audit, erasures, credentials);
        first.add(Vec::new(), compiled)?;
        first.start_units(units)?;
        first.with_tools().map(Self::publish)
    }

    /// The deployment of a changed policy. Blocks. A running domain is kept if `is_same` says so,
    /// unless it now depends on other placeholders through the domains that it calls.
    pub(crate) fn next(
        &self,
        policy: Arc<Policy>,
        is_same: impl Fn(&Domain, &Domain) -> bool,
    ) -> Result<Arc<Self>, Error> {
        let (shared, old) = (&self.shared, Some(&self.credentials));
        let credentials = check(&policy, &shared.functions, &shared.services, old)?;
        let unchanged = |domain: &Domain| {
            let ready = &self.find(&domain.name)?.ready;
            (ready.policy.placeholders == domain.placeholders && is_same(domain, &ready.policy))
                .then(|| ready.clone())
        };
        // A command's activation does not end, so it would go on calling the old domains.
        let keep = |domain: &Domain| {
            let is_stale = domain.start
                && policy
                    .reach(domain)
                    .into_iter()
                    .any(|other| unchanged(other).is_none());
            unchanged(domain).filter(|_| !is_stale)
        };
        let kept: Vec<_> = policy
            .domains
            .iter()
            .filter_map(|domain| keep(domain))
            .collect();
        let terminal = self.audit.terminal();
        let compiled = Compiled::all(
            &policy,
            &shared.engine,
            &shared.linker,
            terminal,
            |domain| keep(domain).is_none(),
        )?;
        let all = kept.iter().map(|ready| &ready.compiled).chain(&compiled);
        linking::resolve(&policy, all.clone())?;
        LocalState::of(&policy, all).claim(&shared.services, self.audit.terminal())?;

        shared.services.networks.open_listeners(&policy)?;
        folders::create(&policy)?;
        let audit = Arc::new(self.audit.under(policy.clone()));
        let erasures = &self.monitor.erasures;
        let next = Self::new(policy, shared.clone(), audit, erasures.clone(), credentials);
        next.add(kept, compiled)?;
        let next = next.with_tools()?;
        // Last, since a migration cannot be taken back.
        stores::open(&next.policy, &shared.services, &next.audit, erasures)?;
        Ok(next.publish())
    }

    pub fn monitor(&self) -> &Arc<Monitor> {
        &self.monitor
    }

    pub fn store(&self) -> Option<&Arc<Store>> {
        self.shared.services.store.get()
    }

    /// Gives a logged-in `client` the rights that it has now, if the policy has a use for them.
    pub async fn attach_rights(&self, client: &mut Bindings) -> Result<(), StoreError> {
        let policy = &self.policy;
        match self
            .store()
            .filter(|_| policy.uses_rights() && policy.login_of(client).is_some())
        {
            // Boxed, or every request's future would carry room for it.
            Some(store) => Box::pin(self.rights.attach(policy, store, client)).await,
            None => Ok(()),
        }
    }

    pub fn accounts(&self) -> Option<&Accounts> {
        self.shared.accounts.as_ref()
    }

    pub fn live_instances(&self) -> usize {
        self.policy.settings.max_instances as usize - self.shared.pool.free()
    }

    pub fn memory_bytes(&self) -> usize {
        self.shared.pool.memory.used()
    }

    pub fn parked_bytes(&self) -> usize {
        self.shared.storage.used()
    }

    pub(crate) fn require(&self, name: &str) -> Result<&DeployedDomain, Error> {
        self.find(name)
            .ok_or_else(|| Error::invalid(format!("there is no domain `{name}`")))
    }

    pub(crate) fn find(&self, name: &str) -> Option<&DeployedDomain> {
        self.domains.get(name)?.loaded.get()?.as_ref()
    }

    pub(crate) fn domains(&self) -> impl Iterator<Item = &Arc<ReadyDomain>> {
        let loaded = self
            .domains
            .values()
            .filter_map(|slot| slot.loaded.get()?.as_ref());
        loaded.map(|deployed| &deployed.ready)
    }

    pub(crate) fn has(&self, ready: &Arc<ReadyDomain>) -> bool {
        self.find(&ready.policy.name)
            .is_some_and(|own| Arc::ptr_eq(&own.ready, ready))
    }

    /// Ends what `new` has not kept.
    pub(crate) fn retire_for(&self, new: &Self) {
        self.domains()
            .filter(|ready| !new.has(ready))
            .for_each(|ready| ready.retired.cancel());
        self.shared.pool.kept.end_idle();
        self.shared
            .services
            .networks
            .close_listeners_not_in(&new.policy);
    }

    /// Parks or ends what has been idle for too long. Blocks.
    pub(crate) fn evict_idle(&self) {
        self.shared.pool.park_unused();
        self.parked().for_each(ParkedInstances::end_idle);
        self.shared.storage.end_idle();
        self.shared.services.mailboxes.forget_unused();
    }

    /// A deployment that has no domains yet.
    fn new(
        policy: Arc<Policy>,
        shared: Arc<SharedState>,
        audit: Arc<Audit>,
        erasures: Arc<Erasures>,
        credentials: Credentials,
    ) -> Self {
        Self {
            monitor: Arc::new(Monitor::new(policy.clone(), audit.clone(), erasures)),
            tools: Vec::new(),
            attached: OnceLock::new(),
            rights: Arc::default(),
            domains: (policy.domains.iter())
                .map(|domain| (domain.name.clone(), Slot::default()))
                .collect(),
            policy,
            shared,
            audit,
            credentials,
        }
    }

    fn parked(&self) -> impl Iterator<Item = &ParkedInstances> {
        let checkpoints = self.domains().flat_map(|domain| &domain.checkpoints);
        checkpoints.map(|checkpoints| &checkpoints.parked)
    }

    /// Starts `compiled`, and adds it and the domains that are running already. Blocks.
    fn add(&self, mut all: Vec<Arc<ReadyDomain>>, compiled: Vec<Compiled>) -> Result<(), Error> {
        self.warn(compiled.iter().filter_map(Compiled::capture_warning));
        for compiled in compiled {
            all.push(self.start_domain(compiled)?);
        }
        // An `init` may have made a new component, so the targets are found again.
        let loaded = Vec::from_iter(self.domains().map(|ready| &ready.compiled));
        let import_targets = linking::resolve_beside(
            &self.policy,
            all.iter().map(|ready| &ready.compiled),
            &loaded,
        )?;
        let routed = self.policy.routes.iter().filter_map(|route| route.domain());
        let routed: HashSet<_> = routed.map(|domain| &domain.name).collect();
        let most = (self.policy.settings.max_instances as usize * 3).div_ceil(4);
        for (ready, import_targets) in all.into_iter().zip(import_targets) {
            let name = ready.policy.name.clone();
            let deployed = DeployedDomain {
                ready,
                import_targets,
                request_limit: (routed.len() > 1).then(|| Arc::new(Semaphore::new(most))),
            };
            let _ = self
                .domains
                .get(&name)
                .map(|slot| slot.loaded.set(Some(deployed)));
        }
        Ok(())
    }

    fn with_tools(mut self) -> Result<Self, Error> {
        let (tools, unfit) = tools::of(&self.policy, self.domains().map(|ready| &ready.compiled))?;
        self.tools = tools;
        self.warn(unfit);
        Ok(self)
    }

    fn warn(&self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            let warning = self.policy.warning(&problem);
            (self.audit.terminal()).warn(warning.trim_start_matches("warning: "));
        }
    }

    fn publish(self) -> Arc<Self> {
        (self.audit.terminal()).set_has_access_log(self.policy.settings.access_log.is_some());
        let deployment = Arc::new(self);
        deployment.shared.set_newest(&deployment);
        deployment
    }
}

/// Checks all that `policy` names, apart from its components, and reads its keys.
fn check(
    policy: &Policy,
    functions: &Functions,
    services: &HostResources,
    old: Option<&Credentials>,
) -> Result<Credentials, Error> {
    policy.hold_assertions()?;
    functions.check(policy)?;
    folders::check(policy)?;
    stores::check(policy)?;
    services.networks.prepare_peers(policy)?;
    Credentials::read(policy, old)
}
