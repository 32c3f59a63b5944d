use serde::{Deserialize, Serialize};

use crate::TagSet;

/// The label changes that an instance may make.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Privileges {
    /// Secrecy tags that it may take on.
    pub clearance: TagSet,
    /// Secrecy tags that it may drop by asking.
    pub declassify: TagSet,
    /// Integrity tags that it may take on by asking.
    pub endorse: TagSet,
    /// Integrity tags that it may lose.
    pub demote: TagSet,
}

impl Privileges {
    /// All four, over `tags`.
    pub fn over(tags: TagSet) -> Self {
        Self {
            clearance: tags.clone(),
            declassify: tags.clone(),
            endorse: tags.clone(),
            demote: tags,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sets().iter().all(|(_, tags)| tags.is_empty())
    }

    /// Each set, with the key under which a policy gives it.
    pub fn sets(&self) -> [(&'static str, &TagSet); 4] {
        [
            ("clearance", &self.clearance),
            ("declassify", &self.declassify),
            ("endorse", &self.endorse),
            ("demote", &self.demote),
        ]
    }

    /// The size of the largest set.
    pub fn widest(&self) -> usize {
        let sizes = self.sets().map(|(_, tags)| tags.len());
        sizes.into_iter().max().unwrap_or_default()
    }

    pub fn tags(&self) -> TagSet {
        (self.sets().iter()).fold(TagSet::default(), |all, (_, tags)| all.union(tags))
    }

    pub fn union(&self, other: &Self) -> Self {
        self.zip(other, TagSet::union)
    }

    pub fn without(&self, other: &Self) -> Self {
        self.zip(other, TagSet::without)
    }

    fn zip(&self, other: &Self, combine: fn(&TagSet, &TagSet) -> TagSet) -> Self {
        Self {
            clearance: combine(&self.clearance, &other.clearance),
            declassify: combine(&self.declassify, &other.declassify),
            endorse: combine(&self.endorse, &other.endorse),
            demote: combine(&self.demote, &other.demote),
        }
    }
}
