//! One label's part of one bucket, and writing to it.

use difc_label::{Label, TagSet};

use crate::transaction::{Transaction, listed};
use crate::{Result, StoreError, partition_index, visibility};

/// What an entry is charged beyond its key and value, so that empty ones are not free.
pub(crate) const ENTRY_OVERHEAD: i64 = 64;

#[derive(Clone)]
pub struct Partition {
    pub(crate) id: i64,
    pub bucket: String,
    pub label: Label,
    /// With the deletions that are stored.
    pub entries: i64,
    /// What counts against the quota. Deletions do not.
    pub bytes: i64,
}

/// One entry, by its bucket, its exact label and its key. Other labels' entries play no part.
pub(crate) struct EntryAt<'a>(pub &'a str, pub &'a Label, pub &'a [u8]);

type Columns = (i64, String, String, String, i64, i64);

impl Partition {
    pub(crate) fn all(tx: &dyn Transaction) -> Result<Vec<Self>> {
        let sql = "SELECT id, bucket, secrecy, integrity, entries, bytes FROM shares ORDER BY id";
        parse(tx.all(sql, &[])?)
    }

    pub(crate) fn in_bucket(tx: &dyn Transaction, bucket: &str) -> Result<Vec<Self>> {
        let sql =
            "SELECT id, bucket, secrecy, integrity, entries, bytes FROM shares WHERE bucket = ?1";
        parse(tx.all(sql, &[&bucket])?)
    }

    /// Some of the partitions that are as format 1 left them.
    pub(crate) fn in_format_1(tx: &dyn Transaction, most: i64) -> Result<Vec<Self>> {
        let sql = "SELECT id, bucket, secrecy, integrity, entries, bytes FROM shares WHERE format = 1 ORDER BY id LIMIT ?1";
        parse(tx.all(sql, &[&most])?)
    }

    /// The partitions of `bucket` whose secrecy is within `held`, and perhaps others.
    pub(crate) fn within(tx: &dyn Transaction, bucket: &str, held: &TagSet) -> Result<Vec<Self>> {
        let Some(levels) = visibility::few_subsets(held) else {
            let mut found = Self::with_ids(tx, &partition_index::search(tx, bucket, held)?)?;
            found.retain(|partition| partition.bucket == bucket);
            return Ok(found);
        };
        let mut partitions = Vec::new();
        for level in &levels {
            partitions.append(&mut Self::at_level(tx, bucket, level)?);
        }
        Ok(partitions)
    }

    pub(crate) fn find(tx: &dyn Transaction, bucket: &str, label: &Label) -> Result<Option<Self>> {
        let sql = "SELECT id, entries, bytes FROM shares WHERE bucket = ?1 AND secrecy = ?2 AND integrity = ?3";
        let [secrecy, integrity] = [label.secrecy(), label.integrity()].map(TagSet::to_string);
        let found = tx.first(sql, &[&bucket, &secrecy, &integrity])?;
        Ok(found.map(|(id, entries, bytes)| Self {
            id,
            bucket: bucket.to_owned(),
            label: label.clone(),
            entries,
            bytes,
        }))
    }

    pub(crate) fn find_or_make(tx: &dyn Transaction, bucket: &str, label: &Label) -> Result<Self> {
        if let Some(partition) = Self::find(tx, bucket, label)? {
            return Ok(partition);
        }
        let [secrecy, integrity] = [label.secrecy(), label.integrity()].map(TagSet::to_string);
        let made = tx.first(
            "INSERT INTO shares (bucket, secrecy, integrity, format) VALUES (?1, ?2, ?3, 2) RETURNING id",
            &[&bucket, &secrecy, &integrity],
        )?;
        let (id,) = made.ok_or_else(StoreError::stopped)?;
        let partition = Self {
            id,
            bucket: bucket.to_owned(),
            label: label.clone(),
            entries: 0,
            bytes: 0,
        };
        partition_index::add(tx, std::slice::from_ref(&partition)).map(|()| partition)
    }

    /// None if there is no entry, and `Some(None)` for a deletion.
    pub(crate) fn value(
        &self,
        tx: &dyn Transaction,
        key: &[u8],
    ) -> Result<Option<Option<Vec<u8>>>> {
        let found = tx.first(
            "SELECT value FROM entries WHERE share = ?1 AND key = ?2",
            &[&self.id, &key],
        )?;
        Ok(found.map(|(value,)| value))
    }

    /// Call `save` after the last `put`, `put_deletion` or `discard`.
    pub(crate) fn put(&mut self, tx: &dyn Transaction, key: &[u8], value: &[u8]) -> Result<()> {
        self.replace(tx, key, Some(value), "")
    }

    /// The deletion's writer could see the entries that have the integrity `seen`.
    pub(crate) fn put_deletion(
        &mut self,
        tx: &dyn Transaction,
        key: &[u8],
        seen: &TagSet,
    ) -> Result<()> {
        self.replace(tx, key, None, &seen.to_string())
    }

    /// Removes an entry without storing a deletion. Returns whether there was such an entry.
    pub(crate) fn discard(&mut self, tx: &dyn Transaction, key: &[u8]) -> Result<bool> {
        let removed = tx.all(
            "DELETE FROM entries WHERE share = ?1 AND key = ?2 RETURNING key, length(value)",
            &[&self.id, &key],
        )?;
        Ok(self.refund(&removed) > 0)
    }

