//! The operations of `wasi:keyvalue`, except per label. Each is a method of an [`UnlockedBucket`],
//! which only the monitor hands out.

use std::sync::Arc;

use difc_monitor::{Guarded, Object, Permit, Read, SafeOnRelabel, Take, Unlock, Write};
use difc_policy::Bucket;

use crate::entries::{Entry, View};
use crate::transaction::{Transaction, WriteLock};
use crate::{Partition, Store, StoreError, admin_requests, changes};

/// PostgreSQL's indexes take little more.
const MAX_KEY_BYTES: usize = 2 << 10;
const MAX_VALUE_BYTES: usize = 8 << 20;
const MAX_BATCH_KEYS: usize = 10_000;
const MAX_BATCH_BYTES: usize = 32 << 20;
/// Writing one key takes about as long as writing this many bytes.
const COST_OF_A_KEY: usize = 4 << 10;
const KEYS_PER_PAGE: usize = 1000;
/// Finding a larger label's partitions takes work before the first statement.
const MAX_TAGS_OF_BRIEF_READ: usize = 32;

pub type GuardedBucket = Guarded<BucketEntries, Bucket>;

/// Where one bucket's entries are.
#[derive(Clone)]
pub struct BucketEntries {
    store: Arc<Store>,
    bucket: Arc<Bucket>,
}

/// A bucket on which the monitor has allowed one effect.
pub struct UnlockedBucket<E> {
    entries: BucketEntries,
    permit: Permit<E>,
}

/// Tells whether a key still has the value that was read. No two writes share a version, and every
/// missing key has the same one. It is a global counter, so it stays opaque (rule 14).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Version(Option<i64>);

pub struct KeyPage {
    pub keys: Vec<String>,
    /// The key that the next page follows, if there may be one.
    pub next_after: Option<String>,
}

/// None for a key that is missing, or is to be deleted.
type Value = Option<Vec<u8>>;

impl Store {
    pub fn bucket(self: &Arc<Self>, granted: Object<Bucket>) -> GuardedBucket {
        let (store, bucket) = (self.clone(), granted.grant().clone());
        granted.guard(BucketEntries { store, bucket })
    }

    /// The privileges that are stored beside a bucket, under the same grant.
    pub fn privileges_of(self: &Arc<Self>, granted: Object<Bucket>) -> GuardedBucket {
        let (store, bucket) = (self.clone(), granted.grant().for_privileges().into());
        granted.guard(BucketEntries { store, bucket })
    }
}

impl UnlockedBucket<Read> {
    pub async fn get_one(self, key: String) -> Result<(Value, Version), StoreError> {
        self.look_up(move |view| lookup(view, &key)).await
    }

    /// Each key with its value, in the order given.
    pub async fn get(self, keys: Vec<String>) -> Result<Vec<(String, Value)>, StoreError> {
        at_most(keys.len(), MAX_BATCH_KEYS, "a batch", "keys")?;
        self.look_up(move |view| {
            let mut total = 0;
            let pair = |key: &String| {
                let (value, _) = lookup(view, key)?;
                total += value.as_ref().map_or(0, Vec::len);
                at_most(total, MAX_BATCH_BYTES, "a batch", "bytes").map(|()| (key.clone(), value))
            };
            keys.iter().map(pair).collect()
        })
        .await
    }

    /// Lists the keys that follow `after`, first passing over `skipped_pages` whole pages.
    pub async fn list(
        self,
        after: Option<String>,
        skipped_pages: u64,
    ) -> Result<KeyPage, StoreError> {
        self.read(move |view| {
            let mut page = page_after(view, after)?;
            for _ in 0..skipped_pages {
                if page.next_after.is_none() {
                    page.keys.clear();
                    break;
                }
                page = page_after(view, page.next_after)?;
            }
            Ok(page)
        })
        .await
    }

    /// As `read`, for what is usually small.
    async fn look_up<T: Send + 'static>(
        self,
        query: impl Fn(&View<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        if self.permit.view().secrecy().len() <= MAX_TAGS_OF_BRIEF_READ
            && let Some(found) = self.entries.store.read_briefly(|tx| query(&self.view(tx)?))
        {
            return Ok(found);
        }
        self.read(query).await
    }

    async fn read<T: Send + 'static>(
        self,
        query: impl FnOnce(&View<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (store, client) = (self.entries.store.clone(), self.permit.tenant());
        let read = move |store: &Store| store.read_now(|tx| query(&self.view(tx)?));
        store.on_worker_for(Some(client), read).await
    }
}

impl UnlockedBucket<Write> {
    /// Makes all of `changes` or none. The writer's label may keep `quota` bytes in the bucket.
    pub async fn set(self, changes: Vec<(String, Value)>, quota: u64) -> Result<(), StoreError> {
        let bytes = self.weigh(&changes)?;
        (self.write(bytes, move |own, tx| own.put(tx, &changes, quota))).await
    }

