//! Which domains one can reach through `calls` and `spawns`, and the placeholders that they use.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::template::TagTemplate;
use crate::{Domain, Placeholder, Policy, Tags};

pub(crate) struct Graph<'a>(HashMap<&'a str, &'a Domain>);

impl Policy {
    /// `start`, and each domain that it can call or start, directly or not.
    pub fn reach<'a>(&'a self, start: &'a Domain) -> Vec<&'a Domain> {
        Graph::of(&self.domains).reach(start)
    }

    /// Each placeholder with which some label names a member of `family`.
    pub fn placeholders_of(&self, family: &str) -> BTreeSet<&Placeholder> {
        let labels = (self
            .routes
            .iter()
            .flat_map(|route| [&route.secrecy, &route.integrity]))
        .chain(self.domains.iter().map(|domain| &domain.secrecy))
        .chain(self.mounts.iter().map(|mount| &mount.secrecy))
        .chain(self.buckets.iter().flat_map(|bucket| &bucket.secrecy))
        .chain(self.mailboxes.iter().map(|mailbox| &mailbox.secrecy))
        .chain(
            self.networks
                .iter()
                .map(|network| &network.response_secrecy),
        )
        .chain(
            self.functions
                .iter()
                .flat_map(|own| [&own.accepts, &own.response_secrecy]),
        );
        (labels.flat_map(Tags::iter))
            .filter_map(|(tag, _)| match tag {
                TagTemplate::Filled(own, placeholder) if **own == *family => Some(placeholder),
                _ => None,
            })
            .collect()
    }
}

impl<'a> Graph<'a> {
    pub(crate) fn of(domains: &'a [Arc<Domain>]) -> Self {
        Self(
            domains
                .iter()
                .map(|domain| (domain.name.as_str(), &**domain))
                .collect(),
        )
    }

    /// `start` and all that it can reach, each once, the nearest first.
    pub(crate) fn reach(&self, start: &'a Domain) -> Vec<&'a Domain> {
        let mut seen = std::collections::HashSet::from([start.name.as_str()]);
        let (mut reached, mut next) = (vec![start], 0);
        while let Some(domain) = reached.get(next).copied() {
            let names = domain.neighbours().map(|neighbour| neighbour.name.as_str());
            reached.extend(
                names
                    .filter(|name| seen.insert(name))
                    .filter_map(|name| self.0.get(name)),
            );
            next += 1;
        }
        reached
    }
}

/// Placeholders pass along calls, so a domain depends on those of all that it can reach.
pub(crate) fn settle_placeholders(domains: &mut [Arc<Domain>]) {
    let graph = Graph::of(domains);
    let needed = |domain: &Arc<Domain>| {
        let uses = graph
            .reach(domain)
            .into_iter()
            .flat_map(Domain::placeholder_uses);
        let mut placeholders: Vec<_> = uses.map(|(placeholder, _)| placeholder.clone()).collect();
        placeholders.sort();
        placeholders.dedup();
        placeholders
    };
    let all: Vec<_> = domains.iter().map(needed).collect();
    for (domain, placeholders) in domains.iter_mut().filter_map(Arc::get_mut).zip(all) {
        domain.placeholders = placeholders;
    }
}
