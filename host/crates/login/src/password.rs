//! Argon2id, off the request threads, and only a few at a time.

use std::sync::Arc;
use std::time::Duration;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use crate::{LoginError, Mistake};

pub const MIN_PASSWORD_CHARS: usize = 8;
pub(crate) const MAX_PASSWORD_BYTES: usize = 1024;
const QUEUE_WAIT: Duration = Duration::from_secs(5);

/// Each hash takes 19 MiB and a core.
pub(crate) struct Hasher(Arc<Semaphore>);

impl Hasher {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Semaphore::new(cores.div_ceil(2))))
    }

    pub(crate) async fn hash(&self, password: String) -> Result<String, LoginError> {
        if password.chars().count() < MIN_PASSWORD_CHARS || password.len() > MAX_PASSWORD_BYTES {
            return Err(Mistake::UnfitPassword.into());
        }
        self.run_limited(move || hash_with_new_salt(&password))
            .await?
            .ok_or_else(|| LoginError::Unavailable("Argon2 failed".to_owned()))
    }

    /// Takes as long without a `hash`, so that timing does not tell whether a name exists.
    pub(crate) async fn verify(
        &self,
        password: String,
        hash: Option<String>,
    ) -> Result<bool, LoginError> {
        let argon2 = Argon2::default();
        let verify = move || match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
            Some(hash) => argon2.verify_password(password.as_bytes(), &hash).is_ok(),
            None => std::hint::black_box(hash_with_new_salt(&password)).is_some_and(|_| false),
        };
        self.run_limited(verify).await
    }

    async fn run_limited<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, LoginError> {
        let busy =
            || LoginError::Unavailable("too many passwords are waiting to be checked".to_owned());
        let turn = tokio::time::timeout(QUEUE_WAIT, self.0.clone().acquire_owned())
            .await
            .map_err(|_| busy())?;
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        done.await.map_err(|_| busy())
    }
}

fn hash_with_new_salt(password: &str) -> Option<String> {
    let hash: PasswordHash = Argon2::default()
        .hash_password_with_salt(password.as_bytes(), &rand::random::<[u8; 16]>())
        .ok()?;
    Some(hash.to_string())
}
