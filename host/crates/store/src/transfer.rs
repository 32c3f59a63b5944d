//! The operator's access to every label's entries: reading, restoring and erasing. Every call blocks.

use std::time::Instant;

use difc_label::{Label, TagSet};
use serde::Deserialize;

use crate::claimed::REQUESTS;
use crate::mail::MESSAGES;
use crate::partitions::EntryAt;
use crate::transaction::{Transaction, WriteLock};
use crate::{Backend, Partition, Result, Store, StoreError};

/// Hosts cannot write meanwhile, so a step is short.
const ENTRIES_PER_STEP: i64 = 2000;
const ENTRIES_PER_PAGE: i64 = 32;

/// One snapshot of the store.
pub struct Snapshot<'a>(&'a dyn Transaction);

pub struct StoredEntry {
    pub bucket: String,
    pub label: Label,
    pub key: Vec<u8>,
    /// None for a deletion.
    pub value: Option<Vec<u8>>,
}

/// A message or a request that waits under a wider label than its own, such as `user:*`.
pub struct QueuedEntry {
    pub partition: Partition,
    key: Vec<u8>,
    pub label: Label,
    pub bytes: u64,
}

/// The first line of a message or a request.
#[derive(Deserialize)]
struct Head {
    label: Label,
}

impl Store {
    pub fn with_snapshot<T, E: From<StoreError>>(
        &self,
        read: impl FnOnce(&Snapshot<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.read_now(|tx| read(&Snapshot(tx)))
    }

    /// Every partition, and the entries under `tags` that are queued in a partition with a wider label.
    pub fn list_for(&self, tags: &TagSet) -> Result<(Vec<Partition>, Vec<QueuedEntry>)> {
        self.with_snapshot(|snapshot| {
            let partitions = snapshot.partitions()?;
            let queued = snapshot.queued_in(&partitions, tags)?;
            Ok((partitions, queued))
        })
    }

    /// Writes the entries in order, as later than all that the store holds.
    pub fn restore(&self, entries: Vec<StoredEntry>) -> Result<()> {
        let write = move |tx: &dyn Transaction| {
            (entries.iter()).try_for_each(|entry| entry.address().put(tx, entry.value.as_deref()))
        };
        then_pause(|| self.write_now(WriteLock::Everything, write))
    }

    /// Returns how many of the entries were still there.
    pub fn erase_queued(&self, all: Vec<QueuedEntry>) -> Result<u64> {
        self.write_now(WriteLock::Everything, move |tx| {
            let mut removed = 0;
            for QueuedEntry { partition, key, .. } in &all {
                removed += u64::from(EntryAt(&partition.bucket, &partition.label, key).remove(tx)?);
            }
            Ok(removed)
        })
    }

    /// `advance` is told how many entries each step removed.
    pub fn erase(
        &self,
        mut partitions: Vec<Partition>,
        mut advance: impl FnMut(u64),
    ) -> Result<()> {
        while !partitions.is_empty() {
            let step = move |tx: &dyn Transaction| {
                let mut removed = 0;
                while let Some(listed) = partitions.last().filter(|_| removed < ENTRIES_PER_STEP) {
                    let wanted = ENTRIES_PER_STEP - removed;
                    let found = Partition::find(tx, &listed.bucket, &listed.label)?;
                    let count =
                        found.map_or(Ok(0), |mut partition| partition.remove_first(tx, wanted))?;
                    removed += count;
                    partitions.pop_if(|_| count < wanted);
                }
                Ok((partitions, removed))
            };
            let removed;
            (partitions, removed) = then_pause(|| self.write_now(WriteLock::Everything, step))?;
            advance(removed.unsigned_abs());
        }
        match &self.backend {
            Backend::Sqlite(file) => file.scrub(),
            Backend::Postgres(_) => Ok(()),
        }
    }
}

impl Snapshot<'_> {
    pub fn partitions(&self) -> Result<Vec<Partition>> {
        Partition::all(self.0)
    }

    /// The queued entries whose own label is under `tags`, though their partition's label is not.
    fn queued_in(&self, partitions: &[Partition], tags: &TagSet) -> Result<Vec<QueuedEntry>> {
        let is_wider_queue = |partition: &&Partition| {
            [MESSAGES, REQUESTS]
                .iter()
                .any(|kind| partition.bucket.ends_with(kind))
                && !partition.label.is_under(tags)
                && !partition.label.secrecy().intersection(tags).is_empty()
        };
        let mut found = Vec::new();
        for partition in partitions.iter().filter(is_wider_queue) {
            self.each_entry(partition, |entry, _| {
                let value = entry.value.unwrap_or_default();
                let line = value.split(|byte| *byte == b'\n').next();
                if let Ok(Head { label }) = serde_json::from_slice(line.unwrap_or_default())
                    && label.is_under(tags)
                {
                    found.push(QueuedEntry {
                        partition: partition.clone(),
                        key: entry.key,
                        label,
                        bytes: value.len() as u64,
                    });
                }
                Ok::<_, StoreError>(())
            })?;
        }
        Ok(found)
    }

    /// `visit` is given each entry with its place in the order of writes.
    pub fn each_entry<E: From<StoreError>>(
        &self,
        partition: &Partition,
        mut visit: impl FnMut(StoredEntry, i64) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut from = Vec::new();
        loop {
            let select = "SELECT key, value, sequence FROM entries WHERE share = ?1 AND key >= ?2 ORDER BY key LIMIT ?3";
            let page: Vec<(Vec<u8>, _, _)> = self
                .0
                .all(select, &[&partition.id, &from, &ENTRIES_PER_PAGE])?;
            let Some((last, ..)) = page.last() else {
                return Ok(());
            };
            from = [last.as_slice(), &[0]].concat();
            for (key, value, sequence) in page {
                let entry = StoredEntry {
                    bucket: partition.bucket.clone(),
                    label: partition.label.clone(),
                    key,
                    value,
                };
                visit(entry, sequence)?;
            }
        }
    }

    /// Whether the store has `entry`'s value at its label and key. None if it has nothing there.
    pub fn holds(&self, entry: &StoredEntry) -> Result<Option<bool>> {
        let stored = entry.address().get(self.0)?;
        Ok(stored.map(|value| value == entry.value))
    }
}

impl StoredEntry {
    fn address(&self) -> EntryAt<'_> {
        EntryAt(&self.bucket, &self.label, &self.key)
    }
}

/// Runs `step`, then sleeps for as long as it took, so that running hosts can write.
pub(crate) fn then_pause<T>(step: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let outcome = step();
    std::thread::sleep(started.elapsed());
    outcome
}
