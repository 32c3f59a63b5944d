//! Which tags the operator has erased, so that a guest which may remember their data writes none back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Instant;

use difc_label::{Label, Tag, TagSet};
use parking_lot::RwLock;

#[derive(Default)]
pub struct Erasures {
    /// The number of the last admin request that this host has seen.
    heard: AtomicI64,
    /// The number of the request that erased each tag, and while that is in progress, its deadline.
    tags: RwLock<HashMap<Tag, (i64, Option<Instant>)>>,
}

impl Erasures {
    pub fn heard(&self) -> i64 {
        self.heard.load(SeqCst)
    }

    pub fn hear(&self, number: i64, erased: &TagSet, closed_until: Option<Instant>) {
        let entry = |tag: &Tag| (tag.clone(), (number, closed_until));
        self.tags.write().extend(erased.iter().map(entry));
        self.heard.store(number, SeqCst);
    }

    /// Whether `label` is being erased, or has been since the admin request `since`.
    pub fn forbid(&self, label: &Label, since: i64) -> bool {
        if self.heard() == 0 {
            return false;
        }
        let tags = self.tags.read();
        let is_open = |until: &Option<Instant>| until.is_none_or(|until| Instant::now() >= until);
        let applies =
            |tag: &Tag| (tags.get(tag)).is_some_and(|(n, until)| *n > since || !is_open(until));
        (label.tags()).any(|tag| applies(tag) || tag.family().as_ref().is_some_and(applies))
    }

    pub(crate) fn any_since(&self, since: i64, is_held: impl Fn(&Tag) -> bool) -> bool {
        (self.tags.read().iter()).any(|(tag, (number, _))| *number > since && is_held(tag))
    }
}
