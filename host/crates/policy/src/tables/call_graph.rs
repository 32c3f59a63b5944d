//! Which domains a domain can reach through `calls` and `spawns`, and the placeholders that they use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::domain::Domain;

pub(crate) struct CallGraph<'a>(HashMap<&'a str, &'a Domain>);

impl<'a> CallGraph<'a> {
    pub(crate) fn of(domains: &'a [Arc<Domain>]) -> Self {
        Self(domains.iter().map(|own| (&*own.name, &**own)).collect())
    }

    /// `start` and all that it can reach, each once, the nearest first.
    pub(crate) fn reach(&self, start: &'a Domain) -> Vec<&'a Domain> {
        let mut seen = HashSet::from([start.name.as_str()]);
        let (mut reached, mut next) = (vec![start], 0);
        while let Some(domain) = reached.get(next).copied() {
            let names = domain.callees_and_children().map(|other| &*other.name);
            let unseen = names.filter(|name| seen.insert(name));
            reached.extend(unseen.filter_map(|name| self.0.get(name)));
            next += 1;
        }
        reached
    }
}

/// Placeholders pass along calls, so a domain depends on those of all that it can reach.
pub(crate) fn collect_placeholders(domains: &mut [Arc<Domain>]) {
    let graph = CallGraph::of(domains);
    let needed = |domain: &Arc<Domain>| {
        let reached = graph.reach(domain).into_iter();
        let uses = reached.flat_map(Domain::placeholder_uses);
        let placeholders: BTreeSet<_> = uses.map(|(placeholder, _)| placeholder).collect();
        placeholders.into_iter().cloned().collect::<Vec<_>>()
    };
    let all: Vec<_> = domains.iter().map(needed).collect();
    for (domain, placeholders) in domains.iter_mut().filter_map(Arc::get_mut).zip(all) {
        domain.placeholders = placeholders;
    }
}
