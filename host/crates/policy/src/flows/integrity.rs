//! Who can influence data that has an integrity tag.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};

use difc_label::Tag;

use super::graph::{Graph, Kind};
use super::report::{FlowPath, IntegrityFlows};
use crate::syntax::template::Tags;

pub(super) fn report(graph: &Graph<'_>, tag: &Tag) -> IntegrityFlows {
    let has = |tags: &Tags| tags.may_hold(tag);
    let endorsers = graph.select(|_, node| {
        // Steering arguments, or the user, give one call what its tool requires.
        if let Kind::Agent(mcp) = node.kind {
            let mut steered = mcp.tools.iter().filter(|tool| !tool.steers.is_empty());
            let policy = graph.policy;
            let user_vouches = (policy.auth.as_ref()).is_none_or(|auth| has(&auth.vouches))
                || policy.roles.iter().any(|role| has(&role.vouches));
            return steered.any(|tool| has(&tool.requires)) || (mcp.asks && user_vouches);
        }
        let Kind::Domain(domain, group) = node.kind else {
            return false;
        };
        has(&domain.endorse_inputs) || graph.group(group).is_some_and(|group| has(&group.endorse))
    });
    let sources = graph.select(|_, node| match node.kind {
        Kind::Request(route) => has(&route.integrity),
        Kind::Store(_, integrity) => integrity.is_some_and(has),
        Kind::Answers(_, integrity) => has(integrity),
        Kind::Agent(mcp) => has(&mcp.integrity),
        Kind::Program => true,
        _ => false,
    });
    let mut trusted = graph.names(&sources);
    for tool in graph.policy.mcp.iter().flat_map(|mcp| &mcp.tools) {
        let fields = tool.vouches.iter().filter(|own| has(&own.tags));
        let place = tool.location.path();
        trusted.extend(fields.map(|own| format!("`{}` of {place}", own.field.written)));
    }
    if (graph.policy.auth.as_ref()).is_some_and(|auth| has(&auth.vouches)) {
        trusted.push("login".to_owned());
    }
    let roles = graph.policy.roles.iter().filter(|role| has(&role.vouches));
    trusted.extend(roles.map(|role| role.location.path().to_owned()));
    IntegrityFlows {
        tag: tag.to_string(),
        held_by: graph.names(&holders(graph, tag, [&*endorsers, &sources].concat())),
        trusted,
        endorsed_by: graph.names(&endorsers),
        influenced_by: paths_to(graph, &endorsers),
    }
}

/// The domains that start with `tag`, that are among `origins`, or that inherit it from those.
fn holders(graph: &Graph<'_>, tag: &Tag, mut origins: Vec<usize>) -> Vec<usize> {
    let integrity = |at| match graph.kind(at)? {
        Kind::Domain(domain, _) => Some(domain.integrity.as_ref()),
        _ => None,
    };
    let starts_with_it = |at| integrity(at).flatten().is_some_and(|own| own.may_hold(tag));
    origins.extend(graph.select(|at, _| starts_with_it(at)));
    let mut seen = HashSet::new();
    while let Some(at) = origins.pop() {
        if let Some(node) = graph.nodes.get(at).filter(|_| seen.insert(at)) {
            origins.extend(
                node.started()
                    .filter(|to| matches!(integrity(*to), Some(None))),
            );
        }
    }
    graph.select(|at, _| seen.contains(&at) && integrity(at).is_some())
}

/// A path from each source, since an endorser may act on anything that it can learn.
fn paths_to(graph: &Graph<'_>, endorsers: &[usize]) -> Vec<FlowPath> {
    if endorsers.is_empty() {
        return Vec::new();
    }
    let mut inputs = HashMap::<usize, Vec<usize>>::new();
    for (from, node) in graph.nodes.iter().enumerate() {
        for (to, _) in &node.edges {
            inputs.entry(*to).or_default().push(from);
        }
    }
    let step = |at| match endorsers.contains(&at) {
        true => graph.step(at, "endorses it"),
        false => graph.step(at, "carries it"),
    };
    let mut leads_to: HashMap<_, _> = endorsers.iter().map(|at| (*at, None)).collect();
    let (mut pending, mut paths) = (VecDeque::from(endorsers.to_vec()), Vec::new());
    while let Some(at) = pending.pop_front()
        && let Some(node) = graph.nodes.get(at)
    {
        let is_source = match node.kind {
            Kind::Request(_) | Kind::Answers(..) | Kind::Program => true,
            _ => node.name.starts_with("mount."),
        };
        if is_source {
            let path = std::iter::successors(Some(at), |at| *leads_to.get(at)?);
            paths.push(FlowPath {
                party: node.name.clone(),
                detail: node.detail.clone(),
                is_declassified: false,
                steps: path.filter_map(step).collect(),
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
