//! What a program that embeds the host sees.

mod audit;
mod builder;
mod call;
#[cfg(feature = "internals")]
mod test_instance;

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use difc_error::Error;
use difc_policy::{Policy, Table};
use parking_lot::{Mutex, RwLock};

pub use audit::{AuditEvent, AuditEvents, AuditKind};
pub use builder::HostBuilder;
pub use call::Call;
#[cfg(feature = "internals")]
pub use test_instance::TestInstance;

use crate::deployment::{Deployment, SharedState};
use crate::one_way::recovery::Recovery;

const EVICT_EVERY: Duration = Duration::from_secs(1);

/// A policy's domains, compiled and ready to run. Clones share them.
///
/// Dropping the last clone stops the domains that have `start = true`.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    shared: Arc<SharedState>,
    current: RwLock<Arc<Deployment>>,
    /// Held while the next deployment is made, which may take long.
    changing: Mutex<()>,
}

impl Host {
    /// As [`HostBuilder::start`], with no functions.
    ///
    /// # Errors
    /// If a component, a folder or a credential is missing or wrong, or a file cannot be opened.
    pub async fn start(policy: Policy) -> Result<Self, Error> {
        Self::builder(policy).start().await
    }

    /// Prepares a host that offers functions of the program's own, or has its own terminal.
    pub fn builder(policy: Policy) -> HostBuilder {
        HostBuilder::new(policy)
    }

    /// Prepares a call to one of a domain's exports: `function`, or `interface#function`.
    pub fn call(&self, domain: &str, export: &str) -> Call {
        Call::new(self.deployment(), domain, export)
    }

    /// Adds `[domain.NAME]`, or replaces it.
    ///
    /// Activations that have begun finish with the domains that they began with. The kept instances
    /// of a replaced domain end, and its stored data stays.
    ///
    /// # Errors
    /// If the policy would be refused, or the component does not load. Nothing changes then.
    pub async fn set_domain(&self, name: &str, table: Table) -> Result<(), Error> {
        self.edit_domain(name, Some(table)).await
    }

    /// Removes a domain. Its kept instances end, and its stored data stays.
    ///
    /// # Errors
    /// If there is no such domain, or a route or another domain still names it.
    pub async fn remove_domain(&self, name: &str) -> Result<(), Error> {
        self.edit_domain(name, None).await
    }

    /// Replaces the whole policy, and reads its components, migrations and certificate again.
    ///
    /// Activations that have begun finish under the old one. A domain keeps its instances only if
    /// its table, its grants and its component are unchanged.
    ///
    /// # Errors
    /// As [`HostBuilder::start`], or if a key that takes a restart has changed. The old policy stays then.
    pub async fn reload(&self, policy: Policy) -> Result<(), Error> {
        self.replace(|old| {
            let unchanged = policy.unchanged_since(&old.policy)?;
            let new = old.next(Arc::new(policy), |new, old| {
                unchanged.contains(&new.name) && new.has_same_files(old)
            })?;
            old.audit.terminal().forget_announced();
            Ok(new)
        })
        .await
    }

    /// Each denial, failure and use of privilege from now on.
    pub fn audit_events(&self) -> AuditEvents {
        AuditEvents::new(self.deployment().audit.listen())
    }

    /// Closes `address` to guests. Give it each address at which the program serves this host's
    /// routes itself, since a guest that reached one could pose as a client.
    pub fn listens_on(&self, address: SocketAddr) {
        self.0.shared.services.networks.own_addresses.add(address);
    }

    /// Stops the domains that have `start = true`, waits for the guests that are still running,
    /// and writes out the audit log. One-way requests that have not begun stay in the store.
    pub async fn shut_down(&self) {
        self.0.shared.stop.cancel();
        self.0.shared.commands.close();
        self.0.shared.commands.wait().await;
        self.wait_for_guests().await;
        self.leave().await;
    }

