//! A one-way request's entry in the store, which follows its guest's label until the guest ends.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use difc_monitor::{CutOnRelabel, LabelTracker, Subject};
use difc_policy::Domain;
use difc_store::{ClaimedEntry, Store, StoreError};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::deployment::Deployment;

const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(crate) struct StoredRequest {
    store: Arc<Store>,
    subject: Arc<Subject>,
    entry: Mutex<ClaimedEntry>,
    /// Where the entry may be instead, after a move that the store did not confirm.
    unconfirmed: Mutex<Vec<ClaimedEntry>>,
    /// Whether another host left it.
    is_taken_over: bool,
    has_begun: AtomicBool,
    deadline: OnceLock<Instant>,
    pub(crate) closing: CancellationToken,
}

impl StoredRequest {
    pub(crate) fn new(
        store: Arc<Store>,
        entry: ClaimedEntry,
        subject: &Arc<Subject>,
        closing: &CancellationToken,
    ) -> Self {
        Self {
            store,
            subject: subject.clone(),
            entry: Mutex::new(entry),
            unconfirmed: Mutex::default(),
            is_taken_over: false,
            has_begun: AtomicBool::new(false),
            deadline: OnceLock::new(),
            closing: closing.clone(),
        }
    }

    pub(crate) fn taken_over(self) -> Self {
        Self {
            is_taken_over: true,
            ..self
        }
    }

    /// The guest's subject, if it may start. While the request waited it may have been erased, its user
    /// may have lost a right, or it may have gone to another host while this one was cut off.
    pub(crate) async fn begin(
        &self,
        deployment: &Deployment,
        route: usize,
        domain: &Arc<Domain>,
    ) -> Option<Arc<Subject>> {
        let (before, monitor) = (self.subject.bindings(), deployment.monitor());
        let with_rights = || async {
            let mut client = before.clone();
            deployment.attach_rights(&mut client).await.map(|()| client)
        };
        let client = self.retry(with_rights).await?;
        self.has_begun.store(true, SeqCst);
        let is_ours = self.retry(|| self.confirm()).await == Some(true);
        self.has_begun.store(is_ours, SeqCst);
        if !is_ours || before.rights().is_none() || monitor.still_holds(before, &client) {
            return is_ours.then(|| self.subject.clone());
        }
        let (route, label) = (deployment.policy.routes.get(route)?, self.subject.label());
        monitor.resume(route, domain, client, label).or_else(|| {
            let summary =
                "dropped a one-way request: its user lost the right to send it while it waited";
            deployment
                .audit
                .report_unfinished(&domain.name, summary, label, label);
            None
        })
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.has_begun.load(SeqCst)
    }

    /// From now on, each rise is stored before the guest has it.
    pub(crate) fn follow(self: &Arc<Self>, tracker: &LabelTracker, deadline: Instant) {
        let _ = self.deadline.set(deadline);
        tracker.register(Arc::clone(self), &self.subject);
    }

    pub(crate) async fn remove(&self) {
        let mut entries = self.unconfirmed.lock().clone();
        entries.push(self.entry.lock().clone());
        for entry in entries {
            self.retry(|| self.store.remove_claimed(entry.clone()))
                .await;
        }
    }

    /// A run is counted before it begins, in case it is what ends the host.
    async fn confirm(&self) -> Result<bool, StoreError> {
        let entry = self.entry.lock().clone();
        if !self.is_taken_over {
            return self.store.has_claimed(entry).await;
        }
        let mut counted = entry.clone();
        counted.reruns += 1;
        let (to, since) = (counted.clone(), self.subject.store_request().since());
        let count = move |store: &Store| store.move_claimed(entry, to, since);
        let is_ours = self.store.on_worker(count).await?;
        *self.entry.lock() = counted;
        Ok(is_ours)
    }

    /// Tries until the store answers, or the host is stopping.
    async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        loop {
            let is_last = self.closing.is_cancelled();
            match attempt().await {
                Ok(outcome) => return Some(outcome),
                Err(error) => report(&self.subject, &error),
            }
            if is_last {
                return None;
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}

impl CutOnRelabel for StoredRequest {
    /// While the store is down the guest waits here, until its time limit ends it.
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let mut entry = self.entry.lock();
        if subject.label().flows_to(&entry.label) {
            return;
        }
        let from = entry.clone();
        entry.label = from.label.join(subject.label());
        let (to, since) = (&*entry, subject.store_request().since());
        let has_moved = difc_system::threads::block(|| {
            while let Err(error) = self.store.move_claimed(from.clone(), to.clone(), since) {
                report(subject, &error);
                if self.deadline.get().is_none_or(|end| Instant::now() >= *end) {
                    return false;
                }
                std::thread::sleep(RETRY_AFTER);
            }
            true
        });
        if has_moved != Some(true) {
            self.unconfirmed.lock().push(from);
        }
    }
}

fn report(subject: &Subject, error: &StoreError) {
    subject.failed(&format!("could not use the store: {error}"), "");
}
