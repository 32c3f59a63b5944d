//! Whether one instance can hold two members of a family.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};

use difc_label::Tag;

use super::Step;
use super::map::{Kind, Map, Way};
use crate::Reuse;

/// A node, and the member that comes to it, as the policy writes that.
type Place = (usize, Option<String>);

/// The members, and the way to the instance. Two placeholders count as two members, since their
/// values can differ.
pub(super) fn find(map: &Map<'_>, family: &Tag) -> Option<(Vec<String>, Vec<Step>)> {
    let starts = map
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| matches!(node.kind, Kind::Domain(..) | Kind::Request(_)));
    let mut pending: VecDeque<Place> = starts.map(|(at, _)| (at, None)).collect();
    let mut came_from: HashMap<Place, Option<Place>> =
        pending.iter().map(|place| (place.clone(), None)).collect();
    while let Some(place) = pending.pop_front() {
        let node = map.nodes.get(place.0)?;
        let mut members: BTreeSet<_> = place.1.iter().cloned().collect();
        match node.kind {
            Kind::Request(route) => members.extend(route.secrecy.holding(family)),
            Kind::Domain(domain, circle) => {
                if domain.reuse == Reuse::Singleton {
                    members.clear();
                }
                members.extend(
                    domain
                        .secrecy
                        .holding(family)
                        .chain(map.circle(circle)?.clearance.holding(family)),
                );
            }
            _ => {}
        }
        if members.len() > 1
            || members
                .iter()
                .any(|member| member.ends_with('*') || member.ends_with("{auth.groups}"))
        {
            let way = std::iter::successors(Some(&place), |place| came_from.get(place)?.as_ref());
            let mut steps: Vec<_> = way
                .filter_map(|(at, _)| {
                    map.step(
                        *at,
                        if *at == place.0 {
                            "can hold them"
                        } else {
                            "passes one on"
                        },
                    )
                })
                .collect();
            steps.reverse();
            return Some((members.into_iter().collect(), steps));
        }
        for (to, _) in node
            .edges
            .iter()
            .filter(|(_, way)| matches!(way, Way::Starts | Way::Spawns))
        {
            if let Entry::Vacant(unseen) = came_from.entry((*to, members.first().cloned())) {
                pending.push_back(unseen.key().clone());
                unseen.insert(Some(place.clone()));
            }
        }
    }
    None
}
