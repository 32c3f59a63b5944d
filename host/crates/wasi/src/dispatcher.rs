//! How a guest reaches other domains and the embedding program. The runtime implements it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use difc_monitor::LabelTracker;
use difc_resources::http::Callees;
use difc_resources::objects::Child;
use difc_resources::streams::{CallerStreams, StreamWriter};
use difc_value::RawValue;

use crate::calls::InTransit;

pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub struct StartedCall {
    /// None for a function of the embedding program, which passes no streams.
    pub streams: Option<CallerStreams>,
    pub writers: Vec<StreamWriter>,
    /// Dropping it cancels the call, as far as the callee may learn of that.
    pub result: Pending<wasmtime::Result<InTransit>>,
}

pub trait Dispatcher: Callees {
    /// Whether the domain exports `difc:host/region`.
    fn can_be_child(&self, name: &str) -> bool;

    /// Calls whatever the caller's foreign import of that number is wired to. An error traps.
    fn call(
        self: Arc<Self>,
        caller: &LabelTracker,
        import: usize,
        arguments: Vec<RawValue>,
        deadline: Instant,
    ) -> wasmtime::Result<Pending<wasmtime::Result<Option<RawValue>>>>;

    /// As `call`, for an async function. It runs in a task of its own, and gets `streams` streams.
    fn start_call(
        self: Arc<Self>,
        caller: &LabelTracker,
        import: usize,
        arguments: Vec<RawValue>,
        streams: usize,
        deadline: Instant,
    ) -> wasmtime::Result<StartedCall>;

    fn spawn(self: Arc<Self>, child: Child);
}
