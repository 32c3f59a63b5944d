//! What users decide about their own data: documents, who shares them, and consent. The host's pages,
//! its JSON answers and `difc-host owner` all come here. Every call but [`RightsCache::attach`] blocks.
//!
//! Each module uses only those above it.
//!
//! | Module | Job |
//! |---|---|
//! | `records` | What is stored, and under which keys |
//! | `rights` | From those records to one client's rights |
//! | `owner` | One user, with their rights as they are now |
//! | `act`, `sharing`, `consent` | What a user can do |
//! | `views` | What a user is shown |
//! | `forgetting` | Removing the records of what has been erased |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod act;
mod consent;
mod forgetting;
mod owner;
mod records;
mod rights;
mod sharing;
mod views;

pub use act::{Act, Done};
pub use forgetting::forget;
pub use owner::{Owner, OwnerError};
pub use records::{Event, Receiver};
pub use rights::RightsCache;
pub use sharing::{MAX_INVITATION_DAYS, MAX_NAME_CHARS};
pub use views::{Access, ConsentView, Document, Member, Offered, Overview};
