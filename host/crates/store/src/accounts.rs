//! The host's own records: accounts and logins. They are public entries of buckets that no policy
//! can name, so an archive carries them too.

use std::sync::Arc;

use difc_label::Label;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::expiry::{self, LOGINS};
use crate::partitions::EntryAt;
use crate::transaction::{Transaction, WriteLock};
use crate::{Partition, Result, Store, StoreError};

const ACCOUNTS: &str = "\taccounts";

/// One transaction on the accounts and logins.
pub struct AccountRecords<'a>(&'a dyn Transaction);

impl Store {
    pub async fn read_accounts<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&AccountRecords<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.read(|tx| read(&AccountRecords(tx))).await
    }

    /// Blocks.
    pub fn read_accounts_now<T>(
        &self,
        read: impl FnOnce(&AccountRecords<'_>) -> Result<T>,
    ) -> Result<T> {
        self.read_now(|tx| read(&AccountRecords(tx)))
    }

    pub async fn write_accounts<T: Send + 'static>(
        self: &Arc<Self>,
        write: impl FnOnce(&AccountRecords<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(WriteLock::of(ACCOUNTS, &Label::default()), |tx| {
            write(&AccountRecords(tx))
        })
        .await
    }
}

impl AccountRecords<'_> {
    pub fn account<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.get(ACCOUNTS, key)?.as_deref().map(decode).transpose()
    }

    pub fn accounts<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let partition = self.partition()?;
        let all: Vec<(Vec<u8>,)> = self.0.all(
            "SELECT value FROM entries WHERE share = ?1 ORDER BY key",
            &[&partition],
        )?;
        all.iter().map(|(value,)| decode(value)).collect()
    }

    /// The accounts' keys that are not plain ASCII, in order.
    pub fn unicode_keys(&self) -> Result<Vec<String>> {
        let query = match self.0.is_sqlite() {
            true => {
                "SELECT key FROM entries WHERE share = ?1 AND length(CAST(key AS TEXT)) < length(key) ORDER BY key"
            }
            false => {
                "SELECT key FROM entries WHERE share = ?1 AND length(encode(key, 'escape')) > length(key) ORDER BY key"
            }
        };
        let keys: Vec<(Vec<u8>,)> = self.0.all(query, &[&self.partition()?])?;
        let text = |(key,)| String::from_utf8(key).ok();
        Ok(keys.into_iter().filter_map(text).collect())
    }

    pub fn set_account(&self, key: &str, account: &impl Serialize) -> Result<()> {
        self.put(ACCOUNTS, key, &encode(account)?)
    }

    pub fn login<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.get(LOGINS, key)?
            .as_deref()
            .and_then(expiry::unless_expired)
            .map(decode)
            .transpose()
    }

    /// `until` is in seconds since 1970.
    pub fn set_login(&self, key: &str, login: &impl Serialize, until: i64) -> Result<()> {
        self.put(LOGINS, key, &expiry::with_expiry(until, &encode(login)?))
    }

    fn partition(&self) -> Result<i64> {
        let partition = Partition::find(self.0, ACCOUNTS, &Label::default())?;
        Ok(partition.map_or(-1, |partition| partition.id))
    }

    fn get(&self, bucket: &str, key: &str) -> Result<Option<Vec<u8>>> {
        let entry = EntryAt(bucket, &Label::default(), key.as_bytes()).get(self.0)?;
        Ok(entry.flatten())
    }

    fn put(&self, bucket: &str, key: &str, value: &[u8]) -> Result<()> {
        EntryAt(bucket, &Label::default(), key.as_bytes()).put(self.0, Some(value))
    }
}

fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<T> {
    let why = "an account or a login is damaged, or from a newer difc-host";
    serde_json::from_slice(stored).map_err(|_| StoreError::Unavailable(why.to_owned()))
}

fn encode(record: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(record).map_err(|cause| StoreError::Refused(cause.to_string()))
}
