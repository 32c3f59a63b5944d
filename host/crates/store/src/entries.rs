//! Which entries of a bucket exist for one label, and which of them a read returns.

use std::collections::BTreeMap;

use difc_label::{Label, TagSet};
use difc_monitor::{Permit, is_visible};

use crate::transaction::{Transaction, listed};
use crate::visibility::{Ranked, latest_unshadowed};
use crate::{Partition, StoreError};

/// For more than this many, one query beats a round trip for each.
const FEW_PARTITIONS: usize = 2;

/// One bucket, as the holder of one permit sees it.
pub(crate) struct View<'a> {
    tx: &'a dyn Transaction,
    /// In the order of their ids.
    partitions: Vec<Partition>,
    /// The integrity that an entry needs in order to be seen.
    pub(crate) integrity: TagSet,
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
        Self::of(tx, bucket, permit.view(), |label| permit.sees(label))
    }

    /// The view of a guest at `label` that uses no privilege.
    pub(crate) fn at(
        tx: &'a dyn Transaction,
        bucket: &str,
        label: &Label,
    ) -> Result<Self, StoreError> {
        Self::of(tx, bucket, label, |entry| is_visible(entry, label))
    }

    pub(crate) fn without(mut self, own: &Partition) -> Self {
        self.partitions.retain(|partition| partition.id != own.id);
        self
    }

    pub(crate) fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    /// What a read of `key` finds.
    pub(crate) fn entry(&self, key: &str) -> Result<Option<Entry<'_>>, StoreError> {
        self.entries(key.as_bytes()).map(latest_unshadowed)
    }

    /// Whether any label in the view has a value for `key`, hidden or not.
    pub(crate) fn has_value(&self, key: &[u8]) -> Result<bool, StoreError> {
        Ok(self.entries(key)?.iter().any(|entry| !entry.is_deletion))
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

    fn of(
        tx: &'a dyn Transaction,
        bucket: &str,
        reader: &Label,
        sees: impl Fn(&Label) -> bool,
    ) -> Result<Self, StoreError> {
        let mut partitions = Partition::within(tx, bucket, reader.secrecy())?;
        partitions.retain(|partition| sees(&partition.label));
        partitions.sort_unstable_by_key(|partition| partition.id);
        Ok(Self {
            tx,
            partitions,
            integrity: reader.integrity().clone(),
        })
    }

    fn entries(&self, key: &[u8]) -> Result<Vec<Entry<'_>>, StoreError> {
        let mut rows = Vec::new();
        if self.tx.is_sqlite() || self.partitions.len() <= FEW_PARTITIONS {
            let select =
                "SELECT share, sequence, length(value) FROM entries WHERE share = ?1 AND key = ?2";
            for partition in &self.partitions {
                rows.append(&mut self.tx.all(select, &[&partition.id, &key])?);
            }
        } else {
            let select = "SELECT share, sequence, length(value) FROM entries
                WHERE share = ANY (string_to_array(?1, ',')::bigint[]) AND key = ?2";
            let ids = listed(self.partitions.iter().map(|partition| partition.id));
            rows = self.tx.all(select, &[&ids, &key])?;
        }
        let entry = |(id, sequence, length): (i64, _, _)| {
            let at = self
                .partitions
                .binary_search_by_key(&id, |partition| partition.id);
            Some(Entry::new(self.partitions.get(at.ok()?)?, sequence, length))
        };
        Ok(rows.into_iter().filter_map(entry).collect())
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
