//! Domains that mailboxes or children join. A message or an argument can carry a mailbox, a cell, a
//! sealed value or a privilege, so within such a group anything can pass either way.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::policy::Policy;
use crate::syntax::template::Tags;
use crate::tables::Domain;

/// What the members of one group hold between them.
pub(super) struct Group {
    pub(super) clearance: Tags,
    pub(super) declassify: Tags,
    pub(super) endorse: Tags,
}

/// The groups, and the index of each domain's. A domain that has no such grant is alone in one.
pub(super) fn of(policy: &Policy) -> (Vec<Group>, Vec<usize>) {
    let domains = policy.domains.iter().enumerate();
    let by_name: HashMap<_, _> = domains.clone().map(|(at, own)| (&own.name, at)).collect();
    let (mut links, mut first_user) = (HashMap::<usize, Vec<usize>>::new(), HashMap::new());
    for (at, domain) in domains.clone() {
        let children = (domain.spawns.iter()).filter_map(|child| by_name.get(&child.name).copied());
        let users = (domain.mailboxes()).map(|own| *first_user.entry(&own.name).or_insert(at));
        for other in children.chain(users) {
            links.entry(at).or_default().push(other);
            links.entry(other).or_default().push(at);
        }
    }
    let (mut groups, mut group_of) = (Vec::new(), HashMap::new());
    for first in 0..policy.domains.len() {
        let (mut pending, mut members) = (vec![first], Vec::new());
        while let Some(at) = pending.pop() {
            if let Entry::Vacant(unseen) = group_of.entry(at) {
                unseen.insert(groups.len());
                members.extend(policy.domains.get(at));
                pending.extend(links.get(&at).into_iter().flatten());
            }
        }
        let all = |of: fn(&Domain) -> &Tags| {
            let lists = members.iter().map(|member| of(member));
            let mut written: Vec<_> = lists.flat_map(Tags::iter).cloned().collect();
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
    let indices = domains.filter_map(|(at, _)| group_of.get(&at).copied());
    (groups, indices.collect())
}
