//! What all instances of a host share.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use difc_audit::terminal::Terminal;
use difc_policy::Policy;
use difc_resources::files::Disk;
use difc_resources::network::Networks;
use difc_resources::objects::NamedMailboxes;
use difc_store::sql::Database;
use difc_store::{OutputLog, Store};
use parking_lot::RwLock;
use tokio_util::task::TaskTracker;

pub struct HostResources {
    pub(crate) terminal: Terminal,
    /// Empty for a command with no policy.
    pub store: OnceLock<Arc<Store>>,
    /// Empty for a command with no policy.
    pub output: OnceLock<Arc<OutputLog>>,
    pub databases: RwLock<HashMap<String, Arc<Database>>>,
    pub mailboxes: NamedMailboxes,
    /// Work that has left the task of whoever asked for it.
    pub tasks: TaskTracker,
    pub networks: Networks,
    /// One origin for every monotonic clock, so that time never goes back for a guest.
    pub(crate) started: Instant,
    pub(crate) disk: Disk,
}

impl HostResources {
    pub fn new(policy: &Policy, terminal: Terminal) -> Self {
        Self {
            terminal,
            store: OnceLock::new(),
            output: OnceLock::new(),
            databases: RwLock::default(),
            mailboxes: NamedMailboxes::default(),
            tasks: TaskTracker::new(),
            networks: Networks::default(),
            started: Instant::now(),
            disk: Disk::new(policy),
        }
    }
}
