//! Which entries of a bucket exist for one label, and which of them a read returns.

use std::collections::BTreeMap;

use difc_label::TagSet;
use difc_monitor::Permit;

use crate::ledger::Ledger;
use crate::visibility::{Ranked, latest_unshadowed};
use crate::{Share, StoreError};

/// One bucket, as the holder of one permit sees it.
pub(crate) struct View<'a> {
    ledger: &'a dyn Ledger,
    shares: Vec<Share>,
}

pub(crate) struct Entry<'a> {
    share: &'a Share,
    pub(crate) sequence: i64,
    pub(crate) is_deletion: bool,
}

impl<'a> View<'a> {
    pub(crate) fn new<E>(
        ledger: &'a dyn Ledger,
        bucket: &str,
        permit: &Permit<E>,
    ) -> Result<Self, StoreError> {
        let mut shares = Share::within(ledger, bucket, permit.label().secrecy())?;
        shares.retain(|share| permit.sees(&share.label));
        Ok(Self { ledger, shares })
    }

    /// What a read of `key` finds.
    pub(crate) fn entry(&self, key: &str) -> Result<Option<Entry<'_>>, StoreError> {
        let mut visible = Vec::new();
        for share in &self.shares {
            let select =
                "SELECT sequence, length(value) FROM entries WHERE share = ?1 AND key = ?2";
            let found = self.ledger.first(select, &[&share.id, &key.as_bytes()])?;
            visible.extend(found.map(|(sequence, length)| Entry::new(share, sequence, length)));
        }
        Ok(latest_unshadowed(visible))
    }

    pub(crate) fn value(
        &self,
        key: &str,
        entry: Option<&Entry<'_>>,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        match entry.filter(|entry| !entry.is_deletion) {
            Some(entry) => Ok(entry.share.value(self.ledger, key.as_bytes())?.flatten()),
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
        for share in &self.shares {
            let select = "SELECT key, sequence, length(value) FROM entries WHERE share = ?1 AND key >= ?2 ORDER BY key LIMIT ?3";
            for (key, sequence, length) in self
                .ledger
                .all(select, &[&share.id, &from, &(limit as i64)])?
            {
                found
                    .entry(key)
                    .or_default()
                    .push(Entry::new(share, sequence, length));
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
    fn new(share: &'a Share, sequence: i64, length: Option<i64>) -> Self {
        Self {
            share,
            sequence,
            is_deletion: length.is_none(),
        }
    }
}

impl Ranked for Entry<'_> {
    fn secrecy(&self) -> &TagSet {
        self.share.label.secrecy()
    }

    fn sequence(&self) -> i64 {
        self.sequence
    }
}
