//! What the host reads of a request: where it came from, its route and its body.

pub(crate) mod body;
mod client;
mod frame_origin;
pub(crate) mod routing;

pub(crate) use client::{Client, Recipient, network_of};

/// The longest name of a user, group, claim or path segment that becomes a tag.
pub(crate) const MAX_VALUE_BYTES: usize = 1024;
