//! Whether an activation's reply is a stream of events, whose waits do not count against its time limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Default)]
pub struct Streaming(Arc<State>);

#[derive(Default)]
struct State {
    has_begun: AtomicBool,
    has_ended: AtomicBool,
}

impl Streaming {
    pub fn begin(&self) {
        self.0.has_begun.store(true, Relaxed);
    }

    /// The client has left, or the host has ended the stream.
    pub fn end(&self) {
        self.0.has_ended.store(true, Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.0.has_begun.load(Relaxed)
    }

    pub fn is_open(&self) -> bool {
        self.has_begun() && !self.0.has_ended.load(Relaxed)
    }
}
