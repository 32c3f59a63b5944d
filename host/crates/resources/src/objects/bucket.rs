//! Like a bucket of `wasi:keyvalue`, except per label (rule 12).

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use difc_monitor::{Activity, LabelTracker, Object, Read, Take, Write};
use difc_store::{GuardedBucket, KeyPage, Store, StoreError, Version};

use super::error::{Error, Result};

#[derive(Clone)]
pub struct Bucket(pub(super) GuardedBucket);

/// A compare-and-swap in progress. It holds no value, so that many cost the host little.
pub struct CompareAndSwap {
    bucket: Bucket,
    key: String,
    version: Version,
    /// Whether `current` has shown another version. A deletion can bring the first one back.
    is_stale: AtomicBool,
}

type Value = Option<Vec<u8>>;

impl Bucket {
    /// Opening a bucket with a fixed label is a look at it.
    pub fn open(store: Option<&Arc<Store>>, tracker: &LabelTracker, name: &str) -> Result<Self> {
        let bucket = Self::new(store, tracker.now().bucket(name)?)?;
        bucket.0.unlock::<Read>(tracker, "")?;
        Ok(bucket)
    }

    /// Raises nobody.
    pub fn new(store: Option<&Arc<Store>>, granted: Object<difc_policy::Bucket>) -> Result<Self> {
        Ok(Self(store.ok_or_else(Error::no_store)?.bucket(granted)))
    }

    pub fn grant(&self) -> &Arc<difc_policy::Bucket> {
        self.0.object().grant()
    }

    pub async fn get(&self, tracker: &LabelTracker, key: String) -> Result<Value> {
        Ok(self.get_with_version(tracker, key).await?.0)
    }

    /// Each key with its value, in the order given.
    pub async fn get_many(
        &self,
        tracker: &LabelTracker,
        keys: Vec<String>,
    ) -> Result<Vec<(String, Value)>> {
        let first = keys.first().map_or("", String::as_str);
        let bucket = self.0.unlock::<Read>(tracker, first)?;
        reported(tracker, bucket.get(keys).await)
    }

    /// Lists the keys that follow `after`, first passing over `skipped_pages` whole pages.
    pub async fn list(
        &self,
        tracker: &LabelTracker,
        after: Option<String>,
        skipped_pages: u64,
    ) -> Result<KeyPage> {
        let bucket = self.0.unlock::<Read>(tracker, "")?;
        reported(tracker, bucket.list(after, skipped_pages).await)
    }

    /// Fails if the keys would take more than `free_memory` bytes.
    pub async fn list_all(
        &self,
        tracker: &LabelTracker,
        free_memory: usize,
    ) -> Result<Vec<String>> {
        let (mut keys, mut bytes, mut after) = (Vec::new(), 0, None);
        loop {
            let page = self.list(tracker, after, 0).await?;
            let sizes = page.keys.iter().map(|key| key.len() + size_of::<String>());
            bytes += sizes.sum::<usize>();
            if bytes > free_memory {
                let why = "the keys would take the instance past `limits.memory`";
                return Err(Error::Limit(why.to_owned()));
            }
            keys.extend(page.keys);
            after = page.next_after;
            if after.is_none() {
                return Ok(keys);
            }
        }
    }

    /// Makes all of `changes` or none. A change with no value is a deletion.
    pub async fn set(&self, tracker: &LabelTracker, changes: Vec<(String, Value)>) -> Result<()> {
        let first = changes.first().map_or("", |(key, _)| key);
        let bucket = self.0.unlock::<Write>(tracker, first)?;
        reported(tracker, bucket.set(changes, quota(tracker)).await)
    }

    /// `add` returns None on overflow.
    pub async fn increment<N>(
        &self,
        tracker: &LabelTracker,
        key: String,
        add: impl FnOnce(N) -> Option<N> + Send + 'static,
    ) -> Result<N>
    where
        N: FromStr + ToString + Default + Send + 'static,
    {
        // The new count is more than the status of a write.
        let bucket = self.0.unlock::<Take>(tracker, &key)?;
        tracker.note(Activity::Write);
        reported(tracker, bucket.increment(key, add, quota(tracker)).await)
    }

    async fn get_with_version(
        &self,
        tracker: &LabelTracker,
        key: String,
    ) -> Result<(Value, Version)> {
        let bucket = self.0.unlock::<Read>(tracker, &key)?;
        reported(tracker, bucket.get_one(key).await)
    }
}

impl CompareAndSwap {
    pub async fn begin(bucket: Bucket, tracker: &LabelTracker, key: String) -> Result<Self> {
        let (_, version) = bucket.get_with_version(tracker, key.clone()).await?;
        Ok(Self {
            bucket,
            key,
            version,
            is_stale: AtomicBool::new(false),
        })
    }

    /// This may be later than the value at `begin`. The swap then fails, so that does no harm.
    pub async fn current(&self, tracker: &LabelTracker) -> Result<Value> {
        let (value, version) = self
            .bucket
            .get_with_version(tracker, self.key.clone())
            .await?;
        self.is_stale
            .fetch_or(version != self.version, Ordering::Relaxed);
        Ok(value)
    }

    /// If the key is no longer as `begin` found it, writes nothing and returns a new attempt.
    pub async fn swap(self, tracker: &LabelTracker, value: Vec<u8>) -> Result<Option<Self>> {
        let bucket = self.bucket.0.unlock::<Write>(tracker, &self.key)?;
        let swap = bucket.swap(self.key.clone(), self.version, value, quota(tracker));
        match !self.is_stale.into_inner() && reported(tracker, swap.await)? {
            true => Ok(None),
            false => Self::begin(self.bucket, tracker, self.key).await.map(Some),
        }
    }
}

pub(super) fn quota(tracker: &LabelTracker) -> u64 {
    tracker.now().domain().limits.storage
}

pub(super) fn reported<T>(tracker: &LabelTracker, outcome: Result<T, StoreError>) -> Result<T> {
    outcome.map_err(|error| Error::from_store(&tracker.now(), error))
}
