//! The views that are kept between statements, and whose turn it is at each.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use difc_label::{Label, TagSet};
use difc_monitor::{Permit, Take};
use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::View;
use crate::sql::pages::Heap;

/// The label that it writes at, the one that it sees up to, and the user if it only reads.
type SlotKey = (Label, Label, Option<Arc<str>>);
type SharedSlot = Arc<tokio::sync::Mutex<Slot>>;

/// Past either, those that have gone unused for longest are dropped.
const MAX_MEMORY_BYTES: usize = 48 << 20;
const MAX_DISK_BYTES: u64 = 4 << 30;
/// What a label costs even without a view.
const SLOT_BYTES: usize = 512;

pub(crate) struct Views {
    heap: Arc<Heap>,
    slots: Mutex<LinkedHashMap<SlotKey, SharedSlot>>,
    bytes: Arc<AtomicUsize>,
}

struct Slot {
    view: Option<View>,
    counted: usize,
    total: Arc<AtomicUsize>,
}

/// The use of one label's view. Dropping it rolls back any transaction.
pub(crate) struct Turn(OwnedMutexGuard<Slot>);

impl Views {
    pub(crate) fn new(heap: &Arc<Heap>) -> Self {
        Self {
            heap: heap.clone(),
            slots: Mutex::default(),
            bytes: Arc::default(),
        }
    }

    pub(crate) async fn turn(&self, permit: &Permit<Take>, deadline: Instant) -> Option<Turn> {
        let slot = self.slot((
            permit.label().clone(),
            permit.view().clone(),
            permit.onlooker().cloned(),
        ));
        match slot.clone().try_lock_owned() {
            Ok(turn) => Some(Turn(turn)),
            Err(_) => tokio::time::timeout_at(deadline.into(), slot.lock_owned())
                .await
                .ok()
                .map(Turn),
        }
    }

    /// Drops the views that hold rows under `tags`, unless they are in use.
    pub(crate) fn forget(&self, tags: &TagSet) {
        self.drop_idle(|view| view.holds_any_under(tags));
    }

    pub(crate) fn drop_idle(&self, is_unwanted: impl Fn(&View) -> bool) {
        self.slots.lock().retain(|_, slot| {
            let is_unwanted = |slot: &Slot| slot.view.as_ref().is_none_or(&is_unwanted);
            Arc::strong_count(slot) > 1 || !slot.try_lock().is_ok_and(|slot| is_unwanted(&slot))
        });
    }

    fn slot(&self, key: SlotKey) -> Arc<tokio::sync::Mutex<Slot>> {
        let mut slots = self.slots.lock();
        let known = slots.to_back(&key).cloned();
        while self.bytes.load(Relaxed) + slots.len() * SLOT_BYTES > MAX_MEMORY_BYTES
            || self.heap.used_bytes() > MAX_DISK_BYTES
        {
            let unused = slots.iter().find(|(_, slot)| Arc::strong_count(slot) == 1);
            let Some(unused) = unused.map(|(key, _)| key.clone()) else {
                break;
            };
            slots.remove(&unused);
        }
        if let Some(slot) = known {
            return slot;
        }
        let slot = Arc::new(tokio::sync::Mutex::new(Slot {
            view: None,
            counted: 0,
            total: self.bytes.clone(),
        }));
        slots.insert(key, slot.clone());
        slot
    }
}

impl Turn {
    pub(crate) fn view(&mut self) -> &mut Option<View> {
        &mut self.0.view
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let slot = &mut *self.0;
        slot.view.take_if(|view| !view.release());
        let bytes = slot.view.as_ref().map_or(0, View::memory_bytes);
        if bytes != slot.counted {
            slot.total.fetch_add(bytes, Relaxed);
            slot.total
                .fetch_sub(std::mem::replace(&mut slot.counted, bytes), Relaxed);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.total.fetch_sub(self.counted, Relaxed);
    }
}
