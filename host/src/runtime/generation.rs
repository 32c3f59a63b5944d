//! The domains as they stand between two changes, and what outlasts every change.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use hashlink::DefaultHashBuilder;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wasmtime::component::Linker;

use super::backlog::Backlog;
use super::component::Loaded;
use super::credentials::Credentials;
use super::domain::Running;
use super::engine::Engine;
use super::errands::Attendance;
use super::functions::Functions;
use super::parking::Grounds;
use super::parties::Parties;
use super::slots::Slots;
use super::wiring::{self, Wire};
use super::{folders, stores};
use crate::error::Error;
use crate::guest::{Guest, Services, imports};
use crate::login::Accounts;
use crate::monitor::terminal::Terminal;
use crate::monitor::{Erasures, Monitor};
use crate::policy::{Domain, Policy};

pub(super) struct Core {
    pub(super) engine: Engine,
    pub(super) linker: Linker<Guest>,
    pub(super) services: Arc<Services>,
    pub(super) functions: Functions,
    pub(super) slots: Slots,
    pub(super) grounds: Arc<Grounds>,
    pub(super) backlog: Backlog,
    pub(super) parties: Parties,
    pub(super) accounts: Option<Accounts>,
    /// None if there is no store.
    pub(super) attendance: Option<Arc<Attendance>>,
    pub(super) stop: CancellationToken,
    /// Cancelled with `stop`, or before it. No one-way request waits for its turn after that.
    pub(super) closing: CancellationToken,
    /// The domains that have `start = true`.
    pub(super) commands: TaskTracker,
    /// Numbers domains and connections, none of which a guest sees.
    counter: AtomicU64,
}

/// An activation, and all that it calls, stays with the generation that it began in.
pub(crate) struct Generation {
    pub(crate) policy: Arc<Policy>,
    pub(super) core: Arc<Core>,
    pub(super) monitor: Arc<Monitor>,
    pub(crate) credentials: Credentials,
    members: HashMap<String, Member, DefaultHashBuilder>,
    /// For a command, which outlives its generation.
    pub(super) newest: Arc<Mutex<Weak<Generation>>>,
}

pub(super) struct Member {
    pub(super) running: Arc<Running>,
    /// One for each of its foreign imports.
    pub(super) wires: Vec<Wire>,
    /// How many requests it may run at once. None if no other domain has a route.
    pub(super) share: Option<Arc<Semaphore>>,
}

impl Core {
    pub(super) fn next_number(&self) -> u64 {
        self.counter.fetch_add(1, Relaxed)
    }
}

impl Generation {
    /// Blocks. Nothing is written until every component has loaded.
    pub(super) fn first(
        policy: Arc<Policy>,
        functions: Functions,
        terminal: Terminal,
    ) -> Result<Arc<Self>, Error> {
        policy.hold_assertions()?;
        let services = Arc::new(Services::new(&policy, terminal.clone()));
        services.meet_peers(&policy)?;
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

        services.listen(&policy)?;
        let erasures = Arc::<Erasures>::default();
        let monitor = Monitor::start(policy.clone(), terminal, erasures.clone())?;
        stores::open(&policy, &services, &monitor)?;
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
            credentials,
            members: HashMap::default(),
            newest: Arc::default(),
        };
        first.assemble(Vec::new(), loaded).map(Self::publish)
    }

    /// Blocks. It keeps each domain that `is_same` says is the same as the one that is running,
    /// unless that now depends on other placeholders through its neighbours.
    pub(super) fn next(
        &self,
        policy: Arc<Policy>,
        is_same: impl Fn(&Domain, &Domain) -> bool,
    ) -> Result<Arc<Self>, Error> {
        let core = self.core.clone();
        policy.hold_assertions()?;
        core.functions.check(&policy)?;
        folders::check(&policy)?;
        stores::check(&policy)?;
        core.services.meet_peers(&policy)?;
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

        core.services.listen(&policy)?;
        folders::create(&policy)?;
        let monitor = Arc::new(self.monitor.under(policy.clone()));
        let next = Self {
            policy,
            core,
            monitor,
            credentials,
            members: HashMap::default(),
            newest: self.newest.clone(),
        }
        .assemble(kept, loaded)?;
        // Last, since a migration cannot be taken back.
        stores::open(&next.policy, &next.core.services, &next.monitor)?;
        Ok(next.publish())
    }

    pub(crate) fn monitor(&self) -> &Arc<Monitor> {
        &self.monitor
    }

    pub(super) fn member(&self, name: &str) -> Result<&Member, Error> {
        self.find(name)
            .ok_or_else(|| Error::invalid(format!("there is no domain `{name}`")))
    }

    pub(super) fn find(&self, name: &str) -> Option<&Member> {
        self.members.get(name)
    }

    pub(super) fn domains(&self) -> impl Iterator<Item = &Arc<Running>> {
        self.members.values().map(|member| &member.running)
    }

    pub(super) fn has(&self, running: &Arc<Running>) -> bool {
        self.find(&running.policy.name)
            .is_some_and(|own| Arc::ptr_eq(&own.running, running))
    }

    pub(super) fn make_way_for(&self, new: &Self) {
        self.domains()
            .filter(|running| !new.has(running))
            .for_each(|running| running.retired.cancel());
        self.core.slots.seats.end_idle();
        self.core.services.listen_only_for(&new.policy);
    }

    pub(super) fn tidy(&self) {
        self.core.slots.park_unused();
        let checkpoints = self.domains().flat_map(|domain| &domain.checkpoints);
        checkpoints.for_each(|checkpoints| checkpoints.parking.end_idle());
        self.core.grounds.end_idle();
        self.core.services.post_office.forget_unused();
    }

    fn assemble(mut self, mut all: Vec<Arc<Running>>, loaded: Vec<Loaded>) -> Result<Self, Error> {
        for problem in loaded.iter().filter_map(Loaded::capture_warning) {
            self.monitor.terminal().say(&self.policy.warning(&problem));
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
