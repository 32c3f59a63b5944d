//! A running copy of a domain, in a Wasmtime store of its own.

mod checkpoints;
mod domain;
pub(crate) mod failure;
mod kept;
mod key;
mod parked;
pub(crate) mod pool;
mod tasks;

use std::sync::Arc;

use difc_policy::Init;
use difc_resources::http::ReplyTo;
use difc_wasi::calls::Export;
use difc_wasi::tasks::drive;
use difc_wasi::{CheckpointRequest, Guest};
use http::header::HOST;
use http::{HeaderValue, Request, Uri};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, oneshot};
use wasmtime::component::{ComponentExportIndex, Func, Resource, TypedFunc, Val};
use wasmtime::error::Context;
use wasmtime::{Engine, Result, Store, UpdateDeadline, ensure};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi_http::WasiBody;
use wasmtime_wasi_http::p2::types::{HostIncomingRequest, HostResponseOutparam};

use crate::load::{Linked, find_function, module};

pub(crate) use domain::{Checkpoints, ReadyDomain, SavedInstance};
pub use failure::Failure;
pub(crate) use kept::{KeptInstance, Reservation};
pub(crate) use key::Key;
pub(crate) use parked::{ParkedInstances, ParkingStorage};
pub(crate) use pool::{InstancePool, PoolSlots, acquire};

/// Wasmtime keeps streams, futures and tasks in a table of its own. A stream takes three entries.
const ENTRIES_PER_HANDLE: usize = 3;
const ENTRIES_OF_HOST: usize = 32;

type Handler = TypedFunc<
    (
        Resource<HostIncomingRequest>,
        Resource<HostResponseOutparam>,
    ),
    (),
>;

pub(crate) struct Instance {
    pub(crate) store: Store<Guest>,
    pub(crate) domain: Arc<ReadyDomain>,
    /// None until the component is instantiated.
    pub(crate) inner: Option<wasmtime::component::Instance>,
    /// Whether it has run its start functions and `init`, or was restored from one that had.
    pub(crate) is_started: bool,
    /// The size of the handle table that it was restored with.
    pub(crate) restored_handles: u32,
    handler: Option<Handler>,
    /// The export that was last called.
    export: Option<(ComponentExportIndex, Export)>,
    /// Dropped after `store`, so that the pool has the memory back before the slots are free.
    _slots: Option<PoolSlots>,
}

pub(crate) fn new_store(engine: &Engine, guest: Guest) -> Store<Guest> {
    // A capture fills the table's gaps, and adds one.
    let mut handles = guest.subject().domain().limits.handles + 1;
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| &mut guest.memory);
    if let Some(table) = store.concurrent_resource_table() {
        table.set_max_capacity(handles * ENTRIES_PER_HANDLE + ENTRIES_OF_HOST);
        handles += table.max_capacity();
    }
    store.set_max_component_handles(store.max_component_handles().max(handles));
    store.epoch_deadline_callback(|store| {
        Ok(UpdateDeadline::YieldCustom(
            1,
            Box::pin(yield_thread(store.data().pace.clone())),
        ))
    });
    store
}

/// Ends a time slice. Tokio's own yield lets timers and sockets have their turn too.
async fn yield_thread(pace: Option<Arc<Semaphore>>) {
    let _turn = match &pace {
        Some(pace) => pace.acquire().await.ok(),
        None => None,
    };
    tokio::task::yield_now().await;
}

impl Instance {
    /// `slots` is None only for the instance that runs `init` while a domain is loaded.
    pub(crate) fn new(
        domain: Arc<ReadyDomain>,
        mut guest: Guest,
        slots: Option<PoolSlots>,
    ) -> Box<Self> {
        if domain.checkpoints.is_some() {
            guest.checkpoint = CheckpointRequest::NotMade;
        }
        Box::new(Self {
            store: new_store(domain.compiled.linked.engine(), guest),
            domain,
            inner: None,
            is_started: false,
            restored_handles: 0,
            handler: None,
            export: None,
            _slots: slots,
        })
    }

    pub(crate) fn guest(&mut self) -> &mut Guest {
        self.store.data_mut()
    }

    pub(crate) async fn start_once(&mut self) -> Result<()> {
        if !self.is_started {
            self.start().await?;
        }
        self.store.set_epoch_deadline(1);
        Ok(())
    }

    pub(crate) fn function(&mut self, index: Option<ComponentExportIndex>) -> Result<Func> {
        let function = (self.inner.zip(index))
            .and_then(|(inner, index)| inner.get_func(&mut self.store, index));
        function.context("the component lacks the export")
    }

    pub(crate) fn export(&mut self, index: ComponentExportIndex) -> Result<Export> {
        if let Some((_, export)) = self.export.filter(|(last, _)| *last == index) {
            return Ok(export);
        }
        let function = self.function(Some(index))?;
        Ok(self
            .export
            .insert((index, Export::new(&self.store, function)?))
            .1)
    }

