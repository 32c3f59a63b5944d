//! The audit log's records, as they happen, for the embedding program.

use std::fmt;
use std::sync::Arc;

use difc_audit::{Adviser, Kind, Record};
use difc_label::{Label, TagSet};
use parking_lot::Mutex;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

/// Made by [`Host::audit_events`](super::Host::audit_events). It never slows a guest down: a
/// listener that falls more than 1,024 events behind misses the oldest.
pub struct AuditEvents {
    records: Receiver<Arc<Record>>,
    missed: u64,
    adviser: Arc<Mutex<Adviser>>,
}

/// One denial, failure or use of privilege. As text, it leaves out what a labelled guest chose.
#[derive(Clone)]
pub struct AuditEvent(Arc<Record>, Arc<Mutex<Adviser>>);

/// What an [`AuditEvent`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AuditKind {
    /// A guest was stopped.
    Denial,
    /// A client, or a call from the program, was turned away.
    Refusal,
    /// A privilege was used.
    Release,
    /// A guest trapped or met a limit.
    Failure,
    /// A guest did something that it may regret.
    Warning,
}

impl AuditEvents {
    pub(crate) fn new(records: Receiver<Arc<Record>>) -> Self {
        Self {
            records,
            missed: 0,
            adviser: Arc::default(),
        }
    }

    /// The next event, or `None` once the host is gone.
    pub async fn next(&mut self) -> Option<AuditEvent> {
        loop {
            match self.records.recv().await {
                Ok(record) => return Some(AuditEvent(record, self.adviser.clone())),
                Err(RecvError::Lagged(count)) => self.missed += count,
                Err(RecvError::Closed) => return None,
            }
        }
    }

    /// How many events this listener has missed so far. The audit log counts them all.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

impl AuditEvent {
    /// What it is about.
    pub fn kind(&self) -> AuditKind {
        match self.0.kind {
            Kind::Denial => AuditKind::Denial,
            Kind::Refusal => AuditKind::Refusal,
            Kind::Release => AuditKind::Release,
            Kind::Failure => AuditKind::Failure,
            Kind::Warning => AuditKind::Warning,
        }
    }

    /// The name of the guest's domain.
    pub fn domain(&self) -> &str {
        &self.0.domain
    }

    /// The number of the flow rule that applied, if one did.
    pub fn rule(&self) -> Option<u8> {
        self.0.rule
    }

    /// The tags that stood in the way, or that were released.
    pub fn tags(&self) -> &TagSet {
        &self.0.tags
    }

    /// The guest's label at the time.
    pub fn label(&self) -> &Label {
        &self.0.label
    }

    /// One line, for a reader who may see `accepts`. It quotes the guest only if its label may
    /// flow there. An edit of the policy is tried before it is first offered, which takes about as
    /// long as loading the policy.
    pub fn explain(&self, accepts: &TagSet) -> String {
        let record = Record::clone(&self.0).settled(&mut self.1.lock());
        record.explain(accepts)
    }
}

impl fmt::Display for AuditEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explain(&TagSet::default()))
    }
}

impl fmt::Debug for AuditEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for AuditEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditEvents").finish_non_exhaustive()
    }
}
