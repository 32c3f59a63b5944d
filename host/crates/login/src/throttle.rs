//! How often one name, or one address, may try a password.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::{Duration, Instant};

use hashlink::LruCache;
use parking_lot::Mutex;

const MAX_REMEMBERED: usize = 100_000;

pub(crate) struct Throttle {
    burst: u32,
    interval: Duration,
    keys: RandomState,
    /// When each will have all of its tries again.
    rested: Mutex<LruCache<u64, Instant>>,
}

impl Throttle {
    /// `burst` tries at once, and then one each `interval`.
    pub(crate) fn new(burst: u32, interval: Duration) -> Self {
        Self {
            burst,
            interval,
            keys: RandomState::new(),
            rested: Mutex::new(LruCache::new(MAX_REMEMBERED)),
        }
    }

    pub(crate) fn allows(&self, who: impl Hash) -> bool {
        let (key, now, mut all) = (self.keys.hash_one(who), Instant::now(), self.rested.lock());
        let rested = all.get(&key).map_or(now, |rested| now.max(*rested)) + self.interval;
        let is_allowed = rested <= now + self.interval * self.burst;
        if is_allowed {
            all.insert(key, rested);
        }
        is_allowed
    }

    /// Gives back a try that turned out right.
    pub(crate) fn refund(&self, who: impl Hash) {
        if let Some(rested) = self.rested.lock().get_mut(&self.keys.hash_one(who)) {
            *rested = rested.checked_sub(self.interval).unwrap_or(*rested);
        }
    }
}
