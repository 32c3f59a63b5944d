//! The flows that one policy allows and an earlier one does not.

use std::collections::HashSet;

use super::report::{FlowPath, Flows};

impl Flows {
    /// Leaves only what `old` does not have, and returns whether there is any. A flow is known by its
    /// last step to an exit, or for integrity by its source.
    pub fn keep_new(&mut self, old: &Self) -> bool {
        let known = |path: &FlowPath, from_end: usize| {
            (
                path.party.clone(),
                path.detail.clone(),
                path.is_declassified,
                path.steps
                    .iter()
                    .rev()
                    .take(from_end)
                    .map(|step| step.at.clone())
                    .collect::<Vec<_>>(),
            )
        };
        // A reply is a step of its own between a domain and its client.
        let last_steps = |path: &FlowPath| {
            known(
                path,
                1 + path
                    .steps
                    .iter()
                    .rev()
                    .position(|step| step.at.starts_with("domain."))
                    .unwrap_or(1),
            )
        };
        let without = |own: &mut Vec<String>, theirs: &[String]| {
            let theirs: HashSet<_> = theirs.iter().collect();
            own.retain(|name| !theirs.contains(name));
        };
        for tag in &mut self.secrecy {
            if let Some(before) = old.secrecy.iter().find(|before| before.tag == tag.tag) {
                let paths: HashSet<_> = before.exits.iter().map(last_steps).collect();
                tag.exits.retain(|path| !paths.contains(&last_steps(path)));
                without(&mut tag.enters_at, &before.enters_at);
                without(&mut tag.held_by, &before.held_by);
                without(&mut tag.stored_in, &before.stored_in);
                without(&mut tag.declassified_by, &before.declassified_by);
                without(&mut tag.links, &before.links);
            }
        }
        for tag in &mut self.integrity {
            if let Some(before) = old.integrity.iter().find(|before| before.tag == tag.tag) {
                let paths: HashSet<_> = before
                    .influenced_by
                    .iter()
                    .map(|path| known(path, 0))
                    .collect();
                tag.influenced_by
                    .retain(|path| !paths.contains(&known(path, 0)));
                without(&mut tag.trusted, &before.trusted);
                without(&mut tag.held_by, &before.held_by);
                without(&mut tag.endorsed_by, &before.endorsed_by);
            }
        }
        self.secrecy.retain(|tag| {
            !(tag.exits.is_empty()
                && [
                    &tag.enters_at,
                    &tag.held_by,
                    &tag.stored_in,
                    &tag.declassified_by,
                    &tag.links,
                ]
                .iter()
                .all(|names| names.is_empty()))
        });
        self.integrity.retain(|tag| {
            !(tag.influenced_by.is_empty()
                && [&tag.trusted, &tag.held_by, &tag.endorsed_by]
                    .iter()
                    .all(|names| names.is_empty()))
        });
        !(self.secrecy.is_empty() && self.integrity.is_empty())
    }
}
