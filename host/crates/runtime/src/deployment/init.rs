//! Makes a compiled component into a domain that is ready to run, and runs its `init`.

use std::sync::Arc;
use std::time::Instant;

use difc_checkpoint::{CaptureError, Codec, InstrumentedComponent, preinitialize};
use difc_error::Error;
use difc_policy::Domain;
use difc_wasi::{Activation, Guest, HANDLE_TYPES};
use tokio_util::sync::CancellationToken;

use crate::deployment::Deployment;
use crate::instance::{
    Checkpoints, Instance, ParkedInstances, ReadyDomain, SavedInstance, failure, new_store,
};
use crate::load::{Capture, Compiled, Linked, instrumented};

/// Copying more than this into each instance costs more than faulting in the pages that it uses.
const MAX_COPIED_INIT_BYTES: usize = 64 << 10;

impl Deployment {
    /// Blocks, so call it off the runtime's workers.
    pub(super) fn start_domain(&self, mut compiled: Compiled) -> Result<Arc<ReadyDomain>, Error> {
        let domain = compiled.domain.clone();
        let failed = |cause: wasmtime::Error| {
            Error::failed(format!("cannot start {}: {cause:#}", domain.location))
        };
        let original = match &mut compiled.capture {
            Capture::Possible { original, .. } => Some(std::mem::take(original)),
            _ => None,
        };
        let ready = Arc::new(self.make_ready(compiled).map_err(failed)?);
        let Some(original) = original.filter(|_| domain.init.is_some()) else {
            return Ok(ready);
        };
        let runtime = tokio::runtime::Handle::current();
        let Some(saved) = runtime.block_on(self.init(ready.clone()))? else {
            return Ok(ready);
        };
        let ready =
            Arc::into_inner(ready).ok_or_else(|| Error::failed("`init` is still running"))?;
        let ready = self
            .starting_from(saved, ready, &original)
            .map_err(failed)?;
        Ok(Arc::new(ready))
    }

    pub(crate) fn guest_for_init(&self, domain: &Arc<Domain>) -> Guest {
        let deadline = Instant::now() + domain.limits.timeout;
        Guest::new(
            self.shared.services.clone(),
            Activation::alone(self.monitor.activate_for_init(domain), deadline),
        )
    }

    fn make_ready(&self, compiled: Compiled) -> wasmtime::Result<ReadyDomain> {
        let domain = &compiled.domain;
        let checkpoints = match (&compiled.capture, &compiled.linked) {
            (Capture::Possible { layout, .. }, Linked::Component(linked)) => {
                let blank = new_store(linked.engine(), self.guest_for_init(domain));
                Some(Checkpoints {
                    instrumented: InstrumentedComponent::new(
                        linked.clone(),
                        layout.clone(),
                        &HANDLE_TYPES,
                        blank,
                    )?,
                    codec: Codec::default(),
                    parked: ParkedInstances::new(self.shared.storage.clone(), domain.idle),
                    after_init: None,
                    guest_may_ask: compiled.asks_for_checkpoints(),
                })
            }
            _ => None,
        };
        Ok(ReadyDomain {
            policy: domain.clone(),
            number: self.shared.next_number(),
            retired: CancellationToken::new(),
            compiled,
            checkpoints,
        })
    }

    /// Has each new instance start from `saved`. A large state goes into a new component.
    fn starting_from(
        &self,
        mut saved: SavedInstance,
        mut ready: ReadyDomain,
        original: &[u8],
    ) -> wasmtime::Result<ReadyDomain> {
        let snapshot = &mut saved.snapshot;
        match &mut ready.checkpoints {
            Some(checkpoints) if snapshot.changed_bytes() <= MAX_COPIED_INIT_BYTES => {
                checkpoints.instrumented.rebase(snapshot)?
            }
            Some(checkpoints) => {
                let bytes = preinitialize(original, &checkpoints.instrumented, snapshot)?;
                let concurrent = ready.compiled.is_concurrent();
                let concurrent = concurrent
                    .then(|| self.shared.engine.concurrent())
                    .transpose()?;
                let (engine, linker) = match &concurrent {
                    Some(own) => (&own.engine, &own.linker),
                    None => (&self.shared.engine, &self.shared.linker),
                };
                let (component, layout) = instrumented(engine, &ready.policy, &bytes)?;
                let original = Vec::new();
                let capture = Capture::Possible { layout, original };
                let stubs = ready.compiled.stubs.clone();
                let compiled = Compiled::link(linker, &ready.policy, &component, stubs, capture);
                let unlinked = |_| wasmtime::format_err!("it does not link after `init`");
                ready = self.make_ready(compiled.map_err(unlinked)?)?;
            }
            None => {}
        }
        if let Some(checkpoints) = &mut ready.checkpoints {
            checkpoints.after_init = Some(saved);
        }
        Ok(ready)
    }

    /// None if what `init` leaves cannot be shared, so that each instance must run it for itself.
    async fn init(&self, ready: Arc<ReadyDomain>) -> Result<Option<SavedInstance>, Error> {
        let domain = ready.policy.clone();
        let mut instance = Instance::new(ready, self.guest_for_init(&domain), None);
        let ending = tokio::time::timeout(domain.limits.timeout, instance.start()).await;
        let failure = match ending {
            Ok(Ok(())) => None,
            Ok(Err(error)) => Some(failure::trapped(instance.guest(), &error)),
            Err(_) => Some(failure::timed_out(&instance.guest().subject())),
        };
        instance.guest().end();
        if failure.is_some() {
            return Err(Error::failed(format!(
                "the `init` of {} failed",
                domain.location
            )));
        }
        let subject = instance.guest().subject();
        let saved = match instance.capture() {
            Ok(captured) => captured
                .shareable(&subject, "the state after `init`")
                .cloned(),
            Err(CaptureError::Declined(cause) | CaptureError::Lost(cause)) => {
                subject.warn("cannot be captured after `init`", &cause.to_string());
                None
            }
        };
        if saved.is_none() {
            subject.warn("runs `init` in every new instance", "");
        }
        Ok(saved)
    }
}
