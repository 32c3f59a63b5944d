//! `max_memory`, over all instances. The more that a client has been admitted for, the sooner it
//! meets the limit, so a lighter one always has room left.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Clients share these by a keyed hash, so that a request takes no lock.
const WEIGHTS: usize = 1 << 14;

pub struct HostMemory {
    max: usize,
    used: AtomicUsize,
    /// The sum of `limits.memory` over each client's live instances. What a guest does never changes it.
    weights: Box<[AtomicUsize]>,
    key: RandomState,
}

/// One instance's part, which it gives back when it is dropped.
pub struct MemoryShare {
    host: Arc<HostMemory>,
    client: usize,
    weight: usize,
    bytes: usize,
}

impl HostMemory {
    pub fn new(max: usize) -> Self {
        Self {
            max,
            used: AtomicUsize::new(0),
            weights: (0..WEIGHTS).map(|_| AtomicUsize::new(0)).collect(),
            key: RandomState::new(),
        }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Past this, the heaviest client may be refused.
    pub fn is_half_used(&self) -> bool {
        self.used() > self.max / 2
    }

    /// None unless a new instance of `client`'s would have room to get going. `limit` is its
    /// `limits.memory`. A callee or a child adds no weight, since a secret guest may have started it.
    pub fn admit(
        self: &Arc<Self>,
        client: u64,
        limit: usize,
        adds_weight: bool,
    ) -> Option<MemoryShare> {
        let client = self.key.hash_one(client) as usize % WEIGHTS;
        let others = self.weights.get(client)?;
        if self.used() + limit.min(self.max / 8) > self.line_for(others.load(Relaxed)) {
            return None;
        }
        let weight = if adds_weight { limit } else { 0 };
        others.fetch_add(weight, Relaxed);
        Some(MemoryShare {
            host: self.clone(),
            client,
            weight,
            bytes: 0,
        })
    }

    /// All of `max` for a client with no other instance, falling towards half as its weight grows.
    fn line_for(&self, others: usize) -> usize {
        let heaviness = others as f64 / (others as f64 + self.max as f64);
        self.max - (heaviness * (self.max / 2) as f64) as usize
    }
}

impl MemoryShare {
    pub(crate) fn take(&mut self, bytes: usize) -> bool {
        let weight = self
            .host
            .weights
            .get(self.client)
            .map_or(0, |own| own.load(Relaxed));
        let line = self.host.line_for(weight.saturating_sub(self.weight));
        let add = |used: usize| used.checked_add(bytes).filter(|sum| *sum <= line);
        let fits = self.host.used.try_update(Relaxed, Relaxed, add).is_ok();
        self.bytes += if fits { bytes } else { 0 };
        fits
    }
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        self.host.used.fetch_sub(self.bytes, Relaxed);
        if let Some(weight) = self.host.weights.get(self.client) {
            weight.fetch_sub(self.weight, Relaxed);
        }
    }
}
