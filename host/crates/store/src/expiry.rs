//! Entries that start with the time at which they end, and removing those that have.

use difc_label::TagSet;

use crate::ledger::Scope;
use crate::transfer::politely;
use crate::{Share, Store, StoreError, StoredEntry};

pub(crate) const LOGINS: &str = "\tlogins";
pub(crate) const COOKIES: &str = "\tcookies";
const DIGITS: usize = 12;
const SHARES_PER_STEP: usize = 100;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub(crate) fn stamped(until: i64, value: &[u8]) -> Vec<u8> {
    [
        format!("{:0DIGITS$}", until.clamp(0, 999_999_999_999)).as_bytes(),
        value,
    ]
    .concat()
}

pub(crate) fn unless_past(stored: &[u8]) -> Option<&[u8]> {
    let (until, value) = stored.split_at_checked(DIGITS)?;
    (*until > *stamped(now(), &[])).then_some(value)
}

impl StoredEntry {
    /// Whether it is a login that ends by itself, as a browser's does and a token does not.
    pub fn is_passing_login(&self) -> bool {
        self.bucket == LOGINS
            && !self
                .value
                .as_ref()
                .is_some_and(|value| value.starts_with(&stamped(i64::MAX, &[])))
    }
}

impl Store {
    /// Blocks.
    pub fn remove_expired(&self) -> Result<(), StoreError> {
        for bucket in [LOGINS, COOKIES] {
            for some in self
                .read_now(|ledger| Share::within(ledger, bucket, &TagSet::everything()))?
                .chunks(SHARES_PER_STEP)
            {
                let (listed, now) = (some.to_vec(), stamped(now(), &[]));
                politely(|| {
                    self.write_now(Scope::Everything, move |ledger| {
                        listed.iter().try_for_each(|listed| {
                            Share::find(ledger, bucket, &listed.label)?
                                .map_or(Ok(()), |mut share| share.remove_below(ledger, &now))
                        })
                    })
                })?;
            }
        }
        Ok(())
    }
}
