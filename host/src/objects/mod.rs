//! What guests share through the host: mailboxes, cells and sealed values. Each has a label that
//! never changes, and each use takes the monitor's permit.

mod cell;
mod mailbox;
mod post_office;
mod sealed;
mod stored_mail;

use std::sync::Arc;

pub(crate) use cell::Cell;
pub(crate) use mailbox::{Inbox, Message, Queue, Room};
pub(crate) use post_office::PostOffice;
pub(crate) use sealed::{MAX_SEALED_BYTES, Promise, Sealed};
pub(crate) use stored_mail::Placeholder;

/// The most that a parcel or a cell may weigh, and that may wait in one mailbox.
pub(crate) const MAX_BYTES: usize = 16 << 20;
pub(crate) const MAX_ATTACHMENTS: usize = 64;
/// What a parcel or an attachment weighs beyond its contents, so that empty ones are not free.
const OVERHEAD: usize = 256;

/// What a message or a child is given.
#[derive(Default)]
pub(crate) struct Parcel {
    pub(crate) bytes: Vec<u8>,
    pub(crate) attachments: Vec<Attachment>,
}

#[derive(Clone)]
pub(crate) enum Attachment {
    Sender(Arc<Queue>),
    /// Only for a child. In a message it could keep its own mailbox alive.
    Receiver(Arc<Inbox>),
    Cell(Arc<Cell>),
    Sealed(Arc<Sealed>),
}

impl Parcel {
    /// The host's memory that it can keep in use. It tells nothing that its holder may not know.
    pub(crate) fn weight(&self) -> usize {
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
    pub(crate) fn weight(&self) -> usize {
        let (label, contents) = match self {
            Self::Sender(queue) => (queue.label(), 0),
            Self::Receiver(inbox) => (inbox.queue().label(), inbox.weight()),
            Self::Cell(cell) => (cell.label(), cell.size()),
            Self::Sealed(sealed) => (sealed.label(), sealed.weight()),
        };
        OVERHEAD + contents + weigh_tags([label.secrecy(), label.integrity()])
    }
}

fn weigh_tags<'a>(sets: impl IntoIterator<Item = &'a crate::label::TagSet>) -> usize {
    let tags = sets.into_iter().flat_map(crate::label::TagSet::iter);
    tags.map(|tag| OVERHEAD / 2 + tag.bytes()).sum()
}
