//! An issuer's public keys, from a JWKS file or URL, as they rotate.

use std::sync::Arc;
use std::time::Duration;

use difc_policy::{Jwks, decode_text};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;

use crate::fetch;
use crate::reloaded::Reloaded;

const FRESH_FOR: Duration = Duration::from_mins(5);
/// If the source stays down, its keys are trusted for this long.
const USABLE_FOR: Duration = Duration::from_hours(1);

pub(crate) struct Keys {
    pub(crate) source: Jwks,
    loaded: Reloaded<Arc<[Key]>>,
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
            Jwks::File(path) => Some(parse_file(std::fs::read(path))?),
            Jwks::Url(_) => None,
        };
        Ok(Self {
            source,
            loaded: Reloaded::new(loaded),
        })
    }

    /// Loads the keys again if they are old, or if none has the id `kid`.
    pub(crate) async fn for_id(&self, kid: Option<&str>) -> Result<Arc<[Key]>, String> {
        let serves = |keys: &Arc<[Key]>| keys.iter().any(|key| key.has_id(kid));
        if let Some(keys) = self.loaded.younger_than(FRESH_FOR).filter(serves) {
            return Ok(keys);
        }
        let usable = self.loaded.younger_than(USABLE_FOR).filter(serves);
        (self
            .loaded
            .reload(usable, USABLE_FOR, load(self.source.clone())))
        .await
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

async fn load(source: Jwks) -> Result<Arc<[Key]>, String> {
    match source {
        Jwks::File(path) => parse_file(tokio::fs::read(path).await),
        Jwks::Url(url) => parse(&fetch::document(&url).await?),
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
