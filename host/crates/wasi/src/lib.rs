//! What guests import. Each import asks the monitor, acts, and returns.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod calls;
pub mod cgi;
mod clocks;
mod config;
mod difc;
mod dispatcher;
mod functions;
pub mod imports;
mod keyvalue;
mod link;
mod open_handles;
pub mod p1;
pub mod p2;
pub mod p3;
mod process;
mod spin;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::RwLock;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use wasmtime::component::ResourceTable;

pub use difc::{CheckpointRequest, WirePayload};
use difc_resources::memory::MemoryBudget;
pub use dispatcher::{Dispatcher, Pending};
pub use open_handles::{HANDLE_TYPES, OpenHandles, SavedHandle};

use difc_audit::terminal::Terminal;
use difc_monitor::{LabelTracker, Subject, Turn};
use difc_policy::Policy;
use difc_resources::files::Disk;
use difc_resources::network::Networks;
use difc_resources::objects::{Children, NamedMailboxes};
use difc_resources::sockets::Resolved;
use difc_resources::stdio::Console;
use difc_store::Store;
use difc_store::sql::{Database, OpenSessions};

use clocks::Clocks;
use p2::http::HttpState;
use p2::io::StandardStreams;
use process::Process;

/// The host's side of one instance.
pub struct Guest {
    tracker: LabelTracker,
    host: Arc<HostResources>,
    deadline: Instant,
    clocks: Clocks,
    /// None between activations, and during `init`.
    dispatcher: Option<Arc<dyn Dispatcher>>,
    children: Children,
    table: ResourceTable,
    streams: StandardStreams,
    console: Option<Console>,
    /// None unless it runs as a program, with arguments and standard streams.
    process: Option<Box<Process>>,
    /// Empty unless it is a core module.
    descriptors: p1::Descriptors,
    pub http: HttpState,
    sessions: OpenSessions,
    /// Its open listings may take `limits.memory` again.
    listings: MemoryBudget,
    /// Whose turn it must be before it computes on.
    pub pace: Option<Arc<Semaphore>>,
    pub resolved: Resolved,
    pub memory: MemoryBudget,
    pub checkpoint: CheckpointRequest,
    /// A generator that it seeded would repeat itself in every copy of a checkpoint.
    pub drew_entropy: bool,
}

/// What all instances of a host share.
pub struct HostResources {
    terminal: Terminal,
    /// Empty for a command with no policy.
    pub store: OnceLock<Arc<Store>>,
    pub databases: RwLock<HashMap<String, Arc<Database>>>,
    pub mailboxes: NamedMailboxes,
    /// Work that has left the task of whoever asked for it.
    pub tasks: TaskTracker,
    pub networks: Networks,
    /// One origin for every monotonic clock, so that time never goes back for a guest.
    started: Instant,
    disk: Disk,
}

/// What the runtime fixes for one activation.
pub struct Activation {
    pub subject: Arc<Subject>,
    pub deadline: Instant,
    pub turn: Option<Turn>,
    pub dispatcher: Option<Arc<dyn Dispatcher>>,
    /// How many children it may have at a time.
    pub children: u32,
}

impl Activation {
    /// For an instance that runs for nobody, and reaches no other.
    pub fn alone(subject: Arc<Subject>, deadline: Instant) -> Self {
        Self {
            subject,
            deadline,
            turn: None,
            dispatcher: None,
            children: 0,
        }
    }
}

impl HostResources {
    pub fn new(policy: &Policy, terminal: Terminal) -> Self {
        Self {
            terminal,
            store: OnceLock::new(),
            databases: RwLock::default(),
            mailboxes: NamedMailboxes::default(),
            tasks: TaskTracker::new(),
            networks: Networks::default(),
            started: Instant::now(),
            disk: Disk::new(policy),
        }
    }
}

impl Guest {
    pub fn new(host: Arc<HostResources>, activation: Activation) -> Self {
        let limits = activation.subject.domain().limits;
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles);
        Self {
            tracker: LabelTracker::new(activation.subject, activation.turn),
            clocks: Clocks::new(host.started, limits.clock),
            host,
            deadline: activation.deadline,
            dispatcher: activation.dispatcher,
            children: Children::new(activation.children),
            table,
            streams: StandardStreams::default(),
            console: None,
            process: None,
            descriptors: p1::Descriptors::default(),
            pace: None,
            resolved: Resolved::default(),
            http: HttpState::default(),
            sessions: OpenSessions::default(),
            listings: MemoryBudget::new(limits.memory),
            checkpoint: CheckpointRequest::Unsupported,
            drew_entropy: false,
            memory: MemoryBudget::new(limits.memory),
        }
    }

    /// Starts another activation of the same label, privileges and grants (rule 11).
    pub fn begin(&mut self, activation: Activation) {
        self.tracker.begin(activation.subject, activation.turn);
        self.deadline = activation.deadline;
        self.dispatcher = activation.dispatcher;
        self.children = Children::new(activation.children);
    }

    /// Parts the guest from this activation's client and callees, and returns its place if it
    /// still has it.
    pub fn end(&mut self) -> Option<Turn> {
        self.http.disconnect_client();
        self.http.requests.disconnect_callees();
        self.sessions.roll_back(&self.tracker);
        if let Some(console) = &self.console {
            console.flush();
        }
        self.dispatcher = None;
        self.tracker.end()
    }

    pub fn subject(&self) -> Arc<Subject> {
        self.tracker.now()
    }

    pub fn children(&mut self) -> &mut Children {
        &mut self.children
    }

    pub fn tracker(&self) -> &LabelTracker {
        &self.tracker
    }
}
