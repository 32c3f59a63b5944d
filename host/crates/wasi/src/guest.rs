//! The host's side of one instance: the state of each capability, side by side.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use difc_monitor::{LabelTracker, Subject, Turn};
use difc_resources::Streaming;
use difc_resources::memory::MemoryBudget;
use difc_resources::objects::Children;
use difc_resources::sockets::Resolved;
use difc_store::sql::OpenSessions;
use tokio::sync::Semaphore;
use wasmtime::component::ResourceTable;

use crate::clocks::Clocks;
use crate::p2::http::HttpState;
use crate::p2::pollables::StreamPollables;
use crate::process::{Process, Stdio};
use crate::tasks::Calls;
use crate::{CheckpointRequest, Dispatcher, HostResources, p1};

pub struct Guest {
    // What every capability uses.
    pub(crate) tracker: LabelTracker,
    pub(crate) host: Arc<HostResources>,
    pub(crate) table: ResourceTable,
    pub memory: MemoryBudget,

    // What belongs to the current activation.
    deadline: Instant,
    /// None unless the reply may become a stream of events.
    pub streaming: Option<Streaming>,
    /// None between activations, and during `init`.
    pub(crate) dispatcher: Option<Arc<dyn Dispatcher>>,
    pub(crate) children: Children,
    /// For each bucket, the next page of its last listing and the key that it follows.
    pub(crate) bookmarks: BTreeMap<String, (u64, String)>,
    /// After each time slice, the guest waits for a permit of this before it computes on.
    pub pace: Option<Arc<Semaphore>>,

    // What one capability keeps.
    pub(crate) calls: Calls,
    pub(crate) clocks: Clocks,
    pub(crate) stdio: Stdio,
    /// None unless the guest runs as a program.
    pub(crate) process: Option<Box<Process>>,
    /// Empty unless the guest is a core module.
    pub(crate) descriptors: p1::Descriptors,
    /// Open listings of folders may take `limits.memory` again.
    pub(crate) listings: MemoryBudget,
    pub(crate) pollables: StreamPollables,
    pub http: HttpState,
    pub resolved: Resolved,
    pub(crate) sessions: OpenSessions,
    pub checkpoint: CheckpointRequest,
    /// A generator that the guest seeded would repeat itself in every copy of a checkpoint.
    pub drew_entropy: bool,
    /// What `insecure-seed` has returned, and returns again.
    pub hash_seed: Option<(u64, u64)>,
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
            bookmarks: BTreeMap::new(),
            table,
            calls: Calls::new(limits.memory),
            stdio: Stdio::default(),
            process: None,
            descriptors: p1::Descriptors::default(),
            pace: None,
            streaming: None,
            resolved: Resolved::default(),
            pollables: StreamPollables::default(),
            http: HttpState::default(),
            sessions: OpenSessions::default(),
            listings: MemoryBudget::new(limits.memory),
            checkpoint: CheckpointRequest::Unsupported,
            drew_entropy: false,
            hash_seed: None,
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

    /// Disconnects the guest from this activation's client and callees, and returns its turn if it
    /// still has it.
    pub fn end(&mut self) -> Option<Turn> {
        self.http.disconnect_client();
        self.http.requests.disconnect_callees();
        self.sessions.roll_back(&self.tracker);
        self.stdio.flush();
        self.dispatcher = None;
        self.bookmarks.clear();
        self.tracker.end()
    }

    /// For a request that joins those that it is answering.
    pub fn extend_deadline(&mut self, deadline: Instant) {
        self.deadline = self.deadline.max(deadline);
    }

    /// When a call, a statement or a request that begins now must end.
    pub(crate) fn deadline(&self) -> Instant {
        match self.streaming.as_ref().is_some_and(Streaming::has_begun) {
            true => Instant::now() + self.subject().domain().limits.timeout,
            false => self.deadline,
        }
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
