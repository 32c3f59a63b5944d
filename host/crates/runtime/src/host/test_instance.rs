//! One instance driven by hand, for tests that look into its memory and benchmarks that time
//! each step. It has no stable interface.

use difc_checkpoint::CaptureError;
use wasmtime::Result;
use wasmtime::error::Context;

use crate::host::Host;
use crate::instance::{Instance, SavedInstance};

/// An instance outside the reuse rules, so its caller must see no labelled data through it.
pub struct TestInstance(Box<Instance>);

impl TestInstance {
    /// A new instance of the policy's first domain, started or else restored from `encoded`.
    pub async fn new(host: &Host, encoded: Option<&[u8]>) -> Result<Self> {
        let deployment = host.deployment();
        let first = deployment.policy.domains.first().context("no domain")?;
        let domain = &deployment.require(&first.name)?.ready;
        let guest = deployment.guest_for_init(&domain.policy);
        let mut instance = Instance::new(domain.clone(), guest, None);
        match encoded {
            Some(encoded) => {
                let saved: SavedInstance = domain.checkpoints()?.codec.decode(&[], encoded)?;
                instance.restore(saved.into())?;
            }
            None => instance.start().await?,
        }
        Ok(Self(instance))
    }

    /// The start of the answer to `GET path`.
    pub async fn get(&mut self, path: &str) -> Result<String> {
        let (_, start) = self.0.get(&path.parse()?).await?;
        Ok(String::from_utf8_lossy(&start).into_owned())
    }

    /// Captures the instance, which cannot run afterwards.
    pub fn capture(&mut self) -> Result<Box<[u8]>> {
        let cause = |(CaptureError::Declined(cause) | CaptureError::Lost(cause))| cause;
        let saved = self.0.capture().map_err(cause)?.saved;
        self.0.domain.checkpoints()?.codec.encode(&[], &saved)
    }

    /// Shows `look` the whole of each memory.
    pub fn inspect(&mut self, look: impl FnMut(&[u8])) -> Result<()> {
        let inner = self.0.instantiate()?;
        let instrumented = &self.0.domain.checkpoints()?.instrumented;
        instrumented.inspect(&mut self.0.store, inner, look)
    }
}
