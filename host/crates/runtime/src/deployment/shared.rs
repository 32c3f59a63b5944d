//! What all of a host's deployments share, and so what outlasts a reload.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use difc_error::Error;
use difc_login::Accounts;
use difc_monitor::Erasures;
use difc_policy::Settings;
use difc_wasi::{Guest, HostResources};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wasmtime::component::Linker;

use crate::deployment::Deployment;
use crate::deployment::backlog::Backlog;
use crate::deployment::client_limits::ClientLimits;
use crate::deployment::functions::Functions;
use crate::deployment::registration::HostRegistration;
use crate::instance::{InstancePool, ParkingStorage};
use crate::load::Engine;

pub(crate) struct SharedState {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Guest>,
    pub(crate) services: Arc<HostResources>,
    pub(crate) functions: Functions,
    pub(crate) pool: InstancePool,
    pub(crate) storage: Arc<ParkingStorage>,
    pub(crate) backlog: Backlog,
    pub(crate) client_limits: ClientLimits,
    pub(crate) accounts: Option<Accounts>,
    /// None if there is no store.
    pub(crate) registration: Option<Arc<HostRegistration>>,
    /// Notified each time that the host learns of an erasure.
    pub(crate) erased: Notify,
    /// Cancelled when the host shuts down or is dropped.
    pub(crate) stop: CancellationToken,
    /// Cancelled with `stop`, or before it. No one-way request waits for its turn after that.
    pub(crate) closing: CancellationToken,
    /// The tasks that run the domains with `start = true`.
    pub(crate) commands: TaskTracker,
    newest: Mutex<Weak<Deployment>>,
    counter: AtomicU64,
}

impl SharedState {
    /// Registers the host in the store, so it blocks.
    pub(super) fn new(
        settings: &Settings,
        engine: Engine,
        linker: Linker<Guest>,
        services: Arc<HostResources>,
        functions: Functions,
        erasures: &Erasures,
    ) -> Result<Self, Error> {
        let (store, stop) = (services.store.get(), CancellationToken::new());
        let registration = store.map(|store| HostRegistration::join(store.clone(), erasures));
        let storage = ParkingStorage::new(settings.parked_memory, &settings.store_file);
        Ok(Self {
            registration: registration.transpose()?,
            accounts: store.cloned().map(Accounts::new),
            client_limits: ClientLimits::default(),
            pool: InstancePool::new(settings),
            storage: Arc::new(storage),
            backlog: Backlog::default(),
            erased: Notify::new(),
            closing: stop.child_token(),
            stop,
            commands: TaskTracker::new(),
            newest: Mutex::default(),
            counter: AtomicU64::new(0),
            engine,
            linker,
            services,
            functions,
        })
    }

    /// For background work, which outlasts a reload. None once the host is gone.
    pub(crate) fn newest(&self) -> Option<Arc<Deployment>> {
        self.newest.lock().upgrade()
    }

    pub(super) fn set_newest(&self, deployment: &Arc<Deployment>) {
        *self.newest.lock() = Arc::downgrade(deployment);
    }

    /// A number for a domain or a connection. No guest sees one.
    pub(super) fn next_number(&self) -> u64 {
        self.counter.fetch_add(1, Relaxed)
    }
}
