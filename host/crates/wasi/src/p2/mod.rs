//! WASI 0.2: one module for each package.

pub(crate) mod cli;
mod clocks;
pub(crate) mod filesystem;
pub mod http;
pub(crate) mod io;
pub(crate) mod pollables;
pub(crate) mod random;
pub(crate) mod sockets;
