//! What buckets and databases share: finding the stored labels that a reader might see, and choosing
//! among the entries that it does. Whether it sees one is the monitor's decision (rule 12).

use difc_label::{Label, Tag, TagSet};

use crate::StoreError;

/// Up to this many tags, trying every subset beats listing the stored labels.
const MAX_TAGS_TO_ENUMERATE: usize = 5;

/// One label's entry for a key.
pub(crate) trait Ranked {
    fn secrecy(&self) -> &TagSet;
    fn sequence(&self) -> i64;
}

pub(crate) fn latest_unshadowed<T: Ranked>(mut visible: Vec<T>) -> Option<T> {
    visible.sort_by_key(|entry| std::cmp::Reverse(entry.sequence()));
    let winner = visible.iter().position(|entry| {
        let shadows = |other: &T| {
            other.secrecy() != entry.secrecy() && entry.secrecy().is_subset(other.secrecy())
        };
        !visible.iter().any(shadows)
    });
    winner.map(|index| visible.swap_remove(index))
}

/// None if there are too many.
pub(crate) fn few_subsets(tags: &TagSet) -> Option<Vec<TagSet>> {
    if tags.is_everything() || tags.len() > MAX_TAGS_TO_ENUMERATE || tags.iter().any(Tag::is_family)
    {
        return None;
    }
    if tags.len() == 1 {
        return Some(vec![TagSet::default(), tags.clone()]);
    }
    Some(tags.iter().fold(vec![TagSet::default()], |smaller, tag| {
        let tag = TagSet::from(tag.clone());
        let larger: Vec<_> = smaller.iter().map(|set| set.union(&tag)).collect();
        [smaller, larger].concat()
    }))
}

pub(crate) fn parse_label(secrecy: &str, integrity: &str) -> Result<Label, StoreError> {
    Ok(Label::new(parse_tags(secrecy)?, parse_tags(integrity)?))
}

pub(crate) fn parse_tags(tags: &str) -> Result<TagSet, StoreError> {
    (tags.parse()).map_err(|_| StoreError::Unavailable("it holds a damaged label".to_owned()))
}
