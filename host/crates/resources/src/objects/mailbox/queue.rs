//! A mailbox's messages, wherever they wait, and what each of the monitor's decisions unlocks.

use std::sync::Arc;

use difc_monitor::{Made, Object, Permit, Post, Read, SafeOnRelabel, Status, Take, Unlock};
use difc_store::StoreError;

use super::in_memory::MemoryQueue;
use super::message::{Message, QueueSize};
use super::stored::PersistentQueue;
use crate::objects::error::Result;

#[derive(Clone)]
pub struct Queue(Arc<Backend>);

/// Receivers share one of these. When the last of them drops it, the messages in memory are freed.
pub struct ReceivingEnd(pub(super) Queue);

/// A queue on which the monitor has allowed one effect.
pub struct UnlockedQueue<'a, E> {
    backend: &'a Backend,
    pub(super) permit: Permit<E>,
}

enum Backend {
    Memory(MemoryQueue),
    Store(PersistentQueue),
}

impl Queue {
    pub(super) fn in_memory(capacity: QueueSize) -> Self {
        Self(Arc::new(Backend::Memory(MemoryQueue::new(capacity))))
    }

    pub(super) fn persistent(queue: PersistentQueue) -> Self {
        Self(Arc::new(Backend::Store(queue)))
    }

    /// Whether a sender or a receiver holds it, besides its one [`ReceivingEnd`].
    pub(super) fn is_held(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Whether a stored queue has messages that the store cannot hold.
    pub(super) fn has_unstored(&self) -> bool {
        matches!(&*self.0, Backend::Store(queue) if queue.has_unstored())
    }

    pub(super) fn drop_unstored(&self, should_go: impl Fn(&Message) -> bool) {
        if let Backend::Store(queue) = &*self.0 {
            queue.drop_unstored(should_go);
        }
    }
}

impl UnlockedQueue<'_, Post> {
    /// This is as public as the mailbox's label.
    pub(super) fn capacity(&self) -> QueueSize {
        match self.backend {
            Backend::Memory(queue) => queue.capacity,
            Backend::Store(queue) => queue.capacity,
        }
    }

    /// Whether the receiver may be on another machine, which no attachment can reach.
    pub(super) fn is_shared_between_hosts(&self) -> bool {
        matches!(self.backend, Backend::Store(queue) if queue.is_shared_between_hosts())
    }

    /// Returns whether the message fitted. `sender` is the name of the sender's domain.
    pub(super) async fn post(self, sender: &str, message: Message) -> Result<bool, StoreError> {
        match self.backend {
            Backend::Memory(queue) => Ok(queue.post(message)),
            Backend::Store(queue) => queue.post(self.permit, sender, message).await,
        }
    }
}

impl UnlockedQueue<'_, Take> {
    pub(super) fn is_persistent(&self) -> bool {
        matches!(self.backend, Backend::Store(_))
    }

    /// Takes the oldest message, unless `admit` refuses it, which leaves it where it is.
    pub(super) async fn take(
        self,
        admit: impl FnOnce(&Message) -> Result<()> + Send + 'static,
    ) -> Result<Result<Option<Message>>, StoreError> {
        match self.backend {
            Backend::Memory(queue) => Ok(queue.take(admit)),
            Backend::Store(queue) => queue.take(self.permit, admit).await,
        }
    }
}

impl UnlockedQueue<'_, Status> {
    pub(super) async fn wait_for_room(self) {
        match self.backend {
            Backend::Memory(queue) => queue.wait_for_room().await,
            Backend::Store(queue) => queue.wait_for_room().await,
        }
    }
}

impl UnlockedQueue<'_, Read> {
    pub(super) async fn wait_for_message(self) {
        match self.backend {
            Backend::Memory(queue) => queue.wait_for_message().await,
            Backend::Store(queue) => queue.wait_for_message().await,
        }
    }
}

impl Drop for ReceivingEnd {
    fn drop(&mut self) {
        match &*self.0.0 {
            Backend::Memory(queue) => queue.abandon(),
            Backend::Store(queue) => queue.drop_unstored(|_| true),
        }
    }
}

impl SafeOnRelabel for Queue {}

impl<'a, E> Unlock<'a, E> for &'a Queue {
    type Open = UnlockedQueue<'a, E>;

    fn unlock(self, _: &'a Object<Made>, permit: Permit<E>) -> Self::Open {
        let backend = &*self.0;
        UnlockedQueue { backend, permit }
    }
}
