//! Telling the operator how far long work has come.

use std::time::{Duration, Instant};

use difc_audit::terminal::say_now;

const SAY_EVERY: Duration = Duration::from_secs(2);

pub(crate) struct Progress {
    doing: &'static str,
    pub(crate) done: u64,
    total: Option<u64>,
    /// None if it says nothing.
    said: Option<Instant>,
}

impl Progress {
    pub(crate) fn new(doing: &'static str, total: Option<u64>) -> Self {
        Self {
            doing,
            done: 0,
            total,
            said: Some(Instant::now()),
        }
    }

    pub(crate) fn shown_if(self, is_shown: bool) -> Self {
        let said = self.said.filter(|_| is_shown);
        Self { said, ..self }
    }

    pub(crate) fn advance(&mut self, items: u64) {
        self.done += items;
        if self.said.is_some_and(|said| said.elapsed() > SAY_EVERY) {
            let total = self
                .total
                .map(|total| format!(" of {}", total.max(self.done)))
                .unwrap_or_default();
            say_now(&format!("{}: {}{total} items", self.doing, self.done));
            self.said = Some(Instant::now());
        }
    }
}
