//! The operations of `wasi:keyvalue`, except per label. Each takes the monitor's permit.

use std::sync::Arc;

use difc_monitor::{Permit, Read, Write};
use difc_policy::Bucket;

use crate::entries::View;
use crate::transaction::{Transaction, WriteLock};
use crate::{Partition, Store, StoreError, admin_requests};

/// PostgreSQL's indexes take little more.
const MAX_KEY_BYTES: usize = 2 << 10;
const MAX_VALUE_BYTES: usize = 8 << 20;
const MAX_BATCH_KEYS: usize = 10_000;
const MAX_BATCH_BYTES: usize = 32 << 20;
const KEYS_PER_PAGE: usize = 1000;

/// A write that the monitor has allowed.
pub struct BucketWrite {
    pub permit: Permit<Write>,
    pub bucket: Arc<Bucket>,
    pub quota: u64,
}

/// Tells whether a key was written since it was read. It is a global counter, so it stays
/// opaque (rule 14).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Version(Option<i64>);

pub struct KeyPage {
    pub keys: Vec<String>,
    /// The key that the next page follows, if there may be one.
    pub next_after: Option<String>,
}

impl Store {
    pub async fn get(
        self: &Arc<Self>,
        permit: Permit<Read>,
        bucket: Arc<Bucket>,
        keys: Vec<String>,
    ) -> Result<Vec<(Option<Vec<u8>>, Version)>, StoreError> {
        at_most(keys.len(), MAX_BATCH_KEYS, "a batch", "keys")?;
        self.read(move |tx| {
            let view = View::new(tx, &bucket.name, &permit)?;
            let mut total = 0;
            let read_one = |key: &String| {
                check_key(key)?;
                let entry = view.entry(key)?;
                let value = view.value(key, entry.as_ref())?;
                total += value.as_ref().map_or(0, Vec::len);
                at_most(total, MAX_BATCH_BYTES, "a batch", "bytes")?;
                Ok((value, Version(entry.map(|entry| entry.sequence))))
            };
            keys.iter().map(read_one).collect()
        })
        .await
    }

    /// Lists the keys that follow `after`, first passing over `skipped_pages` whole pages.
    pub async fn list(
        self: &Arc<Self>,
        permit: Permit<Read>,
        bucket: Arc<Bucket>,
        mut after: Option<String>,
        skipped_pages: u64,
    ) -> Result<KeyPage, StoreError> {
        self.read(move |tx| {
            let view = View::new(tx, &bucket.name, &permit)?;
            let mut page = page_after(&view, after.take())?;
            for _ in 0..skipped_pages {
                page = match page.next_after {
                    Some(after) => page_after(&view, Some(after))?,
                    None => {
                        return Ok(KeyPage {
                            keys: Vec::new(),
                            next_after: None,
                        });
                    }
                };
            }
            Ok(page)
        })
        .await
    }

    /// Makes all of `changes` or none. No value is a deletion.
    pub async fn set(
        self: &Arc<Self>,
        change: BucketWrite,
        changes: Vec<(String, Option<Vec<u8>>)>,
    ) -> Result<(), StoreError> {
        check_sizes(&changes)?;
        self.write(change.lock(), move |tx| change.put(tx, &changes))
            .await
    }

    /// Adds to a counter, which is stored as decimal text. `add` returns None on overflow.
    pub async fn increment<N>(
        self: &Arc<Self>,
        change: BucketWrite,
        key: String,
        add: impl FnOnce(N) -> Option<N> + Send + 'static,
    ) -> Result<N, StoreError>
    where
        N: std::str::FromStr + ToString + Default + Send + 'static,
    {
        check_key(&key)?;
        let refused = |why: &str| StoreError::Refused(why.to_owned());
        let lock = change.lock();
        let work = move |tx: &dyn Transaction| {
            let view = View::new(tx, &change.bucket.name, &change.permit)?;
            let old = match view.value(&key, view.entry(&key)?.as_ref())? {
                None => N::default(),
                Some(text) => (std::str::from_utf8(&text).ok())
                    .and_then(|text| text.parse().ok())
                    .ok_or_else(|| refused("the value is not a whole number in decimal"))?,
            };
            let new = add(old).ok_or_else(|| refused("the counter would overflow"))?;
            change.put(tx, &[(key, Some(new.to_string().into_bytes()))])?;
            Ok(new)
        };
        self.write(lock, work).await
    }

