//! Tags, labels and privileges. Pure: no I/O and no Wasmtime.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod names;
mod privileges;
mod tag;
mod tag_set;
#[cfg(any(test, feature = "testing"))]
#[doc(hidden)]
pub mod testing;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use privileges::Privileges;
pub use tag::Member;
pub use tag::{InvalidTag, Tag};
pub use tag_set::TagSet;

/// What a piece of data has been exposed to (secrecy) and who vouches for it (integrity).
///
/// The default label is public: both sets are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    secrecy: TagSet,
    #[serde(default, skip_serializing_if = "TagSet::is_empty")]
    integrity: TagSet,
}

impl Label {
    /// A label with these secrecy and integrity tags.
    pub fn new(secrecy: TagSet, integrity: TagSet) -> Self {
        Self { secrecy, integrity }
    }

    /// A label with these secrecy tags, which nobody vouches for.
    pub fn secret(secrecy: TagSet) -> Self {
        Self::new(secrecy, TagSet::default())
    }

    /// The kinds of secret that the data may hold.
    pub fn secrecy(&self) -> &TagSet {
        &self.secrecy
    }

    /// The kinds of trust that the data has kept.
    pub fn integrity(&self) -> &TagSet {
        &self.integrity
    }

    /// The tags that keep this label from flowing to `other`.
    #[doc(hidden)]
    pub fn tags_in_the_way(&self, other: &Self) -> TagSet {
        let secrecy = self.secrecy().without(other.secrecy());
        secrecy.union(&other.integrity().without(self.integrity()))
    }

    /// This label with the tags of `secrecy` as well.
    #[doc(hidden)]
    pub fn adding(&self, secrecy: &TagSet) -> Self {
        Self::new(self.secrecy().union(secrecy), self.integrity().clone())
    }

    /// This label with only those secrecy tags that are in `secrecy`.
    #[doc(hidden)]
    pub fn within(&self, secrecy: &TagSet) -> Self {
        Self::new(
            self.secrecy().intersection(secrecy),
            self.integrity().clone(),
        )
    }

    /// Whether data with this label may move to a place labelled `other`.
    pub fn flows_to(&self, other: &Self) -> bool {
        self.secrecy.is_subset(&other.secrecy) && other.integrity.is_subset(&self.integrity)
    }

    /// Whether it has one of `tags`, as secrecy or as integrity. `user:*` is not under `user:alice`.
    #[doc(hidden)]
    pub fn is_under(&self, tags: &TagSet) -> bool {
        tags.is_everything() || self.tags().any(|tag| tags.covers(tag))
    }

    #[doc(hidden)]
    pub fn tags(&self) -> impl Iterator<Item = &Tag> {
        self.secrecy.iter().chain(self.integrity.iter())
    }

    /// The label less these secrecy tags and with these integrity tags, as a privilege makes it.
    #[doc(hidden)]
    pub fn waiving(&self, secrecy: &TagSet, integrity: &TagSet) -> Self {
        let vouched = match integrity.is_empty() {
            true => self.integrity.clone(),
            false => self.integrity.union(integrity),
        };
        Self::new(self.secrecy.without(secrecy), vouched)
    }

    /// The lowest label that both `self` and `other` flow to.
    #[must_use]
    pub fn join(&self, other: &Self) -> Self {
        Self {
            secrecy: self.secrecy.union(&other.secrecy),
            integrity: self.integrity.intersection(&other.integrity),
        }
    }
}

impl From<Tag> for Label {
    /// The label with this one secrecy tag.
    fn from(tag: Tag) -> Self {
        Self::secret(tag.into())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.secrecy.is_empty(), self.integrity.is_empty()) {
            (true, true) => f.write_str("public"),
            (_, true) => write!(f, "{{{}}}", self.secrecy),
            (_, false) => write!(f, "{{{}; integrity {}}}", self.secrecy, self.integrity),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::testing::{expand, label, seeded, tag_set};
    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn set_operations_match_the_naive_model(a in tag_set(), b in tag_set()) {
            let (x, y) = (expand(&a), expand(&b));
            prop_assert_eq!(a.is_subset(&b), x.is_subset(&y));
            prop_assert_eq!(expand(&a.union(&b)), &x | &y);
            prop_assert_eq!(expand(&a.intersection(&b)), &x & &y);
            prop_assert_eq!(a == b, x == y);
        }

        #[test]
        fn a_difference_never_loses_an_uncovered_tag(a in tag_set(), b in tag_set()) {
            let rest = a.without(&b);
            prop_assert!((&expand(&a) - &expand(&b)).is_subset(&expand(&rest)));
            prop_assert!(rest.is_subset(&a));
            prop_assert_eq!(rest.is_empty(), a.is_subset(&b));
        }

        #[test]
        fn flow_matches_the_naive_model(a in label(), b in label()) {
            let expected = expand(a.secrecy()).is_subset(&expand(b.secrecy()))
                && expand(b.integrity()).is_subset(&expand(a.integrity()));
            prop_assert_eq!(a.flows_to(&b), expected);
        }

        #[test]
        fn a_join_is_the_least_upper_bound(a in label(), b in label(), c in label()) {
            prop_assert_eq!(a.join(&b).flows_to(&c), a.flows_to(&c) && b.flows_to(&c));
        }

        #[test]
        fn a_set_survives_its_text_form(set in tag_set()) {
            prop_assert_eq!(set.to_string().parse::<TagSet>().unwrap(), set);
        }

        #[test]
        fn any_value_makes_a_tag_of_its_own(value in "\\PC{1,12}|\\*|%2A|a, b") {
            let tag = Tag::filled("user".into(), &value);
            prop_assert_eq!(tag.to_string().parse::<Tag>().unwrap(), tag.clone());
            prop_assert!(!TagSet::from(tag).covers(&"user:other-person".parse().unwrap()));
        }
    }
}
