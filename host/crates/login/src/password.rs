//! Argon2id, off the request threads, and only a few at a time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::IpAddr;
use std::time::Duration;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use difc_system::fair_pool::FairPool;

use crate::{LoginError, Mistake};

pub const MIN_PASSWORD_CHARS: usize = 8;
pub(crate) const MAX_PASSWORD_BYTES: usize = 1024;
const QUEUE_WAIT: Duration = Duration::from_secs(5);

/// Each hash takes 19 MiB and a core.
pub(crate) struct Hasher(FairPool);

impl Hasher {
    pub(crate) fn new() -> Self {
        Self(FairPool::new(difc_system::machine::cores().div_ceil(2), 1))
    }

    pub(crate) async fn hash(&self, password: String) -> Result<String, LoginError> {
        if password.chars().count() < MIN_PASSWORD_CHARS || password.len() > MAX_PASSWORD_BYTES {
            return Err(Mistake::UnfitPassword.into());
        }
        // New passwords take their turns as one client, so that sign-ups hold up no login.
        self.run_limited(0, move || hash_with_new_salt(&password))
            .await?
            .ok_or_else(|| LoginError::Unavailable("Argon2 failed".to_owned()))
    }

    /// Takes as long without a `hash`, so that timing does not tell whether a name exists.
    pub(crate) async fn verify(
        &self,
        password: String,
        hash: Option<String>,
        from: Option<IpAddr>,
    ) -> Result<bool, LoginError> {
        let argon2 = Argon2::default();
        let verify = move || match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
            Some(hash) => argon2.verify_password(password.as_bytes(), &hash).is_ok(),
            None => std::hint::black_box(hash_with_new_salt(&password)).is_some_and(|_| false),
        };
        let client = BuildHasherDefault::<DefaultHasher>::new().hash_one(from);
        self.run_limited(client, verify).await
    }

    async fn run_limited<T: Send + 'static>(
        &self,
        client: u64,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, LoginError> {
        let busy =
            || LoginError::Unavailable("too many passwords are waiting to be checked".to_owned());
        let turn = tokio::time::timeout(QUEUE_WAIT, self.0.turn(Some(client)))
            .await
            .ok()
            .flatten();
        turn.ok_or_else(busy)?.run(work).await.ok_or_else(busy)
    }
}

fn hash_with_new_salt(password: &str) -> Option<String> {
    let hash: PasswordHash = Argon2::default()
        .hash_password_with_salt(password.as_bytes(), &rand::random::<[u8; 16]>())
        .ok()?;
    Some(hash.to_string())
}
