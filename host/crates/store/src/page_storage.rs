//! A confined page's `localStorage`. Its frame forgets all when it closes, so the host keeps the
//! items, at exactly the page's label.

use std::sync::Arc;

use difc_monitor::{Permit, Read, Reply};
use sha2::{Digest, Sha256};

use crate::expiry::{self, PAGE_STORAGE};
use crate::transaction::WriteLock;
use crate::{Partition, Result, Store, StoreError, admin_requests};

/// Twice what a browser allows, since the items come as JSON.
pub const MAX_PAGE_STORAGE_BYTES: u64 = 10 << 20;
const MAX_ITEMS: i64 = 10_000;
const LIFE_SECONDS: i64 = 400 * 24 * 3600;
/// Follows the expiry time in each entry.
const FORMAT: &[u8] = b"1";

impl Store {
    /// Each item's name and value. `owner` stands for the site, the user and the browser.
    pub async fn page_items(
        self: &Arc<Self>,
        permit: Permit<Read>,
        owner: String,
    ) -> Result<Vec<(String, String)>> {
        self.read(move |tx| {
            let Some(partition) = Partition::find(tx, PAGE_STORAGE, permit.label())? else {
                return Ok(Vec::new());
            };
            let (first, end) = keys_of(&owner);
            let select = "SELECT value FROM entries WHERE share = ?1 AND key >= ?2 AND key < ?3 ORDER BY sequence";
            let rows: Vec<(Vec<u8>,)> = tx.all(select, &[&partition.id, &first, &end])?;
            let item = |(stored,): &(Vec<u8>,)| {
                serde_json::from_slice(expiry::unless_expired(stored)?.strip_prefix(FORMAT)?).ok()
            };
            Ok(rows.iter().filter_map(item).collect())
        })
        .await
    }

    /// An item with no value is removed. The label may keep `quota` bytes for all of its owners.
    pub async fn set_page_items(
        self: &Arc<Self>,
        permit: Permit<Reply>,
        owner: String,
        items: Vec<(String, Option<String>)>,
        quota: u64,
    ) -> Result<()> {
        let too_much = || {
            StoreError::Refused(format!(
                "a page may keep {MAX_ITEMS} items of {MAX_PAGE_STORAGE_BYTES} bytes in all"
            ))
        };
        if items.len() > 2 * MAX_ITEMS as usize {
            return Err(too_much());
        }
        self.write(WriteLock::of(PAGE_STORAGE, permit.label()), move |tx| {
            admin_requests::require_unerased(tx, permit.since(), permit.label())?;
            let mut partition = Partition::find_or_make(tx, PAGE_STORAGE, permit.label())?;
            let (before, (first, end)) = (partition.bytes, keys_of(&owner));
            for (name, value) in items {
                let key = [
                    first.as_slice(),
                    hex::encode(Sha256::digest(&name)).as_bytes(),
                ]
                .concat();
                let Some(value) = value else {
                    partition.discard(tx, &key)?;
                    continue;
                };
                let item = [
                    FORMAT,
                    serde_json::json!([name, value]).to_string().as_bytes(),
                ]
                .concat();
                partition.put(
                    tx,
                    &key,
                    &expiry::with_expiry(expiry::now() + LIFE_SECONDS, &item),
                )?;
            }
            if partition.bytes > before {
                let select =
                    "SELECT count(*), CAST(coalesce(sum(length(value)), 0) AS bigint) FROM entries
                    WHERE share = ?1 AND key >= ?2 AND key < ?3";
                let (count, bytes): (i64, i64) =
                    (tx.first(select, &[&partition.id, &first, &end])?).unwrap_or_default();
                if count > MAX_ITEMS || bytes.unsigned_abs() > MAX_PAGE_STORAGE_BYTES {
                    return Err(too_much());
                }
                if partition.bytes.unsigned_abs() > quota {
                    let why =
                        format!("this label's pages may keep {quota} bytes (`limits.storage`)");
                    return Err(StoreError::Refused(why));
                }
            }
            partition.save(tx)
        })
        .await
    }
}

/// The first key of an owner's items, and one that follows their last.
fn keys_of(owner: &str) -> (Vec<u8>, Vec<u8>) {
    let name = hex::encode(Sha256::digest(owner));
    (format!("{name}:").into(), format!("{name};").into())
}
