//! How many one-way requests wait to run, for each domain and starting label.

use std::collections::HashMap;
use std::sync::Arc;

use difc_resources::objects::QueueSize;
use parking_lot::Mutex;

use crate::instance::key::Key;

/// What may wait to run, for one domain and starting label. One request always fits.
const MAX_WAITING: QueueSize = QueueSize {
    messages: 1024,
    bytes: 64 << 20,
};

#[derive(Clone, Default)]
pub(crate) struct Backlog(Arc<Mutex<HashMap<Key, QueueSize>>>);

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
        let used = all.entry(key.clone()).or_default();
        if used.messages > 0
            && (used.messages >= MAX_WAITING.messages || used.bytes + bytes > MAX_WAITING.bytes)
        {
            return None;
        }
        *used = QueueSize {
            messages: used.messages + 1,
            bytes: used.bytes + bytes,
        };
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
            Some(used) if used.messages > 1 => {
                *used = QueueSize {
                    messages: used.messages - 1,
                    bytes: used.bytes - self.bytes,
                }
            }
            _ => drop(all.remove(&self.key)),
        }
    }
}
