//! A running host's entry in the store, through which `difc-host data` has it count and end what
//! it keeps under a tag.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use difc_error::Error;
use difc_label::TagSet;
use difc_monitor::Erasures;
use difc_store::{AdminRequest, AdminRequestKind, Store, StoreError};

use crate::deployment::Deployment;
use crate::deployment::shared::SharedState;
use crate::instance::Key;
use crate::load::LocalState;

const POLL_EVERY: Duration = Duration::from_millis(200);
/// How often expired logins and cookies are removed.
const SWEEP_EVERY: Duration = Duration::from_hours(1);
/// If an erasure never ends, its tags can be used again after this long.
const LONGEST_CLOSURE: Duration = Duration::from_hours(1);

pub(crate) struct HostRegistration {
    store: Arc<Store>,
    /// Locked during each poll of the store. False once the host has left.
    is_registered: parking_lot::Mutex<bool>,
}

impl HostRegistration {
    /// Blocks.
    pub(crate) fn join(store: Arc<Store>, erasures: &Erasures) -> Result<Arc<Self>, StoreError> {
        store
            .admin_requests_after(0)?
            .iter()
            .for_each(|request| note_request(erasures, request));
        store.hold_host_lock()?;
        store.answer_admin_requests(store.host(), erasures.heard(), 0)?;
        Ok(Arc::new(Self {
            store,
            is_registered: true.into(),
        }))
    }

    /// Polls the store on a thread of its own, until the host is gone.
    pub(crate) fn watch(self: Arc<Self>, shared: Weak<SharedState>) -> Result<(), Error> {
        difc_system::threads::spawn("admin", move || {
            let (mut unreported, mut swept) = (None, Instant::now());
            while let Some(deployment) = shared.upgrade().and_then(|shared| shared.newest()) {
                // While the store is down, guests' own failures say so.
                let _ = self.poll(&deployment, &mut unreported);
                drop(deployment);
                self.store.watch_disk();
                if swept.elapsed() > SWEEP_EVERY {
                    let store = self.store.clone();
                    let _ =
                        difc_system::threads::spawn("sweep", move || drop(store.remove_expired()));
                    swept = Instant::now();
                }
                std::thread::sleep(POLL_EVERY);
            }
            self.leave();
        })
    }

    /// Blocks.
    pub(crate) fn leave(&self) {
        if std::mem::take(&mut *self.is_registered.lock()) {
            let _ = self.store.forget_host(self.store.host());
        }
    }

    /// `unreported` is the count of the last admin request, until the store has it.
    fn poll(
        &self,
        deployment: &Deployment,
        unreported: &mut Option<usize>,
    ) -> Result<(), StoreError> {
        let (erasures, is_registered) = (&deployment.monitor.erasures, self.is_registered.lock());
        if *is_registered && self.store.hold_host_lock()? {
            let compiled = deployment.domains().map(|ready| &ready.compiled);
            LocalState::of(&deployment.policy, compiled)
                .warn_if_split(&self.store, deployment.audit.terminal());
        }
        for request in self.store.admin_requests_after(erasures.heard())? {
            let kept = deployment.kept_under(&request.tags)?;
            *unreported = Some(kept.len());
            note_request(erasures, &request);
            deployment.shared.erased.notify_waiters();
            if request.kind != AdminRequestKind::Count {
                deployment.erase(&request.tags);
            }
            if request.kind == AdminRequestKind::EndErasure {
                deployment.audit.erase_text(&request.tags);
            }
        }
        if let Some(instances) = unreported.filter(|_| *is_registered) {
            self.store
                .answer_admin_requests(self.store.host(), erasures.heard(), instances)?;
        }
        *unreported = None;
        Ok(())
    }
}

fn note_request(erasures: &Erasures, request: &AdminRequest) {
    match request.kind {
        AdminRequestKind::Count => erasures.hear(request.number, &TagSet::default(), None),
        AdminRequestKind::BeginErasure => erasures.hear(
            request.number,
            &request.tags,
            Some(Instant::now() + LONGEST_CLOSURE.saturating_sub(request.age)),
        ),
        AdminRequestKind::EndErasure => erasures.hear(request.number, &request.tags, None),
    }
}

impl Deployment {
    /// The keys of the live instances, parked instances and checkpoints under `tags`.
    fn kept_under(&self, tags: &TagSet) -> Result<Vec<Key>, StoreError> {
        let mut keys = self.shared.pool.kept.keys();
        keys.extend(self.parked().flat_map(|parked| parked.keys()));
        keys.extend(self.shared.storage.spilled_keys()?);
        keys.retain(|key| key.label().is_none_or(|label| label.is_under(tags)));
        Ok(keys)
    }

    fn erase(&self, tags: &TagSet) {
        for key in self.kept_under(tags).unwrap_or_default() {
            self.shared.pool.kept.forget(&key);
            self.parked().for_each(|parked| drop(parked.take(&key)));
        }
        self.shared.services.mailboxes.erase(tags);
        if let Some(Err(cause)) = self.shared.services.output.get().map(|log| log.erase(tags)) {
            (self.audit.terminal()).warn(&format!("cannot erase guests' output: {cause}"));
        }
        let databases: Vec<_> = (self.shared.services.databases.read().values().cloned()).collect();
        for cause in databases
            .iter()
            .filter_map(|database| database.forget(tags).err())
        {
            (self.audit.terminal()).warn(&format!("cannot clear a database's cache: {cause}"));
        }
    }
}
