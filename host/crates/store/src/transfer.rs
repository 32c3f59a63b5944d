//! The operator's way to every label's entries: reading, restoring and erasing them. All of it blocks.

use std::time::Instant;

use difc_label::{Label, TagSet};
use serde::Deserialize;

use crate::ledger::{Ledger, Scope};
use crate::mail::MESSAGES;
use crate::owned::REQUESTS;
use crate::{Backend, Share, Store, StoreError};

/// Hosts cannot write meanwhile, so a step is short.
const ENTRIES_PER_STEP: i64 = 2000;
const ENTRIES_PER_PAGE: i64 = 32;

/// One snapshot of the store.
pub struct Reader<'a>(&'a dyn Ledger);

pub struct StoredEntry {
    pub bucket: String,
    pub label: Label,
    pub key: Vec<u8>,
    /// None for a deletion.
    pub value: Option<Vec<u8>>,
}

/// A message or a request that waits under a wider label than its own, such as `user:*`.
pub struct Waiting {
    pub share: Share,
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
    pub fn look<T, E: From<StoreError>>(
        &self,
        look: impl FnOnce(&Reader<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.read_now(|ledger| look(&Reader(ledger)))
    }

    /// Writes them in order, as later than all that the store holds.
    pub fn restore(&self, entries: Vec<StoredEntry>) -> Result<(), StoreError> {
        politely(|| {
            self.write_now(Scope::Everything, move |ledger| {
                entries.iter().try_for_each(|entry| {
                    let mut share = Share::find_or_make(ledger, &entry.bucket, &entry.label)?;
                    share.put(ledger, &entry.key, entry.value.as_deref())?;
                    share.save(ledger)
                })
            })
        })
    }

    /// Returns how many were still there.
    pub fn erase_waiting(&self, all: Vec<Waiting>) -> Result<u64, StoreError> {
        self.write_now(Scope::Everything, move |ledger| {
            let mut removed = 0;
            for Waiting { share, key, .. } in &all {
                if let Some(mut share) = Share::find(ledger, &share.bucket, &share.label)? {
                    removed += u64::from(share.remove(ledger, key)?);
                }
            }
            Ok(removed)
        })
    }

    /// `advance` is told how many entries each step removed.
    pub fn erase(
        &self,
        mut shares: Vec<Share>,
        mut advance: impl FnMut(u64),
    ) -> Result<(), StoreError> {
        while !shares.is_empty() {
            let step = move |ledger: &dyn Ledger| {
                let mut removed = 0;
                while let Some(listed) = shares.last().filter(|_| removed < ENTRIES_PER_STEP) {
                    let wanted = ENTRIES_PER_STEP - removed;
                    let found = Share::find(ledger, &listed.bucket, &listed.label)?;
                    let count =
                        found.map_or(Ok(0), |mut share| share.remove_first(ledger, wanted))?;
                    removed += count;
                    shares.pop_if(|_| count < wanted);
                }
                Ok((shares, removed))
            };
            let removed;
            (shares, removed) = politely(|| self.write_now(Scope::Everything, step))?;
            advance(removed.unsigned_abs());
        }
        match &self.backend {
            Backend::Sqlite(file) => file.scrub(),
            Backend::Postgres(_) => Ok(()),
        }
    }
}

impl Reader<'_> {
    pub fn shares(&self) -> Result<Vec<Share>, StoreError> {
        Share::all(self.0)
    }

    /// What is under `tags` in those of `shares` that are not.
    pub fn waiting_in(&self, shares: &[Share], tags: &TagSet) -> Result<Vec<Waiting>, StoreError> {
        let is_wider_queue = |share: &&Share| {
            [MESSAGES, REQUESTS]
                .iter()
                .any(|kind| share.bucket.ends_with(kind))
                && !share.label.is_under(tags)
                && !share.label.secrecy().intersection(tags).is_empty()
        };
        let mut found = Vec::new();
        for share in shares.iter().filter(is_wider_queue) {
            self.each_entry(share, |entry, _| {
                let value = entry.value.unwrap_or_default();
                let line = value
                    .split(|byte| *byte == b'\n')
                    .next()
                    .unwrap_or_default();
                if let Ok(Head { label }) = serde_json::from_slice(line)
                    && label.is_under(tags)
                {
                    found.push(Waiting {
                        share: share.clone(),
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

    /// `visit` is given each with its place in the order of writes.
    pub fn each_entry<E: From<StoreError>>(
        &self,
        share: &Share,
        mut visit: impl FnMut(StoredEntry, i64) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut from = Vec::new();
        loop {
            let select = "SELECT key, value, sequence FROM entries WHERE share = ?1 AND key >= ?2 ORDER BY key LIMIT ?3";
            let page: Vec<(Vec<u8>, _, _)> =
                self.0.all(select, &[&share.id, &from, &ENTRIES_PER_PAGE])?;
            let Some((last, ..)) = page.last() else {
                return Ok(());
            };
            from = [last.as_slice(), &[0]].concat();
            for (key, value, sequence) in page {
                visit(
                    StoredEntry {
                        bucket: share.bucket.clone(),
                        label: share.label.clone(),
                        key,
                        value,
                    },
                    sequence,
                )?;
            }
        }
    }

    /// Whether its label has the same value under its key. None if it has nothing there.
    pub fn holds(&self, entry: &StoredEntry) -> Result<Option<bool>, StoreError> {
        let share = Share::find(self.0, &entry.bucket, &entry.label)?;
        let stored = share.map_or(Ok(None), |share| share.value(self.0, &entry.key))?;
        Ok(stored.map(|value| value == entry.value))
    }
}

/// Leaves running hosts as much time to write as `step` took.
pub(crate) fn politely<T>(step: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let outcome = step();
    std::thread::sleep(started.elapsed());
    outcome
}
