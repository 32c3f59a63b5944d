//! What guests share through the host: mailboxes, cells and sealed values. Each has a label that
//! never changes, and each use takes the monitor's permit.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod files;
pub mod http;
pub mod memory;
#[cfg(doctest)]
mod must_not_compile;
pub mod network;
pub mod objects;
mod progress;
pub mod sockets;
pub mod stdio;
pub mod streams;

pub use progress::Changes;
