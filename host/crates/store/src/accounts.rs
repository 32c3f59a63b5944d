//! The host's own records: accounts and logins. They are public entries of buckets that no policy
//! can name, so an archive carries them too.

use std::sync::Arc;

use difc_label::Label;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::expiry::{self, LOGINS};
use crate::transaction::{Transaction, WriteLock};
use crate::{Partition, Store, StoreError};

const ACCOUNTS: &str = "\taccounts";

/// One transaction on the accounts and logins.
pub struct AccountRecords<'a>(&'a dyn Transaction);

impl Store {
    pub async fn read_accounts<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&AccountRecords<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.read(|tx| read(&AccountRecords(tx))).await
    }

    /// Blocks.
    pub fn read_accounts_now<T>(
        &self,
        read: impl FnOnce(&AccountRecords<'_>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.read_now(|tx| read(&AccountRecords(tx)))
    }

    pub async fn write_accounts<T: Send + 'static>(
        self: &Arc<Self>,
        write: impl FnOnce(&AccountRecords<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.write(WriteLock::of(ACCOUNTS, &Label::default()), |tx| {
            write(&AccountRecords(tx))
        })
        .await
    }
}

impl AccountRecords<'_> {
    pub fn account<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        self.get(ACCOUNTS, key)?.as_deref().map(decode).transpose()
    }

    pub fn accounts<T: DeserializeOwned>(&self) -> Result<Vec<T>, StoreError> {
        let partition = Partition::find(self.0, ACCOUNTS, &Label::default())?
            .map_or(-1, |partition| partition.id);
        let all: Vec<(Vec<u8>,)> = self.0.all(
            "SELECT value FROM entries WHERE share = ?1 ORDER BY key",
            &[&partition],
        )?;
        all.iter().map(|(value,)| decode(value)).collect()
    }

    pub fn set_account(&self, key: &str, account: &impl Serialize) -> Result<(), StoreError> {
        self.put(ACCOUNTS, key, &encode(account)?)
    }

    pub fn login<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        self.get(LOGINS, key)?
            .as_deref()
            .and_then(expiry::unless_expired)
            .map(decode)
            .transpose()
    }

    /// `until` is in seconds since 1970.
    pub fn set_login(
        &self,
        key: &str,
        login: &impl Serialize,
        until: i64,
    ) -> Result<(), StoreError> {
        self.put(LOGINS, key, &expiry::with_expiry(until, &encode(login)?))
    }

    fn get(&self, bucket: &str, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let partition = Partition::find(self.0, bucket, &Label::default())?;
        Ok(partition
            .map_or(Ok(None), |partition| {
                partition.value(self.0, key.as_bytes())
            })?
            .flatten())
    }

    fn put(&self, bucket: &str, key: &str, value: &[u8]) -> Result<(), StoreError> {
        let mut partition = Partition::find_or_make(self.0, bucket, &Label::default())?;
        partition.put(self.0, key.as_bytes(), Some(value))?;
        partition.save(self.0)
    }
}

fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(stored).map_err(|_| {
        StoreError::Unavailable(
            "an account or a login is damaged, or from a newer difc-host".to_owned(),
        )
    })
}

fn encode(record: &impl Serialize) -> Result<Vec<u8>, StoreError> {
    serde_json::to_vec(record).map_err(|cause| StoreError::Refused(cause.to_string()))
}
