//! Each client's share of the instances and the cores, so that none can starve the rest.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use difc_label::Label;
use difc_monitor::{CutOnRelabel, LabelTracker, Subject};
use hashlink::DefaultHashBuilder;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::instance::acquire;

/// For each request that may run, this many more may wait.
const WAITING_PER_RUNNING: usize = 4;

/// Has an entry for a client only while one of its activations runs or waits.
#[derive(Default)]
pub(crate) struct ClientLimits(Mutex<HashMap<u64, ClientUsage, DefaultHashBuilder>>);

struct ClientUsage {
    requests: Arc<Semaphore>,
    /// Callees and children have limits of their own, so that requests cannot starve them. A guest
    /// can tell when a limit is reached, so no two labels share one (rule 13).
    by_label: HashMap<Label, Weak<Semaphore>>,
    /// However many of the client's guests compute, they take turns as if there were one per core.
    cores: Arc<Semaphore>,
    activations: usize,
    request_count: usize,
}

/// One activation's part of `max_per_client`.
pub(crate) struct ClientSlot<'a> {
    client_limits: &'a ClientLimits,
    client: u64,
    pub(crate) cores: Arc<Semaphore>,
    /// None for a request.
    labelled: Option<Arc<LabelledSlot>>,
    running: Option<OwnedSemaphorePermit>,
}

/// The slot of a callee or a child, which it gives up when its label changes.
struct LabelledSlot {
    label: Label,
    running: Mutex<Option<OwnedSemaphorePermit>>,
}

impl ClientLimits {
    /// `label` is None for a request. Returns None if the client's queue is full, or stays so.
    pub(crate) async fn acquire(
        &self,
        client: u64,
        label: Option<&Label>,
        limit: usize,
        timeout: Duration,
    ) -> Option<ClientSlot<'_>> {
        let (mut slot, queue) = self.join(client, label, limit)?;
        let running = Some(acquire(&queue, 1, timeout).await?);
        match &slot.labelled {
            Some(labelled) => *labelled.running.lock() = running,
            None => slot.running = running,
        }
        Some(slot)
    }

    fn join(
        &self,
        client: u64,
        label: Option<&Label>,
        limit: usize,
    ) -> Option<(ClientSlot<'_>, Arc<Semaphore>)> {
        let mut all = self.0.lock();
        let usage = all.entry(client).or_insert_with(|| ClientUsage::new(limit));
        let queue = match label {
            Some(label) => usage.queue_for(label, limit),
            None if usage.request_count >= limit * (1 + WAITING_PER_RUNNING) => return None,
            None => {
                usage.request_count += 1;
                usage.requests.clone()
            }
        };
        usage.activations += 1;
        let new_slot = |label: &Label| LabelledSlot {
            label: label.clone(),
            running: Mutex::default(),
        };
        let slot = ClientSlot {
            client_limits: self,
            client,
            cores: usage.cores.clone(),
            labelled: label.map(new_slot).map(Arc::new),
            running: None,
        };
        Some((slot, queue))
    }
}

impl ClientUsage {
    fn new(limit: usize) -> Self {
        let workers = tokio::runtime::Handle::current().metrics().num_workers();
        Self {
            requests: Arc::new(Semaphore::new(limit)),
            by_label: HashMap::new(),
            cores: Arc::new(Semaphore::new(workers)),
            activations: 0,
            request_count: 0,
        }
    }

    fn queue_for(&mut self, label: &Label, limit: usize) -> Arc<Semaphore> {
        self.by_label
            .get(label)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                if self.by_label.len() == self.by_label.capacity() {
                    self.by_label.retain(|_, queue| queue.strong_count() > 0);
                }
                let queue = Arc::new(Semaphore::new(limit));
                self.by_label.insert(label.clone(), Arc::downgrade(&queue));
                queue
            })
    }
}

impl ClientSlot<'_> {
    pub(crate) fn release_on_relabel(&self, tracker: &LabelTracker, start: &Arc<Subject>) {
        if let Some(labelled) = &self.labelled {
            tracker.register(Arc::clone(labelled), start);
        }
    }
}

impl CutOnRelabel for LabelledSlot {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if *subject.label() != self.label {
            *self.running.lock() = None;
        }
    }
}

impl Drop for ClientSlot<'_> {
    fn drop(&mut self) {
        let mut all = self.client_limits.0.lock();
        match all.get_mut(&self.client) {
            Some(client) if client.activations > 1 => {
                client.activations -= 1;
                client.request_count -= usize::from(self.labelled.is_none());
            }
            _ => drop(all.remove(&self.client)),
        }
    }
}
