//! An issuer's public keys, from a JWKS file or URL, as they rotate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_policy::{Jwks, decode_text};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::fetch;

const FRESH_FOR: Duration = Duration::from_mins(5);
/// If the source stays down, its keys are trusted for this long.
const USABLE_FOR: Duration = Duration::from_hours(1);
/// An unknown `kid` causes a load, and anyone can send one.
const PAUSE_BETWEEN_LOADS: Duration = Duration::from_secs(2);

pub(crate) struct Keys {
    pub(crate) source: Jwks,
    loaded: Mutex<Option<(Arc<[Key]>, Instant)>>,
    /// When the last load ended, and why it failed. The lock is held during a load.
    last_try: tokio::sync::Mutex<Option<(Instant, String)>>,
}

pub(crate) struct Key {
    id: Option<String>,
    /// The only algorithm that the key is for, if it names one.
    algorithm: Option<KeyAlgorithm>,
    public: DecodingKey,
}

impl Keys {
    /// Blocks. A file must be there now, and a URL is asked when it is first needed.
    pub(crate) fn new(source: Jwks) -> Result<Self, String> {
        let loaded = match &source {
            Jwks::File(path) => Some((parse_file(std::fs::read(path))?, Instant::now())),
            Jwks::Url(_) => None,
        };
        Ok(Self {
            source,
            loaded: Mutex::new(loaded),
            last_try: Default::default(),
        })
    }

    /// Loads the keys again if they are old, or if none has the id `kid`.
    pub(crate) async fn for_id(&self, kid: Option<&str>) -> Result<Arc<[Key]>, String> {
        let serves = |keys: &Arc<[Key]>| keys.iter().any(|key| key.has_id(kid));
        if let Some(keys) = self.younger_than(FRESH_FOR).filter(serves) {
            return Ok(keys);
        }
        let usable = self.younger_than(USABLE_FOR).filter(serves);
        let mut last_try = match (self.last_try.try_lock(), usable) {
            (Ok(turn), _) => turn,
            (Err(_), Some(keys)) => return Ok(keys),
            (Err(_), None) => self.last_try.lock().await,
        };
        if last_try
            .as_ref()
            .is_none_or(|(tried, _)| tried.elapsed() > PAUSE_BETWEEN_LOADS)
        {
            let loaded = self.load().await;
            let fault = loaded
                .map(|keys| *self.loaded.lock() = Some((keys, Instant::now())))
                .err();
            *last_try = Some((Instant::now(), fault.unwrap_or_default()));
        }
        let fault = last_try.as_ref().map_or("", |(_, fault)| fault);
        (self.younger_than(USABLE_FOR)).ok_or_else(|| fault.to_owned())
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<[Key]>> {
        let (keys, at) = self.loaded.lock().clone()?;
        (at.elapsed() < age).then_some(keys)
    }

    async fn load(&self) -> Result<Arc<[Key]>, String> {
        match &self.source {
            Jwks::File(path) => parse_file(tokio::fs::read(path).await),
            Jwks::Url(url) => parse(&fetch::document(url).await?),
        }
    }
}

impl Key {
    pub(crate) fn has_id(&self, kid: Option<&str>) -> bool {
        kid.is_none() || self.id.as_deref() == kid
    }

    /// None if the key is of another type, or names another algorithm.
    pub(crate) fn for_algorithm(&self, algorithm: Algorithm) -> Option<&DecodingKey> {
        let fits = self.public.family() == algorithm.family()
            && self.algorithm.is_none_or(|own| own == algorithm.into());
        fits.then_some(&self.public)
    }

    /// None unless `jwk` is a public key for signatures. A set may hold other keys too.
    fn from_jwk(Jwk { common, algorithm }: Jwk) -> Option<Self> {
        // Some issuers pad their base64, which `DecodingKey::from_jwk` refuses.
        fn unpadded(text: &str) -> &str {
            text.trim_end_matches('=')
        }
        let public = match algorithm {
            AlgorithmParameters::RSA(key) => {
                DecodingKey::from_rsa_components(unpadded(&key.n), unpadded(&key.e))
            }
            AlgorithmParameters::EllipticCurve(key) => {
                DecodingKey::from_ec_components(unpadded(&key.x), unpadded(&key.y))
            }
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
                DecodingKey::from_ed_components(unpadded(&key.x))
            }
            _ => return None,
        };
        let signs = matches!(common.public_key_use, None | Some(PublicKeyUse::Signature));
        signs.then_some(Self {
            id: common.key_id,
            algorithm: common.key_algorithm,
            public: public.ok()?,
        })
    }
}

fn parse(bytes: &[u8]) -> Result<Arc<[Key]>, String> {
    /// Each key is read by itself, so that one of an unknown kind does not spoil the rest.
    #[derive(Deserialize)]
    struct KeySet {
        keys: Vec<serde_json::Value>,
    }
    let set: KeySet = serde_json::from_str(&decode_text(bytes)?)
        .map_err(|cause| format!("it is not a JWKS: {cause}"))?;
    let usable = |key| Key::from_jwk(serde_json::from_value(key).ok()?);
    Ok(set.keys.into_iter().filter_map(usable).collect())
}

fn parse_file(read: std::io::Result<Vec<u8>>) -> Result<Arc<[Key]>, String> {
    parse(&read.map_err(|cause| cause.to_string())?)
}
