//! An instance that has tasks: one of WASI 0.3, or any other with async functions.

use difc_resources::http::ReplyTo;
use difc_wasi::p3::http::{Handler, answer};
use difc_wasi::tasks::{drive, finish_tasks};
use http::Request;
use wasmtime::Result;
use wasmtime_wasi_http::WasiBody;

use crate::instance::Instance;

impl Instance {
    pub(crate) fn async_handler(&mut self) -> Result<Handler> {
        let handler = self.function(self.domain.compiled.entries.handler)?;
        handler.typed(&self.store)
    }

    pub(super) async fn handle_in_task(
        &mut self,
        request: Box<Request<Option<WasiBody>>>,
        reply_to: ReplyTo,
    ) -> Result<()> {
        let (handler, tracker) = (self.async_handler()?, self.guest().tracker().clone());
        self.store.set_epoch_deadline(1);
        drive(&mut self.store, move |accessor| {
            Box::pin(answer(accessor, handler, tracker, request, reply_to))
        })
        .await
    }

    /// A task may go on after it has returned, but not into the next activation.
    pub(crate) async fn finish_tasks(&mut self) -> Result<()> {
        match self.domain.compiled.is_concurrent() {
            // Boxed, or every request's future would carry room for it.
            true => Box::pin(finish_tasks(&mut self.store)).await,
            false => Ok(()),
        }
    }

    /// Whether Wasmtime holds a stream, a future or a task of its, none of which can be captured.
    pub(super) fn has_async_state(&mut self) -> bool {
        (self.store.concurrent_resource_table()).is_some_and(|table| !table.is_empty())
    }
}
