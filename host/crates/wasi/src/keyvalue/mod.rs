//! `wasi:keyvalue`, except per label (rule 12). This file checks and acts; `drafts` and
//! `spin` give the published interfaces their shapes.

pub(crate) mod drafts;

use std::sync::Arc;

use difc_monitor::{Denied, Object, Read, Subject, Write};
use difc_policy::Bucket;
use difc_store::{BucketWrite, KeyPage, Store, StoreError, Version};
use wasmtime::component::{ComponentType, Lower};

use super::Guest;

pub(crate) type Outcome<T> = Result<T, BucketError>;

#[derive(ComponentType, Lower)]
#[component(variant)]
pub(crate) enum BucketError {
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

impl From<Denied> for BucketError {
    fn from(_: Denied) -> Self {
        Self::AccessDenied
    }
}

impl Guest {
    pub(crate) async fn open_bucket(&mut self, name: &str) -> Outcome<Object<Bucket>> {
        let bucket = self.subject().bucket(name)?;
        let _opened = self.tracker.access::<Read>(&bucket, "")?;
        Ok(bucket)
    }

    pub(crate) async fn get_many(
        &mut self,
        bucket: &Object<Bucket>,
        keys: Vec<String>,
    ) -> Outcome<Vec<(Option<Vec<u8>>, Version)>> {
        let permit = self
            .tracker
            .access(bucket, keys.first().map_or("", |key| key))?;
        let found = self
            .store()?
            .get(permit, bucket.grant().clone(), keys)
            .await;
        self.told(found)
    }

    pub(crate) async fn get(
        &mut self,
        bucket: &Object<Bucket>,
        key: String,
    ) -> Outcome<(Option<Vec<u8>>, Version)> {
        let mut found = self.get_many(bucket, vec![key]).await?;
        found.pop().ok_or(BucketError::NoSuchStore)
    }

    pub(crate) async fn list(
        &mut self,
        bucket: &Object<Bucket>,
        after: Option<String>,
        skipped_pages: u64,
    ) -> Outcome<KeyPage> {
        let permit = self.tracker.access(bucket, "")?;
        let page = self
            .store()?
            .list(permit, bucket.grant().clone(), after, skipped_pages)
            .await;
        self.told(page)
    }

    pub(crate) async fn set_many(
        &mut self,
        bucket: &Object<Bucket>,
        changes: Vec<(String, Option<Vec<u8>>)>,
    ) -> Outcome<()> {
        let change = self.change(bucket, changes.first().map_or("", |(key, _)| key))?;
        let outcome = self.store()?.set(change, changes).await;
        self.told(outcome)
    }

    async fn increment<N>(
        &mut self,
        bucket: &Object<Bucket>,
        key: String,
        add: impl FnOnce(N) -> Option<N> + Send + 'static,
    ) -> Outcome<N>
    where
        N: std::str::FromStr + ToString + Default + Send + 'static,
    {
        let change = self.change(bucket, &key)?;
        // The new count is more than the status of a write.
        let _read = self.tracker.access::<Read>(bucket, &key)?;
        let outcome = self.store()?.increment(change, key, add).await;
        self.told(outcome)
    }

    async fn swap(
        &mut self,
        bucket: &Object<Bucket>,
        key: String,
        expected: Version,
        value: Vec<u8>,
    ) -> Outcome<bool> {
        let change = self.change(bucket, &key)?;
        let outcome = self.store()?.swap(change, key, expected, value).await;
        self.told(outcome)
    }

    fn change(&mut self, bucket: &Object<Bucket>, key: &str) -> Outcome<BucketWrite> {
        Ok(BucketWrite {
            permit: self.tracker.access::<Write>(bucket, key)?,
            bucket: bucket.grant().clone(),
            quota: self.subject().domain().limits.storage,
        })
    }

    fn store(&self) -> Outcome<Arc<Store>> {
        self.host
            .store
            .get()
            .cloned()
            .ok_or(BucketError::NoSuchStore)
    }

    fn told<T>(&self, outcome: Result<T, StoreError>) -> Outcome<T> {
        outcome.map_err(|error| BucketError::Other(report(&self.subject(), error)))
    }
}

/// Tells the operator of a failure, and returns as much of it as concerns the guest.
pub(crate) fn report(subject: &Subject, error: StoreError) -> String {
    match error {
        StoreError::Refused(why) => {
            subject.failed(&format!("was refused by the store: {why}"), "");
            why
        }
        StoreError::Unavailable(why) => {
            subject.failed(&format!("could not use the store: {why}"), "");
            "the store is unavailable".to_owned()
        }
    }
}
