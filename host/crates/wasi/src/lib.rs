//! What guests import: one module for each interface and version.
//!
//! A binding decides nothing. It converts its arguments, calls an operation of `difc-resources`, which
//! asks the monitor, and converts the result. So a new version of WASI repeats no check.
//!
//! | Module | Binds |
//! |---|---|
//! | [`p1`] | WASI 0.1, for core modules |
//! | [`p2`] | WASI 0.2 |
//! | [`p3`] | WASI 0.3 |
//! | `difc` | `difc:host` |
//! | `keyvalue`, `config` | The drafts of `wasi:keyvalue` and `wasi:config` |
//! | `spin` | Spin's key-value and SQLite interfaces, sync and async |
//! | [`stubs`] | Any other interface of WASI or Spin, whose calls are denied |
//! | [`calls`] | Typed calls to other domains and to the embedding program |
//!
//! [`imports`] lists all that a component may import. [`Guest`] holds one instance's state, and
//! [`HostResources`] what all instances share. The runtime implements [`Dispatcher`]. [`tasks`] runs a
//! guest that has several tasks at once.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod calls;
pub mod cgi;
mod clocks;
mod config;
mod difc;
mod dispatcher;
mod functions;
mod guest;
mod host;
mod http_errors;
pub mod imports;
mod keyvalue;
mod link;
mod open_handles;
pub mod p1;
pub mod p2;
pub mod p3;
mod process;
mod spin;
pub mod stubs;
pub mod tasks;

pub use difc::{CheckpointRequest, WirePayload};
pub use dispatcher::{Dispatcher, Pending, StartedCall};
pub use guest::{Activation, Guest};
pub use host::HostResources;
pub use open_handles::{HANDLE_TYPES, OpenHandles, SavedHandle, most_handles};
