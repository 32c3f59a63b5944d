//! Whether one instance can hold two members of a family.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};

use difc_label::Tag;

use super::graph::{Graph, Kind};
use super::report::Step;
use crate::description::{Browser, Reuse};

/// A node, and the member that comes to it, as the policy writes that.
type Visit = (usize, Option<String>);

/// The members, and the way to the instance. Two placeholders count as two members, since their
/// values can differ.
pub(super) fn find(graph: &Graph<'_>, family: &Tag) -> Option<(Vec<String>, Vec<Step>)> {
    let starts = graph.select(|_, node| {
        matches!(
            node.kind,
            Kind::Domain(..) | Kind::Request(_) | Kind::Agent(_)
        ) || (matches!(node.kind, Kind::Answers(..)) && node.started().next().is_some())
    });
    let mut pending: VecDeque<Visit> = starts.into_iter().map(|at| (at, None)).collect();
    let mut came_from: HashMap<Visit, Option<Visit>> =
        pending.iter().map(|visit| (visit.clone(), None)).collect();
    while let Some(visit) = pending.pop_front() {
        let node = graph.nodes.get(visit.0)?;
        let mut members: BTreeSet<_> = visit.1.iter().cloned().collect();
        match node.kind {
            Kind::Request(route) => {
                members.extend(route.secrecy.holding(family));
                let of_page = route
                    .domain()
                    .filter(|_| route.browser == Browser::Confined);
                members.extend(
                    of_page
                        .into_iter()
                        .flat_map(|own| own.secrecy.holding(family)),
                );
            }
            Kind::Domain(domain, group) => {
                if domain.reuse == Reuse::Singleton {
                    members.clear();
                }
                members.extend(domain.secrecy.holding(family));
                members.extend(graph.group(group)?.clearance.holding(family));
            }
            // Each run of a schedule has one member, which the policy writes as its routes do.
            Kind::Answers(secrecy, _) if secrecy.holding(family).next().is_some() => {
                let usual = graph.policy.filled_for(family.name());
                let member = usual.map_or_else(|| "MEMBER".to_owned(), ToString::to_string);
                members.insert(format!("{}:{member}", family.name()));
            }
            Kind::Agent(mcp) => members.extend(mcp.accepts.holding(family)),
            _ => {}
        }
        let is_many = |member: &String| {
            ["*", "{auth.groups}", "{auth.readable}"]
                .iter()
                .any(|end| member.ends_with(end))
        };
        if members.len() > 1 || members.iter().any(is_many) {
            let path = std::iter::successors(Some(&visit), |visit| came_from.get(visit)?.as_ref());
            let step = |(at, _): &Visit| match *at == visit.0 {
                true => graph.step(*at, "can hold them"),
                false => graph.step(*at, "passes one on"),
            };
            let mut steps: Vec<_> = path.filter_map(step).collect();
            steps.reverse();
            return Some((members.into_iter().collect(), steps));
        }
        for to in node.started() {
            if let Entry::Vacant(unseen) = came_from.entry((to, members.first().cloned())) {
                pending.push_back(unseen.key().clone());
                unseen.insert(Some(visit.clone()));
            }
        }
    }
    None
}