    /// Sets `key` if it is still at `expected`, and returns whether it was.
    pub async fn swap(
        self,
        key: String,
        expected: Version,
        value: Vec<u8>,
        quota: u64,
    ) -> Result<bool, StoreError> {
        let changes = [(key.clone(), Some(value))];
        let bytes = self.weigh(&changes)?;
        self.write(bytes, move |own, tx| {
            let current = Version::of(own.view(tx)?.entry(&key)?);
            if current == expected {
                own.put(tx, &changes, quota)?;
            }
            Ok(current == expected)
        })
        .await
    }
}

impl UnlockedBucket<Take> {
    /// Adds to a counter, which is stored as decimal text. `add` returns None on overflow.
    pub async fn increment<N>(
        self,
        key: String,
        add: impl FnOnce(N) -> Option<N> + Send + 'static,
        quota: u64,
    ) -> Result<N, StoreError>
    where
        N: std::str::FromStr + ToString + Default + Send + 'static,
    {
        check_key(&key)?;
        let refused = |why: &str| StoreError::Refused(why.to_owned());
        self.entries.store.require_room()?;
        self.write(0, move |own, tx| {
            let old = match lookup(&own.view(tx)?, &key)?.0 {
                None => N::default(),
                Some(text) => (std::str::from_utf8(&text).ok())
                    .and_then(|text| text.parse().ok())
                    .ok_or_else(|| refused("the value is not a whole number in decimal"))?,
            };
            let new = add(old).ok_or_else(|| refused("the counter would overflow"))?;
            own.put(tx, &[(key, Some(new.to_string().into_bytes()))], quota)?;
            Ok(new)
        })
        .await
    }
}

impl<E: 'static> UnlockedBucket<E> {
    fn view<'a>(&self, tx: &'a dyn Transaction) -> Result<View<'a>, StoreError> {
        View::new(tx, &self.entries.bucket.name, &self.permit)
    }

    /// Refuses changes that are too large, and on a full disk any but deletions.
    fn weigh(&self, changes: &[(String, Value)]) -> Result<usize, StoreError> {
        let bytes = check_sizes(changes)?;
        if changes.iter().any(|(_, value)| value.is_some()) {
            self.entries.store.require_room()?;
        }
        Ok(bytes + changes.len() * COST_OF_A_KEY)
    }

    async fn write<T: Send + 'static>(
        self,
        bytes: usize,
        work: impl FnOnce(&Self, &dyn Transaction) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let lock = WriteLock::of(&self.entries.bucket.name, self.permit.label());
        let store = self.entries.store.clone();
        let table = format!("bucket.{}", self.entries.bucket.name);
        let label = self.permit.label().clone();
        let client = Some(self.permit.tenant());
        let written = (store.write_for(client, bytes, lock, move |tx| work(&self, tx))).await;
        written.inspect(|_| store.announce(&table, &label))
    }

    /// Writes at the permit's exact label, and charges that label.
    fn put(
        &self,
        tx: &dyn Transaction,
        changes: &[(String, Value)],
        quota: u64,
    ) -> Result<(), StoreError> {
        let label = self.permit.label();
        admin_requests::require_unerased(tx, self.permit.since(), label)?;
        let mut partition = Partition::find_or_make(tx, &self.entries.bucket.name, label)?;
        let before = partition.bytes;
        changes::apply(tx, &mut partition, changes, || self.view(tx))?;
        if partition.bytes > before && partition.bytes.unsigned_abs() > quota {
            return Err(StoreError::Refused(format!(
                "this label may keep {quota} bytes in the bucket (`limits.storage`)"
            )));
        }
        partition.save(tx)
    }
}

impl Version {
    /// A stored deletion may be dropped at any time, so it counts as no entry.
    fn of(entry: Option<Entry<'_>>) -> Self {
        let value = entry.filter(|entry| !entry.is_deletion);
        Self(value.map(|entry| entry.sequence))
    }
}

impl SafeOnRelabel for BucketEntries {}

impl<'a, E> Unlock<'a, E, Bucket> for &'a BucketEntries {
    type Open = UnlockedBucket<E>;

    fn unlock(self, _: &'a Object<Bucket>, permit: Permit<E>) -> Self::Open {
        let entries = self.clone();
        UnlockedBucket { entries, permit }
    }
}

fn lookup(view: &View<'_>, key: &str) -> Result<(Value, Version), StoreError> {
    check_key(key)?;
    let entry = view.entry(key)?;
    let value = view.value(key, entry.as_ref())?;
    Ok((value, Version::of(entry)))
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

/// Returns their bytes.
fn check_sizes(changes: &[(String, Value)]) -> Result<usize, StoreError> {
    at_most(changes.len(), MAX_BATCH_KEYS, "a batch", "keys")?;
    let mut total = 0;
    for (key, value) in changes {
        let size = value.as_ref().map_or(0, Vec::len);
        check_key(key)?;
        at_most(size, MAX_VALUE_BYTES, "a value", "bytes")?;
        total += key.len() + size;
    }
    at_most(total, MAX_BATCH_BYTES, "a batch", "bytes").map(|()| total)
}

fn at_most(size: usize, limit: usize, what: &str, unit: &str) -> Result<(), StoreError> {
    match size <= limit {
        true => Ok(()),
        false => Err(StoreError::Refused(format!(
            "{what} may have at most {limit} {unit}"
        ))),
    }
}
