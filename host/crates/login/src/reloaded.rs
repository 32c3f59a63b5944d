//! What is fetched from an issuer now and then, however many clients ask for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Anyone can cause a load, by starting a login or by sending an unknown `kid`.
const PAUSE_BETWEEN_LOADS: Duration = Duration::from_secs(2);

pub(crate) struct Reloaded<T> {
    loaded: Arc<Mutex<Option<(T, Instant)>>>,
    /// When the last load ended, and why it failed. The lock is held during a load.
    last_try: Arc<tokio::sync::Mutex<Option<(Instant, String)>>>,
}

impl<T: Clone + Send + 'static> Reloaded<T> {
    pub(crate) fn new(first: Option<T>) -> Self {
        Self {
            loaded: Arc::new(Mutex::new(first.map(|first| (first, Instant::now())))),
            last_try: Arc::default(),
        }
    }

    pub(crate) fn younger_than(&self, age: Duration) -> Option<T> {
        let (value, at) = self.loaded.lock().clone()?;
        (at.elapsed() < age).then_some(value)
    }

    /// Runs `load`, unless it is too soon. If another's load is under way, returns `meanwhile` or
    /// waits for it. After a failure, the last value serves while it is younger than `usable_for`.
    pub(crate) async fn reload(
        &self,
        meanwhile: Option<T>,
        usable_for: Duration,
        load: impl Future<Output = Result<T, String>> + Send + 'static,
    ) -> Result<T, String> {
        let mut last_try = match (self.last_try.clone().try_lock_owned(), meanwhile) {
            (Ok(turn), _) => turn,
            (Err(_), Some(value)) => return Ok(value),
            (Err(_), None) => self.last_try.clone().lock_owned().await,
        };
        if (last_try.as_ref()).is_none_or(|(tried, _)| tried.elapsed() > PAUSE_BETWEEN_LOADS) {
            let loaded = self.loaded.clone();
            // In a task of its own, or clients that leave could keep every load from ending.
            let finished = tokio::spawn(async move {
                let keep = |value| *loaded.lock() = Some((value, Instant::now()));
                let fault = load.await.map(keep).err();
                *last_try = Some((Instant::now(), fault.unwrap_or_default()));
                last_try
            });
            last_try = finished.await.map_err(|cause| cause.to_string())?;
        }
        let fault = last_try.as_ref().map_or("", |(_, fault)| fault);
        (self.younger_than(usable_for)).ok_or_else(|| fault.to_owned())
    }
}
