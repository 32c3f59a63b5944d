//! The domains as they stand between two changes, and what outlasts every change.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use difc_audit::Audit;
use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_login::Accounts;
use difc_monitor::{Erasures, Monitor};
use difc_policy::{Domain, Policy};
use difc_wasi::{Guest, HostResources, imports};
use hashlink::DefaultHashBuilder;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wasmtime::component::Linker;

use crate::backlog::Backlog;
use crate::component::Loaded;
use crate::credentials::Credentials;
use crate::domain::Running;
use crate::engine::Engine;
use crate::errands::Attendance;
use crate::functions::Functions;
use crate::parking::Grounds;
use crate::parties::Parties;
use crate::slots::Slots;
use crate::wiring::{self, Wire};
use crate::{folders, stores};

pub(crate) struct Core {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Guest>,
    pub(crate) services: Arc<HostResources>,
    pub(crate) functions: Functions,
    pub(crate) slots: Slots,
    pub(crate) grounds: Arc<Grounds>,
    pub(crate) backlog: Backlog,
    pub(crate) parties: Parties,
    pub(crate) accounts: Option<Accounts>,
    /// None if there is no store.
    pub(crate) attendance: Option<Arc<Attendance>>,
    /// Told of each erasure that the host hears of.
    pub(crate) erased: Notify,
    pub(crate) stop: CancellationToken,
    /// Cancelled with `stop`, or before it. No one-way request waits for its turn after that.
    pub(crate) closing: CancellationToken,
    /// The domains that have `start = true`.
    pub(crate) commands: TaskTracker,
    /// Numbers domains and connections, none of which a guest sees.
    counter: AtomicU64,
}

/// An activation, and all that it calls, stays with the generation that it began in.
pub struct Generation {
    pub policy: Arc<Policy>,
    pub(crate) core: Arc<Core>,
    pub(crate) monitor: Arc<Monitor>,
    pub audit: Arc<Audit>,
    pub credentials: Credentials,
    members: HashMap<String, Member, DefaultHashBuilder>,
    /// For a command, which outlives its generation.
    pub(crate) newest: Arc<Mutex<Weak<Generation>>>,
}

pub(crate) struct Member {
    pub(crate) running: Arc<Running>,
    /// One for each of its foreign imports.
    pub(crate) wires: Vec<Wire>,
    /// How many requests it may run at once. None if no other domain has a route.
    pub(crate) share: Option<Arc<Semaphore>>,
}

impl Core {
    pub(crate) fn next_number(&self) -> u64 {
        self.counter.fetch_add(1, Relaxed)
    }
}

impl Generation {
    /// Blocks. Nothing is written until every component has loaded.
    pub(crate) fn first(
        policy: Arc<Policy>,
        functions: Functions,
        terminal: Terminal,
    ) -> Result<Arc<Self>, Error> {
        policy.hold_assertions()?;
        let services = Arc::new(HostResources::new(&policy, terminal.clone()));
        services.networks.prepare_peers(&policy)?;
        let credentials = Credentials::read(&policy, None)?;
        functions.check(&policy)?;
        folders::check(&policy)?;
        stores::check(&policy)?;
        let engine = Engine::new(&policy, terminal.clone())?;
        let linker = imports::linker(&engine.wasmtime).map_err(Error::failed)?;
        let loaded = Loaded::all(&policy, &engine, &linker, |_| true)?;
        wiring::check(
            &policy,
            &loaded.iter().map(Loaded::parts).collect::<Vec<_>>(),
        )?;

        services.networks.open_listeners(&policy)?;
        let erasures = Arc::<Erasures>::default();
        let audit = Arc::new(Audit::start(policy.clone(), terminal)?);
        let monitor = Monitor::new(policy.clone(), audit.clone(), erasures.clone());
        stores::open(&policy, &services, &audit, &erasures)?;
        folders::create(&policy)?;
        engine.start_clock()?;
        let stop = CancellationToken::new();
        let core = Core {
            attendance: services
                .store
                .get()
                .map(|store| Attendance::join(store.clone(), &erasures))
                .transpose()?,
            accounts: services.store.get().cloned().map(Accounts::new),
            parties: Parties::default(),
            slots: Slots::new(&policy.settings),
            grounds: Arc::new(Grounds::new(
                policy.settings.parked_memory,
                &policy.settings.store_file,
            )),
            backlog: Backlog::default(),
            erased: Notify::new(),
            closing: stop.child_token(),
            stop,
            commands: TaskTracker::new(),
            counter: AtomicU64::new(0),
            engine,
            linker,
            services,
            functions,
        };
        let first = Self {
            policy,
            core: Arc::new(core),
            monitor: Arc::new(monitor),
            audit,
            credentials,
            members: HashMap::default(),
            newest: Arc::default(),
        };
        first.assemble(Vec::new(), loaded).map(Self::publish)
    }

