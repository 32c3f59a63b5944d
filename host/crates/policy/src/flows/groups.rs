//! Domains that mailboxes or children join. A message or an argument can carry a mailbox, a cell, a
//! sealed value or a privilege, so within such a group anything can pass either way.

use std::collections::HashMap;

use crate::policy::Policy;
use crate::syntax::template::{TagTemplate, Tags};
use crate::tables::domain::Domain;

/// What the members of one group hold between them.
#[derive(Default)]
pub(super) struct Group {
    pub(super) clearance: Tags,
    pub(super) declassify: Tags,
    pub(super) endorse: Tags,
}

/// The groups, and the number of each domain's. A domain that has no such grant is alone in one.
pub(super) fn of(policy: &Policy) -> (Vec<Group>, Vec<usize>) {
    let indices: HashMap<_, _> = policy
        .domains
        .iter()
        .enumerate()
        .map(|(at, domain)| (domain.name.as_str(), at))
        .collect();
    let (mut links, mut first_user) = (HashMap::<usize, Vec<usize>>::new(), HashMap::new());
    for (at, domain) in policy.domains.iter().enumerate() {
        let children = domain
            .spawns
            .iter()
            .filter_map(|child| indices.get(child.name.as_str()).copied());
        for other in children.chain(
            domain
                .mailboxes()
                .map(|mailbox| *first_user.entry(&mailbox.name).or_insert(at)),
        ) {
            links.entry(at).or_default().push(other);
            links.entry(other).or_default().push(at);
        }
    }
    let (mut groups, mut numbers) = (Vec::new(), HashMap::new());
    for first in 0..policy.domains.len() {
        let (mut pending, mut members) = (vec![first], Vec::new());
        while let Some(at) = pending.pop() {
            if let std::collections::hash_map::Entry::Vacant(number) = numbers.entry(at) {
                number.insert(groups.len());
                members.extend(policy.domains.get(at));
                pending.extend(links.get(&at).into_iter().flatten());
            }
        }
        let all = |of: fn(&Domain) -> &Tags| {
            let mut written: Vec<(TagTemplate, _)> = members
                .iter()
                .flat_map(|member| of(member).iter().cloned())
                .collect();
            written.sort_by_cached_key(|(tag, _)| tag.to_string());
            written.dedup_by(|(a, _), (b, _)| a == b);
            Tags::new(written)
        };
        groups.push(Group {
            clearance: all(|domain| &domain.clearance),
            declassify: all(|domain| &domain.declassify),
            endorse: all(|domain| &domain.endorse),
        });
    }
    (
        groups,
        (0..policy.domains.len())
            .filter_map(|at| numbers.get(&at).copied())
            .collect(),
    )
}
