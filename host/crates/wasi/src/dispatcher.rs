//! How a guest reaches other domains and the embedding program. The runtime implements it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use difc_monitor::LabelTracker;
use difc_resources::http::Callees;
use difc_resources::objects::Child;
use difc_value::RawValue;

pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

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

    fn spawn(self: Arc<Self>, child: Child);
}
