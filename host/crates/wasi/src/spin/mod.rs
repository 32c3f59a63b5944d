//! Spin's interfaces.

pub(crate) mod key_value;
pub(crate) mod sqlite;
