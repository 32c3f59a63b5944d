//! What guests share through the host: mailboxes, cells and sealed values. Each has a label that
//! never changes, and each use takes the monitor's permit.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod cell;
pub mod files;
pub mod http;
mod mailbox;
pub mod memory;
#[cfg(doctest)]
mod must_not_compile;
pub mod network;
mod post_office;
mod progress;
mod sealed;
pub mod sockets;
pub mod stdio;
mod stored_mail;
pub mod streams;

use std::sync::Arc;

pub use cell::Cell;
pub use mailbox::{Inbox, Message, Queue, Room};
pub use post_office::PostOffice;
pub use progress::Changes;
pub use sealed::{MAX_SEALED_BYTES, Promise, Sealed};
pub use stored_mail::Placeholder;

/// The most that a parcel or a cell may weigh, and that may wait in one mailbox.
pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_ATTACHMENTS: usize = 64;
/// What a parcel or an attachment weighs beyond its contents, so that empty ones are not free.
const OVERHEAD: usize = 256;

/// What a message or a child is given.
#[derive(Default)]
pub struct Parcel {
    pub bytes: Vec<u8>,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone)]
pub enum Attachment {
    Sender(Arc<Queue>),
    /// Only for a child. In a message it could keep its own mailbox alive.
    Receiver(Arc<Inbox>),
    Cell(Arc<Cell>),
    Sealed(Arc<Sealed>),
}

impl Parcel {
    /// The host's memory that it can keep in use. It tells nothing that its holder may not know.
    pub fn weight(&self) -> usize {
        OVERHEAD
            + self.bytes.len()
            + self
                .attachments
                .iter()
                .map(Attachment::weight)
                .sum::<usize>()
    }
}

impl Attachment {
    pub fn weight(&self) -> usize {
        let (label, contents) = match self {
            Self::Sender(queue) => (queue.label(), 0),
            Self::Receiver(inbox) => (inbox.queue().label(), inbox.weight()),
            Self::Cell(cell) => (cell.label(), cell.size()),
            Self::Sealed(sealed) => (sealed.label(), sealed.weight()),
        };
        OVERHEAD + contents + weigh_tags([label.secrecy(), label.integrity()])
    }
}

fn weigh_tags<'a>(sets: impl IntoIterator<Item = &'a difc_label::TagSet>) -> usize {
    let tags = sets.into_iter().flat_map(difc_label::TagSet::iter);
    tags.map(|tag| OVERHEAD / 2 + tag.bytes()).sum()
}
