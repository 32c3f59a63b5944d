//! HTTP, in both directions.
//!
//! | A guest that | Uses |
//! |---|---|
//! | answers a request | [`Responder`], or [`CgiRequest`] if it is a command |
//! | sends a request to a peer or to another domain | [`OutgoingRequests`], and then [`PendingResponse`] |
//! | writes the body of either | [`BodyWriter`] |

mod body;
mod cgi;
mod dial;
mod exchange;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod internal;
mod outgoing;
mod pools;
mod reply_kind;
mod responder;
mod response;
mod spin_headers;

pub use body::{BodyWriter, MessageKind, UnsentBody};
pub use cgi::{CgiReply, CgiRequest};
pub use internal::{Callees, PendingReply, callee_of};
pub use outgoing::{OutgoingRequests, RequestContext, request_uri};
pub(crate) use pools::Pools;
pub use reply_kind::{ReplyKind, is_event_stream};
pub(crate) use responder::ReplyPipe;
pub use responder::{ReplyHead, ReplyTo, RequestBody, Responder};
pub use response::{PendingResponse, ResponseBody};
pub use spin_headers::set_spin_headers;
