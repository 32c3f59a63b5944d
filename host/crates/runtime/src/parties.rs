//! Each client's share of the instances and the cores, so that none can starve the rest.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use difc_label::Label;
use difc_monitor::{CutOnRelabel, LabelTracker, Subject};
use hashlink::DefaultHashBuilder;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::slots::acquire;

/// For each request that may run, this many more may wait.
const WAITING_PER_RUNNING: usize = 4;

/// Only those with something running or waiting.
#[derive(Default)]
pub(crate) struct Parties(Mutex<HashMap<u64, Party, DefaultHashBuilder>>);

struct Party {
    requests: Arc<Semaphore>,
    /// Callees and children have their own, so that requests cannot leave them none. A guest can
    /// tell when they are full, so no two labels share them (rule 13).
    others: HashMap<Label, Weak<Semaphore>>,
    /// However many of its guests compute, they take turns as one.
    pace: Arc<Semaphore>,
    members: usize,
    request_count: usize,
}

/// One activation's part of its client's share.
pub(crate) struct Place<'a> {
    parties: &'a Parties,
    party: u64,
    pub(crate) pace: Arc<Semaphore>,
    /// None for a request.
    stay: Option<Arc<Stay>>,
    running: Option<OwnedSemaphorePermit>,
}

/// A place under one label, which is given up with that label.
struct Stay {
    label: Label,
    running: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Parties {
    /// `label` is None for a request. Returns None if the client's queue is full, or stays so.
    pub(crate) async fn place(
        &self,
        party: u64,
        label: Option<&Label>,
        most: usize,
        patience: Duration,
    ) -> Option<Place<'_>> {
        let (mut place, queue) = self.join(party, label, most)?;
        let running = Some(acquire(&queue, 1, patience).await?);
        match &place.stay {
            Some(stay) => *stay.running.lock() = running,
            None => place.running = running,
        }
        Some(place)
    }

    fn join(
        &self,
        party: u64,
        label: Option<&Label>,
        most: usize,
    ) -> Option<(Place<'_>, Arc<Semaphore>)> {
        let mut all = self.0.lock();
        let own = all.entry(party).or_insert_with(|| Party::new(most));
        let queue = match label {
            Some(label) => own.queue_for(label, most),
            None if own.request_count >= most * (1 + WAITING_PER_RUNNING) => return None,
            None => {
                own.request_count += 1;
                own.requests.clone()
            }
        };
        own.members += 1;
        let stay = |label: &Label| Stay {
            label: label.clone(),
            running: Mutex::default(),
        };
        let place = Place {
            parties: self,
            party,
            pace: own.pace.clone(),
            stay: label.map(stay).map(Arc::new),
            running: None,
        };
        Some((place, queue))
    }
}

impl Party {
    fn new(most: usize) -> Self {
        let cores = tokio::runtime::Handle::current().metrics().num_workers();
        Self {
            requests: Arc::new(Semaphore::new(most)),
            others: HashMap::new(),
            pace: Arc::new(Semaphore::new(cores)),
            members: 0,
            request_count: 0,
        }
    }

    fn queue_for(&mut self, label: &Label, most: usize) -> Arc<Semaphore> {
        self.others
            .get(label)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                if self.others.len() == self.others.capacity() {
                    self.others.retain(|_, queue| queue.strong_count() > 0);
                }
                let queue = Arc::new(Semaphore::new(most));
                self.others.insert(label.clone(), Arc::downgrade(&queue));
                queue
            })
    }
}

impl Place<'_> {
    pub(crate) fn follow(&self, tracker: &LabelTracker, start: &Arc<Subject>) {
        if let Some(stay) = &self.stay {
            tracker.register(Arc::clone(stay), start);
        }
    }
}

impl CutOnRelabel for Stay {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        if *subject.label() != self.label {
            *self.running.lock() = None;
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut all = self.parties.0.lock();
        match all.get_mut(&self.party) {
            Some(party) if party.members > 1 => {
                party.members -= 1;
                party.request_count -= usize::from(self.stay.is_none());
            }
            _ => drop(all.remove(&self.party)),
        }
    }
}
