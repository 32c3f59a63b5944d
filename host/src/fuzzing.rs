//! What the targets in `fuzz/` run. Each takes any bytes, panics only if it finds a fault, and
//! returns whether the input was good enough to be used.

pub use difc_checkpoint::fuzzing::checkpoints;
pub use difc_data::fuzzing::archives;
pub use difc_http::{cookies, forms, pages};
pub use difc_policy::fuzzing::{links, placeholders, policy, routes};
pub use difc_prelink::fuzzing::libraries;
pub use difc_resources::http::fuzzing::cgi;
pub use difc_store::sql::fuzzing::{migrations, statements};
