//! How many one-way requests wait to run, for each domain and starting label.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::instance::Key;

/// What may wait to run, for one domain and starting label. One request always fits.
const MAX_REQUESTS: usize = 1024;
const MAX_BYTES: usize = 64 << 20;

/// For each key, the number of waiting requests and their bytes.
#[derive(Clone, Default)]
pub(crate) struct Backlog(Arc<Mutex<HashMap<Key, (usize, usize)>>>);

/// One request's place in the backlog.
pub(crate) struct BacklogEntry {
    backlog: Backlog,
    key: Key,
    bytes: usize,
}

impl Backlog {
    /// None if the backlog for `key` is full.
    pub(crate) fn join(&self, key: Key, bytes: usize) -> Option<BacklogEntry> {
        let mut all = self.0.lock();
        let (count, total) = all.entry(key.clone()).or_default();
        if *count > 0 && (*count >= MAX_REQUESTS || *total + bytes > MAX_BYTES) {
            return None;
        }
        (*count, *total) = (*count + 1, *total + bytes);
        Some(BacklogEntry {
            backlog: self.clone(),
            key,
            bytes,
        })
    }
}

impl Drop for BacklogEntry {
    fn drop(&mut self) {
        let mut all = self.backlog.0.lock();
        match all.get_mut(&self.key) {
            Some((count @ 2.., total)) => (*count, *total) = (*count - 1, *total - self.bytes),
            _ => drop(all.remove(&self.key)),
        }
    }
}