    /// Sets `key` if it is still at `expected`, and returns whether it was.
    pub async fn swap(
        self: &Arc<Self>,
        change: BucketWrite,
        key: String,
        expected: Version,
        value: Vec<u8>,
    ) -> Result<bool, StoreError> {
        let changes = [(key.clone(), Some(value))];
        check_sizes(&changes)?;
        let lock = change.lock();
        let work = move |tx: &dyn Transaction| {
            let view = View::new(tx, &change.bucket.name, &change.permit)?;
            let is_unchanged = Version(view.entry(&key)?.map(|entry| entry.sequence)) == expected;
            if is_unchanged {
                change.put(tx, &changes)?;
            }
            Ok(is_unchanged)
        };
        self.write(lock, work).await
    }
}

impl BucketWrite {
    fn lock(&self) -> WriteLock {
        WriteLock::of(&self.bucket.name, self.permit.label())
    }

    /// Writes at the permit's exact label, and charges that label.
    fn put(
        &self,
        tx: &dyn Transaction,
        changes: &[(String, Option<Vec<u8>>)],
    ) -> Result<(), StoreError> {
        admin_requests::require_unerased(tx, self.permit.since(), self.permit.label())?;
        let mut partition = Partition::find_or_make(tx, &self.bucket.name, self.permit.label())?;
        let (before, quota) = (partition.bytes, self.quota);
        changes
            .iter()
            .try_for_each(|(key, value)| partition.put(tx, key.as_bytes(), value.as_deref()))?;
        if partition.bytes > before && partition.bytes.unsigned_abs() > quota {
            return Err(StoreError::Refused(format!(
                "this label may keep {quota} bytes in the bucket (`limits.storage`)"
            )));
        }
        partition.save(tx)
    }
}

/// A page is full unless it is the last, however many deleted keys lie within it.
fn page_after(view: &View<'_>, mut after: Option<String>) -> Result<KeyPage, StoreError> {
    let mut keys = Vec::new();
    loop {
        let wanted = KEYS_PER_PAGE - keys.len();
        let found = view.scan(after.as_deref(), wanted)?;
        let last = found.last().filter(|_| found.len() == wanted);
        after = last.map(|(key, _)| key.clone());
        let live = found.into_iter().filter(|(_, entry)| !entry.is_deletion);
        keys.extend(live.map(|(key, _)| key));
        if after.is_none() || keys.len() == KEYS_PER_PAGE {
            return Ok(KeyPage {
                keys,
                next_after: after,
            });
        }
    }
}

pub fn check_key(key: &str) -> Result<(), StoreError> {
    at_most(key.len(), MAX_KEY_BYTES, "a key", "bytes")
}

fn check_sizes(changes: &[(String, Option<Vec<u8>>)]) -> Result<(), StoreError> {
    at_most(changes.len(), MAX_BATCH_KEYS, "a batch", "keys")?;
    let mut total = 0;
    for (key, value) in changes {
        let size = value.as_ref().map_or(0, Vec::len);
        check_key(key)?;
        at_most(size, MAX_VALUE_BYTES, "a value", "bytes")?;
        total += key.len() + size;
    }
    at_most(total, MAX_BATCH_BYTES, "a batch", "bytes")
}

fn at_most(size: usize, limit: usize, what: &str, unit: &str) -> Result<(), StoreError> {
    match size <= limit {
        true => Ok(()),
        false => Err(StoreError::Refused(format!(
            "{what} may have at most {limit} {unit}"
        ))),
    }
}
