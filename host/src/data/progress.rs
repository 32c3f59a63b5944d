//! Telling the operator how far long work has come.

use std::time::{Duration, Instant};

use difc_audit::terminal::say_now;

const SAY_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Progress {
    doing: &'static str,
    pub(super) done: u64,
    total: Option<u64>,
    said: Instant,
}

impl Progress {
    pub(super) fn new(doing: &'static str, total: Option<u64>) -> Self {
        Self {
            doing,
            done: 0,
            total,
            said: Instant::now(),
        }
    }

    pub(super) fn advance(&mut self, items: u64) {
        self.done += items;
        if self.said.elapsed() > SAY_EVERY {
            let total = self
                .total
                .map(|total| format!(" of {}", total.max(self.done)))
                .unwrap_or_default();
            say_now(&format!("{}: {}{total} items", self.doing, self.done));
            self.said = Instant::now();
        }
    }
}
