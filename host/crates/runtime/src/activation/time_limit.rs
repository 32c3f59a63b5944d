//! `limits.timeout` for one activation.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_resources::Streaming;

use super::overlap::Deadlines;

pub(super) struct TimeLimit {
    pub(super) deadline: Instant,
    /// Those of the requests that have joined this one in its instance.
    pub(super) overlapping: Option<Arc<Deadlines>>,
    pub(super) streaming: Option<Streaming>,
    pub(super) timeout: Duration,
}

impl TimeLimit {
    /// None if `work` ran out of time. While it streams events, only the time that it computes counts.
    pub(super) async fn run<T>(mut self, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        let is_streaming = || self.streaming.as_ref().is_some_and(Streaming::is_open);
        let mut computed = Duration::ZERO;
        loop {
            let timed = poll_fn(|context| {
                let started = is_streaming().then(Instant::now);
                let step = work.as_mut().poll(context);
                computed += started.map_or(Duration::ZERO, |started| started.elapsed());
                step
            });
            if let Ok(output) = tokio::time::timeout_at(self.deadline.into(), timed).await {
                return Some(output);
            }
            let left = self
                .timeout
                .checked_sub(computed)
                .filter(|_| is_streaming());
            let later = match left {
                Some(left) => Some(Instant::now() + left.max(self.timeout / 8)),
                None => self.overlapping.as_ref().and_then(|own| own.next()),
            };
            self.deadline = later.filter(|later| *later > self.deadline)?;
        }
    }
}
