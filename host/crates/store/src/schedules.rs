//! Which host runs a schedule each time, and for which labels.

use std::sync::Arc;

use difc_label::Label;

use crate::partitions::EntryAt;
use crate::records::{decode, encode, spell};
use crate::transaction::WriteLock;
use crate::{Partition, Result, Store};

const SCHEDULES: &str = "\tschedules";

impl Store {
    /// True for the first host that asks about the run of `schedule` that is due at `second`.
    pub async fn claim_run(self: &Arc<Self>, schedule: &str, second: i64) -> Result<bool> {
        let (key, public) = (spell(&[schedule]), Label::default());
        self.write(WriteLock::of(SCHEDULES, &public), move |tx| {
            let entry = EntryAt(SCHEDULES, &public, &key);
            let last: Option<i64> = entry
                .get(tx)?
                .flatten()
                .as_deref()
                .map(decode)
                .transpose()?;
            if last >= Some(second) {
                return Ok(false);
            }
            entry.put(tx, Some(&encode(&second)?)).map(|()| true)
        })
        .await
    }

    /// Blocks. The labels that have a value in `bucket`.
    pub fn labels_in(&self, bucket: &str) -> Result<Vec<Label>> {
        let all = self.read_now(|tx| Partition::in_bucket(tx, bucket))?;
        Ok(all
            .into_iter()
            .filter(|own| own.bytes > 0)
            .map(|own| own.label)
            .collect())
    }
}
