//! Who can influence data that has an integrity tag.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};

use difc_label::Tag;

use super::map::{Kind, Map, Node, Way};
use super::{IntegrityFlows, Path};
use crate::Tags;

pub(super) fn report(map: &Map<'_>, tag: &Tag) -> IntegrityFlows {
    let has = |tags: &Tags| tags.may_hold(tag);
    let all = |is_wanted: &dyn Fn(&Node<'_>) -> bool| {
        map.nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| is_wanted(node))
            .map(|(at, _)| at)
            .collect::<Vec<_>>()
    };
    let endorsers = all(
        &|node| matches!(node.kind, Kind::Domain(domain, circle) if has(&domain.endorse_inputs) || map.circle(circle).is_some_and(|circle| has(&circle.endorse))),
    );
    let trusted = all(&|node| match node.kind {
        Kind::Request(route) => has(&route.integrity),
        Kind::Store(_, integrity) => integrity.is_some_and(has),
        Kind::Answers(_, integrity) => has(integrity),
        Kind::Program => true,
        _ => false,
    });

    let mut holders = BTreeSet::new();
    let mut pending = [all(&|node| matches!(node.kind, Kind::Domain(domain, _) if domain.integrity.as_ref().is_some_and(has))), endorsers.clone(), trusted.clone()].concat();
    while let Some((at, node)) = pending.pop().and_then(|at| Some((at, map.nodes.get(at)?))) {
        let inherits = |to: &usize| matches!(map.nodes.get(*to).map(|node| node.kind), Some(Kind::Domain(domain, _)) if domain.integrity.is_none());
        if holders.insert(at) {
            pending.extend(
                node.edges
                    .iter()
                    .filter(|(_, way)| matches!(way, Way::Starts | Way::Spawns))
                    .map(|(to, _)| *to)
                    .filter(inherits),
            );
        }
    }
    holders.retain(|at| {
        matches!(
            map.nodes.get(*at).map(|node| node.kind),
            Some(Kind::Domain(..))
        )
    });

    let policy = map.policy;
    let logins = policy
        .auth
        .iter()
        .filter(|auth| has(&auth.vouches))
        .map(|_| "login".to_owned());
    let roles = policy
        .roles
        .iter()
        .filter(|role| has(&role.vouches))
        .map(|role| format!("role.{}", role.name));
    let names = |numbers: &mut dyn Iterator<Item = &usize>| {
        numbers
            .filter_map(|at| Some(map.nodes.get(*at)?.name.clone()))
            .collect::<BTreeSet<_>>()
    };
    IntegrityFlows {
        tag: tag.to_string(),
        held_by: names(&mut holders.iter()).into_iter().collect(),
        trusted: names(&mut trusted.iter())
            .into_iter()
            .chain(logins)
            .chain(roles)
            .collect(),
        endorsed_by: names(&mut endorsers.iter()).into_iter().collect(),
        influenced_by: sources_of(map, &endorsers),
    }
}

/// An endorser may act on anything that it can learn.
fn sources_of(map: &Map<'_>, endorsers: &[usize]) -> Vec<Path> {
    let mut inputs = HashMap::<usize, Vec<usize>>::new();
    for (from, node) in map
        .nodes
        .iter()
        .enumerate()
        .filter(|_| !endorsers.is_empty())
    {
        node.edges
            .iter()
            .for_each(|(to, _)| inputs.entry(*to).or_default().push(from));
    }
    let mut leads_to: HashMap<_, _> = endorsers.iter().map(|at| (*at, None)).collect();
    let (mut pending, mut paths) = (VecDeque::from(endorsers.to_vec()), Vec::new());
    while let Some((at, node)) = pending
        .pop_front()
        .and_then(|at| Some((at, map.nodes.get(at)?)))
    {
        let is_source = matches!(
            node.kind,
            Kind::Request(_) | Kind::Answers(..) | Kind::Program
        ) || node.name.starts_with("mount.");
        if is_source {
            let way = std::iter::successors(Some(at), |at| *leads_to.get(at)?);
            let steps = way
                .filter_map(|at| {
                    map.step(
                        at,
                        if endorsers.contains(&at) {
                            "endorses it"
                        } else {
                            "carries it"
                        },
                    )
                })
                .collect();
            paths.push(Path {
                party: node.name.clone(),
                detail: node.detail.clone(),
                is_declassified: false,
                steps,
            });
        }
        for &from in inputs.get(&at).into_iter().flatten() {
            if let Entry::Vacant(unseen) = leads_to.entry(from) {
                unseen.insert(Some(at));
                pending.push_back(from);
            }
        }
    }
    paths.sort_by(|a, b| a.party.cmp(&b.party));
    paths
}
