//! What owners have decided about one client, at the moment of a request.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use difc_label::TagSet;
use serde::{Deserialize, Serialize};

/// What somebody may do with a document. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Reader,
    Writer,
    Owner,
}

#[derive(Debug, Default)]
pub struct Rights {
    /// The documents that the client has made, or has accepted a share of.
    pub documents: TagSet,
    /// Those of them that it may not change.
    pub read_only: TagSet,
    /// The tags that it may release and consent for, whether the policy or a share says so.
    pub owned: TagSet,
    /// For each network that needs consent, the client's tags that an owner has agreed for.
    pub consents: HashMap<String, TagSet>,
    /// The value of `{auth.readable}`, for each family that a route uses it with.
    pub(crate) readable: HashMap<Arc<str>, TagSet>,
}

/// Two sets of values are equal whatever rights come with them.
#[derive(Clone, Debug, Default)]
pub(super) struct Attached(pub(super) Option<Arc<Rights>>);

impl Rights {
    pub(super) fn readable_of(&self, family: &str) -> TagSet {
        self.readable.get(family).cloned().unwrap_or_default()
    }
}

impl Right {
    pub const ALL: [Self; 3] = [Self::Reader, Self::Writer, Self::Owner];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Writer => "writer",
            Self::Owner => "owner",
        }
    }
}

impl PartialEq for Attached {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Attached {}

impl Hash for Attached {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