    /// Runs the start functions, and then `init`.
    pub(crate) async fn start(&mut self) -> Result<()> {
        let domain = self.domain.clone();
        match (&domain.checkpoints, &domain.compiled.linked) {
            // Instantiating it is part of running it.
            (_, Linked::Module(_)) => {}
            (Some(checkpoints), _) => {
                let inner = self.instantiate()?;
                self.store.set_epoch_deadline(1);
                checkpoints
                    .instrumented
                    .start(&mut self.store, inner)
                    .await?;
            }
            (None, Linked::Component(linked)) => {
                self.store.set_epoch_deadline(1);
                self.inner = Some(linked.instantiate_async(&mut self.store).await?);
            }
        }
        match &domain.policy.init {
            // Boxed, or every request's future would carry room for these.
            Some((Init::Request(path), _)) => Box::pin(self.init_by_request(path)).await?,
            Some((Init::Export(name), _)) => Box::pin(self.init_by_export(name)).await?,
            None => {}
        }
        self.finish_tasks().await?;
        self.is_started = true;
        Ok(())
    }

    /// For an instrumented component, whose instantiation runs none of its code.
    pub(crate) fn instantiate(&mut self) -> Result<wasmtime::component::Instance> {
        if let (None, Some(checkpoints)) = (self.inner, &self.domain.checkpoints) {
            self.inner = Some(checkpoints.instrumented.instantiate(&mut self.store)?);
        }
        self.inner.context("the component cannot be captured")
    }

    pub(crate) async fn handle(
        &mut self,
        request: Box<Request<Option<WasiBody>>>,
        reply_to: ReplyTo,
    ) -> Result<()> {
        if self.domain.compiled.entries.has_async_handler {
            // Boxed, or every request's future would carry room for it.
            return Box::pin(self.handle_in_task(request, reply_to)).await;
        }
        let handler = match self.handler {
            Some(handler) => handler,
            None => {
                let handler = self
                    .function(self.domain.compiled.entries.handler)?
                    .typed(&self.store)?;
                *self.handler.insert(handler)
            }
        };
        let arguments = difc_wasi::p2::http::handler_arguments(self.guest(), *request, reply_to)?;
        self.store.set_epoch_deadline(1);
        handler.call_async(&mut self.store, arguments).await
    }

    /// Runs a command to its end, and returns its exit status.
    pub(crate) async fn run_command(&mut self) -> Result<i32> {
        let ran = async {
            if let Linked::Module(linked) = &self.domain.compiled.linked {
                difc_wasi::p1::open_descriptors(self.store.data_mut())?;
                let module = linked.instantiate_async(&mut self.store).await?;
                let start = module.get_typed_func::<(), ()>(&mut self.store, module::START)?;
                return start.call_async(&mut self.store, ()).await.map(|()| 0);
            }
            let run = self.function(self.domain.compiled.entries.command)?;
            let run = run
                .typed::<(), (Result<(), ()>,)>(&self.store)
                .context("`run` is not WASI's")?;
            let (ended,) = difc_wasi::tasks::call(&mut self.store, run, ()).await?;
            Ok(i32::from(ended.is_err()))
        };
        ran.await
            .or_else(|error| error.downcast().map(|I32Exit(status)| status))
    }

    /// Makes a request of the host's own, and returns the status and first chunk of its reply.
    pub(crate) async fn get(&mut self, path: &Uri) -> Result<(http::StatusCode, bytes::Bytes)> {
        let mut request = Request::new(None);
        *request.uri_mut() = path.clone();
        request
            .headers_mut()
            .insert(HOST, HeaderValue::from_static("localhost"));
        let (reply_to, head) = oneshot::channel();
        let call = async {
            let called = self.handle(Box::new(request), reply_to).await;
            self.guest().http.disconnect_client();
            called
        };
        let read = async {
            let (_, response) = head.await.ok()??;
            let (head, mut body) = response.into_parts();
            let mut start = None;
            while let Some(frame) = body.frame().await {
                start = start.or(frame.ok()?.into_data().ok());
            }
            Some((head.status, start.unwrap_or_default()))
        };
        let (called, reply) = tokio::join!(call, read);
        called.and(reply.context("it gave no whole response"))
    }

    async fn init_by_request(&mut self, path: &Uri) -> Result<()> {
        let (status, _) = self.get(path).await?;
        ensure!(status.is_success(), "`init` answered {status}");
        Ok(())
    }

    async fn init_by_export(&mut self, name: &str) -> Result<()> {
        let function = self.function(
            self.domain
                .compiled
                .linked
                .component()
                .and_then(|component| find_function(component, name, 0)),
        )?;
        let mut results = vec![Val::Bool(false); function.ty(&self.store).results().len()];
        if self.domain.compiled.is_concurrent() {
            results = drive(&mut self.store, move |accessor| {
                Box::pin(async move {
                    let called = function.call_concurrent(accessor, &[], &mut results).await;
                    called.map(|()| results)
                })
            })
            .await?;
        } else {
            (function.call_async(&mut self.store, &[], &mut results)).await?;
        }
        ensure!(
            !matches!(results.first(), Some(Val::Result(Err(_)))),
            "`init` returned {results:?}"
        );
        Ok(())
    }
}
