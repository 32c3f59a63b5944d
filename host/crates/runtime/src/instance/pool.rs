//! The slots of `max_instances`, and `max_memory`. When either runs short, kept instances that are not in use are parked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_monitor::Subject;
use difc_policy::Settings;
use difc_resources::host_memory::{HostMemory, MemoryShare};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::instance::domain::ReadyDomain;
use crate::instance::kept::KeptInstances;

/// An instance that is not used for this long is parked, even with room to spare.
const WARM_FOR: Duration = Duration::from_secs(5);
const LOOK_FOR_MEMORY_EVERY: Duration = Duration::from_millis(10);

pub(crate) struct InstancePool {
    pub(crate) kept: KeptInstances,
    pub(crate) memory: Arc<HostMemory>,
    all: Arc<Semaphore>,
    /// Kept instances that cannot be parked may not take all the slots.
    for_pinned: Arc<Semaphore>,
    /// Bounds how many activations wait for a slot.
    queue: Semaphore,
    max_warm: usize,
    timeout: Duration,
}

/// The slots that one instance holds.
pub(crate) struct PoolSlots {
    _slots: OwnedSemaphorePermit,
    _pin: Option<OwnedSemaphorePermit>,
}

impl InstancePool {
    pub(crate) fn new(settings: &Settings) -> Self {
        let count = settings.max_instances as usize;
        Self {
            kept: KeptInstances::default(),
            memory: Arc::new(HostMemory::new(settings.max_memory)),
            all: Arc::new(Semaphore::new(count)),
            for_pinned: Arc::new(Semaphore::new((count * 3 / 4).max(1))),
            queue: Semaphore::new((count * 4).max(1024)),
            max_warm: settings.warm_instances,
            timeout: settings.queue_timeout,
        }
    }

    pub(crate) async fn slots_for(&self, domain: &ReadyDomain, is_kept: bool) -> Option<PoolSlots> {
        let _pin = match is_kept && domain.checkpoints.is_none() {
            true => Some(acquire(&self.for_pinned, domain.compiled.slots, self.timeout).await?),
            false => None,
        };
        self.park_while(|_, _| self.all.available_permits() < domain.compiled.slots as usize);
        let _queued = match self.all.available_permits() < domain.compiled.slots as usize {
            true => Some(self.queue.try_acquire().ok()?),
            false => None,
        };
        let _slots = acquire(&self.all, domain.compiled.slots, self.timeout).await?;
        Some(PoolSlots { _slots, _pin })
    }

    /// None if there is no room for `subject`'s client within the time that a request may wait.
    pub(crate) async fn memory_for(&self, subject: &Subject) -> Option<MemoryShare> {
        let (limit, cause) = (subject.domain().limits.memory, &subject.cause);
        let admit = || self.memory.admit(subject.tenant(), limit, cause.depth == 0);
        if let Some(share) = admit() {
            return Some(share);
        }
        let wait = async {
            loop {
                self.park_while(|_, _| admit().is_none());
                match admit() {
                    Some(share) => return share,
                    None => tokio::time::sleep(LOOK_FOR_MEMORY_EVERY).await,
                }
            }
        };
        // Boxed, or every activation's future would carry room for it.
        Box::pin(tokio::time::timeout(self.timeout, wait))
            .await
            .ok()
    }

    pub(crate) fn free(&self) -> usize {
        self.all.available_permits()
    }

    /// Call this after keeping an instance, since a request may be waiting for its slots.
    pub(crate) fn park_surplus(&self) {
        self.park_while(|_, warm| {
            warm > self.max_warm || self.all.available_permits() == 0 || self.memory.is_half_used()
        });
    }

    pub(crate) fn park_unused(&self) {
        self.park_while(|since, _| since.elapsed() >= WARM_FOR);
        self.park_surplus();
        self.kept.end_idle();
    }

    fn park_while(&self, should_park: impl Fn(Instant, usize) -> bool) {
        while let Some((reservation, turn, mut kept)) = self.kept.evict(&should_park) {
            if !kept.instance.park(&reservation.key, kept.since) {
                reservation.keep(Box::new(turn), kept, false);
            }
        }
    }
}

/// None if `timeout` passes first.
pub(crate) async fn acquire(
    semaphore: &Arc<Semaphore>,
    count: u32,
    timeout: Duration,
) -> Option<OwnedSemaphorePermit> {
    match semaphore.clone().try_acquire_many_owned(count) {
        Ok(permit) => Some(permit),
        Err(_) => {
            let queued = semaphore.clone().acquire_many_owned(count);
            // Boxed, or every activation's future would carry room for it.
            Box::pin(tokio::time::timeout(timeout, queued))
                .await
                .ok()?
                .ok()
        }
    }
}
