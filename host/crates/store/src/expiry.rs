//! Entries that start with the time at which they end, and removing those that have.

use crate::owners::CHANGES;
use crate::transaction::WriteLock;
use crate::transfer::then_pause;
use crate::{Partition, Result, Store, StoredEntry};

pub(crate) const LOGINS: &str = "\tlogins";
pub(crate) const COOKIES: &str = "\tcookies";
pub(crate) const PAGE_STORAGE: &str = "\tpage storage";
pub(crate) const HELD: &str = "\theld requests";
const DIGITS: usize = 12;
const PARTITIONS_PER_STEP: usize = 100;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub(crate) fn with_expiry(until: i64, value: &[u8]) -> Vec<u8> {
    [
        format!("{:0DIGITS$}", until.clamp(0, 999_999_999_999)).as_bytes(),
        value,
    ]
    .concat()
}

pub(crate) fn unless_expired(stored: &[u8]) -> Option<&[u8]> {
    let (until, value) = stored.split_at_checked(DIGITS)?;
    (*until > *with_expiry(now(), &[])).then_some(value)
}

impl StoredEntry {
    /// Whether an import would do harm by bringing it back: a login that has been logged out
    /// since, or a form that has been sent.
    pub fn is_passing(&self) -> bool {
        self.is_browser_login() || [HELD, CHANGES].contains(&self.bucket.as_str())
    }

    /// Whether the entry is a login that expires, unlike an API token.
    fn is_browser_login(&self) -> bool {
        self.bucket == LOGINS
            && !self
                .value
                .as_ref()
                .is_some_and(|value| value.starts_with(&with_expiry(i64::MAX, &[])))
    }
}

impl Store {
    /// Blocks.
    pub fn remove_expired(&self) -> Result<()> {
        for bucket in [LOGINS, COOKIES, PAGE_STORAGE, HELD] {
            for some in self
                .read_now(|tx| Partition::in_bucket(tx, bucket))?
                .chunks(PARTITIONS_PER_STEP)
            {
                let (listed, now) = (some.to_vec(), with_expiry(now(), &[]));
                then_pause(|| {
                    self.write_now(WriteLock::Everything, move |tx| {
                        listed.iter().try_for_each(|listed| {
                            Partition::find(tx, bucket, &listed.label)?
                                .map_or(Ok(()), |mut partition| partition.remove_below(tx, &now))
                        })
                    })
                })?;
            }
        }
        Ok(())
    }
}
