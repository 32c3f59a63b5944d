//! A guest's clocks. Under `limits.clock` they move in steps, and a timer fires on a step.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

pub(crate) struct Clocks {
    origin: Instant,
    pub(crate) step: Duration,
}

impl Clocks {
    pub(crate) fn new(origin: Instant, step: Option<Duration>) -> Self {
        let step = step.unwrap_or(Duration::from_nanos(1));
        Self { origin, step }
    }

    pub(crate) fn monotonic(&self) -> Duration {
        self.round_down(self.origin.elapsed())
    }

    /// Counted from 1970.
    pub(crate) fn wall(&self) -> Duration {
        let time = SystemTime::now().duration_since(UNIX_EPOCH);
        self.round_down(time.unwrap_or_default())
    }

    /// How long a wait of `wanted` really takes.
    pub(crate) fn delay(&self, wanted: Duration) -> Duration {
        match wanted.is_zero() {
            true => wanted,
            false => self.delay_until(self.origin.elapsed().saturating_add(wanted)),
        }
    }

    /// How long it is until the monotonic clock shows `time`.
    pub(crate) fn delay_until(&self, time: Duration) -> Duration {
        let last_moment = self.step - Duration::from_nanos(1);
        self.round_down(time.saturating_add(last_moment))
            .saturating_sub(self.origin.elapsed())
    }

    fn round_down(&self, time: Duration) -> Duration {
        time - Duration::from_nanos((time.as_nanos() % self.step.as_nanos()) as u64)
    }
}

pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
