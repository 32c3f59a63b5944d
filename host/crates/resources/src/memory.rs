//! `limits.memory`, over all of an instance's memories and tables, and the objects that it holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wasmtime::ResourceLimiter;

use crate::host_memory::MemoryShare;

#[derive(Default)]
pub struct MemoryBudget {
    /// What its memories and tables have left of the limit.
    left: usize,
    /// What its handles keep in use on the host. None until there is any.
    pub held: Option<Arc<AtomicUsize>>,
    was_exceeded: bool,
    /// None for an instance that `max_memory` does not bound.
    pub share: Option<MemoryShare>,
    has_met_max_memory: bool,
}

/// Bytes that count against an instance until this is dropped.
pub struct Charge(Arc<AtomicUsize>, usize);

impl MemoryBudget {
    pub fn new(bytes: usize) -> Self {
        Self {
            left: bytes,
            ..Self::default()
        }
    }

    /// Whether the guest was ever refused memory, which is then the likely cause of a trap.
    pub fn was_exceeded(&self) -> bool {
        self.was_exceeded
    }

    pub fn has_met_max_memory(&self) -> bool {
        self.has_met_max_memory
    }

    pub fn free(&self) -> usize {
        let held = self.held.as_ref().map_or(0, |held| held.load(Relaxed));
        self.left.saturating_sub(held)
    }

    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        bytes <= self.free()
    }

    pub fn charge(&mut self, bytes: usize) -> Option<Charge> {
        self.has_room_for(bytes).then(|| {
            let held = self.held.get_or_insert_default();
            held.fetch_add(bytes, Relaxed);
            Charge(held.clone(), bytes)
        })
    }

    /// `max_memory` ends the guest, which could otherwise keep probing how much others use.
    fn take(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let fits = self.has_room_for(bytes);
        if fits && self.share.as_mut().is_some_and(|share| !share.take(bytes)) {
            self.has_met_max_memory = true;
            wasmtime::bail!("the host has no more memory for this client");
        }
        self.left -= if fits { bytes } else { 0 };
        self.was_exceeded |= !fits;
        Ok(fits)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        now: usize,
        wanted: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(most.is_none_or(|most| wanted <= most) && self.take(wanted.saturating_sub(now))?)
    }

    fn table_growing(
        &mut self,
        now: usize,
        wanted: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = wanted
            .saturating_sub(now)
            .saturating_mul(size_of::<usize>());
        Ok(most.is_none_or(|most| wanted <= most) && self.take(bytes)?)
    }
}
