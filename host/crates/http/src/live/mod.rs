//! Replies that stay open: a guest's server-sent events, and the host's word of changes.

pub(crate) mod changes;
mod login_proof;
mod stream;

pub(crate) use login_proof::LoginProof;
pub(crate) use stream::Lifetime;
