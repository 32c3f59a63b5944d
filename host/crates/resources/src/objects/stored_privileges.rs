//! Privileges that are kept beside a bucket, so that they outlast the instance that made their tags.

use std::sync::Arc;

use difc_label::Privileges;
use difc_monitor::{Attempt, LabelTracker, Read, Write};
use difc_store::Store;
use serde::{Deserialize, Serialize};

use super::bucket::{quota, reported};
use super::error::{Error, Result};

const FORMAT: u32 = 1;

/// The stored form, as JSON.
#[derive(Serialize, Deserialize)]
struct StoredPrivileges {
    version: u32,
    #[serde(flatten)]
    privileges: Privileges,
}

/// Storing no privileges deletes the key.
pub async fn store_privileges(
    store: Option<&Arc<Store>>,
    tracker: &LabelTracker,
    bucket: &str,
    key: String,
    privileges: Privileges,
) -> Result<()> {
    let subject = tracker.now();
    let granted = subject.bucket(bucket)?;
    // Stored, a privilege that the policy gives would outlast the line that gave it.
    let tags = privileges.tags();
    if tags.is_everything() || !tags.iter().all(|tag| tag.is_made() && !tag.is_family()) {
        return Err(Error::invalid(
            "only privileges over tags from `make-tag` can be stored",
        ));
    }
    let bucket = store.ok_or_else(Error::no_store)?.privileges_of(granted);
    let bucket = bucket.unlock::<Write>(tracker, &key)?;
    subject.exercise(&privileges, Attempt::PassPrivileges("to the store"))?;
    let stored = (!privileges.is_empty()).then_some(StoredPrivileges {
        version: FORMAT,
        privileges,
    });
    let value = stored.as_ref().map(serde_json::to_vec).transpose();
    let value = value.map_err(|cause| Error::Failed(cause.to_string()))?;
    let written = bucket.set(vec![(key, value)], quota(tracker)).await;
    reported(tracker, written)
}

/// The guest gains what it loads.
pub async fn load_privileges(
    store: Option<&Arc<Store>>,
    tracker: &LabelTracker,
    bucket: &str,
    key: String,
) -> Result<Option<Privileges>> {
    let granted = tracker.now().bucket(bucket)?;
    let bucket = store.ok_or_else(Error::no_store)?.privileges_of(granted);
    let bucket = bucket.unlock::<Read>(tracker, &key)?;
    let (Some(bytes), _) = reported(tracker, bucket.get_one(key).await)? else {
        return Ok(None);
    };
    match serde_json::from_slice(&bytes) {
        Ok(StoredPrivileges {
            version: FORMAT,
            privileges,
        }) => Ok(tracker.gain(&privileges).map(|()| Some(privileges))?),
        _ => Err(Error::Failed(
            "the stored privileges are damaged, or from a newer difc-host".to_owned(),
        )),
    }
}
