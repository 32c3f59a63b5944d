//! Records that expire, and that only the holder of a secret can find or read. A browser holds the
//! secret, so a copy of the store shows nothing of them.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use difc_store::{AccountRecords, Store, now};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::LoginError;

const FORMAT: u32 = 1;

/// The place of one record.
pub struct Sealed<'a> {
    store: &'a Arc<Store>,
    name: String,
    key: hmac::Tag,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// The nonce and then the encrypted JSON, in base64.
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
            key: derive("key"),
        }
    }

    pub async fn write(&self, record: &impl Serialize, life: Duration) -> Result<(), LoginError> {
        let sealed = self.seal(record);
        let sealed =
            sealed.ok_or_else(|| LoginError::Unavailable("cannot seal a record".into()))?;
        self.set(sealed, now() + life.as_secs().max(1) as i64).await
    }

    pub async fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, LoginError> {
        let name = self.name.clone();
        let read = move |records: &AccountRecords<'_>| records.login::<Stored>(&name);
        let stored = self.store.read_accounts(read).await?;
        let stored = stored.filter(|stored| stored.version == FORMAT);
        Ok(stored.and_then(|stored| self.open(&stored.sealed)))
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

    fn seal(&self, record: &impl Serialize) -> Option<String> {
        let (mut bytes, nonce) = (serde_json::to_vec(record).ok()?, rand::random());
        let unique = Nonce::assume_unique_for_key(nonce);
        (self
            .cipher()?
            .seal_in_place_append_tag(unique, Aad::empty(), &mut bytes))
        .ok()?;
        Some(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    fn open<T: DeserializeOwned>(&self, sealed: &str) -> Option<T> {
        let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        serde_json::from_slice(
            self.cipher()?
                .open_in_place(nonce, Aad::empty(), rest)
                .ok()?,
        )
        .ok()
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, self.key.as_ref());
        key.ok().map(LessSafeKey::new)
    }
}
