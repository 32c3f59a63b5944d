//! A message, and how much room messages take.

use difc_label::{Label, Privileges};

use crate::objects::payload::Payload;
use crate::objects::shared::weigh_tags;

pub struct Message {
    pub payload: Payload,
    pub label: Label,
    /// The receiver gains these.
    pub grants: Privileges,
    /// The receiver learns that the sender held these.
    pub proves: Privileges,
}

/// How much a queue holds, or may hold.
#[derive(Clone, Copy, Default)]
pub struct QueueSize {
    pub messages: usize,
    pub bytes: usize,
}

impl Message {
    pub(super) fn weight(&self) -> usize {
        let privileges = self.grants.sets().into_iter().chain(self.proves.sets());
        let label = [self.label.secrecy(), self.label.integrity()];
        self.payload.weight() + weigh_tags(privileges.map(|(_, tags)| tags).chain(label))
    }
}
