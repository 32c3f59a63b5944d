//! Doing what `difc-host data` asks of a running host: counting and ending what it keeps under a tag.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use difc_error::Error;
use difc_label::TagSet;
use difc_monitor::Erasures;
use difc_store::{AdminRequest, AdminRequestKind, Store, StoreError};

use crate::key::Key;
use crate::{Generation, Shared};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// For logins and cookies that have expired.
const SWEEP_EVERY: Duration = Duration::from_hours(1);
/// If an erasure never ends, its tags can be used again after this long.
const LONGEST_CLOSURE: Duration = Duration::from_hours(1);

/// A host's place in the store's list of those that are running.
pub(crate) struct Attendance {
    store: Arc<Store>,
    /// Held through each look at the store. False once the host has left.
    is_present: parking_lot::Mutex<bool>,
}

impl Attendance {
    /// Blocks.
    pub(crate) fn join(store: Arc<Store>, erasures: &Erasures) -> Result<Arc<Self>, StoreError> {
        store
            .admin_requests_after(0)?
            .iter()
            .for_each(|request| hear(erasures, request));
        store.hold_host_lock()?;
        store.answer_admin_requests(store.host(), erasures.heard(), 0)?;
        Ok(Arc::new(Self {
            store,
            is_present: true.into(),
        }))
    }

    pub(crate) fn watch(self: Arc<Self>, host: Weak<Shared>) -> Result<(), Error> {
        difc_system::threads::spawn("errands", move || {
            let (mut unsaid, mut swept) = (None, Instant::now());
            while let Some(generation) = host.upgrade().map(|host| host.current.read().clone()) {
                // While the store is down, guests' own failures say so.
                let _ = self.look(&generation, &mut unsaid);
                drop(generation);
                if swept.elapsed() > SWEEP_EVERY {
                    let store = self.store.clone();
                    let _ =
                        difc_system::threads::spawn("sweep", move || drop(store.remove_expired()));
                    swept = Instant::now();
                }
                std::thread::sleep(LOOK_EVERY);
            }
            self.leave();
        })
    }

    /// Blocks.
    pub(crate) fn leave(&self) {
        if std::mem::take(&mut *self.is_present.lock()) {
            let _ = self.store.forget_host(self.store.host());
        }
    }

    /// `unsaid` is the count of the last admin request, until the store has it.
    fn look(&self, generation: &Generation, unsaid: &mut Option<usize>) -> Result<(), StoreError> {
        let (erasures, is_present) = (&generation.monitor.erasures, self.is_present.lock());
        if *is_present {
            self.store.hold_host_lock()?;
        }
        for request in self.store.admin_requests_after(erasures.heard())? {
            let kept = generation.kept_under(&request.tags)?;
            *unsaid = Some(kept.len());
            hear(erasures, &request);
            generation.core.erased.notify_waiters();
            if request.kind != AdminRequestKind::Count {
                generation.erase(&request.tags);
            }
            if request.kind == AdminRequestKind::EndErasure {
                generation.audit.erase_text(&request.tags);
            }
        }
        if let Some(instances) = unsaid.filter(|_| *is_present) {
            self.store
                .answer_admin_requests(self.store.host(), erasures.heard(), instances)?;
        }
        *unsaid = None;
        Ok(())
    }
}

fn hear(erasures: &Erasures, request: &AdminRequest) {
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

impl Generation {
    /// Live instances, parked ones and checkpoints.
    fn kept_under(&self, tags: &TagSet) -> Result<Vec<Key>, StoreError> {
        let mut keys = self.core.slots.seats.keys();
        self.domains()
            .flat_map(|domain| &domain.checkpoints)
            .for_each(|checkpoints| keys.extend(checkpoints.parking.keys()));
        keys.extend(self.core.grounds.spilled_keys()?);
        keys.retain(|key| key.label().is_none_or(|label| label.is_under(tags)));
        Ok(keys)
    }

    fn erase(&self, tags: &TagSet) {
        for key in self.kept_under(tags).unwrap_or_default() {
            self.core.slots.seats.forget(&key);
            self.domains()
                .flat_map(|domain| &domain.checkpoints)
                .for_each(|checkpoints| drop(checkpoints.parking.take(&key)));
        }
        self.core.services.mailboxes.erase(tags);
        self.core
            .services
            .databases
            .read()
            .values()
            .for_each(|database| database.forget());
    }
}
