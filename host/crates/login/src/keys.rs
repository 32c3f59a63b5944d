//! An issuer's public keys, from a JWKS file or URL, as they rotate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use difc_policy::{Jwks, decode_text};
use difc_system::tls;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::Deserialize;

const FRESH_FOR: Duration = Duration::from_mins(5);
/// If the source stays down, its keys are trusted for this long.
const USABLE_FOR: Duration = Duration::from_hours(1);
/// Anyone can send a token with an unknown key.
const PAUSE_BETWEEN_LOADS: Duration = Duration::from_secs(2);
const LOAD_WAIT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

pub(crate) struct Keys {
    pub(crate) source: Jwks,
    loaded: Mutex<Option<(Arc<[Key]>, Instant)>>,
    /// When it last tried, and why that failed. Held through a load.
    last_try: tokio::sync::Mutex<Option<(Instant, String)>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Key {
    kid: Option<String>,
    kty: String,
    crv: String,
    alg: Option<String>,
    r#use: Option<String>,
    n: String,
    e: String,
    x: String,
    y: String,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Key>,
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

    /// Loads them again if they are old, or if none has the id `kid`.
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
            let loaded = tokio::time::timeout(LOAD_WAIT, self.load())
                .await
                .unwrap_or_else(|_| Err("it did not answer".to_owned()));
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
            Jwks::Url(url) => parse(&fetch(url).await.map_err(|cause| causes(&*cause))?),
        }
    }
}

impl Key {
    pub(crate) fn has_id(&self, kid: Option<&str>) -> bool {
        kid.is_none() || self.kid.as_deref() == kid
    }

    /// The key's own type must be the algorithm's.
    pub(crate) fn verifies(&self, algorithm: &str, message: &[u8], proof: &[u8]) -> bool {
        let bytes = |text: &str| {
            BASE64_URL_SAFE_NO_PAD
                .decode(text.trim_end_matches('='))
                .unwrap_or_default()
        };
        let rsa = |scheme| {
            let n: Vec<_> = bytes(&self.n)
                .into_iter()
                .skip_while(|byte| *byte == 0)
                .collect();
            RsaPublicKeyComponents {
                n,
                e: bytes(&self.e),
            }
            .verify(scheme, message, proof)
        };
        let curve = |scheme| {
            UnparsedPublicKey::new(scheme, [vec![4], bytes(&self.x), bytes(&self.y)].concat())
                .verify(message, proof)
        };
        let is_meant = self.alg.as_ref().is_none_or(|own| own == algorithm)
            && self.r#use.as_ref().is_none_or(|purpose| purpose == "sig");
        let verified = match (&*self.kty, &*self.crv, algorithm) {
            ("RSA", _, "RS256") => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            ("RSA", _, "RS384") => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            ("RSA", _, "RS512") => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            ("RSA", _, "PS256") => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            ("RSA", _, "PS384") => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            ("RSA", _, "PS512") => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            ("EC", "P-256", "ES256") => curve(&signature::ECDSA_P256_SHA256_FIXED),
            ("EC", "P-384", "ES384") => curve(&signature::ECDSA_P384_SHA384_FIXED),
            ("OKP", "Ed25519", "EdDSA") => {
                UnparsedPublicKey::new(&signature::ED25519, bytes(&self.x)).verify(message, proof)
            }
            _ => return false,
        };
        is_meant && verified.is_ok()
    }
}

fn parse(bytes: &[u8]) -> Result<Arc<[Key]>, String> {
    let set: KeySet = serde_json::from_str(&decode_text(bytes)?)
        .map_err(|cause| format!("it is not a JWKS: {cause}"))?;
    Ok(set.keys.into())
}

fn parse_file(read: std::io::Result<Vec<u8>>) -> Result<Arc<[Key]>, String> {
    parse(&read.map_err(|cause| cause.to_string())?)
}

async fn fetch(url: &http::Uri) -> Result<Bytes, Box<dyn std::error::Error + Send + Sync>> {
    let tls = tls::client(tokio::task::spawn_blocking(tls::system_roots).await?)?;
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .build();
    let response = Client::builder(TokioExecutor::new())
        .build::<_, Empty<Bytes>>(connector)
        .get(url.clone())
        .await?;
    match response.status() {
        http::StatusCode::OK => Ok(Limited::new(response.into_body(), MAX_BYTES)
            .collect()
            .await?
            .to_bytes()),
        status => Err(format!("it answered {status}").into()),
    }
}

fn causes(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(
        || error.to_string(),
        |cause| format!("{error}: {}", causes(cause)),
    )
}