    /// Leaves the one-way requests that still wait for their turn to the next host.
    #[doc(hidden)]
    pub fn close_backlog(&self) {
        self.0.shared.closing.cancel();
    }

    /// Writes out the audit log, and takes the host off the store's list of those that are running.
    async fn leave(&self) {
        let last = self.deployment();
        // If the store is down, the next host records the loss.
        let _ = last.give_up_own_messages().await;
        let leave = move || {
            last.audit.flush();
            last.shared.services.output.get().inspect(|log| log.flush());
            last.shared
                .registration
                .iter()
                .for_each(|registration| registration.leave());
            if let Some(store) = last.store() {
                store.release_host_lock();
            }
        };
        let _ = tokio::task::spawn_blocking(leave).await;
    }

    #[doc(hidden)]
    pub fn deployment(&self) -> Arc<Deployment> {
        self.0.current.read().clone()
    }

    /// Waits for guests that are still running after their reply.
    #[doc(hidden)]
    pub async fn wait_for_guests(&self) {
        let tasks = &self.0.shared.services.tasks;
        tasks.close();
        tasks.wait().await;
    }

    async fn new(first: Arc<Deployment>) -> Result<Self, Error> {
        first.start_commands(None);
        let shared = first.shared.clone();
        let host = Self(Arc::new(Inner {
            shared: shared.clone(),
            current: RwLock::new(first),
            changing: Mutex::new(()),
        }));
        tokio::spawn(keep_evicting(Arc::downgrade(&shared)));
        if !host.deployment().policy.is_narrowed {
            tokio::spawn(crate::schedules::keep_running(shared.clone()));
        }
        if let Some(registration) = shared.registration.clone() {
            registration.watch(Arc::downgrade(&shared))?;
        }
        if let Some(store) = shared.services.store.get() {
            Recovery::start(store.clone(), shared.clone()).await;
        }
        Ok(host)
    }

    /// A reload waits for this, since requests that wait for a domain stay with this deployment.
    fn load_rest(&self) -> Result<(), Error> {
        let (host, runtime, first) = (
            self.clone(),
            tokio::runtime::Handle::current(),
            self.deployment(),
        );
        let (_, left @ 1..) = first.unready_domains() else {
            return Ok(());
        };
        difc_system::threads::spawn("load", move || {
            let (_entered, _one_at_a_time) = (runtime.enter(), host.0.changing.lock());
            (first.audit.terminal()).say(&format!("Loading {left} more domains"));
            first.load_while(|| true);
            (first.audit.terminal()).say("Finished loading");
        })
    }

    async fn edit_domain(&self, name: &str, table: Option<Table>) -> Result<(), Error> {
        let name = name.to_owned();
        self.replace(move |old| {
            if table.is_none() {
                old.require(&name)?;
            }
            old.next(
                Arc::new(old.policy.with_domain(&name, table)?),
                |domain, _| domain.name != name,
            )
        })
        .await
    }

    async fn replace(
        &self,
        next: impl FnOnce(&Deployment) -> Result<Arc<Deployment>, Error> + Send + 'static,
    ) -> Result<(), Error> {
        let host = self.clone();
        let change = move || {
            let _one_at_a_time = host.0.changing.lock();
            let old = host.deployment();
            let new = next(&old).inspect_err(|_| {
                old.shared
                    .services
                    .networks
                    .close_listeners_not_in(&old.policy)
            })?;
            *host.0.current.write() = new.clone();
            old.retire_for(&new);
            new.start_commands(Some(&old));
            Ok(())
        };
        difc_system::threads::load(change).await?
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.shared.stop.cancel();
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

async fn keep_evicting(shared: Weak<SharedState>) {
    loop {
        tokio::time::sleep(EVICT_EVERY).await;
        let Some(deployment) = shared.upgrade().and_then(|shared| shared.newest()) else {
            return;
        };
        let _ = tokio::task::spawn_blocking(move || deployment.evict_idle()).await;
    }
}
