//! A domain that is ready to run, with the state that its instances start from.

use std::sync::Arc;

use difc_checkpoint::{Program, Seal, Snapshot};
use difc_label::Privileges;
use difc_policy::Domain;
use difc_resources::sockets::Resolved;
use difc_wasi::calls::Foreign;
use difc_wasi::{Guest, SavedHandle};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::component::{Entries, Linked};
use crate::parking::Parking;
use crate::wiring::Parts;

pub(crate) struct Running {
    pub(crate) policy: Arc<Domain>,
    /// No other has it, so a domain that replaces this one gets none of its instances.
    pub(crate) number: u64,
    /// Cancelled once it has been replaced or removed.
    pub(crate) retired: CancellationToken,
    pub(crate) linked: Linked,
    pub(crate) foreign: Vec<Foreign>,
    pub(crate) entries: Entries,
    pub(crate) slots: u32,
    /// None if the domain needs none, or its component cannot be captured.
    pub(crate) checkpoints: Option<Checkpoints>,
}

pub(crate) struct Checkpoints {
    pub(crate) program: Program<Guest>,
    pub(crate) seal: Seal,
    pub(crate) parking: Parking,
    /// What `init` left. None if there is no `init`, or if each instance must run it.
    pub(crate) after_init: Option<Saved>,
    pub(crate) guest_may_ask: bool,
}

/// An instance between two activations.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub(crate) snapshot: Snapshot,
    /// One for each handle of the snapshot. None if the handles themselves were kept.
    pub(crate) held: Option<Vec<SavedHandle>>,
    pub(crate) drew_entropy: bool,
    pub(crate) resolved: Resolved,
    pub(crate) gained: Option<Arc<Privileges>>,
}

impl Running {
    pub(crate) fn parts(&self) -> Parts<'_> {
        Parts {
            name: &self.policy.name,
            component: self.linked.component(),
            foreign: &self.foreign,
            entries: &self.entries,
        }
    }
}
