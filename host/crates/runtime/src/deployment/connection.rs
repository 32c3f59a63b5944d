//! A client's connection, as far as the runtime knows it.

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::Subject;
use difc_policy::Reuse;
use parking_lot::Mutex;

use crate::deployment::Deployment;
use crate::deployment::shared::SharedState;
use crate::instance::{Key, ReadyDomain};

/// Dropping it ends the instances that were kept for it.
pub struct Connection {
    shared: Arc<SharedState>,
    id: u64,
    /// Shared by the visitors that a proxy sends down one connection, which any of them can break.
    kept: Arc<Mutex<Vec<KeptFor>>>,
}

/// An instance that is kept for one connection, under `reuse = "connection"`.
struct KeptFor {
    connection: u64,
    domain: Arc<ReadyDomain>,
    key: Key,
    label: Label,
}

impl Deployment {
    pub fn connect(&self) -> Connection {
        Connection {
            shared: self.shared.clone(),
            id: self.shared.next_number(),
            kept: Arc::default(),
        }
    }
}

impl Connection {
    /// For one of a proxy's visitors, who shares no instance with the others.
    pub fn for_visitor(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            id: self.shared.next_number(),
            kept: self.kept.clone(),
        }
    }

    /// Returns the key of the activation's instance, if that is kept.
    pub(crate) fn begin(&self, domain: &Arc<ReadyDomain>, subject: &Subject) -> Option<Key> {
        let key = Key::of_instance(domain.number, subject, Some(self.id));
        self.keep_only_for(&mut self.kept.lock(), domain, subject, key.as_ref());
        key
    }

    /// A guest can break its connection, which ends all that is kept for it. So an instance that
    /// may not know what this activation can learn is ended now, whatever the guest goes on to do.
    fn keep_only_for(
        &self,
        kept: &mut Vec<KeptFor>,
        domain: &Arc<ReadyDomain>,
        subject: &Subject,
        key: Option<&Key>,
    ) {
        // The activation's own instance is ended by a rise in any case.
        let is_own = |other: &KeptFor| Some(&other.key) == key;
        let below = kept.extract_if(.., |other| {
            !is_own(other) && !subject.stays_within(&other.label)
        });
        below.for_each(|other| self.forget(&other));
        if let Some(key) =
            key.filter(|_| domain.policy.reuse == Reuse::Connection && !kept.iter().any(is_own))
        {
            kept.push(KeptFor {
                connection: self.id,
                domain: domain.clone(),
                key: key.clone(),
                label: subject.label().clone(),
            });
        }
    }

    fn forget(&self, KeptFor { domain, key, .. }: &KeptFor) {
        self.shared.pool.kept.forget(key);
        if let Some(checkpoints) = &domain.checkpoints {
            let _ = checkpoints.parked.take(key);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut kept = self.kept.lock();
        kept.extract_if(.., |kept| kept.connection == self.id)
            .for_each(|kept| self.forget(&kept));
    }
}
