//! A client's connection, as far as the runtime knows it.

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::Subject;
use difc_policy::Reuse;
use parking_lot::Mutex;

use crate::domain::Running;
use crate::generation::{Core, Generation};
use crate::key::Key;

/// Dropping it ends the instances that were kept for it.
pub struct Connection {
    core: Arc<Core>,
    id: u64,
    /// Shared by the visitors that a proxy sends down one connection, which any of them can break.
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    kept: Vec<KeptFor>,
    /// The last activation to begin, with its connection and its key.
    last: Option<(Arc<Subject>, u64, Option<Key>)>,
}

struct KeptFor {
    connection: u64,
    domain: Arc<Running>,
    key: Key,
    label: Label,
}

impl Generation {
    pub fn connect(&self) -> Connection {
        Connection {
            core: self.core.clone(),
            id: self.core.next_number(),
            state: Arc::default(),
        }
    }
}

impl Connection {
    /// For one of a proxy's visitors, who shares no instance with the others.
    pub fn for_visitor(&self) -> Self {
        Self {
            core: self.core.clone(),
            id: self.core.next_number(),
            state: self.state.clone(),
        }
    }

    /// Returns the key of the activation's instance, if that is kept.
    pub(crate) fn begin(&self, domain: &Arc<Running>, subject: &Arc<Subject>) -> Option<Key> {
        let mut state = self.state.lock();
        if let Some((last, connection, key)) = &state.last
            && Arc::ptr_eq(last, subject)
            && *connection == self.id
        {
            return key.clone();
        }
        let key = Key::of_instance(domain.number, subject, Some(self.id));
        self.keep_only_for(&mut state.kept, domain, subject, key.as_ref());
        state.last = Some((subject.clone(), self.id, key.clone()));
        key
    }

    /// A guest can break its connection, which ends all that is kept for it. So an instance that
    /// may not know what this activation can learn is ended now, whatever the guest goes on to do.
    fn keep_only_for(
        &self,
        kept: &mut Vec<KeptFor>,
        domain: &Arc<Running>,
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
        self.core.slots.seats.forget(key);
        if let Some(checkpoints) = &domain.checkpoints {
            let _ = checkpoints.parking.take(key);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let kept = &mut self.state.lock().kept;
        kept.extract_if(.., |kept| kept.connection == self.id)
            .for_each(|kept| self.forget(&kept));
    }
}
