//! What guests share through the host: buckets, databases, cells, sealed values and mailboxes.
//!
//! Each keeps its contents in a [`Guarded`](difc_monitor::Guarded), so an operation starts by asking
//! the monitor to unlock them. Each module below uses only those before it.

mod error;

mod bucket;
mod sql;
mod stored_privileges;

mod shared;

mod cell;
mod sealed;

// A mailbox's messages carry payloads, and a payload may carry a mailbox.
mod mailbox;
mod payload;

mod children;

pub use bucket::{Bucket, CompareAndSwap};
pub use cell::{Buffer, Cell, UnlockedCell};
pub use children::{Child, ChildRequest, Children, DescendantCount};
pub use error::{Error, at_most};
pub use mailbox::{Message, MessagePlaceholder, NamedMailboxes, QueueSize};
pub use mailbox::{Readiness, Receiver, Sender};
pub use payload::{Attachment, Payload};
pub use sealed::{ResultSender, Sealed};
pub use shared::Shared;
pub use sql::execute_sql;
pub use stored_privileges::{load_privileges, store_privileges};
