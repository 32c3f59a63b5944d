//! One instance driven by hand, for tests that look into its memory and benchmarks that time
//! each step. It has no stable interface.

use difc_checkpoint::CaptureError;
use difc_error::Error;

use crate::Host;
use crate::domain::Saved;
use crate::instance::Instance;

/// An instance outside the reuse rules, so its caller must see no labelled data through it.
pub struct Rehearsal(Box<Instance>);

impl Rehearsal {
    /// A new instance of the policy's first domain, started or else restored from `sealed`.
    pub async fn new(host: &Host, sealed: Option<&[u8]>) -> Result<Self, Error> {
        let generation = host.generation();
        let first = generation
            .policy
            .domains
            .first()
            .ok_or_else(|| Error::failed("no domain"))?;
        let domain = &generation.member(&first.name)?.running;
        let mut instance = Instance::new(
            domain.clone(),
            generation.guest_for_init(&domain.policy),
            None,
        );
        match sealed.zip(domain.checkpoints.as_ref()) {
            Some((sealed, checkpoints)) => (checkpoints.seal.open::<Saved>(&[], sealed))
                .and_then(|saved| instance.restore(saved, None)),
            None => instance.start().await,
        }
        .map_err(Error::failed)?;
        Ok(Self(instance))
    }

    /// The start of the answer to `GET path`.
    pub async fn ask(&mut self, path: &str) -> Result<String, Error> {
        let (_, start) = self
            .0
            .ask(&path.parse().map_err(Error::failed)?)
            .await
            .map_err(Error::failed)?;
        Ok(String::from_utf8_lossy(&start).into_owned())
    }

    /// Spends the instance.
    pub fn capture(&mut self) -> Result<Box<[u8]>, Error> {
        let captured = (self.0.capture()).map_err(
            |(CaptureError::Declined(cause) | CaptureError::Lost(cause))| Error::failed(cause),
        )?;
        let checkpoints = self
            .0
            .domain
            .checkpoints
            .as_ref()
            .ok_or_else(|| Error::failed("not instrumented"))?;
        checkpoints
            .seal
            .close(&[], &captured.saved)
            .map_err(Error::failed)
    }

    /// Shows `look` the whole of each memory.
    pub fn inspect(&mut self, look: impl FnMut(&[u8])) -> Result<(), Error> {
        let inner = self.0.instantiate().map_err(Error::failed)?;
        let checkpoints = self
            .0
            .domain
            .checkpoints
            .as_ref()
            .ok_or_else(|| Error::failed("not instrumented"))?;
        checkpoints
            .program
            .inspect(&mut self.0.store, inner, look)
            .map_err(Error::failed)
    }
}
