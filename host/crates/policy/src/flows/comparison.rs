//! The flows that one policy allows and an earlier one does not.

use std::collections::HashSet;
use std::hash::Hash;

use super::report::{FlowPath, Flows, IntegrityFlows, SecrecyFlows, Step};

impl Flows {
    /// Leaves only what `old` does not have, and returns whether there is any. A flow is known by its
    /// last step to an exit, or for integrity by its source.
    pub fn keep_new(&mut self, old: &Self) -> bool {
        self.secrecy.retain_mut(|tag| {
            let empty = SecrecyFlows::default();
            let before = old.secrecy.iter().find(|before| before.tag == tag.tag);
            let before = before.unwrap_or(&empty);
            keep_new(&mut tag.exits, &before.exits, |path| {
                identity(path, last_steps(path))
            }) | keep_new(&mut tag.enters_at, &before.enters_at, String::clone)
                | keep_new(&mut tag.held_by, &before.held_by, String::clone)
                | keep_new(&mut tag.stored_in, &before.stored_in, String::clone)
                | keep_new(
                    &mut tag.declassified_by,
                    &before.declassified_by,
                    String::clone,
                )
                | keep_new(&mut tag.links, &before.links, String::clone)
        });
        self.integrity.retain_mut(|tag| {
            let empty = IntegrityFlows::default();
            let before = old.integrity.iter().find(|before| before.tag == tag.tag);
            let (before, by_source) = (before.unwrap_or(&empty), |path: &_| identity(path, 0));
            keep_new(&mut tag.influenced_by, &before.influenced_by, by_source)
                | keep_new(&mut tag.trusted, &before.trusted, String::clone)
                | keep_new(&mut tag.held_by, &before.held_by, String::clone)
                | keep_new(&mut tag.endorsed_by, &before.endorsed_by, String::clone)
        });
        !(self.secrecy.is_empty() && self.integrity.is_empty())
    }
}

/// Drops the items whose key `old` has too, and returns whether any are left.
fn keep_new<T, K: Hash + Eq>(items: &mut Vec<T>, old: &[T], key: impl Fn(&T) -> K) -> bool {
    let old: HashSet<_> = old.iter().map(&key).collect();
    items.retain(|item| !old.contains(&key(item)));
    !items.is_empty()
}

fn identity(path: &FlowPath, last_steps: usize) -> ([bool; 2], Vec<String>) {
    let steps = path.steps.iter().rev().take(last_steps);
    let names = [&path.party, &path.detail].into_iter();
    let names = names.chain(steps.map(|step| &step.at));
    (
        [path.is_declassified, path.needs_owner()],
        names.cloned().collect(),
    )
}

/// The steps from the last domain on. A reply is a step of its own between a domain and its client.
fn last_steps(path: &FlowPath) -> usize {
    let is_domain = |step: &Step| step.at.starts_with("domain.");
    1 + path.steps.iter().rev().position(is_domain).unwrap_or(1)
}