    /// As `discard`, and then `save`.
    pub(crate) fn remove(&mut self, tx: &dyn Transaction, key: &[u8]) -> Result<bool> {
        let was_there = self.discard(tx, key)?;
        self.save(tx).map(|()| was_there)
    }

    /// Removes the first `most` entries and leaves no deletion. Returns how many there were.
    pub(crate) fn remove_first(&mut self, tx: &dyn Transaction, most: i64) -> Result<i64> {
        let removed = tx.all(
            "DELETE FROM entries WHERE share = ?1 AND key IN (SELECT key FROM entries WHERE share = ?1 ORDER BY key LIMIT ?2)
             RETURNING key, length(value)",
            &[&self.id, &most],
        )?;
        let count = self.refund(&removed);
        self.save(tx).map(|()| count)
    }

    /// Removes the entries whose values sort before `bound`.
    pub(crate) fn remove_below(&mut self, tx: &dyn Transaction, bound: &[u8]) -> Result<()> {
        let removed = tx.all(
            "DELETE FROM entries WHERE share = ?1 AND value < ?2 RETURNING key, length(value)",
            &[&self.id, &bound],
        )?;
        self.refund(&removed);
        self.save(tx)
    }

    /// Writes the counts. An empty partition is deleted, so that its label is no longer stored.
    pub(crate) fn save(&self, tx: &dyn Transaction) -> Result<()> {
        if self.entries == 0 {
            tx.run("DELETE FROM shares WHERE id = ?1", &[&self.id])?;
            return partition_index::remove(tx, self);
        }
        let update = "UPDATE shares SET entries = ?2, bytes = ?3 WHERE id = ?1";
        (tx.run(update, &[&self.id, &self.entries, &self.bytes])).map(drop)
    }

    fn replace(
        &mut self,
        tx: &dyn Transaction,
        key: &[u8],
        value: Option<&[u8]>,
        seen: &str,
    ) -> Result<()> {
        let old = tx.first(
            "SELECT length(value) FROM entries WHERE share = ?1 AND key = ?2",
            &[&self.id, &key],
        )?;
        tx.run(
            "INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (share, key)
             DO UPDATE SET sequence = excluded.sequence, value = excluded.value, seen = excluded.seen",
            &[&self.id, &key, &tx.next_sequence()?, &value, &seen],
        )?;
        self.entries += i64::from(old.is_none());
        self.bytes += cost(key, value.map(|value| value.len() as i64))
            - cost(key, old.and_then(|(length,)| length));
        Ok(())
    }

    fn refund(&mut self, removed: &[(Vec<u8>, Option<i64>)]) -> i64 {
        self.entries -= removed.len() as i64;
        for (key, length) in removed {
            self.bytes -= cost(key, *length);
        }
        removed.len() as i64
    }

    fn with_ids(tx: &dyn Transaction, ids: &[i64]) -> Result<Vec<Self>> {
        if !tx.is_sqlite() {
            let sql = "SELECT id, bucket, secrecy, integrity, entries, bytes FROM shares
                WHERE id = ANY (string_to_array(?1, ',')::bigint[])";
            return parse(tx.all(sql, &[&listed(ids.iter())])?);
        }
        let sql = "SELECT id, bucket, secrecy, integrity, entries, bytes FROM shares WHERE id = ?1";
        let rows = ids.iter().filter_map(|id| tx.first(sql, &[id]).transpose());
        parse(rows.collect::<Result<_>>()?)
    }

    fn at_level(tx: &dyn Transaction, bucket: &str, secrecy: &TagSet) -> Result<Vec<Self>> {
        let sql = "SELECT id, bucket, secrecy, integrity, entries, bytes FROM shares WHERE bucket = ?1 AND secrecy = ?2";
        parse(tx.all(sql, &[&bucket, &secrecy.to_string()])?)
    }
}

impl EntryAt<'_> {
    /// None if there is no entry, and `Some(None)` for a deletion.
    pub(crate) fn get(&self, tx: &dyn Transaction) -> Result<Option<Option<Vec<u8>>>> {
        Partition::find(tx, self.0, self.1)?.map_or(Ok(None), |found| found.value(tx, self.2))
    }

    /// A `value` of None stores a deletion. No quota applies.
    pub(crate) fn put(&self, tx: &dyn Transaction, value: Option<&[u8]>) -> Result<()> {
        let mut partition = Partition::find_or_make(tx, self.0, self.1)?;
        partition.replace(tx, self.2, value, "")?;
        partition.save(tx)
    }

    /// Returns whether there was such an entry.
    pub(crate) fn remove(&self, tx: &dyn Transaction) -> Result<bool> {
        Partition::find(tx, self.0, self.1)?.map_or(Ok(false), |mut found| found.remove(tx, self.2))
    }
}

/// A deletion has no length.
fn cost(key: &[u8], length: Option<i64>) -> i64 {
    length.map_or(0, |length| ENTRY_OVERHEAD + key.len() as i64 + length)
}

fn parse(rows: Vec<Columns>) -> Result<Vec<Partition>> {
    let partition = |(id, bucket, secrecy, integrity, entries, bytes): Columns| {
        Ok(Partition {
            id,
            bucket,
            label: visibility::parse_label(&secrecy, &integrity)?,
            entries,
            bytes,
        })
    };
    rows.into_iter().map(partition).collect()
}
