//! Room in the pool of instances, and parking those that are not in use to make it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_policy::Settings;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::domain::Running;
use crate::seats::Seats;

/// An instance that is not used for this long is parked, even with room to spare.
const WARM_FOR: Duration = Duration::from_secs(5);

pub(crate) struct Slots {
    pub(crate) seats: Seats,
    all: Arc<Semaphore>,
    /// Kept instances that cannot be parked may not take all the room.
    for_pinned: Arc<Semaphore>,
    /// Places to wait for room.
    queue: Semaphore,
    max_warm: usize,
    patience: Duration,
}

/// One instance's room.
pub(crate) struct Room {
    _slots: OwnedSemaphorePermit,
    _pin: Option<OwnedSemaphorePermit>,
}

impl Slots {
    pub(crate) fn new(settings: &Settings) -> Self {
        let count = settings.max_instances as usize;
        Self {
            seats: Seats::default(),
            all: Arc::new(Semaphore::new(count)),
            for_pinned: Arc::new(Semaphore::new((count * 3 / 4).max(1))),
            queue: Semaphore::new((count * 4).max(1024)),
            max_warm: settings.warm_instances,
            patience: settings.queue_timeout,
        }
    }

    pub(crate) async fn room_for(&self, domain: &Running, is_kept: bool) -> Option<Room> {
        let _pin = match is_kept && domain.checkpoints.is_none() {
            true => Some(acquire(&self.for_pinned, domain.slots, self.patience).await?),
            false => None,
        };
        self.park_while(|_, _| self.all.available_permits() < domain.slots as usize);
        let _queued = match self.all.available_permits() < domain.slots as usize {
            true => Some(self.queue.try_acquire().ok()?),
            false => None,
        };
        let _slots = acquire(&self.all, domain.slots, self.patience).await?;
        Some(Room { _slots, _pin })
    }

    pub(crate) fn free(&self) -> usize {
        self.all.available_permits()
    }

    /// Call it after keeping an instance: a request may be waiting for its room.
    pub(crate) fn park_surplus(&self) {
        self.park_while(|_, warm| warm > self.max_warm || self.all.available_permits() == 0);
    }

    pub(crate) fn park_unused(&self) {
        self.park_while(|since, _| since.elapsed() >= WARM_FOR);
        self.park_surplus();
        self.seats.end_idle();
    }

    fn park_while(&self, should_go: impl Fn(Instant, usize) -> bool) {
        while let Some((claim, turn, mut kept)) = self.seats.evict(&should_go) {
            if !kept.instance.park(&claim.key, kept.since) {
                claim.keep(Box::new(turn), kept, false);
            }
        }
    }
}

pub(crate) async fn acquire(
    semaphore: &Arc<Semaphore>,
    count: u32,
    patience: Duration,
) -> Option<OwnedSemaphorePermit> {
    match semaphore.clone().try_acquire_many_owned(count) {
        Ok(permit) => Some(permit),
        Err(_) => {
            let queued = semaphore.clone().acquire_many_owned(count);
            // Boxed, or every activation's future would carry room for it.
            Box::pin(tokio::time::timeout(patience, queued))
                .await
                .ok()?
                .ok()
        }
    }
}
