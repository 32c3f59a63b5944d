//! Everything that a guest can hold, each behind the monitor.
//!
//! Each operation is written once here, with none of WASI's types, and every version of WASI binds it.
//! The file, socket or buffer inside a resource is private to its module. A resource either moves data
//! only while the monitor has it unlocked, or is registered so that a change of label cuts it.
//!
//! | Module | Holds |
//! |---|---|
//! | [`files`] | Mounts, files and folders |
//! | [`stdio`] | The standard streams |
//! | [`http`] | Requests to peers and callees, and replies to clients |
//! | [`sockets`] | TCP, UDP and name lookups |
//! | [`objects`] | Buckets, databases, cells, sealed values, mailboxes and children |
//!
//! These build on [`streams`], [`network`] and [`memory`]. The doctests in `must_not_compile` show
//! which mistakes the compiler refuses.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod files;
pub mod host_memory;
pub mod http;
pub mod memory;
#[cfg(doctest)]
mod must_not_compile;
pub mod network;
pub mod objects;
mod progress;
pub mod sockets;
pub mod stdio;
mod streaming;
pub mod streams;

pub use progress::WorkBegun;
pub use streaming::Streaming;
