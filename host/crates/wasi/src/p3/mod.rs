//! WASI 0.3, so far only the streams that write a file. The host does not offer it to guests yet.
//!
//! It asks the monitor nothing itself: each stream is the same one that 0.2 binds.

pub mod filesystem;
mod streams;
