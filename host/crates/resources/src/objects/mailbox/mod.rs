//! Mailboxes: queues of messages under one fixed label (rules 4 and 9).
//!
//! One that a guest makes keeps its messages in memory. One that the policy names keeps them in the
//! store.

mod message;

mod in_memory;
mod stored;

mod queue;

mod ends;
mod named;

pub use ends::{Readiness, Receiver, Sender};
pub use message::{Message, QueueSize};
pub use named::NamedMailboxes;
pub use stored::MessagePlaceholder;
