//! Values that only a key's holders can read or make, and the key that the hosts of one store share.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Store, StoreError};

/// It is kept as a login that ends, so that no archive carries it.
const KEY_NAME: &str = "sealing key 1";
const KEY_ENDS: i64 = 999_999_999_998;
const SALT_BYTES: usize = 24;

pub struct Sealer(hmac::Key);

impl Store {
    pub async fn sealer(self: &Arc<Self>) -> Result<&Sealer> {
        let find_or_make = || {
            self.write_accounts(|records| {
                let kept: Option<[u8; 32]> = records.login(KEY_NAME)?;
                let key = kept.unwrap_or_else(rand::random);
                if kept.is_none() {
                    records.set_login(KEY_NAME, &key, KEY_ENDS)?;
                }
                Ok::<_, StoreError>(Sealer::with_key(&key))
            })
        };
        self.sealer.get_or_try_init(find_or_make).await
    }
}

impl Sealer {
    pub fn with_key(key: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key))
    }

    /// `purpose` names what the value is, and the version of its format.
    pub fn seal(&self, purpose: &str, value: &impl Serialize) -> Option<String> {
        let salt: [u8; SALT_BYTES] = rand::random();
        let (mut text, (key, nonce)) = (serde_json::to_vec(value).ok()?, self.key_for(&salt)?);
        (key.seal_in_place_append_tag(nonce, Aad::from(purpose), &mut text)).ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([salt.as_slice(), &text].concat()))
    }

    /// None unless this key sealed it for this purpose.
    pub fn open<T: DeserializeOwned>(&self, purpose: &str, sealed: &str) -> Option<T> {
        let mut sealed = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (salt, text) = sealed.split_at_mut_checked(SALT_BYTES)?;
        let (key, nonce) = self.key_for(salt)?;
        serde_json::from_slice(key.open_in_place(nonce, Aad::from(purpose), text).ok()?).ok()
    }

    /// Each value has a key of its own, so no nonce is used twice with one.
    fn key_for(&self, salt: &[u8]) -> Option<(LessSafeKey, Nonce)> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, hmac::sign(&self.0, salt).as_ref()).ok()?;
        Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
    }
}
