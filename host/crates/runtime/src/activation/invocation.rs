//! The ways into a guest: each kind of activation, and the export that it calls.

use std::ops::ControlFlow;
use std::sync::Arc;

use difc_monitor::Denied;
use difc_resources::http::ReplyTo;
use difc_resources::objects::{DescendantCount, Payload};
use difc_value::RawValue;
use difc_wasi::calls::{InTransit, answer};
use difc_wasi::tasks::{self, drive};
use difc_wasi::{Guest, WirePayload};
use http::Request;
use tokio::sync::oneshot;
use wasmtime::Result;
use wasmtime::component::ComponentExportIndex;
use wasmtime::error::Context;
use wasmtime_wasi_http::WasiBody;

use crate::activation::Job;
use crate::activation::overlap::Deadlines;
use crate::instance::{Failure, Instance, Reservation, failure};

pub(crate) trait Invocation: Send {
    type Output: Send;

    /// Whether an instance that has done this can do nothing else.
    const SPENDS_INSTANCE: bool = false;

    /// Waits for `instance`, unless another activation's instance does the work meanwhile.
    fn wait<T>(
        &mut self,
        _: &Job,
        _: Option<&Reservation<'_>>,
        instance: impl Future<Output = T> + Send,
    ) -> impl Future<Output = ControlFlow<Result<Self::Output, Failure>, T>> + Send {
        futures_util::FutureExt::map(instance, ControlFlow::Continue)
    }

    /// If the instance may take on other activations' work, their time limits.
    fn deadlines(&self) -> Option<Arc<Deadlines>> {
        None
    }

    /// Runs before the instance's start functions.
    fn prepare(&mut self, _: &mut Guest) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Calls the export of an instance that has been started.
    fn perform(self, instance: &mut Instance) -> impl Future<Output = Result<Self::Output>> + Send;

    /// `output` is None if the guest called `exit` with success instead of returning.
    fn finish(guest: &Guest, output: Option<Self::Output>) -> Result<Self::Output, Failure> {
        let subject = guest.subject();
        let output = output.ok_or_else(|| failure::broken(&subject, "exited without a result"))?;
        let _allowed = subject.reply()?;
        Ok(output)
    }
}

pub(crate) struct HttpRequest {
    /// Boxed, or each future that it passes through would carry room for it.
    pub(crate) request: Box<Request<Option<WasiBody>>>,
    pub(crate) reply_to: ReplyTo,
}

pub(crate) struct TypedCall {
    pub(crate) export: ComponentExportIndex,
    pub(crate) arguments: Vec<RawValue>,
}

/// A call from another domain to an async function.
pub(crate) struct AsyncCall {
    pub(crate) export: ComponentExportIndex,
    pub(crate) arguments: InTransit,
    pub(crate) reply_to: oneshot::Sender<InTransit>,
}

pub(crate) struct ChildRun<'a> {
    pub(crate) name: String,
    pub(crate) argument: Payload,
    pub(crate) descendants: &'a DescendantCount,
}

/// A request for a command. It is taken when the guest is given it.
pub(crate) struct CgiRequest(pub(crate) Option<HttpRequest>);

pub(crate) struct CommandRun {
    /// A command with arguments also gets the host's own standard streams.
    pub(crate) arguments: Option<Vec<String>>,
}

impl Invocation for HttpRequest {
    type Output = ();

    async fn perform(self, instance: &mut Instance) -> Result<()> {
        instance.handle(self.request, self.reply_to).await
    }

    fn finish(guest: &Guest, _: Option<()>) -> Result<(), Failure> {
        guest
            .http
            .responder
            .what_is_missing()
            .map_or(Ok(()), |missing| {
                Err(failure::broken(&guest.subject(), missing))
            })
    }
}

impl Invocation for TypedCall {
    type Output = Option<RawValue>;

    async fn perform(self, instance: &mut Instance) -> Result<Option<RawValue>> {
        instance
            .export(self.export)?
            .call(&mut instance.store, self.arguments)
            .await
    }
}

impl Invocation for AsyncCall {
    type Output = Result<(), Denied>;

    async fn perform(self, instance: &mut Instance) -> Result<Self::Output> {
        let export = instance.function(Some(self.export))?;
        drive(&mut instance.store, move |accessor| {
            Box::pin(answer(accessor, export, self.arguments, self.reply_to))
        })
        .await
    }

    /// The result was checked when it was given, and the guest may have risen since.
    fn finish(_: &Guest, output: Option<Self::Output>) -> Result<Self::Output, Failure> {
        output.unwrap_or(Ok(()))?;
        Ok(Ok(()))
    }
}

impl Invocation for ChildRun<'_> {
    type Output = Result<Vec<u8>, String>;
    const SPENDS_INSTANCE: bool = true;

    async fn perform(self, instance: &mut Instance) -> Result<Self::Output> {
        let run = instance.function(instance.domain.compiled.entries.region)?;
        let run = run.typed::<(String, WirePayload), (Self::Output,)>(&instance.store)?;
        let argument = WirePayload::for_child(instance.guest(), self.argument)?;
        let ended = tasks::call(&mut instance.store, run, (self.name, argument)).await;
        instance.guest().children().report_running(self.descendants);
        Ok(ended?.0)
    }
}

impl Invocation for CgiRequest {
    type Output = ();
    const SPENDS_INSTANCE: bool = true;

    async fn prepare(&mut self, guest: &mut Guest) -> Result<()> {
        let HttpRequest { request, reply_to } = self.0.take().context("the request is gone")?;
        difc_wasi::cgi::begin(guest, *request, reply_to).await
    }

    /// Its exit status says nothing that its reply has not.
    async fn perform(self, instance: &mut Instance) -> Result<()> {
        instance.run_command().await.map(drop)
    }

    fn finish(guest: &Guest, _: Option<()>) -> Result<(), Failure> {
        difc_wasi::cgi::finish(guest).map_err(|missing| failure::broken(&guest.subject(), missing))
    }
}

impl Invocation for CommandRun {
    /// Its exit status.
    type Output = i32;
    const SPENDS_INSTANCE: bool = true;

    async fn prepare(&mut self, guest: &mut Guest) -> Result<()> {
        if let Some(arguments) = self.arguments.take() {
            guest.attach_to_terminal(arguments);
        }
        Ok(())
    }

    async fn perform(self, instance: &mut Instance) -> Result<i32> {
        instance.run_command().await
    }

    fn finish(_: &Guest, status: Option<i32>) -> Result<i32, Failure> {
        Ok(status.unwrap_or_default())
    }
}
