//! The messages of a named mailbox, which wait in the store.
//!
//! Attachments cannot be stored. A message that has any waits in memory, and a placeholder in the
//! store keeps its place, and shows a later host that it was lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use difc_label::{Label, Privileges};
use difc_monitor::{Permit, Post, Take};
use difc_store::{ReceivableBy, StoreError, StoredMailbox};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::message::{Message, QueueSize};
use crate::objects::error::Result;
use crate::objects::payload::Payload;

const FORMAT: u32 = 1;

/// What the store holds in place of a message with attachments, as JSON.
#[derive(Serialize, Deserialize)]
pub struct MessagePlaceholder {
    version: u32,
    label: Label,
    /// The sender's domain.
    pub sender: String,
    number: u64,
}

pub(super) struct PersistentQueue {
    pub(super) capacity: QueueSize,
    stored: StoredMailbox,
    unstored: Arc<Mutex<Unstored>>,
    /// The bytes of the last message that this host could not fit in.
    turned_away: AtomicUsize,
}

/// The messages that have attachments.
#[derive(Default)]
struct Unstored {
    /// By the number in each one's placeholder.
    messages: HashMap<u64, Message>,
    weight: usize,
}

/// A stored message is this, as one line of JSON, and then its bytes.
#[derive(Serialize, Deserialize)]
struct Head {
    version: u32,
    label: Label,
    grants: Privileges,
    proves: Privileges,
}

impl MessagePlaceholder {
    pub fn parse(stored: &[u8]) -> Option<Self> {
        let placeholder: Self = serde_json::from_slice(stored).ok()?;
        (placeholder.version == FORMAT).then_some(placeholder)
    }
}

impl PersistentQueue {
    pub(super) fn new(stored: StoredMailbox, capacity: QueueSize) -> Self {
        Self {
            capacity,
            stored,
            unstored: Arc::default(),
            turned_away: AtomicUsize::new(0),
        }
    }

    pub(super) fn is_shared_between_hosts(&self) -> bool {
        self.stored.is_shared()
    }

    /// Returns whether the message fitted.
    pub(super) async fn post(
        &self,
        permit: Permit<Post>,
        sender: &str,
        message: Message,
    ) -> Result<bool, StoreError> {
        let number = rand::random();
        let (stored, receivable_by, kept) = match message.payload.attachments.is_empty() {
            true => (encode(message)?, ReceivableBy::AnyHost, None),
            false => {
                let placeholder = MessagePlaceholder {
                    version: FORMAT,
                    label: message.label.clone(),
                    sender: sender.to_owned(),
                    number,
                };
                (json(&placeholder)?, ReceivableBy::ThisHost, Some(message))
            }
        };
        let size = stored.len() + kept.as_ref().map_or(0, Message::weight);
        let (capacity, unstored) = (self.capacity, self.unstored.clone());
        let admit = move |messages, bytes: usize| {
            let mut unstored = unstored.lock();
            let has_room = fits(capacity, messages, bytes + unstored.weight + size);
            if let Some(message) = kept.filter(|_| has_room) {
                unstored.weight += message.weight();
                unstored.messages.insert(number, message);
            }
            has_room
        };
        let posted = self.stored.post(permit, stored, receivable_by, admit).await;
        let has_fitted = posted.inspect_err(|_| drop(self.unstored.lock().remove(number)))?;
        (self.turned_away).store(if has_fitted { 0 } else { size }, Relaxed);
        Ok(has_fitted)
    }

    /// Takes the oldest message, unless `admit` refuses it, which leaves it where it is. Gives none
    /// for a placeholder whose message has gone, as in an erasure.
    pub(super) async fn take(
        &self,
        permit: Permit<Take>,
        admit: impl FnOnce(&Message) -> Result<()> + Send + 'static,
    ) -> Result<Result<Option<Message>>, StoreError> {
        let unstored = self.unstored.clone();
        // Its error is None for a message that cannot be read.
        let admit = move |stored: &[u8], receivable_by| match receivable_by {
            ReceivableBy::AnyHost => {
                let message = decode(stored).ok_or(None)?;
                admit(&message).map(|()| Some(message)).map_err(Some)
            }
            ReceivableBy::ThisHost => {
                let number = MessagePlaceholder::parse(stored).ok_or(None)?.number;
                let mut unstored = unstored.lock();
                let admitted = unstored.messages.get(&number).map_or(Ok(()), admit);
                admitted.map(|()| unstored.remove(number)).map_err(Some)
            }
        };
        match self.stored.take(permit, admit).await?.transpose() {
            Ok(message) => Ok(Ok(message.flatten())),
            Err(Some(refusal)) => Ok(Err(refusal)),
            Err(None) => Err(StoreError::Unavailable(
                "a message is damaged, or from a newer difc-host".to_owned(),
            )),
        }
    }

    pub(super) async fn wait_for_room(&self) {
        let has_room = |messages, bytes: usize, _| {
            let more = self.unstored.lock().weight + self.turned_away.load(Relaxed);
            fits(self.capacity, messages, bytes + more)
        };
        self.stored.wait(has_room).await;
    }

    pub(super) async fn wait_for_message(&self) {
        self.stored.wait(|_, _, can_take| can_take).await;
    }

    pub(super) fn has_unstored(&self) -> bool {
        !self.unstored.lock().messages.is_empty()
    }

    pub(super) fn drop_unstored(&self, should_go: impl Fn(&Message) -> bool) {
        let mut unstored = self.unstored.lock();
        let gone = (unstored.messages).extract_if(|_, message| should_go(message));
        let gone: Vec<_> = gone.map(|(_, message)| message).collect();
        unstored.weight -= gone.iter().map(Message::weight).sum::<usize>();
        // The messages are dropped after the lock.
        drop(unstored);
    }
}

impl Unstored {
    fn remove(&mut self, number: u64) -> Option<Message> {
        let message = self.messages.remove(&number)?;
        self.weight -= message.weight();
        Some(message)
    }
}

/// A stored message is a little larger than it weighs, so an empty mailbox takes any.
fn fits(capacity: QueueSize, messages: usize, bytes: usize) -> bool {
    messages == 0 || (messages < capacity.messages && bytes <= capacity.bytes)
}

fn encode(message: Message) -> Result<Vec<u8>, StoreError> {
    let head = json(&Head {
        version: FORMAT,
        label: message.label,
        grants: message.grants,
        proves: message.proves,
    })?;
    Ok([head.as_slice(), b"\n", &message.payload.bytes].concat())
}

fn decode(stored: &[u8]) -> Option<Message> {
    let mut parts = stored.splitn(2, |byte| *byte == b'\n');
    let head: Head = serde_json::from_slice(parts.next()?).ok()?;
    let payload = Payload {
        bytes: parts.next()?.to_vec(),
        attachments: Vec::new(),
    };
    (head.version == FORMAT).then_some(Message {
        payload,
        label: head.label,
        grants: head.grants,
        proves: head.proves,
    })
}

fn json(line: &impl Serialize) -> Result<Vec<u8>, StoreError> {
    serde_json::to_vec(line).map_err(|cause| StoreError::Refused(cause.to_string()))
}
