//! Which entries of a bucket exist for one label, and which of them a read returns.

use std::collections::BTreeMap;

use difc_label::TagSet;
use difc_monitor::Permit;

use crate::transaction::Transaction;
use crate::visibility::{Ranked, latest_unshadowed};
use crate::{Partition, StoreError};

/// One bucket, as the holder of one permit sees it.
pub(crate) struct View<'a> {
    tx: &'a dyn Transaction,
    partitions: Vec<Partition>,
}

pub(crate) struct Entry<'a> {
    partition: &'a Partition,
    pub(crate) sequence: i64,
    pub(crate) is_deletion: bool,
}

impl<'a> View<'a> {
    pub(crate) fn new<E>(
        tx: &'a dyn Transaction,
        bucket: &str,
        permit: &Permit<E>,
    ) -> Result<Self, StoreError> {
        let mut partitions = Partition::within(tx, bucket, permit.label().secrecy())?;
        partitions.retain(|partition| permit.sees(&partition.label));
        Ok(Self { tx, partitions })
    }

    /// What a read of `key` finds.
    pub(crate) fn entry(&self, key: &str) -> Result<Option<Entry<'_>>, StoreError> {
        let mut visible = Vec::new();
        for partition in &self.partitions {
            let select =
                "SELECT sequence, length(value) FROM entries WHERE share = ?1 AND key = ?2";
            let found = self.tx.first(select, &[&partition.id, &key.as_bytes()])?;
            visible.extend(found.map(|(sequence, length)| Entry::new(partition, sequence, length)));
        }
        Ok(latest_unshadowed(visible))
    }

    pub(crate) fn value(
        &self,
        key: &str,
        entry: Option<&Entry<'_>>,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        match entry.filter(|entry| !entry.is_deletion) {
            Some(entry) => Ok(entry.partition.value(self.tx, key.as_bytes())?.flatten()),
            None => Ok(None),
        }
    }

    /// The first `limit` keys after `after` that have a visible entry, and what a read of each finds.
    pub(crate) fn scan(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Entry<'_>)>, StoreError> {
        let from = after.map_or_else(Vec::new, |after| [after.as_bytes(), &[0]].concat());
        let mut found = BTreeMap::<Vec<u8>, Vec<Entry<'_>>>::new();
        for partition in &self.partitions {
            let select = "SELECT key, sequence, length(value) FROM entries WHERE share = ?1 AND key >= ?2 ORDER BY key LIMIT ?3";
            for (key, sequence, length) in self
                .tx
                .all(select, &[&partition.id, &from, &(limit as i64)])?
            {
                found
                    .entry(key)
                    .or_default()
                    .push(Entry::new(partition, sequence, length));
                if found.len() > limit {
                    found.pop_last();
                }
            }
        }
        let resolve = |(key, visible): (Vec<u8>, _)| {
            Some((
                String::from_utf8_lossy(&key).into_owned(),
                latest_unshadowed(visible)?,
            ))
        };
        Ok(found.into_iter().filter_map(resolve).collect())
    }
}

impl<'a> Entry<'a> {
    fn new(partition: &'a Partition, sequence: i64, length: Option<i64>) -> Self {
        Self {
            partition,
            sequence,
            is_deletion: length.is_none(),
        }
    }
}

impl Ranked for Entry<'_> {
    fn secrecy(&self) -> &TagSet {
        self.partition.label.secrecy()
    }

    fn sequence(&self) -> i64 {
        self.sequence
    }
}