    /// Blocks. It keeps each domain that `is_same` says is the same as the one that is running,
    /// unless that now depends on other placeholders through its dispatcher.
    pub(crate) fn next(
        &self,
        policy: Arc<Policy>,
        is_same: impl Fn(&Domain, &Domain) -> bool,
    ) -> Result<Arc<Self>, Error> {
        let core = self.core.clone();
        policy.hold_assertions()?;
        core.functions.check(&policy)?;
        folders::check(&policy)?;
        stores::check(&policy)?;
        core.services.networks.prepare_peers(&policy)?;
        let credentials = Credentials::read(&policy, Some(&self.credentials))?;
        let unchanged = |domain: &Domain| {
            let running = &self.find(&domain.name)?.running;
            (running.policy.placeholders == domain.placeholders && is_same(domain, &running.policy))
                .then(|| running.clone())
        };
        // A command's activation does not end, so it would go on calling the old domains.
        let running = |domain: &Domain| {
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
            .filter_map(|domain| running(domain))
            .collect();
        let loaded = Loaded::all(&policy, &core.engine, &core.linker, |domain| {
            running(domain).is_none()
        })?;
        let parts = kept
            .iter()
            .map(|running| running.parts())
            .chain(loaded.iter().map(Loaded::parts));
        wiring::check(&policy, &parts.collect::<Vec<_>>())?;

        core.services.networks.open_listeners(&policy)?;
        folders::create(&policy)?;
        let audit = Arc::new(self.audit.under(policy.clone()));
        let monitor = Arc::new(Monitor::new(
            policy.clone(),
            audit.clone(),
            self.monitor.erasures.clone(),
        ));
        let next = Self {
            policy,
            core,
            monitor,
            audit,
            credentials,
            members: HashMap::default(),
            newest: self.newest.clone(),
        }
        .assemble(kept, loaded)?;
        // Last, since a migration cannot be taken back.
        stores::open(
            &next.policy,
            &next.core.services,
            &next.audit,
            &next.monitor.erasures,
        )?;
        Ok(next.publish())
    }

    pub fn monitor(&self) -> &Arc<Monitor> {
        &self.monitor
    }

    pub(crate) fn member(&self, name: &str) -> Result<&Member, Error> {
        self.find(name)
            .ok_or_else(|| Error::invalid(format!("there is no domain `{name}`")))
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Member> {
        self.members.get(name)
    }

    pub(crate) fn domains(&self) -> impl Iterator<Item = &Arc<Running>> {
        self.members.values().map(|member| &member.running)
    }

    pub(crate) fn has(&self, running: &Arc<Running>) -> bool {
        self.find(&running.policy.name)
            .is_some_and(|own| Arc::ptr_eq(&own.running, running))
    }

    pub(crate) fn make_way_for(&self, new: &Self) {
        self.domains()
            .filter(|running| !new.has(running))
            .for_each(|running| running.retired.cancel());
        self.core.slots.seats.end_idle();
        self.core
            .services
            .networks
            .close_listeners_not_in(&new.policy);
    }

    pub(crate) fn tidy(&self) {
        self.core.slots.park_unused();
        let checkpoints = self.domains().flat_map(|domain| &domain.checkpoints);
        checkpoints.for_each(|checkpoints| checkpoints.parking.end_idle());
        self.core.grounds.end_idle();
        self.core.services.mailboxes.forget_unused();
    }

    fn assemble(mut self, mut all: Vec<Arc<Running>>, loaded: Vec<Loaded>) -> Result<Self, Error> {
        for problem in loaded.iter().filter_map(Loaded::capture_warning) {
            self.audit.terminal().say(&self.policy.warning(&problem));
        }
        for loaded in loaded {
            all.push(self.start_domain(loaded)?);
        }
        // Baking an `init` makes a new component, so the wires are found only now.
        let wires = wiring::check(
            &self.policy,
            &all.iter()
                .map(|running| running.parts())
                .collect::<Vec<_>>(),
        )?;
        let routed: HashSet<_> = self
            .policy
            .routes
            .iter()
            .filter_map(|route| Some(&route.domain()?.name))
            .collect();
        let most = (self.policy.settings.max_instances as usize * 3).div_ceil(4);
        let member = |(running, wires): (Arc<Running>, _)| {
            let share = (routed.len() > 1).then(|| Arc::new(Semaphore::new(most)));
            (
                running.policy.name.clone(),
                Member {
                    running,
                    wires,
                    share,
                },
            )
        };
        self.members = all.into_iter().zip(wires).map(member).collect();
        Ok(self)
    }

    fn publish(self) -> Arc<Self> {
        let generation = Arc::new(self);
        *generation.newest.lock() = Arc::downgrade(&generation);
        generation
    }
}
