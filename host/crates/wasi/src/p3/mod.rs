//! WASI 0.3. Of Wasmtime's own code for it, only the generated types are used.
//!
//! It asks the monitor nothing itself: each file, socket, message and stream is the one that 0.2 binds.
//! [`tasks`](crate::tasks) says how async imports stay within the rules.

pub(crate) mod cli;
pub(crate) mod clocks;
pub(crate) mod filesystem;
pub mod http;
pub(crate) mod random;
pub(crate) mod sockets;
pub(crate) mod streams;
