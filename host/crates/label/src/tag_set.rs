use std::fmt;
use std::str::FromStr;

use rpds::RedBlackTreeSetSync;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{InvalidTag, Tag};

/// A set of tags, in which `user:*` stands for every member of its family.
///
/// Sets share structure: a clone is free, and an operation between a small set and a huge one
/// walks only the small one (and, for a wildcard, the members that it matches).
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TagSet {
    /// Never holds a member beside its wildcard, so that equal sets compare equal.
    tags: RedBlackTreeSetSync<Tag>,
    /// `*`, which privileges and exits may hold but labels may not. `tags` is then empty.
    everything: bool,
}

impl TagSet {
    #[doc(hidden)]
    pub fn everything() -> Self {
        Self {
            everything: true,
            ..Self::default()
        }
    }

    /// As `covers`, but not through a wildcard.
    #[doc(hidden)]
    pub fn names(&self, tag: &Tag) -> bool {
        self.tags.contains(tag)
    }

    #[doc(hidden)]
    pub fn is_everything(&self) -> bool {
        self.everything
    }

    /// Whether the set holds no tag.
    pub fn is_empty(&self) -> bool {
        !self.everything && self.tags.is_empty()
    }

    /// The tags in order, each wildcard as one tag.
    pub fn iter(&self) -> impl Iterator<Item = &Tag> {
        self.tags.iter()
    }

    /// Whether the set holds `tag`, by name or through its family.
    pub fn covers(&self, tag: &Tag) -> bool {
        self.everything
            || self.tags.contains(tag)
            || tag.family().is_some_and(|all| self.tags.contains(&all))
    }

    /// Whether `other` covers every tag of this set.
    pub fn is_subset(&self, other: &Self) -> bool {
        if self.everything || other.everything {
            return other.everything;
        }
        match self.len() {
            0 => true,
            1 => self.tags.first().is_some_and(|tag| other.covers(tag)),
            size if size <= other.len() => self.iter().all(|tag| other.covers(tag)),
            // The larger set fits only if the other's wildcards make up for it.
            _ => self.is_covered_by_few(other),
        }
    }

    /// The tags of either set.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        if self.everything || other.everything {
            return Self::everything();
        }
        let (small, large) = by_size(self, other);
        let mut union = large.clone();
        if !small.is_empty() {
            small.iter().for_each(|tag| union.insert(tag));
        }
        union
    }

    /// The tags of both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        if self.everything {
            return other.clone();
        }
        if other.everything {
            return self.clone();
        }
        let (small, large) = by_size(self, other);
        if small.is_subset(large) {
            return small.clone();
        }
        let mut both = Self::default();
        for tag in small.iter() {
            if large.covers(tag) {
                both.insert(tag);
            } else {
                large.members_of(tag).for_each(|member| both.insert(member));
            }
        }
        both
    }

    /// The tags that `other` does not cover. A family stays whole unless all of it is covered.
    #[doc(hidden)]
    pub fn without(&self, other: &Self) -> Self {
        if other.is_empty() || (self.everything && !other.everything) {
            return self.clone();
        }
        if other.len() < self.len() && !other.everything {
            let mut rest = self.clone();
            for tag in other.iter() {
                for covered in self.members_of(tag).chain([tag]) {
                    rest.tags.remove_mut(covered);
                }
            }
            return rest;
        }
        let rest = self.iter().filter(|tag| !other.covers(tag));
        rest.cloned().collect()
    }

    /// The set with each member replaced by its family.
    #[doc(hidden)]
    pub fn families(&self) -> Self {
        let widen = |tag: &Tag| tag.family().unwrap_or_else(|| tag.clone());
        self.iter().map(widen).collect()
    }

    #[doc(hidden)]
    pub fn len(&self) -> usize {
        self.tags.size()
    }

    /// Checks a large set against a small one, stepping over whole families.
    fn is_covered_by_few(&self, few: &Self) -> bool {
        let mut next = self.tags.first();
        while let Some(tag) = next {
            let covered_up_to = match tag.family() {
                Some(family) if few.covers(&family) => Tag::after_family(&family),
                _ if few.covers(tag) => tag.clone(),
                _ => return false,
            };
            let mut rest = self.tags.range(covered_up_to..);
            next = rest.find(|later| *later != tag);
        }
        true
    }

    fn members_of<'a>(&'a self, family: &'a Tag) -> impl Iterator<Item = &'a Tag> {
        let from_wildcard = family.is_family().then(|| self.tags.range(family..));
        (from_wildcard.into_iter().flatten()).take_while(|tag| tag.name() == family.name())
    }

    #[doc(hidden)]
    pub fn insert(&mut self, tag: &Tag) {
        if self.covers(tag) {
            return;
        }
        for member in self.members_of(tag).cloned().collect::<Vec<_>>() {
            self.tags.remove_mut(&member);
        }
        self.tags.insert_mut(tag.clone());
    }

    #[doc(hidden)]
    pub fn texts(&self) -> impl Iterator<Item = String> {
        let star = self.everything.then(|| "*".to_owned());
        star.into_iter().chain(self.iter().map(Tag::to_string))
    }

    pub(crate) fn from_texts<'a>(
        mut texts: impl Iterator<Item = &'a str>,
    ) -> Result<Self, InvalidTag> {
        texts.try_fold(Self::default(), |set, text| {
            Ok(set.union(&match text {
                "*" => Self::everything(),
                _ => text.parse::<Tag>()?.into(),
            }))
        })
    }
}

fn by_size<'a>(a: &'a TagSet, b: &'a TagSet) -> (&'a TagSet, &'a TagSet) {
    if a.len() <= b.len() { (a, b) } else { (b, a) }
}

impl From<Tag> for TagSet {
    fn from(tag: Tag) -> Self {
        let mut set = Self::default();
        set.tags.insert_mut(tag);
        set
    }
}

impl FromIterator<Tag> for TagSet {
    fn from_iter<I: IntoIterator<Item = Tag>>(tags: I) -> Self {
        let mut set = Self::default();
        tags.into_iter().for_each(|tag| set.insert(&tag));
        set
    }
}

/// Reads tags separated by commas, as `Display` writes them.
impl FromStr for TagSet {
    type Err = InvalidTag;

    fn from_str(text: &str) -> Result<Self, InvalidTag> {
        Self::from_texts(text.split(',').map(str::trim).filter(|tag| !tag.is_empty()))
    }
}

/// The store keys its entries by this text, so it is part of the stored format.
impl fmt::Display for TagSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.texts().collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for TagSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

impl Serialize for TagSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.texts().collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TagSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let texts = Vec::<String>::deserialize(deserializer)?;
        Self::from_texts(texts.iter().map(String::as_str)).map_err(serde::de::Error::custom)
    }
}
