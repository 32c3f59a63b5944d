//! One label's part of one bucket, and writing to it.

use difc_label::{Label, TagSet};

use crate::transaction::Transaction;
use crate::{Result, StoreError, visibility};

/// What an entry is charged beyond its key and value, so that empty ones are not free.
const ENTRY_OVERHEAD: i64 = 64;

#[derive(Clone)]
pub struct Partition {
    pub(crate) id: i64,
    pub bucket: String,
    pub label: Label,
    pub entries: i64,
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

    /// The partitions of `bucket` whose secrecy is within `held`, and perhaps others.
    pub(crate) fn within(tx: &dyn Transaction, bucket: &str, held: &TagSet) -> Result<Vec<Self>> {
        let Some(levels) = visibility::few_subsets(held) else {
            let sql = "SELECT id, bucket, secrecy, integrity, entries, bytes FROM shares WHERE bucket = ?1";
            return parse(tx.all(sql, &[&bucket])?);
        };
        let mut partitions = Vec::new();
        for level in &levels {
            partitions.append(&mut Self::at_level(tx, bucket, level)?);
        }
        Ok(partitions)
    }

    pub(crate) fn find(tx: &dyn Transaction, bucket: &str, label: &Label) -> Result<Option<Self>> {
        Ok(Self::at_level(tx, bucket, label.secrecy())?
            .into_iter()
            .find(|partition| partition.label == *label))
    }

    pub(crate) fn find_or_make(tx: &dyn Transaction, bucket: &str, label: &Label) -> Result<Self> {
        if let Some(partition) = Self::find(tx, bucket, label)? {
            return Ok(partition);
        }
        let [secrecy, integrity] = [label.secrecy(), label.integrity()].map(TagSet::to_string);
        let made = tx.first(
            "INSERT INTO shares (bucket, secrecy, integrity) VALUES (?1, ?2, ?3) RETURNING id",
            &[&bucket, &secrecy, &integrity],
        )?;
        let (id,) = made.ok_or_else(StoreError::stopped)?;
        Ok(Self {
            id,
            bucket: bucket.to_owned(),
            label: label.clone(),
            entries: 0,
            bytes: 0,
        })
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

    /// A `value` of None stores a deletion. Call `save` after the last `put`.
    pub(crate) fn put(
        &mut self,
        tx: &dyn Transaction,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<()> {
        let old = tx.first::<(i64,)>(
            "SELECT coalesce(length(value), 0) FROM entries WHERE share = ?1 AND key = ?2",
            &[&self.id, &key],
        )?;
        tx.run(
            "INSERT INTO entries VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (share, key) DO UPDATE SET sequence = excluded.sequence, value = excluded.value",
            &[&self.id, &key, &tx.next_sequence()?, &value],
        )?;
        self.entries += i64::from(old.is_none());
        self.bytes += cost(key, value.map_or(0, <[u8]>::len) as i64)
            - old.map_or(0, |(length,)| cost(key, length));
        Ok(())
    }

    /// Removes an entry without storing a deletion. Returns whether there was such an entry.
    pub(crate) fn remove(&mut self, tx: &dyn Transaction, key: &[u8]) -> Result<bool> {
        let removed = tx.all(
            "DELETE FROM entries WHERE share = ?1 AND key = ?2 RETURNING key, coalesce(length(value), 0)",
            &[&self.id, &key],
        )?;
        self.refund(tx, &removed).map(|count| count > 0)
    }

    /// Removes the first `most` entries and leaves no deletion. Returns how many there were.
    pub(crate) fn remove_first(&mut self, tx: &dyn Transaction, most: i64) -> Result<i64> {
        let removed: Vec<(Vec<u8>, i64)> = tx.all(
            "DELETE FROM entries WHERE share = ?1 AND key IN (SELECT key FROM entries WHERE share = ?1 ORDER BY key LIMIT ?2)
             RETURNING key, coalesce(length(value), 0)",
            &[&self.id, &most],
        )?;
        self.refund(tx, &removed)
    }

    /// Removes the entries whose values sort before `bound`.
    pub(crate) fn remove_below(&mut self, tx: &dyn Transaction, bound: &[u8]) -> Result<()> {
        let removed = tx.all(
            "DELETE FROM entries WHERE share = ?1 AND value < ?2 RETURNING key, length(value)",
            &[&self.id, &bound],
        )?;
        self.refund(tx, &removed).map(drop)
    }

    fn refund(&mut self, tx: &dyn Transaction, removed: &[(Vec<u8>, i64)]) -> Result<i64> {
        self.entries -= removed.len() as i64;
        for (key, length) in removed {
            self.bytes -= cost(key, *length);
        }
        self.save(tx).map(|()| removed.len() as i64)
    }

    /// Writes the counts. An empty partition is deleted, so that its label is no longer stored.
    pub(crate) fn save(&self, tx: &dyn Transaction) -> Result<()> {
        match self.entries {
            0 => tx.run("DELETE FROM shares WHERE id = ?1", &[&self.id]),
            _ => tx.run(
                "UPDATE shares SET entries = ?2, bytes = ?3 WHERE id = ?1",
                &[&self.id, &self.entries, &self.bytes],
            ),
        }
        .map(drop)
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
        partition.put(tx, self.2, value)?;
        partition.save(tx)
    }

    /// Returns whether there was such an entry.
    pub(crate) fn remove(&self, tx: &dyn Transaction) -> Result<bool> {
        Partition::find(tx, self.0, self.1)?.map_or(Ok(false), |mut found| found.remove(tx, self.2))
    }
}

fn cost(key: &[u8], length: i64) -> i64 {
    ENTRY_OVERHEAD + key.len() as i64 + length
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
