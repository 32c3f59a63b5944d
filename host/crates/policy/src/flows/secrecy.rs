//! Following one secrecy tag through the graph.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};

use difc_label::Tag;

use super::graph::{Edge, Graph, Kind, Node};
use super::groups::Group;
use super::links;
use super::report::{DECLASSIFIES, FlowPath, RELEASES, SecrecyFlows, Step};
use crate::description::Reuse;
use crate::syntax::template::Tags;

/// How data that had the tag is now kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    Labelled,
    /// The data is in a sealed value that its holder has not opened.
    Sealed,
    /// The data no longer has the tag, so only grants bound it.
    Declassified,
}

/// A node, and the state in which the data is there.
type Visit = (usize, State);

pub(super) struct Search<'a> {
    graph: &'a Graph<'a>,
    tag: &'a Tag,
    /// Domains through which the search does not follow the data.
    excepted: &'a [String],
    /// For each visit, the one before it, and what was done with the data there.
    came_from: HashMap<Visit, Option<(Visit, &'static str)>>,
    pending: VecDeque<Visit>,
    /// Each last step, and where it ends.
    exits: Vec<(Visit, &'static str, Visit)>,
    entrances: Vec<usize>,
    declassifiers: BTreeSet<&'a str>,
}

impl<'a> Search<'a> {
    pub(super) fn run(graph: &'a Graph<'a>, tag: &'a Tag, excepted: &'a [String]) -> Self {
        let is_entrance = |node: &Node<'_>| match node.kind {
            Kind::Request(route) => route.secrecy.may_hold(tag),
            Kind::Store(secrecy, _) => secrecy.map_or(node.name.starts_with("mount."), |secrecy| {
                secrecy.may_hold(tag)
            }),
            Kind::Answers(secrecy, _) => secrecy.may_hold(tag),
            Kind::Domain(domain, _) => domain.secrecy.may_hold(tag),
            Kind::Program => true,
            _ => false,
        };
        let entrances: Vec<_> = graph
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| is_entrance(node))
            .map(|(at, _)| at)
            .collect();
        let mut search = Self {
            graph,
            tag,
            excepted,
            came_from: HashMap::new(),
            pending: VecDeque::new(),
            exits: Vec::new(),
            entrances: entrances.clone(),
            declassifiers: BTreeSet::new(),
        };
        entrances
            .into_iter()
            .for_each(|at| search.arrive((at, State::Labelled), None));
        search.spread();
        // A store may have the tag's data from an earlier policy, or from an import.
        for (at, node) in graph.nodes.iter().enumerate() {
            if search.may_rise(node) {
                search.arrive((at, State::Labelled), None);
                search.spread();
            }
        }
        search
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = FlowPath> {
        self.exits
            .iter()
            .filter_map(|&(last, action, (exit, state))| {
                let node = self.graph.nodes.get(exit)?;
                let mut steps = Vec::from_iter(self.graph.step(exit, "is an exit"));
                let (mut earlier, mut own_request) = (Some((last, action)), None);
                while let Some((visit, action)) = earlier {
                    // A domain that declassifies is one step, not two.
                    match steps.last_mut().filter(|later: &&mut Step| {
                        self.graph
                            .nodes
                            .get(visit.0)
                            .is_some_and(|node| node.name == later.at)
                    }) {
                        Some(later) if action == DECLASSIFIES => later.action = action,
                        Some(_) => {}
                        None => steps.extend(self.graph.step(visit.0, action)),
                    }
                    earlier = match own_request {
                        Some(request) => Some((request, "carries it")),
                        None => *self.came_from.get(&visit)?,
                    };
                    own_request = self.request_answered_at(visit);
                }
                steps.reverse();
                let accepted = match node.kind {
                    Kind::Exit(Some(accepts))
                        if state == State::Labelled && accepts.may_hold(self.tag) =>
                    {
                        format!(
                            "accepts {}",
                            accepts.holding(self.tag).collect::<Vec<_>>().join(", ")
                        )
                    }
                    _ => String::new(),
                };
                let detail: Vec<_> = [node.detail.as_str(), &accepted]
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .collect();
                Some(FlowPath {
                    party: node.name.clone(),
                    detail: detail.join("; "),
                    is_declassified: state == State::Declassified,
                    steps,
                })
            })
    }

    pub(super) fn report(&self) -> SecrecyFlows {
        let names = |is_wanted: &dyn Fn(usize, &Node<'_>) -> bool| {
            let wanted = self
                .graph
                .nodes
                .iter()
                .enumerate()
                .filter(|(at, node)| is_wanted(*at, node));
            wanted
                .map(|(_, node)| node.name.clone())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect()
        };
        let has = |at, state| self.came_from.contains_key(&(at, state));
        let mut exits: Vec<_> = self.paths().collect();
        exits.sort_by(|a, b| (&a.party, a.is_declassified).cmp(&(&b.party, b.is_declassified)));
        let nodes = self.graph.nodes.iter().enumerate();
        let pages = nodes.filter_map(|(at, node)| match node.kind {
            Kind::Reply(route) if has(at, State::Labelled) => Some(route),
            _ => None,
        });
        SecrecyFlows {
            links: links::lower_addresses(self.graph.policy, self.tag, pages),
            tag: self.tag.to_string(),
            enters_at: names(&|at, _| self.entrances.binary_search(&at).is_ok()),
            held_by: names(&|at, node| {
                matches!(node.kind, Kind::Domain(..)) && has(at, State::Labelled)
            }),
            stored_in: names(&|at, node| {
                matches!(node.kind, Kind::Store(..))
                    && (has(at, State::Labelled) || has(at, State::Declassified))
            }),
            declassified_by: self
                .declassifiers
                .iter()
                .map(|name| (*name).to_owned())
                .collect(),
            exits,
        }
    }

    /// A reply that has the tag from its own request is shown with that, not with another route's.
    fn request_answered_at(&self, (at, state): Visit) -> Option<Visit> {
        let kind = |at: usize| self.graph.nodes.get(at).map(|node| node.kind);
        let (Some(Kind::Reply(route)), State::Labelled) = (kind(at), state) else {
            return None;
        };
        let is_own = |at: &&usize| matches!(kind(**at), Some(Kind::Request(own)) if std::ptr::eq(own, route));
        let request = self.entrances.iter().find(is_own);
        request
            .filter(|_| route.domain().is_some())
            .map(|at| (*at, state))
    }

    fn spread(&mut self) {
        while let Some(visit @ (at, state)) = self.pending.pop_front() {
            let Some(node) = self.graph.nodes.get(at) else {
                continue;
            };
            let mut releases = false;
            if let Kind::Domain(domain, group) = node.kind {
                let declassifies = state != State::Declassified
                    && self
                        .graph
                        .group(group)
                        .is_some_and(|group| group.declassify.may_hold(self.tag));
                releases = state == State::Labelled && domain.declassify_replies.may_hold(self.tag);
                self.declassifiers
                    .extend((declassifies || releases).then_some(node.name.as_str()));
                if self.excepted.contains(&domain.name) {
                    continue;
                }
                if declassifies {
                    self.arrive((at, State::Declassified), Some((visit, DECLASSIFIES)));
                }
                if state == State::Sealed && self.may_rise(node) {
                    self.arrive((at, State::Labelled), Some((visit, "opens it")));
                }
            }
            for &(to, edge) in &node.edges {
                match edge {
                    Edge::Replies if releases => {
                        self.arrive((to, State::Declassified), Some((visit, RELEASES)))
                    }
                    _ => self
                        .after(state, edge, node, to)
                        .into_iter()
                        .for_each(|state| {
                            self.arrive((to, state), Some((visit, action(edge, node))))
                        }),
                }
            }
        }
    }

    /// None if the tag stops the data.
    fn after(&self, state: State, edge: Edge, from: &Node<'_>, to: usize) -> Option<State> {
        let (to, has) = (self.graph.nodes.get(to)?, |tags: &Tags| {
            tags.may_hold(self.tag)
        });
        let passes = match (state, edge, to.kind) {
            (State::Declassified, ..) => edge != Edge::Accepted,
            (_, Edge::Passes, _) => return Some(State::Sealed),
            (State::Sealed, ..) => false,
            (_, Edge::Starts, Kind::Domain(domain, _)) => {
                domain.reuse != Reuse::Singleton || has(&domain.secrecy)
            }
            (_, Edge::Read | Edge::Replies, Kind::Domain(..)) => self.may_rise(to),
            (_, Edge::Admits | Edge::Accepted, Kind::Exit(accepts)) => {
                let (policy, Kind::Reply(route)) = (self.graph.policy, from.kind) else {
                    return accepts.is_some_and(has).then_some(state);
                };
                // What every client accepts goes to the widest kind that the route lets in.
                let is_common = has(&policy.settings.anonymous_accepts)
                    || policy.auth.as_ref().is_some_and(|auth| has(&auth.accepts));
                match to.name.as_str() {
                    "anonymous" => !route.needs_login && accepts.is_some_and(has),
                    "login" if route.needs_login => edge == Edge::Admits && is_common,
                    _ if edge == Edge::Admits && is_common => true,
                    _ => accepts.is_some_and(has),
                }
            }
            // The instance that answers a route has the tag only from that route, or by rising.
            (_, _, Kind::Reply(route)) => {
                (has(&route.secrecy) || self.may_rise(from))
                    && self.graph.policy.client_lists().any(has)
            }
            (_, _, Kind::Store(tags, _) | Kind::Exit(tags)) => tags.is_none_or(has),
            _ => true,
        };
        passes.then_some(state)
    }

    /// Whether `node` is a domain that can take the tag on by itself. A singleton does so through a handle,
    /// which takes both privileges.
    fn may_rise(&self, node: &Node<'_>) -> bool {
        let Kind::Domain(domain, group) = node.kind else {
            return false;
        };
        let is_cleared = |group: &Group| {
            group.clearance.may_hold(self.tag)
                && (domain.reuse != Reuse::Singleton
                    || !domain.spawns.is_empty()
                    || group.declassify.may_hold(self.tag))
        };
        domain.secrecy.may_hold(self.tag) || self.graph.group(group).is_some_and(is_cleared)
    }

    fn arrive(&mut self, visit: Visit, from: Option<(Visit, &'static str)>) {
        match (self.graph.nodes.get(visit.0).map(|node| node.kind), from) {
            (Some(Kind::Exit(_)), Some((last, action))) => self.exits.push((last, action, visit)),
            _ => {
                if let Entry::Vacant(unseen) = self.came_from.entry(visit) {
                    unseen.insert(from);
                    self.pending.push_back(visit);
                }
            }
        }
    }
}

fn action(edge: Edge, from: &Node<'_>) -> &'static str {
    match (edge, from.kind) {
        (Edge::Starts, Kind::Domain(..)) => "calls with it",
        (Edge::Spawns, _) => "starts a child with it",
        (Edge::Replies, _) => "replies with it",
        (Edge::Passes, _) => "passes it on",
        (Edge::Write, Kind::Domain(..)) => "sends or writes it",
        (_, Kind::Store(..)) => "holds it",
        _ => "carries it",
    }
}
