//! Making a loaded component into a running domain, and running its `init`.

use std::sync::Arc;
use std::time::Instant;

use difc_checkpoint::{CaptureError, Program, Seal, bake};
use difc_error::Error;
use difc_policy::Domain;
use difc_wasi::{Activation, Guest, HANDLE_TYPES};
use tokio_util::sync::CancellationToken;

use crate::component::{Capture, Linked, Loaded, instrumented};
use crate::domain::{Checkpoints, Running, Saved};
use crate::failure;
use crate::generation::Generation;
use crate::instance::{Instance, new_store};
use crate::parking::Parking;

/// Copying more than this into each instance costs more than faulting in the pages that it uses.
const MAX_COPIED_INIT_BYTES: usize = 64 << 10;

impl Generation {
    /// Blocks, so call it off the runtime's workers.
    pub(crate) fn start_domain(&self, loaded: Loaded) -> Result<Arc<Running>, Error> {
        let number = self.core.next_number();
        let domain = &loaded.domain;
        let failed = |cause: wasmtime::Error| {
            Error::failed(format!("cannot start {}: {cause:#}", domain.site))
        };
        let running = Arc::new(self.running(number, &loaded).map_err(failed)?);
        let (Some(_), Capture::Possible { original, .. }) = (&domain.init, &loaded.capture) else {
            return Ok(running);
        };
        let Some(mut saved) =
            tokio::runtime::Handle::current().block_on(self.init(running.clone()))?
        else {
            return Ok(running);
        };
        let mut running =
            Arc::into_inner(running).ok_or_else(|| Error::failed("`init` is still running"))?;
        if let Some(checkpoints) = &mut running.checkpoints {
            if saved.snapshot.changed_bytes() <= MAX_COPIED_INIT_BYTES {
                checkpoints
                    .program
                    .rebase(&mut saved.snapshot)
                    .map_err(failed)?;
            } else {
                let baked =
                    bake(original, &checkpoints.program, &mut saved.snapshot).map_err(failed)?;
                running = self.baked(number, &loaded, &baked).map_err(failed)?;
            }
        }
        if let Some(checkpoints) = &mut running.checkpoints {
            checkpoints.after_init = Some(saved);
        }
        Ok(Arc::new(running))
    }

    pub(crate) fn guest_for_init(&self, domain: &Arc<Domain>) -> Guest {
        let deadline = Instant::now() + domain.limits.timeout;
        Guest::new(
            self.core.services.clone(),
            Activation::alone(self.monitor.activate_for_init(domain), deadline),
        )
    }

    fn running(&self, number: u64, loaded: &Loaded) -> wasmtime::Result<Running> {
        let domain = &loaded.domain;
        let checkpoints = match (&loaded.capture, &loaded.linked) {
            (Capture::Possible { shape, .. }, Linked::Component(linked)) => {
                let blank = new_store(&self.core.engine.wasmtime, self.guest_for_init(domain));
                Some(Checkpoints {
                    program: Program::new(linked.clone(), shape.clone(), &HANDLE_TYPES, blank)?,
                    seal: Seal::default(),
                    parking: Parking::new(self.core.grounds.clone(), domain.idle),
                    after_init: None,
                    guest_may_ask: loaded.asks_for_checkpoints(),
                })
            }
            _ => None,
        };
        Ok(Running {
            policy: domain.clone(),
            number,
            linked: loaded.linked.clone(),
            retired: CancellationToken::new(),
            foreign: loaded.foreign.clone(),
            entries: loaded.entries,
            slots: loaded.slots,
            checkpoints,
        })
    }

    fn baked(&self, number: u64, loaded: &Loaded, baked: &[u8]) -> wasmtime::Result<Running> {
        let (component, shape) = instrumented(&self.core.engine, &loaded.domain, baked)?;
        let capture = Capture::Possible {
            shape,
            original: Vec::new(),
        };
        let loaded = Loaded::link(&self.core.linker, &loaded.domain, &component, capture);
        self.running(
            number,
            &loaded.map_err(|_| wasmtime::format_err!("it does not link after `init`"))?,
        )
    }

    /// None if what it leaves cannot be shared, so that each instance must run it for itself.
    async fn init(&self, running: Arc<Running>) -> Result<Option<Saved>, Error> {
        let domain = running.policy.clone();
        let mut instance = Instance::new(running, self.guest_for_init(&domain), None);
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
                domain.site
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
