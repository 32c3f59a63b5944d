//! The mailboxes that a policy names: one for each name and label, made on first use.

use std::collections::HashMap;
use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_monitor::{MailboxEnd, Object, Subject};
use difc_policy::Mailbox;
use difc_store::{Store, StoredMailbox};
use parking_lot::Mutex;

use super::ends::{Receiver, Sender};
use super::message::QueueSize;
use super::queue::{Queue, ReceivingEnd};
use super::stored::PersistentQueue;
use crate::objects::error::{Error, Result};
use crate::objects::shared::MAX_BYTES;

#[derive(Default)]
pub struct NamedMailboxes(Mutex<HashMap<(String, Label), Arc<ReceivingEnd>>>);

impl NamedMailboxes {
    pub fn sender(
        &self,
        store: Option<&Arc<Store>>,
        subject: &Subject,
        name: &str,
    ) -> Result<Sender> {
        let mailbox = subject.mailbox(name, MailboxEnd::Sending)?;
        let end = self.find_or_make(store, &mailbox)?;
        Ok(Sender::of_named((&mailbox).into(), &end))
    }

    pub fn receiver(
        &self,
        store: Option<&Arc<Store>>,
        subject: &Subject,
        name: &str,
    ) -> Result<Receiver> {
        let mailbox = subject.mailbox(name, MailboxEnd::Receiving)?;
        let end = self.find_or_make(store, &mailbox)?;
        Ok(Sender::of_named((&mailbox).into(), &end).receiving(end, 0))
    }

    /// Drops the messages that are in memory. `data erase` itself removes those in the store.
    pub fn erase(&self, tags: &TagSet) {
        for ((_, label), end) in self.0.lock().iter() {
            (end.0).drop_unstored(|message| label.is_under(tags) || message.label.is_under(tags));
        }
    }

    /// Whether any message would be lost if the host stopped.
    pub fn has_any_in_memory(&self) -> bool {
        self.0.lock().values().any(|end| end.0.has_unstored())
    }

    /// A mailbox that is made again is just as one that was kept, so no guest can tell.
    pub fn forget_unused(&self) {
        (self.0.lock())
            .retain(|_, end| Arc::strong_count(end) > 1 || end.0.is_held() || end.0.has_unstored());
    }

    fn find_or_make(
        &self,
        store: Option<&Arc<Store>>,
        mailbox: &Object<Mailbox>,
    ) -> Result<Arc<ReceivingEnd>> {
        let (store, grant) = (store.ok_or_else(Error::no_store)?, mailbox.grant());
        let make = || {
            let capacity = QueueSize {
                messages: grant.capacity,
                bytes: MAX_BYTES,
            };
            let stored = StoredMailbox::new(store.clone(), &grant.name, mailbox.label());
            let queue = Queue::persistent(PersistentQueue::new(stored, capacity));
            Arc::new(ReceivingEnd(queue))
        };
        let key = (grant.name.clone(), mailbox.label());
        Ok(self.0.lock().entry(key).or_insert_with(make).clone())
    }
}
