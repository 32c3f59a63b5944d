//! The instances that are kept live between activations, and the queue for each (rules 10 and 11).

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_wasi::CheckpointRequest;
use hashlink::{DefaultHashBuilder, LinkedHashMap};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::activation::Lobby;
use crate::instance::Instance;
use crate::instance::key::Key;

#[derive(Default)]
pub(crate) struct KeptInstances(Mutex<State>);

#[derive(Default)]
struct State {
    /// A key has a queue only while an activation uses its instance or waits for it.
    queues: HashMap<Key, Queue, DefaultHashBuilder>,
    /// The instances that may be parked. The one that has been idle longest comes first.
    warm: LinkedHashMap<Key, KeptInstance>,
    /// The instances that cannot be parked.
    pinned: HashMap<Key, KeptInstance>,
}

struct Queue {
    turn: Arc<Semaphore>,
    reservations: usize,
    lobby: Option<Arc<Lobby>>,
}

/// An instance between two activations, which the monitor has allowed to serve another (rule 11).
pub(crate) struct KeptInstance {
    pub(super) instance: Box<Instance>,
    pub(super) since: Instant,
}

/// An activation's entry in the queue for one key's instance, which lasts until it ends.
pub(crate) struct Reservation<'a> {
    kept: &'a KeptInstances,
    pub(crate) key: Key,
    turn: Arc<Semaphore>,
}

impl KeptInstances {
    pub(crate) fn reserve(&self, key: Key) -> Reservation<'_> {
        self.join(&mut self.0.lock(), key)
    }

    /// Takes the warm instance that has been idle longest. `should_park` is asked first, with when
    /// that was last used and how many are warm. An activation that wants it waits for the turn.
    pub(crate) fn evict(
        &self,
        should_park: impl Fn(Instant, usize) -> bool,
    ) -> Option<(Reservation<'_>, OwnedSemaphorePermit, KeptInstance)> {
        let mut state = self.0.lock();
        let (_, oldest) = state.warm.front()?;
        should_park(oldest.since, state.warm.len()).then_some(())?;
        let key = state
            .warm
            .keys()
            .find(|key| !state.queues.contains_key(key))?
            .clone();
        let kept = state.warm.remove(&key)?;
        let reservation = self.join(&mut state, key);
        let turn = reservation.turn.clone().try_acquire_owned();
        drop(state);
        Some((reservation, turn.ok()?, kept))
    }

    /// How many activations use the key's instance, or wait for it.
    pub(crate) fn reservations(&self, key: &Key) -> usize {
        (self.0.lock().queues.get(key)).map_or(0, |queue| queue.reservations)
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        let state = self.0.lock();
        state
            .warm
            .keys()
            .chain(state.pinned.keys())
            .cloned()
            .collect()
    }

    pub(crate) fn forget(&self, key: &Key) {
        let _dropped_after_the_lock = self.0.lock().remove(key);
    }

    /// Ends the instances that are idle, or whose domain is gone.
    pub(crate) fn end_idle(&self) {
        let mut state = self.0.lock();
        let mut stale: Vec<_> = state
            .pinned
            .extract_if(|_, kept| kept.is_stale())
            .map(|(_, kept)| kept)
            .collect();
        let warm = state.warm.iter().filter(|(_, kept)| kept.is_stale());
        for key in warm.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            stale.extend(state.warm.remove(&key));
        }
        // An instance is dropped after the lock.
        drop(state);
    }

    fn join(&self, state: &mut State, key: Key) -> Reservation<'_> {
        let queue = state.queues.entry(key.clone()).or_insert_with(|| Queue {
            turn: Arc::new(Semaphore::new(1)),
            reservations: 0,
            lobby: None,
        });
        queue.reservations += 1;
        let turn = queue.turn.clone();
        Reservation {
            kept: self,
            key,
            turn,
        }
    }
}

impl State {
    fn remove(&mut self, key: &Key) -> Option<KeptInstance> {
        self.warm.remove(key).or_else(|| self.pinned.remove(key))
    }
}

impl KeptInstance {
    pub(crate) fn if_allowed(mut instance: Box<Instance>) -> Option<Self> {
        if instance.guest().has_calls_under_way() {
            return None;
        }
        let since = instance.guest().subject().keep().map(|_| Instant::now())?;
        Some(Self { instance, since })
    }

    /// Returns whether a checkpoint was taken, which spends the instance and parks it under `key`.
    pub(crate) fn take_checkpoint_if_asked(&mut self, key: Option<&Key>) -> bool {
        let request = &mut self.instance.guest().checkpoint;
        if *request != CheckpointRequest::Made {
            return false;
        }
        *request = CheckpointRequest::NotMade;
        self.instance.take_checkpoint(key)
    }

    /// Parking empties the heap of GC objects and exceptions, and a guest can measure that heap against
    /// its memory limit. So an instance that has one is parked every time, and not when traffic at other
    /// labels decides (rule 11). Returns whether it was.
    pub(crate) fn park_if_it_has_a_heap(&mut self, key: &Key) -> bool {
        self.instance.store.gc_heap_capacity() > 0
            && self.can_be_parked()
            && self.instance.park(key, self.since)
    }

    pub(crate) fn can_be_parked(&self) -> bool {
        self.instance.domain.checkpoints.is_some()
    }

    fn is_stale(&self) -> bool {
        self.is_idle() || self.instance.domain.retired.is_cancelled()
    }

    fn is_idle(&self) -> bool {
        let idle = self.instance.domain.policy.idle;
        idle.is_some_and(|idle| self.since.elapsed() >= idle)
    }
}

impl Reservation<'_> {
    pub(crate) async fn turn(&self, timeout: Duration) -> Option<OwnedSemaphorePermit> {
        crate::instance::pool::acquire(&self.turn, 1, timeout).await
    }

    pub(crate) fn lobby(&self) -> Arc<Lobby> {
        let mut state = self.kept.0.lock();
        let queue = state.queues.get_mut(&self.key);
        queue.map_or_else(Arc::default, |own| {
            own.lobby.get_or_insert_default().clone()
        })
    }

    pub(crate) fn take(&self, _turn: &OwnedSemaphorePermit) -> Option<Box<Instance>> {
        let kept = self.kept.0.lock().remove(&self.key)?;
        (!kept.is_idle()).then_some(kept.instance)
    }

    pub(crate) fn keep(&self, _turn: difc_monitor::Turn, kept: KeptInstance, may_park: bool) {
        let mut state = self.kept.0.lock();
        match may_park {
            true => state.warm.insert(self.key.clone(), kept),
            false => state.pinned.insert(self.key.clone(), kept),
        };
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let queues = &mut self.kept.0.lock().queues;
        match queues.get_mut(&self.key) {
            Some(queue) if queue.reservations > 1 => queue.reservations -= 1,
            _ => drop(queues.remove(&self.key)),
        }
    }
}
