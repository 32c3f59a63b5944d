//! A named mailbox, whose messages wait in the store.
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

use crate::{Message, Parcel, Room};

const FORMAT: u32 = 1;

pub struct StoredMail {
    stored: StoredMailbox,
    room: Room,
    in_memory: Arc<Mutex<InMemory>>,
    /// The bytes of the last message that this host could not fit in.
    turned_away: AtomicUsize,
}

#[derive(Default)]
struct InMemory {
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

#[derive(Serialize, Deserialize)]
pub struct Placeholder {
    version: u32,
    label: Label,
    /// The sender's domain.
    pub sender: String,
    number: u64,
}

impl StoredMail {
    pub(crate) fn new(stored: StoredMailbox, room: Room) -> Self {
        Self {
            stored,
            room,
            in_memory: Arc::default(),
            turned_away: AtomicUsize::new(0),
        }
    }

    /// Whether its receiver may be on another machine, which no attachment can reach.
    pub fn is_shared(&self) -> bool {
        self.stored.is_shared()
    }

    /// Returns whether the message fitted.
    pub async fn post(
        &self,
        permit: Permit<Post>,
        sender: &str,
        message: Message,
    ) -> Result<bool, StoreError> {
        let number = rand::random();
        let (stored, reach, kept) = match message.parcel.attachments.is_empty() {
            true => (encode(message)?, ReceivableBy::AnyHost, None),
            false => {
                let placeholder = Placeholder {
                    version: FORMAT,
                    label: message.label.clone(),
                    sender: sender.to_owned(),
                    number,
                };
                (json(&placeholder)?, ReceivableBy::ThisHost, Some(message))
            }
        };
        let size = stored.len() + kept.as_ref().map_or(0, Message::weight);
        let (room, in_memory) = (self.room, self.in_memory.clone());
        let admit = move |messages, bytes: usize| {
            let mut in_memory = in_memory.lock();
            let has_room = fits(room, messages, bytes + in_memory.weight + size);
            if let Some(message) = kept.filter(|_| has_room) {
                in_memory.weight += message.weight();
                in_memory.messages.insert(number, message);
            }
            has_room
        };
        let posted = self.stored.post(permit, stored, reach, admit).await;
        let has_fitted = posted.inspect_err(|_| drop(self.in_memory.lock().remove(number)))?;
        self.turned_away
            .store(if has_fitted { 0 } else { size }, Relaxed);
        Ok(has_fitted)
    }

    /// Takes the oldest message, unless `admit` refuses it, which leaves it where it is. Gives none
    /// for a placeholder whose message has gone, as in an erasure.
    pub async fn take<E: Send + 'static>(
        &self,
        permit: Permit<Take>,
        admit: impl FnOnce(&Message) -> Result<(), E> + Send + 'static,
    ) -> Result<Result<Option<Message>, E>, StoreError> {
        let in_memory = self.in_memory.clone();
        let admit = move |stored: &[u8], reach| match reach {
            ReceivableBy::AnyHost => {
                let message = parse(stored).ok_or(None)?;
                admit(&message).map(|()| Some(message)).map_err(Some)
            }
            ReceivableBy::ThisHost => {
                let number = Placeholder::parse(stored).ok_or(None)?.number;
                let mut in_memory = in_memory.lock();
                let admitted = in_memory.messages.get(&number).map_or(Ok(()), admit);
                admitted.map(|()| in_memory.remove(number)).map_err(Some)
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

    pub(crate) async fn wait_for_room(&self) {
        let has_room = |messages, bytes: usize, _| {
            let more = self.in_memory.lock().weight + self.turned_away.load(Relaxed);
            fits(self.room, messages, bytes + more)
        };
        self.stored.wait(has_room).await;
    }

    pub(crate) async fn wait_for_message(&self) {
        self.stored.wait(|_, _, can_take| can_take).await;
    }

    pub(crate) fn has_any_in_memory(&self) -> bool {
        !self.in_memory.lock().messages.is_empty()
    }

    pub(crate) fn drop_from_memory(&self, should_go: impl Fn(&Message) -> bool) {
        let mut in_memory = self.in_memory.lock();
        let gone = in_memory
            .messages
            .extract_if(|_, message| should_go(message));
        let gone: Vec<_> = gone.map(|(_, message)| message).collect();
        in_memory.weight -= gone.iter().map(Message::weight).sum::<usize>();
        // The messages are dropped after the lock.
        drop(in_memory);
    }
}

impl InMemory {
    fn remove(&mut self, number: u64) -> Option<Message> {
        let message = self.messages.remove(&number)?;
        self.weight -= message.weight();
        Some(message)
    }
}

impl Placeholder {
    pub fn parse(stored: &[u8]) -> Option<Self> {
        let placeholder: Self = serde_json::from_slice(stored).ok()?;
        (placeholder.version == FORMAT).then_some(placeholder)
    }
}

/// Its stored form is a little larger than the message, which an empty mailbox takes all the same.
fn fits(room: Room, messages: usize, bytes: usize) -> bool {
    messages == 0 || (messages < room.messages && bytes <= room.bytes)
}

fn encode(message: Message) -> Result<Vec<u8>, StoreError> {
    let head = json(&Head {
        version: FORMAT,
        label: message.label,
        grants: message.grants,
        proves: message.proves,
    })?;
    Ok([head.as_slice(), b"\n", &message.parcel.bytes].concat())
}

fn json(line: &impl Serialize) -> Result<Vec<u8>, StoreError> {
    serde_json::to_vec(line).map_err(|cause| StoreError::Refused(cause.to_string()))
}

fn parse(stored: &[u8]) -> Option<Message> {
    let mut parts = stored.splitn(2, |byte| *byte == b'\n');
    let Head {
        version,
        label,
        grants,
        proves,
    } = serde_json::from_slice(parts.next()?).ok()?;
    let parcel = Parcel {
        bytes: parts.next()?.to_vec(),
        attachments: Vec::new(),
    };
    (version == FORMAT).then_some(Message {
        parcel,
        label,
        grants,
        proves,
    })
}
