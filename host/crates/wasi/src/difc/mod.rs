//! The `difc:host` package: one file for each interface.

pub(crate) mod cells;
pub(crate) mod checkpoint;
pub(crate) mod children;
pub(crate) mod endpoints;
pub(crate) mod files;
pub(crate) mod handles;
pub(crate) mod labels;
pub(crate) mod mailboxes;
pub(crate) mod seals;
pub(crate) mod stored_privileges;
mod wire;

pub use checkpoint::CheckpointRequest;
pub use handles::WirePayload;
