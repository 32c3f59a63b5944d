//! The table `share_keys`, in which a reader searches for the partitions that it might see.

use difc_label::TagSet;

use crate::claimed::REQUESTS;
use crate::key_table::key_table;
use crate::mail::MESSAGES;
use crate::transaction::{Transaction, listed};
use crate::visibility;
use crate::{Partition, Result};

pub(crate) fn add(tx: &dyn Transaction, partitions: &[Partition]) -> Result<()> {
    let rows: Vec<_> = partitions.iter().flat_map(rows_of).collect();
    if tx.is_sqlite() || rows.is_empty() {
        let insert = "INSERT INTO share_keys VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        return (rows.iter()).try_for_each(|(key, id)| tx.run(insert, &[key, id]).map(drop));
    }
    let insert = "INSERT INTO share_keys SELECT decode(key, 'hex'), share
        FROM unnest(string_to_array(?1, ','), string_to_array(?2, ',')::bigint[]) AS added (key, share)
        ON CONFLICT DO NOTHING";
    let keys = listed(rows.iter().map(|(key, _)| hex::encode(key)));
    let ids = listed(rows.iter().map(|(_, id)| id));
    tx.run(insert, &[&keys, &ids]).map(drop)
}

pub(crate) fn remove(tx: &dyn Transaction, partition: &Partition) -> Result<()> {
    let delete = "DELETE FROM share_keys WHERE key = ?1 AND share = ?2";
    (rows_of(partition).iter()).try_for_each(|(key, id)| tx.run(delete, &[key, id]).map(drop))
}

/// The ids of the partitions of `bucket` whose secrecy is within `held`, and rarely others.
pub(crate) fn search(tx: &dyn Transaction, bucket: &str, held: &TagSet) -> Result<Vec<i64>> {
    key_table!("share_keys", "share").search(tx, bucket, held)
}

fn rows_of(partition: &Partition) -> Vec<(Vec<u8>, i64)> {
    // A queue is only ever found by its exact label, and its partition comes and goes all the time.
    if [MESSAGES, REQUESTS]
        .iter()
        .any(|kind| partition.bucket.ends_with(kind))
    {
        return Vec::new();
    }
    let keys = visibility::search_keys(&partition.bucket, partition.label.secrecy());
    keys.into_iter().map(|key| (key, partition.id)).collect()
}
