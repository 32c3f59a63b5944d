//! Explanations, remedies and the log. Nothing here allows or denies.
//!
//! [`Audit`] is the monitor's recorder. It turns each of the monitor's values into a [`Record`] at
//! once, and queues that for the terminal and the log, so no request waits for either. A record may
//! hold an edit of the policy, which the writing thread tries before it shows it. Text that a guest
//! chose keeps the guest's label, and is shown only to an exit that accepts that.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod advice;
mod explain;
pub mod log;
mod loss;
mod record;
mod recorder;
pub mod terminal;

pub use advice::Adviser;
pub use explain::explain_obstacle;
pub use loss::Loss;
pub use record::{Kind, Line, Record};
pub use recorder::{Audit, Explain};
