//! How a guest reaches other domains and the embedding program. The runtime implements it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use difc_monitor::{LabelTracker, Subject};
use difc_policy::Domain;
use difc_resources::{Parcel, Promise};
use difc_value::Datum;
use http::{Request, Response};
use wasmtime_wasi_http::WasiBody;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;

use crate::Offspring;

pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub trait Dispatcher: Send + Sync {
    fn domain(&self, name: &str) -> Option<&Arc<Domain>>;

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

    /// Dropping the future, or an unfinished response, stops a callee that changes nothing.
    fn request(
        self: Arc<Self>,
        callee: Arc<Subject>,
        request: Request<Option<WasiBody>>,
        deadline: Instant,
    ) -> Pending<Result<Response<WasiBody>, ErrorCode>>;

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
