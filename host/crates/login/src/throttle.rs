//! How often one name, address or browser may do something.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::{Duration, Instant};

use hashlink::LruCache;
use parking_lot::Mutex;

const MAX_REMEMBERED: usize = 100_000;

pub struct Throttle {
    burst: u32,
    interval: Duration,
    keys: RandomState,
    /// When each name or address, by its hash, will have all of its tries again.
    full_at: Mutex<LruCache<u64, Instant>>,
}

impl Throttle {
    /// Allows `burst` tries at once, and then one each `interval`.
    pub fn new(burst: u32, interval: Duration) -> Self {
        Self {
            burst,
            interval,
            keys: RandomState::new(),
            full_at: Mutex::new(LruCache::new(MAX_REMEMBERED)),
        }
    }

    pub(crate) fn allows(&self, who: impl Hash) -> bool {
        self.allows_many(who, 1)
    }

    /// Takes all of `tries`, or none.
    pub fn allows_many(&self, who: impl Hash, tries: u32) -> bool {
        let (key, now, mut all) = (self.keys.hash_one(who), Instant::now(), self.full_at.lock());
        let full_at =
            all.get(&key).map_or(now, |full_at| now.max(*full_at)) + self.interval * tries;
        let is_allowed = full_at <= now + self.interval * self.burst;
        if is_allowed {
            all.insert(key, full_at);
        }
        is_allowed
    }

    /// Gives back a try that turned out right.
    pub(crate) fn refund(&self, who: impl Hash) {
        if let Some(full_at) = self.full_at.lock().get_mut(&self.keys.hash_one(who)) {
            *full_at = full_at.checked_sub(self.interval).unwrap_or(*full_at);
        }
    }
}
