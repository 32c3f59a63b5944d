//! Kept instances that are live, and whose turn it is to use one (rules 10 and 11).

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashlink::{DefaultHashBuilder, LinkedHashMap};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::instance::Instance;
use crate::key::Key;

#[derive(Default)]
pub(crate) struct Seats(Mutex<State>);

#[derive(Default)]
struct State {
    /// Only for keys that somebody is using or waiting for.
    queues: HashMap<Key, Queue, DefaultHashBuilder>,
    /// May be parked. The one that has waited longest comes first.
    warm: LinkedHashMap<Key, Kept>,
    /// Cannot be parked.
    pinned: HashMap<Key, Kept>,
}

struct Queue {
    turn: Arc<Semaphore>,
    claims: usize,
}

pub(crate) struct Kept {
    pub(crate) instance: Box<Instance>,
    pub(crate) since: Instant,
}

/// A hold on one key's seat, from joining its queue to the end.
pub(crate) struct Claim<'a> {
    seats: &'a Seats,
    pub(crate) key: Key,
    turn: Arc<Semaphore>,
}

impl Seats {
    pub(crate) fn claim(&self, key: Key) -> Claim<'_> {
        self.join(&mut self.0.lock(), key)
    }

    /// Takes the warm instance that has waited longest, if `should_go` says so of its wait and of
    /// the number that are warm. Whoever wants it next waits for the turn.
    pub(crate) fn evict(
        &self,
        should_go: impl Fn(Instant, usize) -> bool,
    ) -> Option<(Claim<'_>, OwnedSemaphorePermit, Kept)> {
        let mut state = self.0.lock();
        let (_, oldest) = state.warm.front()?;
        should_go(oldest.since, state.warm.len()).then_some(())?;
        let key = state
            .warm
            .keys()
            .find(|key| !state.queues.contains_key(key))?
            .clone();
        let kept = state.warm.remove(&key)?;
        let claim = self.join(&mut state, key);
        let turn = claim.turn.clone().try_acquire_owned();
        drop(state);
        Some((claim, turn.ok()?, kept))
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

    fn join(&self, state: &mut State, key: Key) -> Claim<'_> {
        let queue = state.queues.entry(key.clone()).or_insert_with(|| Queue {
            turn: Arc::new(Semaphore::new(1)),
            claims: 0,
        });
        queue.claims += 1;
        let turn = queue.turn.clone();
        Claim {
            seats: self,
            key,
            turn,
        }
    }
}

impl State {
    fn remove(&mut self, key: &Key) -> Option<Kept> {
        self.warm.remove(key).or_else(|| self.pinned.remove(key))
    }
}

impl Kept {
    fn is_stale(&self) -> bool {
        self.is_idle() || self.instance.domain().retired.is_cancelled()
    }

    fn is_idle(&self) -> bool {
        let idle = self.instance.domain().policy.idle;
        idle.is_some_and(|idle| self.since.elapsed() >= idle)
    }
}

impl Claim<'_> {
    pub(crate) async fn turn(&self, patience: Duration) -> Option<OwnedSemaphorePermit> {
        super::slots::acquire(&self.turn, 1, patience).await
    }

    pub(crate) fn take(&self, _turn: &OwnedSemaphorePermit) -> Option<Box<Instance>> {
        let kept = self.seats.0.lock().remove(&self.key)?;
        (!kept.is_idle()).then_some(kept.instance)
    }

    pub(crate) fn keep(&self, _turn: difc_monitor::Turn, kept: Kept, may_park: bool) {
        let mut state = self.seats.0.lock();
        match may_park {
            true => state.warm.insert(self.key.clone(), kept),
            false => state.pinned.insert(self.key.clone(), kept),
        };
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let queues = &mut self.seats.0.lock().queues;
        match queues.get_mut(&self.key) {
            Some(queue) if queue.claims > 1 => queue.claims -= 1,
            _ => drop(queues.remove(&self.key)),
        }
    }
}
