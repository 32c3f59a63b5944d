//! The messages of a mailbox that a guest made.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::message::{Message, QueueSize};
use crate::objects::error::Result;

pub(super) struct MemoryQueue {
    pub(super) capacity: QueueSize,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Each with its weight.
    messages: VecDeque<(Message, usize)>,
    used: QueueSize,
    /// Whether a message has been turned away since one was last taken.
    is_full: bool,
    has_no_receiver: bool,
}

impl MemoryQueue {
    pub(super) fn new(capacity: QueueSize) -> Self {
        Self {
            capacity,
            state: Mutex::default(),
            changed: Notify::new(),
        }
    }

    /// Returns whether the message fitted.
    pub(super) fn post(&self, message: Message) -> bool {
        let weight = message.weight();
        let mut state = self.state.lock();
        let used = QueueSize {
            messages: state.used.messages + 1,
            bytes: state.used.bytes + weight,
        };
        if used.messages > self.capacity.messages || used.bytes > self.capacity.bytes {
            state.is_full = true;
            return false;
        }
        state.used = used;
        if !state.has_no_receiver {
            state.messages.push_back((message, weight));
        }
        drop(state);
        self.changed.notify_waiters();
        true
    }

    /// Takes the oldest message, unless `admit` refuses it, which leaves it where it is.
    pub(super) fn take(
        &self,
        admit: impl FnOnce(&Message) -> Result<()>,
    ) -> Result<Option<Message>> {
        let mut state = self.state.lock();
        if let Some((message, _)) = state.messages.front() {
            admit(message)?;
        }
        let Some((message, weight)) = state.messages.pop_front() else {
            return Ok(None);
        };
        state.used.messages -= 1;
        state.used.bytes -= weight;
        state.is_full = false;
        drop(state);
        self.changed.notify_waiters();
        Ok(Some(message))
    }

    pub(super) async fn wait_for_room(&self) {
        let most = self.capacity.messages;
        (self.wait(|state| state.used.messages < most && !state.is_full)).await;
    }

    pub(super) async fn wait_for_message(&self) {
        self.wait(|state| state.used.messages > 0).await;
    }

    /// Frees the messages, but goes on counting them. So to its senders the queue looks like one
    /// that is never read, since a risen receiver may not tell them that it has gone.
    pub(super) fn abandon(&self) {
        let mut state = self.state.lock();
        state.has_no_receiver = true;
        let _dropped_after_the_lock = std::mem::take(&mut state.messages);
        drop(state);
    }

    async fn wait(&self, is_ready: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if is_ready(&self.state.lock()) {
                return;
            }
            changed.await;
        }
    }
}
