//! One instance driven by hand, for tests that look into its memory and benchmarks that time
//! each step. It has no stable interface.

use difc_checkpoint::CaptureError;
use difc_error::Error;

use crate::host::Host;
use crate::instance::Instance;
use crate::instance::domain::{Checkpoints, ReadyDomain, SavedInstance};

/// An instance outside the reuse rules, so its caller must see no labelled data through it.
pub struct TestInstance(Box<Instance>);

impl TestInstance {
    /// A new instance of the policy's first domain, started or else restored from `encoded`.
    pub async fn new(host: &Host, encoded: Option<&[u8]>) -> Result<Self, Error> {
        let deployment = host.deployment();
        let first = deployment
            .policy
            .domains
            .first()
            .ok_or_else(|| Error::failed("no domain"))?;
        let domain = &deployment.require(&first.name)?.ready;
        let mut instance = Instance::new(
            domain.clone(),
            deployment.guest_for_init(&domain.policy),
            None,
        );
        match encoded.zip(domain.checkpoints.as_ref()) {
            Some((encoded, checkpoints)) => {
                (checkpoints.codec.decode::<SavedInstance>(&[], encoded))
                    .and_then(|saved| instance.restore(saved, None))
            }
            None => instance.start().await,
        }
        .map_err(Error::failed)?;
        Ok(Self(instance))
    }

    /// The start of the answer to `GET path`.
    pub async fn get(&mut self, path: &str) -> Result<String, Error> {
        let (_, start) = self
            .0
            .get(&path.parse().map_err(Error::failed)?)
            .await
            .map_err(Error::failed)?;
        Ok(String::from_utf8_lossy(&start).into_owned())
    }

    /// Captures the instance, which cannot run afterwards.
    pub fn capture(&mut self) -> Result<Box<[u8]>, Error> {
        let captured = (self.0.capture()).map_err(
            |(CaptureError::Declined(cause) | CaptureError::Lost(cause))| Error::failed(cause),
        )?;
        checkpoints(&self.0.domain)?
            .codec
            .encode(&[], &captured.saved)
            .map_err(Error::failed)
    }

    /// Shows `look` the whole of each memory.
    pub fn inspect(&mut self, look: impl FnMut(&[u8])) -> Result<(), Error> {
        let inner = self.0.instantiate().map_err(Error::failed)?;
        checkpoints(&self.0.domain)?
            .instrumented
            .inspect(&mut self.0.store, inner, look)
            .map_err(Error::failed)
    }
}

fn checkpoints(domain: &ReadyDomain) -> Result<&Checkpoints, Error> {
    (domain.checkpoints.as_ref()).ok_or_else(|| Error::failed("not instrumented"))
}
