//! A domain that is ready to run, with the state that its instances start from.

use std::sync::Arc;

use difc_checkpoint::{Codec, InstrumentedComponent, Snapshot};
use difc_label::Privileges;
use difc_policy::Domain;
use difc_resources::sockets::Resolved;
use difc_wasi::{Guest, SavedHandle};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use wasmtime::error::Context;

use crate::instance::parked::ParkedInstances;
use crate::load::Compiled;

pub(crate) struct ReadyDomain {
    pub(crate) policy: Arc<Domain>,
    /// Unique to this domain, so a domain that replaces this one gets none of its instances.
    pub(crate) number: u64,
    /// Cancelled once the domain has been replaced or removed.
    pub(crate) retired: CancellationToken,
    pub(crate) compiled: Compiled,
    /// None if the domain needs none, or its component cannot be captured.
    pub(crate) checkpoints: Option<Checkpoints>,
}

pub(crate) struct Checkpoints {
    pub(crate) instrumented: InstrumentedComponent<Guest>,
    pub(crate) codec: Codec,
    pub(crate) parked: ParkedInstances,
    /// What `init` left. None if there is no `init`, or if each instance must run it.
    pub(crate) after_init: Option<SavedInstance>,
    /// Whether the component imports the interface that asks for a checkpoint.
    pub(crate) guest_may_ask: bool,
}

/// An instance between two activations.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedInstance {
    pub(crate) snapshot: Snapshot,
    /// One for each handle of the snapshot. None if the handles themselves were kept.
    pub(crate) held: Option<Vec<SavedHandle>>,
    pub(crate) drew_entropy: bool,
    pub(crate) hash_seed: Option<(u64, u64)>,
    pub(crate) resolved: Resolved,
    pub(crate) gained: Option<Arc<Privileges>>,
}

impl ReadyDomain {
    pub(crate) fn checkpoints(&self) -> wasmtime::Result<&Checkpoints> {
        (self.checkpoints.as_ref()).context("the component cannot be captured")
    }
}
