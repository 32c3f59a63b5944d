//! Records that expire, and that only the holder of a secret can find or read. A browser holds the
//! secret, so a copy of the store shows nothing of them.

use std::sync::Arc;
use std::time::Duration;

use difc_store::{AccountRecords, Sealer, Store, now};
use ring::hmac;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::LoginError;

const FORMAT: u32 = 1;

/// The place of one record.
pub struct Sealed<'a> {
    store: &'a Arc<Store>,
    name: String,
    sealer: Sealer,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    sealed: String,
}

impl<'a> Sealed<'a> {
    /// `secret` must be unguessable. One `kind` of record cannot be opened as another.
    pub fn at(store: &'a Arc<Store>, kind: &str, secret: &str) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let derive = |purpose| hmac::sign(&secret, format!("{kind} {purpose}").as_bytes());
        Self {
            store,
            name: format!("{kind}:{}", hex::encode(derive("name"))),
            sealer: Sealer::with_key(derive("key").as_ref()),
        }
    }

    pub async fn write(&self, record: &impl Serialize, life: Duration) -> Result<(), LoginError> {
        let sealed = self.sealer.seal(&self.name, record);
        let sealed =
            sealed.ok_or_else(|| LoginError::Unavailable("cannot seal a record".into()))?;
        self.set(sealed, now() + life.as_secs().max(1) as i64).await
    }

    pub async fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, LoginError> {
        let name = self.name.clone();
        let read = move |records: &AccountRecords<'_>| records.login::<Stored>(&name);
        let stored = self.store.read_accounts(read).await?;
        let stored = stored.filter(|stored| stored.version == FORMAT);
        Ok(stored.and_then(|stored| self.sealer.open(&self.name, &stored.sealed)))
    }

    /// Reads the record and removes it. Writes nothing if there is none.
    pub async fn take<T: DeserializeOwned>(&self) -> Result<Option<T>, LoginError> {
        let record = self.read().await?;
        if record.is_some() {
            self.set(String::new(), 0).await?;
        }
        Ok(record)
    }

    async fn set(&self, sealed: String, until: i64) -> Result<(), LoginError> {
        let (name, version) = (self.name.clone(), FORMAT);
        let stored = Stored { version, sealed };
        let write = move |records: &AccountRecords<'_>| records.set_login(&name, &stored, until);
        Ok(self.store.write_accounts(write).await?)
    }
}
