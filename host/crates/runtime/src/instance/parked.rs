//! One domain's parked instances and checkpoints: in memory up to a budget, and then on disk.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use difc_store::{SpillFile, StoreError};
use difc_wasi::OpenHandles;
use hashlink::LinkedHashMap;
use parking_lot::Mutex;

use crate::instance::key::Key;

/// What an entry costs beyond its key and its bytes: a node, a bucket and three allocations.
const ENTRY_OVERHEAD: usize = 128;

/// The memory budget and the file on disk that all domains' parked instances share.
pub(crate) struct ParkingStorage {
    budget: usize,
    used: AtomicUsize,
    overflow: SpillFile,
    opened: Instant,
}

pub(crate) struct ParkedInstances {
    storage: Arc<ParkingStorage>,
    idle: Option<Duration>,
    /// Held while an entry moves to or from the disk, so that it is never in neither place.
    tables: Mutex<Tables>,
}

/// In each table, the entry that expires first comes first.
#[derive(Default)]
struct Tables {
    encoded: LinkedHashMap<Key, Expiring<Box<[u8]>>>,
    open_handles: LinkedHashMap<Key, Expiring<Box<OpenHandles>>>,
}

/// An encoded checkpoint, and when it expires.
type WithExpiry = (Box<[u8]>, i64);

struct Expiring<T> {
    value: T,
    /// In milliseconds since the storage was opened.
    expires: i64,
}

pub(crate) struct Parked {
    pub(crate) encoded: Box<[u8]>,
    pub(crate) open_handles: Option<Box<OpenHandles>>,
}

impl ParkingStorage {
    pub(crate) fn new(budget: usize, store: &Path) -> Self {
        Self {
            budget,
            used: AtomicUsize::new(0),
            overflow: SpillFile::beside(store),
            opened: Instant::now(),
        }
    }

    pub(crate) fn end_idle(&self) {
        while self.overflow.expire_some(self.millis(Instant::now())) == Ok(true) {}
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

    fn millis(&self, moment: Instant) -> i64 {
        moment.saturating_duration_since(self.opened).as_millis() as i64
    }
}

impl ParkedInstances {
    pub(crate) fn new(storage: Arc<ParkingStorage>, idle: Option<Duration>) -> Self {
        Self {
            storage,
            idle,
            tables: Mutex::default(),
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
        let mut tables = self.tables.lock();
        if let Some(value) = parked.open_handles {
            tables
                .open_handles
                .insert(key.clone(), Expiring { value, expires });
        }
        self.insert(&mut tables, key, parked.encoded, expires)
    }

    pub(crate) fn take(&self, key: &Key) -> Result<Option<Parked>, StoreError> {
        let mut tables = self.tables.lock();
        let open_handles = tables.open_handles.remove(key).map(|entry| entry.value);
        Ok(self.remove(&mut tables, key)?.map(|(encoded, _)| Parked {
            encoded,
            open_handles,
        }))
    }

    /// Like `take`, but leaves the entry for others. With `renew`, its idle time starts again.
    pub(crate) fn copy(&self, key: &Key, renew: bool) -> Result<Option<Parked>, StoreError> {
        let mut tables = self.tables.lock();
        let now = Instant::now();
        let encoded = match tables.encoded.get(key) {
            Some(entry) if !renew => {
                (entry.expires > self.storage.millis(now)).then(|| entry.value.clone())
            }
            _ => self.remove(&mut tables, key)?.map(|(encoded, expires)| {
                let expires = if renew { self.expiry(now) } else { expires };
                // If the disk is full it stays in memory, and the next `put` says so.
                let _ = self.insert(&mut tables, key.clone(), encoded.clone(), expires);
                encoded
            }),
        };
        Ok(encoded.map(|encoded| Parked {
            encoded,
            open_handles: None,
        }))
    }

    pub(crate) fn end_idle(&self) {
        let now = self.storage.millis(Instant::now());
        // A lock for each, so that no request waits for a million to go.
        while let Some((key, encoded)) = { pop_expired(&mut self.tables.lock().encoded, now) } {
            self.storage.used.fetch_sub(cost(&key, &encoded), Relaxed);
        }
        while { pop_expired(&mut self.tables.lock().open_handles, now) }.is_some() {}
    }

    /// The keys of the entries that are in memory.
    pub(crate) fn keys(&self) -> Vec<Key> {
        self.tables.lock().encoded.keys().cloned().collect()
    }

    fn expiry(&self, idle_since: Instant) -> i64 {
        self.idle
            .map_or(i64::MAX, |idle| self.storage.millis(idle_since + idle))
    }

    fn insert(
        &self,
        tables: &mut Tables,
        key: Key,
        value: Box<[u8]>,
        expires: i64,
    ) -> Result<(), StoreError> {
        let ParkingStorage {
            budget,
            used,
            overflow,
            ..
        } = &*self.storage;
        used.fetch_add(cost(&key, &value), Relaxed);
        if let Some(replaced) = tables
            .encoded
            .insert(key.clone(), Expiring { value, expires })
        {
            used.fetch_sub(cost(&key, &replaced.value), Relaxed);
        }
        while let Some((key, oldest)) = tables
            .encoded
            .front()
            .filter(|_| used.load(Relaxed) > *budget)
        {
            overflow.put(key.bytes(), &oldest.value, oldest.expires)?;
            used.fetch_sub(cost(key, &oldest.value), Relaxed);
            tables.encoded.pop_front();
        }
        Ok(())
    }

    fn remove(&self, tables: &mut Tables, key: &Key) -> Result<Option<WithExpiry>, StoreError> {
        let found = match tables.encoded.remove(key) {
            Some(Expiring { value, expires }) => {
                self.storage.used.fetch_sub(cost(key, &value), Relaxed);
                Some((value, expires))
            }
            None => (self.storage.overflow.take(key.bytes())?)
                .map(|(encoded, expires)| (encoded.into(), expires)),
        };
        let is_fresh = |(_, expires): &(_, i64)| *expires > self.storage.millis(Instant::now());
        Ok(found.filter(is_fresh))
    }
}

impl Drop for ParkedInstances {
    fn drop(&mut self) {
        let entries = self.tables.get_mut().encoded.iter();
        self.storage.used.fetch_sub(
            entries.map(|(key, entry)| cost(key, &entry.value)).sum(),
            Relaxed,
        );
    }
}

fn pop_expired<T>(table: &mut LinkedHashMap<Key, Expiring<T>>, now: i64) -> Option<(Key, T)> {
    table.front().filter(|(_, first)| first.expires <= now)?;
    table.pop_front().map(|(key, entry)| (key, entry.value))
}

fn cost(key: &Key, encoded: &[u8]) -> usize {
    key.bytes().len() + encoded.len() + ENTRY_OVERHEAD
}
