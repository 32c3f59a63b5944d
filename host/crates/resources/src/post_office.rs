//! The mailboxes that a policy names: one for each name and label, made on first use.

use std::collections::HashMap;
use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_monitor::Object;
use difc_policy::Mailbox;
use difc_store::{Store, StoredMailbox};
use parking_lot::Mutex;

use crate::stored_mail::StoredMail;
use crate::{Inbox, MAX_BYTES, Room};

#[derive(Default)]
pub struct PostOffice(Mutex<HashMap<(String, Label), Arc<Inbox>>>);

impl PostOffice {
    pub fn inbox(&self, mailbox: &Object<Mailbox>, store: Option<&Arc<Store>>) -> Arc<Inbox> {
        let grant = mailbox.grant();
        let room = Room {
            messages: grant.capacity,
            bytes: MAX_BYTES,
        };
        let mut all = self.0.lock();
        let entry = all.entry((grant.name.clone(), mailbox.label()));
        let make = || {
            let stored =
                store.map(|store| StoredMailbox::new(store.clone(), &grant.name, mailbox.label()));
            Arc::new(Inbox::kept_in(
                stored.map(|stored| StoredMail::new(stored, room)),
                mailbox.label(),
                room,
                0,
            ))
        };
        entry.or_insert_with(make).clone()
    }

    /// Drops the messages that are in memory. `data erase` itself removes those in the store.
    pub fn erase(&self, tags: &TagSet) {
        for ((_, label), inbox) in self.0.lock().iter() {
            if let Some(stored) = inbox.queue().stored() {
                stored.drop_from_memory(|own| label.is_under(tags) || own.label.is_under(tags));
            }
        }
    }

    pub fn has_any_in_memory(&self) -> bool {
        let all = self.0.lock();
        let mut stored = all.values().filter_map(|inbox| inbox.queue().stored());
        stored.any(StoredMail::has_any_in_memory)
    }

    /// A mailbox that is made again is just as one that was kept, so no guest can tell.
    pub fn forget_unused(&self) {
        self.0
            .lock()
            .retain(|_, inbox| Arc::strong_count(inbox) > 1 || !inbox.is_unused());
    }
}
