//! The standard streams. The terminal is an exit, so output goes nowhere while the guest's label may
//! not flow there.

mod console;
mod passthrough;
mod stdin;

pub use console::{Console, ConsoleWriter};
pub use passthrough::Passthrough;
pub use stdin::Stdin;
