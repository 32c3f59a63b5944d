//! What a message or a child is given: bytes, and references to shared objects. The WIT files call
//! it a parcel.

use super::cell::Cell;
use super::error::{Result, at_most};
use super::mailbox::{Receiver, Sender};
use super::sealed::Sealed;
use super::shared::{MAX_BYTES, OVERHEAD, Shared};

const MAX_ATTACHMENTS: usize = 64;

pub struct Payload {
    pub(super) bytes: Vec<u8>,
    pub(super) attachments: Vec<Attachment>,
}

pub enum Attachment {
    Sender(Sender),
    /// Only for a child. In a message it could keep its own mailbox alive.
    Receiver(Receiver),
    Cell(Cell),
    Sealed(Sealed),
}

impl Payload {
    /// The attachments lose what `use_as` gave them, since that was their sender's privilege.
    pub fn new(bytes: Vec<u8>, attachments: Vec<Attachment>) -> Result<Self> {
        let count = attachments.len();
        at_most(count, MAX_ATTACHMENTS, "a parcel", "attachments")?;
        at_most(bytes.len(), MAX_BYTES, "a parcel", "bytes")?;
        let attachments = attachments.into_iter().map(Attachment::passed_on).collect();
        Ok(Self { bytes, attachments })
    }

    pub fn into_parts(self) -> (Vec<u8>, Vec<Attachment>) {
        (self.bytes, self.attachments)
    }

    /// The host's memory that it can keep in use. It tells nothing that its holder may not know.
    pub(super) fn weight(&self) -> usize {
        OVERHEAD + self.bytes.len() + self.weight_of_attachments()
    }

    pub(super) fn weight_of_attachments(&self) -> usize {
        self.attachments.iter().map(Attachment::weight).sum()
    }
}

impl Attachment {
    fn passed_on(self) -> Self {
        match self {
            Self::Sender(sender) => Self::Sender(sender.passed_on()),
            Self::Receiver(receiver) => Self::Receiver(receiver.passed_on()),
            Self::Cell(cell) => Self::Cell(cell.passed_on()),
            Self::Sealed(sealed) => Self::Sealed(sealed.passed_on()),
        }
    }

    fn weight(&self) -> usize {
        match self {
            Self::Sender(sender) => sender.weight(),
            Self::Receiver(receiver) => receiver.weight(),
            Self::Cell(cell) => cell.weight(),
            Self::Sealed(sealed) => sealed.weight(),
        }
    }
}
