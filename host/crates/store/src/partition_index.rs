//! The table `share_keys`, in which a reader searches for the partitions that it might see.

use difc_label::TagSet;

use crate::claimed::REQUESTS;
use crate::mail::MESSAGES;
use crate::transaction::{Transaction, listed};
use crate::visibility::{self, Found, Probe};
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
    visibility::search(bucket, held, |probes| match tx.is_sqlite() {
        true => probes.iter().map(|probe| look_up(tx, probe)).collect(),
        false => look_up_together(tx, probes),
    })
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

fn look_up(tx: &dyn Transaction, probe: &Probe) -> Result<Found> {
    // SQLite would plan the statement again for each value of a bare parameter in `LIMIT`.
    tx.all(
        "SELECT key, share FROM share_keys WHERE key >= ?1 AND key < ?2 ORDER BY key LIMIT ?3 + 0",
        &[&probe.prefix, &probe.end(), &probe.limit],
    )
}

fn look_up_together(tx: &dyn Transaction, probes: &[Probe]) -> Result<Vec<Found>> {
    let select = "SELECT number - 1, key, share
        FROM unnest(string_to_array(?1, ','), string_to_array(?2, ',')::bigint[]) WITH ORDINALITY AS probe (prefix, most, number),
        LATERAL (
            SELECT key, share FROM share_keys WHERE key >= decode(prefix, 'hex') AND key < decode(prefix || 'ff', 'hex')
            ORDER BY key LIMIT most
        ) AS found";
    let prefixes = listed(probes.iter().map(|probe| hex::encode(&probe.prefix)));
    let limits = listed(probes.iter().map(|probe| probe.limit));
    let mut answers = vec![Found::new(); probes.len()];
    for (number, key, id) in tx.all::<(u32, _, _)>(select, &[&prefixes, &limits])? {
        if let Some(found) = answers.get_mut(number as usize) {
            found.push((key, id));
        }
    }
    Ok(answers)
}
