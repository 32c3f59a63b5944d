//! A queue of messages. When its last receiver goes it acts as one that is never read, since
//! letting go of it is something that a risen receiver may not tell its senders.

use std::collections::VecDeque;
use std::sync::Arc;

use difc_label::{Label, Privileges};
use difc_monitor::{Permit, Post, Take};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::stored_mail::StoredMail;
use crate::{Parcel, weigh_tags};

pub struct Message {
    pub parcel: Parcel,
    pub label: Label,
    pub grants: Privileges,
    pub proves: Privileges,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Room {
    pub messages: usize,
    pub bytes: usize,
}

/// The sending end.
pub struct Queue {
    label: Label,
    room: Room,
    state: Mutex<State>,
    changed: Notify,
    /// If it is set, the messages wait there instead.
    stored: Option<StoredMail>,
}

/// The receiving end, which keeps the messages.
pub struct Inbox {
    queue: Arc<Queue>,
    weight: usize,
}

#[derive(Default)]
struct State {
    messages: VecDeque<(Message, usize)>,
    used: Room,
    /// Whether a message has been turned away since one was last taken.
    is_full: bool,
    is_abandoned: bool,
}

impl Message {
    pub fn weight(&self) -> usize {
        let privileges = [self.grants.sets(), self.proves.sets()]
            .into_iter()
            .flatten();
        let label = [self.label.secrecy(), self.label.integrity()];
        self.parcel.weight() + weigh_tags(privileges.map(|(_, tags)| tags).chain(label))
    }
}

impl Queue {
    pub fn label(&self) -> &Label {
        &self.label
    }

    pub fn room(&self) -> Room {
        self.room
    }

    pub fn stored(&self) -> Option<&StoredMail> {
        self.stored.as_ref()
    }

    /// Returns whether the message fitted.
    pub fn post(&self, _: Permit<Post>, message: Message) -> bool {
        let weight = message.weight();
        let mut state = self.state.lock();
        let used = Room {
            messages: state.used.messages + 1,
            bytes: state.used.bytes + weight,
        };
        if used.messages > self.room.messages || used.bytes > self.room.bytes {
            state.is_full = true;
            return false;
        }
        state.used = used;
        if !state.is_abandoned {
            state.messages.push_back((message, weight));
        }
        drop(state);
        self.changed.notify_waiters();
        true
    }

    pub async fn wait_for_room(&self) {
        match &self.stored {
            Some(stored) => stored.wait_for_room().await,
            None => {
                self.wait(|state| state.used.messages < self.room.messages && !state.is_full)
                    .await
            }
        }
    }

    pub async fn wait_for_message(&self) {
        match &self.stored {
            Some(stored) => stored.wait_for_message().await,
            None => self.wait(|state| state.used.messages > 0).await,
        }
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

impl Inbox {
    /// `weight` is what each holder is charged.
    pub fn new(label: Label, room: Room, weight: usize) -> Self {
        Self::kept_in(None, label, room, weight)
    }

    pub(crate) fn kept_in(
        stored: Option<StoredMail>,
        label: Label,
        room: Room,
        weight: usize,
    ) -> Self {
        let queue = Queue {
            label,
            room,
            state: Mutex::default(),
            changed: Notify::new(),
            stored,
        };
        Self {
            queue: Arc::new(queue),
            weight,
        }
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Takes the oldest message, unless `admit` refuses it, which leaves it where it is.
    pub fn take<E>(
        &self,
        _: Permit<Take>,
        admit: impl FnOnce(&Message) -> Result<(), E>,
    ) -> Result<Option<Message>, E> {
        let mut state = self.queue.state.lock();
        state
            .messages
            .front()
            .map(|(message, _)| admit(message))
            .transpose()?;
        let Some((message, weight)) = state.messages.pop_front() else {
            return Ok(None);
        };
        state.used = Room {
            messages: state.used.messages - 1,
            bytes: state.used.bytes - weight,
        };
        state.is_full = false;
        drop(state);
        self.queue.changed.notify_waiters();
        Ok(Some(message))
    }

    /// Whether only the store holds anything of it, and nobody can put anything in.
    pub(crate) fn is_unused(&self) -> bool {
        Arc::strong_count(&self.queue) == 1
            && !self
                .queue
                .stored()
                .is_some_and(StoredMail::has_any_in_memory)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        state.is_abandoned = true;
        let _dropped_after_the_lock = std::mem::take(&mut state.messages);
        drop(state);
        if let Some(stored) = self.queue.stored() {
            stored.drop_from_memory(|_| true);
        }
    }
}
