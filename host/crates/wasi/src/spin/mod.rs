//! Spin's interfaces.

mod answers;
pub(crate) mod key_value;
pub(crate) mod sqlite;
