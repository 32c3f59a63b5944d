//! Requests that wait for their owner's answer. Each is kept at the label of the page that made it.

use std::sync::Arc;

use difc_label::Label;
use sha2::{Digest, Sha256};

use crate::expiry::{self, HELD};
use crate::partitions::EntryAt;
use crate::transaction::WriteLock;
use crate::{Partition, Result, Store};

const LIFE_SECONDS: i64 = 3600;
/// For one user at one label. A new one takes the place of the oldest.
const MAX_HELD: usize = 8;

impl Store {
    /// Returns the request's key.
    pub async fn hold(
        self: &Arc<Self>,
        label: Label,
        user: &str,
        request: Vec<u8>,
    ) -> Result<String> {
        let user = hex::encode(Sha256::digest(user));
        self.write(WriteLock::of(HELD, &label), move |tx| {
            let mut partition = Partition::find_or_make(tx, HELD, &label)?;
            let (first, end) = (format!("{user}:").into_bytes(), format!("{user};").into_bytes());
            let select = "SELECT key FROM entries WHERE share = ?1 AND key >= ?2 AND key < ?3 ORDER BY sequence DESC";
            let keys: Vec<(Vec<u8>,)> = tx.all(select, &[&partition.id, &first, &end])?;
            for (key,) in keys.iter().skip(MAX_HELD - 1) {
                partition.discard(tx, key)?;
            }
            let key = format!("{user}:{:032x}", rand::random::<u128>());
            let value = expiry::with_expiry(expiry::now() + LIFE_SECONDS, &request);
            partition.put(tx, key.as_bytes(), &value)?;
            partition.save(tx).map(|()| key)
        })
        .await
    }

    pub async fn held(self: &Arc<Self>, label: Label, key: String) -> Result<Option<Vec<u8>>> {
        let read = self.read(move |tx| EntryAt(HELD, &label, key.as_bytes()).get(tx));
        let stored = read.await?.flatten();
        Ok(stored
            .as_deref()
            .and_then(expiry::unless_expired)
            .map(Vec::from))
    }

    /// Returns whether it was there, which it is for only one caller on any host.
    pub async fn end_hold(self: &Arc<Self>, label: Label, key: String) -> Result<bool> {
        let lock = WriteLock::of(HELD, &label);
        (self.write(lock, move |tx| {
            EntryAt(HELD, &label, key.as_bytes()).remove(tx)
        }))
        .await
    }
}
