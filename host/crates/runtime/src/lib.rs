//! Domains, their instances, reuse, limits and calls.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod activation;
mod audit;
mod backlog;
mod builder;
mod call;
mod calls;
mod commands;
mod component;
mod connection;
mod credentials;
mod domain;
mod early_stop;
mod engine;
mod errands;
mod failure;
mod folders;
mod front;
mod functions;
mod generation;
mod imports;
mod instance;
mod key;
mod module;
mod one_way;
mod parking;
mod parties;
mod reading;
mod recovery;
#[cfg(feature = "internals")]
mod rehearsal;
mod reply;
mod request_format;
mod review;
mod saving;
mod seats;
mod slots;
mod startup;
mod stored_request;
mod stores;
mod wiring;
mod work;

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

pub use audit::{AuditEvent, AuditEvents, AuditKind};
pub use builder::HostBuilder;
pub use call::Call;
pub use commands::Ending;
pub use connection::Connection;
pub use failure::Failure;
pub use front::{Cookie, StoreError, now};
pub use functions::Caller;
pub use generation::Generation;
#[cfg(feature = "internals")]
pub use rehearsal::Rehearsal;
pub use review::{Review, review};
pub use stores::migrations_of;

use difc_error::Error;
use difc_policy::{Policy, Table};

use generation::Core;

const TIDY_EVERY: Duration = Duration::from_secs(1);

/// A policy's domains, compiled and ready to run. Clones share them.
///
/// Dropping the last clone stops the domains that have `start = true`.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    core: Arc<Core>,
    current: RwLock<Arc<Generation>>,
    /// Held through a change of domains, which compiles.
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
        Call::new(self.generation(), domain, export)
    }

    /// Adds `[domain.NAME]`, or replaces it.
    ///
    /// Activations that have begun finish with the domains that they began with. The kept instances
    /// of a replaced domain end, and its stored data stays.
    ///
    /// # Errors
    /// If the policy would be refused, or the component does not load. Nothing changes then.
    pub async fn set_domain(&self, name: &str, table: Table) -> Result<(), Error> {
        self.change(name, Some(table)).await
    }

    /// Removes a domain. Its kept instances end, and its stored data stays.
    ///
    /// # Errors
    /// If there is no such domain, or a route or another domain still names it.
    pub async fn remove_domain(&self, name: &str) -> Result<(), Error> {
        self.change(name, None).await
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
        AuditEvents::new(self.generation().audit.listen())
    }

    /// Closes `address` to guests. Give it each address at which the program serves this host's
    /// routes itself, since a guest that reached one could pose as a client.
    pub fn listens_on(&self, address: SocketAddr) {
        self.0.core.services.networks.own_addresses.add(address);
    }

    /// Stops the domains that have `start = true`, waits for the guests that are still running,
    /// and writes out the audit log. One-way requests that have not begun stay in the store.
    pub async fn shut_down(&self) {
        self.0.core.stop.cancel();
        self.0.core.commands.close();
        self.0.core.commands.wait().await;
        self.settle().await;
        self.leave().await;
    }

    /// Leaves the one-way requests that still wait for their turn to the next host.
    pub fn close_backlog(&self) {
        self.0.core.closing.cancel();
    }

    /// Writes out the audit log, and takes the host off the store's list of those that are running.
    async fn leave(&self) {
        let last = self.generation();
        // If the store is down, the next host records the loss.
        let _ = last.give_up_own_messages().await;
        let leave = move || {
            last.audit.flush();
            last.core
                .attendance
                .iter()
                .for_each(|attendance| attendance.leave());
            if let Some(store) = last.core.services.store.get() {
                store.release_host_lock();
            }
        };
        let _ = tokio::task::spawn_blocking(leave).await;
    }

    pub fn generation(&self) -> Arc<Generation> {
        self.0.current.read().clone()
    }

    /// Waits for guests that are still running after their reply.
    pub async fn settle(&self) {
        let tasks = &self.0.core.services.tasks;
        tasks.close();
        tasks.wait().await;
    }

    async fn new(first: Arc<Generation>) -> Result<Self, Error> {
        first.start_commands(None);
        let shared = Shared {
            core: first.core.clone(),
            current: RwLock::new(first),
            changing: Mutex::new(()),
        };
        let host = Self(Arc::new(shared));
        tokio::spawn(keep_tidy(Arc::downgrade(&host.0)));
        if let Some(attendance) = host.0.core.attendance.clone() {
            attendance.watch(Arc::downgrade(&host.0))?;
        }
        if let Some(store) = host.0.core.services.store.get() {
            recovery::Recovery::start(store.clone(), &host.0).await;
        }
        Ok(host)
    }

    async fn change(&self, name: &str, table: Option<Table>) -> Result<(), Error> {
        let name = name.to_owned();
        self.replace(move |old| {
            if table.is_none() {
                old.member(&name)?;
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
        next: impl FnOnce(&Generation) -> Result<Arc<Generation>, Error> + Send + 'static,
    ) -> Result<(), Error> {
        let host = self.clone();
        let change = move || {
            let _one_at_a_time = host.0.changing.lock();
            let old = host.generation();
            let new = next(&old).inspect_err(|_| {
                old.core
                    .services
                    .networks
                    .close_listeners_not_in(&old.policy)
            })?;
            *host.0.current.write() = new.clone();
            old.make_way_for(&new);
            new.start_commands(Some(&old));
            Ok(())
        };
        difc_system::threads::load(change).await?
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.core.stop.cancel();
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

async fn keep_tidy(host: Weak<Shared>) {
    loop {
        tokio::time::sleep(TIDY_EVERY).await;
        let Some(host) = host.upgrade().map(Host) else {
            return;
        };
        let generation = host.generation();
        drop(host);
        let _ = tokio::task::spawn_blocking(move || generation.tidy()).await;
    }
}
