//! Who can influence data that has an integrity tag.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};

use difc_label::Tag;

use super::graph::{Edge, Graph, Kind, Node};
use super::report::{FlowPath, IntegrityFlows};
use crate::syntax::template::Tags;

pub(super) fn report(graph: &Graph<'_>, tag: &Tag) -> IntegrityFlows {
    let has = |tags: &Tags| tags.may_hold(tag);
    let all = |is_wanted: &dyn Fn(&Node<'_>) -> bool| {
        graph
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| is_wanted(node))
            .map(|(at, _)| at)
            .collect::<Vec<_>>()
    };
    let endorsers = all(
        &|node| matches!(node.kind, Kind::Domain(domain, group) if has(&domain.endorse_inputs) || graph.group(group).is_some_and(|group| has(&group.endorse))),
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
    while let Some((at, node)) = pending
        .pop()
        .and_then(|at| Some((at, graph.nodes.get(at)?)))
    {
        let inherits = |to: &usize| matches!(graph.nodes.get(*to).map(|node| node.kind), Some(Kind::Domain(domain, _)) if domain.integrity.is_none());
        if holders.insert(at) {
            pending.extend(
                node.edges
                    .iter()
                    .filter(|(_, edge)| matches!(edge, Edge::Starts | Edge::Spawns))
                    .map(|(to, _)| *to)
                    .filter(inherits),
            );
        }
    }
    holders.retain(|at| {
        matches!(
            graph.nodes.get(*at).map(|node| node.kind),
            Some(Kind::Domain(..))
        )
    });

    let policy = graph.policy;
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
            .filter_map(|at| Some(graph.nodes.get(*at)?.name.clone()))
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
        influenced_by: sources_of(graph, &endorsers),
    }
}

/// An endorser may act on anything that it can learn.
fn sources_of(graph: &Graph<'_>, endorsers: &[usize]) -> Vec<FlowPath> {
    let mut inputs = HashMap::<usize, Vec<usize>>::new();
    for (from, node) in graph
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
        .and_then(|at| Some((at, graph.nodes.get(at)?)))
    {
        let is_source = matches!(
            node.kind,
            Kind::Request(_) | Kind::Answers(..) | Kind::Program
        ) || node.name.starts_with("mount.");
        if is_source {
            let path = std::iter::successors(Some(at), |at| *leads_to.get(at)?);
            let steps = path
                .filter_map(|at| {
                    graph.step(
                        at,
                        if endorsers.contains(&at) {
                            "endorses it"
                        } else {
                            "carries it"
                        },
                    )
                })
                .collect();
            paths.push(FlowPath {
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
