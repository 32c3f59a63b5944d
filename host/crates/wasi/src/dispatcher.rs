//! How a guest reaches other domains and the embedding program. The runtime implements it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use difc_monitor::{LabelTracker, Subject};
use difc_resources::http::Callees;
use difc_resources::{Parcel, Promise};
use difc_value::Datum;

use crate::Offspring;

pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub trait Dispatcher: Callees {
    /// Whether the domain exports `difc:host/region`.
    fn can_be_child(&self, name: &str) -> bool;

    /// Calls whatever the caller's foreign import of that number is wired to. An error traps.
    fn call(
        self: Arc<Self>,
        caller: &LabelTracker,
        import: usize,
        arguments: Vec<Datum>,
        deadline: Instant,
    ) -> wasmtime::Result<Pending<wasmtime::Result<Option<Datum>>>>;

    fn spawn(self: Arc<Self>, child: Child);
}

/// A child that the monitor has allowed.
pub struct Child {
    pub subject: Arc<Subject>,
    /// The parent, if the child starts from its checkpoint.
    pub original: Option<Arc<Subject>>,
    pub name: String,
    pub argument: Parcel,
    pub deadline: Instant,
    pub offspring: Arc<Offspring>,
    pub result: Promise,
}
