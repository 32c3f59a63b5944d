//! The part of the step to format 2 that SQL alone cannot do. It goes a few partitions at a time,
//! so it resumes after a crash, and hosts that start together share it.

use crate::expiry::{self, COOKIES};
use crate::partitions::ENTRY_OVERHEAD;
use crate::transaction::{Transaction, WriteLock};
use crate::{Partition, Result, Store, partition_index};

const PARTITIONS_PER_STEP: i64 = 500;

impl Store {
    /// Blocks. No guest may use the store until this has returned.
    pub(crate) fn upgrade_partitions(&self) -> Result<()> {
        while !self
            .read_now(|tx| Partition::in_format_1(tx, 1))?
            .is_empty()
        {
            self.write_now(WriteLock::Everything, |tx| {
                let some = Partition::in_format_1(tx, PARTITIONS_PER_STEP)?;
                partition_index::add(tx, &some)?;
                some.iter().try_for_each(|partition| recount(tx, partition))
            })?;
        }
        Ok(())
    }
}

/// Every deletion stays, since dropping one could change what some reader finds.
fn recount(tx: &dyn Transaction, partition: &Partition) -> Result<()> {
    if partition.bucket == COOKIES {
        // A deleted cookie was an expiry time alone.
        let length = expiry::with_expiry(0, &[]).len() as i64;
        let update = "UPDATE entries SET value = NULL WHERE share = ?1 AND CAST(length(value) AS bigint) = ?2";
        tx.run(update, &[&partition.id, &length])?;
    }
    tx.run(
        "UPDATE shares SET format = 2, bytes = (
            SELECT coalesce(sum(CAST(?2 AS bigint) + length(key) + length(value)), 0) FROM entries WHERE share = ?1
         ) WHERE id = ?1",
        &[&partition.id, &ENTRY_OVERHEAD],
    ).map(drop)
}
