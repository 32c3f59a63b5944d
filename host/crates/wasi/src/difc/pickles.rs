//! `difc:host/pickles`.

use std::sync::Arc;

use difc_label::Privileges;
use difc_monitor::Attempt;
use difc_store::BucketWrite;
use serde::{Deserialize, Serialize};
use wasmtime::component::Linker;

use super::fallible;
use super::wire::{Outcome, WirePrivileges, failed, invalid, store_fault};
use crate::Guest;

const FORMAT: u32 = 1;

/// The stored form, as JSON.
#[derive(Serialize, Deserialize)]
struct Pickle {
    version: u32,
    #[serde(flatten)]
    privileges: Privileges,
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut pickles = linker.instance(name)?;
    fallible!(
        pickles,
        "store",
        async |guest, bucket: String, key: String, privileges: WirePrivileges| {
            guest.pickle(&bucket, key, &privileges).await
        }
    )?;
    fallible!(
        pickles,
        "load",
        async |guest, bucket: String, key: String| guest.unpickle(&bucket, key).await
    )
}

impl Guest {
    async fn pickle(
        &mut self,
        bucket: &str,
        key: String,
        privileges: &WirePrivileges,
    ) -> Outcome<()> {
        let subject = self.subject();
        let (bucket, privileges) = (subject.bucket(bucket)?, privileges.parse(&subject)?);
        // Stored, a privilege that the policy gives would outlast the line that gave it.
        let tags = privileges.tags();
        if tags.is_everything() || !tags.iter().all(|tag| tag.is_made() && !tag.is_family()) {
            return Err(invalid(
                "only privileges over tags from `make-tag` can be stored",
            ));
        }
        let permit = self.tracker.access(&bucket, &key)?;
        subject.exercise(&privileges, Attempt::PassPrivileges("to the store"))?;
        let value = (!privileges.is_empty()).then(|| {
            serde_json::to_vec(&Pickle {
                version: FORMAT,
                privileges,
            })
        });
        let value = value
            .transpose()
            .map_err(|cause| failed(cause.to_string()))?;
        let bucket = Arc::new(bucket.grant().for_privileges());
        let change = BucketWrite {
            permit,
            bucket,
            quota: subject.domain().limits.storage,
        };
        let written = self.open_store()?.set(change, vec![(key, value)]).await;
        written.map_err(|error| store_fault(&self.subject(), error))
    }

    async fn unpickle(&mut self, bucket: &str, key: String) -> Outcome<Option<WirePrivileges>> {
        let bucket = self.subject().bucket(bucket)?;
        let permit = self.tracker.access(&bucket, &key)?;
        let found = self
            .open_store()?
            .get(permit, Arc::new(bucket.grant().for_privileges()), vec![key])
            .await;
        let mut found = found.map_err(|error| store_fault(&self.subject(), error))?;
        let Some(bytes) = found.pop().and_then(|(value, _)| value) else {
            return Ok(None);
        };
        let pickle = serde_json::from_slice::<Pickle>(&bytes)
            .ok()
            .filter(|pickle| pickle.version == FORMAT);
        let pickle = pickle.ok_or_else(|| {
            failed("the stored privileges are damaged, or from a newer difc-host")
        })?;
        self.tracker.gain(&pickle.privileges)?;
        Ok(Some((&pickle.privileges).into()))
    }
}
