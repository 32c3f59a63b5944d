//! What the targets in `fuzz/` run. Each takes any bytes, panics only if it finds a fault, and
//! returns whether the input was good enough to be used.

pub use difc_checkpoint::fuzzing::checkpoints;
pub use difc_data::fuzzing::archives;
pub use difc_http::pages;
pub use difc_policy::fuzzing::{placeholders, policy, routes};
pub use difc_store::sql::fuzzing::statements;
