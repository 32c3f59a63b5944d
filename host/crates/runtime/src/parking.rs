//! One domain's parked instances and checkpoints: in memory up to a budget, and then on disk.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use difc_store::{SpillFile, StoreError};
use difc_wasi::OpenHandles;
use hashlink::LinkedHashMap;
use parking_lot::Mutex;

use crate::key::Key;

/// What an entry costs beyond its key and its bytes: a node, a bucket and three allocations.
const ENTRY_OVERHEAD: usize = 128;

/// What all domains' parking shares.
pub(crate) struct Grounds {
    budget: usize,
    used: AtomicUsize,
    overflow: SpillFile,
    opened: Instant,
}

pub(crate) struct Parking {
    grounds: Arc<Grounds>,
    idle: Option<Duration>,
    /// Held while an entry moves to or from the disk, so that it is never in neither place.
    lots: Mutex<Lots>,
}

/// In each, the first to expire comes first.
#[derive(Default)]
struct Lots {
    sealed: LinkedHashMap<Key, Expiring<Box<[u8]>>>,
    open_handles: LinkedHashMap<Key, Expiring<Box<OpenHandles>>>,
}

/// A sealed checkpoint, and when it expires.
type Dated = (Box<[u8]>, i64);

struct Expiring<T> {
    value: T,
    /// In milliseconds since the grounds opened.
    expires: i64,
}

pub(crate) struct Parked {
    pub(crate) sealed: Box<[u8]>,
    pub(crate) open_handles: Option<Box<OpenHandles>>,
}

impl Grounds {
    pub(crate) fn new(budget: usize, store: &Path) -> Self {
        Self {
            budget,
            used: AtomicUsize::new(0),
            overflow: SpillFile::beside(store),
            opened: Instant::now(),
        }
    }

    pub(crate) fn end_idle(&self) {
        while self.overflow.expire_some(self.time(Instant::now())) == Ok(true) {}
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(crate) fn spilled_keys(&self) -> Result<Vec<Key>, StoreError> {
        Ok(self
            .overflow
            .keys()?
            .into_iter()
            .map(Key::from_bytes)
            .collect())
    }

    fn time(&self, moment: Instant) -> i64 {
        moment.saturating_duration_since(self.opened).as_millis() as i64
    }
}

impl Parking {
    pub(crate) fn new(grounds: Arc<Grounds>, idle: Option<Duration>) -> Self {
        Self {
            grounds,
            idle,
            lots: Mutex::default(),
        }
    }

    /// An error means that the disk took nothing, and that memory is over its budget. Nothing
    /// is lost.
    pub(crate) fn put(
        &self,
        key: Key,
        parked: Parked,
        idle_since: Instant,
    ) -> Result<(), StoreError> {
        let expires = self.expiry(idle_since);
        let mut lots = self.lots.lock();
        if let Some(value) = parked.open_handles {
            lots.open_handles
                .insert(key.clone(), Expiring { value, expires });
        }
        self.insert(&mut lots, key, parked.sealed, expires)
    }

    pub(crate) fn take(&self, key: &Key) -> Result<Option<Parked>, StoreError> {
        let mut lots = self.lots.lock();
        let open_handles = lots.open_handles.remove(key).map(|entry| entry.value);
        Ok(self.remove(&mut lots, key)?.map(|(sealed, _)| Parked {
            sealed,
            open_handles,
        }))
    }

    /// Leaves the entry for others. If it `is_use`, its idle time starts again.
    pub(crate) fn copy(&self, key: &Key, is_use: bool) -> Result<Option<Parked>, StoreError> {
        let mut lots = self.lots.lock();
        let now = Instant::now();
        let sealed = match lots.sealed.get(key) {
            Some(entry) if !is_use => {
                (entry.expires > self.grounds.time(now)).then(|| entry.value.clone())
            }
            _ => self.remove(&mut lots, key)?.map(|(sealed, expires)| {
                let expires = if is_use { self.expiry(now) } else { expires };
                // If the disk is full it stays in memory, and the next `put` says so.
                let _ = self.insert(&mut lots, key.clone(), sealed.clone(), expires);
                sealed
            }),
        };
        Ok(sealed.map(|sealed| Parked {
            sealed,
            open_handles: None,
        }))
    }

    pub(crate) fn end_idle(&self) {
        let now = self.grounds.time(Instant::now());
        // A lock for each, so that no request waits for a million to go.
        while let Some((key, sealed)) = { pop_expired(&mut self.lots.lock().sealed, now) } {
            self.grounds.used.fetch_sub(cost(&key, &sealed), Relaxed);
        }
        while { pop_expired(&mut self.lots.lock().open_handles, now) }.is_some() {}
    }

    /// Those in memory.
    pub(crate) fn keys(&self) -> Vec<Key> {
        self.lots.lock().sealed.keys().cloned().collect()
    }

    fn expiry(&self, idle_since: Instant) -> i64 {
        self.idle
            .map_or(i64::MAX, |idle| self.grounds.time(idle_since + idle))
    }

    fn insert(
        &self,
        lots: &mut Lots,
        key: Key,
        value: Box<[u8]>,
        expires: i64,
    ) -> Result<(), StoreError> {
        let Grounds {
            budget,
            used,
            overflow,
            ..
        } = &*self.grounds;
        used.fetch_add(cost(&key, &value), Relaxed);
        if let Some(replaced) = lots.sealed.insert(key.clone(), Expiring { value, expires }) {
            used.fetch_sub(cost(&key, &replaced.value), Relaxed);
        }
        while let Some((key, oldest)) = lots.sealed.front().filter(|_| used.load(Relaxed) > *budget)
        {
            overflow.put(key.bytes(), &oldest.value, oldest.expires)?;
            used.fetch_sub(cost(key, &oldest.value), Relaxed);
            lots.sealed.pop_front();
        }
        Ok(())
    }

    fn remove(&self, lots: &mut Lots, key: &Key) -> Result<Option<Dated>, StoreError> {
        let found = match lots.sealed.remove(key) {
            Some(Expiring { value, expires }) => {
                self.grounds.used.fetch_sub(cost(key, &value), Relaxed);
                Some((value, expires))
            }
            None => (self.grounds.overflow.take(key.bytes())?)
                .map(|(sealed, expires)| (sealed.into(), expires)),
        };
        let is_fresh = |(_, expires): &(_, i64)| *expires > self.grounds.time(Instant::now());
        Ok(found.filter(is_fresh))
    }
}

impl Drop for Parking {
    fn drop(&mut self) {
        let entries = self.lots.get_mut().sealed.iter();
        self.grounds.used.fetch_sub(
            entries.map(|(key, entry)| cost(key, &entry.value)).sum(),
            Relaxed,
        );
    }
}

fn pop_expired<T>(lot: &mut LinkedHashMap<Key, Expiring<T>>, now: i64) -> Option<(Key, T)> {
    lot.front().filter(|(_, first)| first.expires <= now)?;
    lot.pop_front().map(|(key, entry)| (key, entry.value))
}

fn cost(key: &Key, sealed: &[u8]) -> usize {
    key.bytes().len() + sealed.len() + ENTRY_OVERHEAD
}
