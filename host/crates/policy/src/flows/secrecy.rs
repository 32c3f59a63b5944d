//! Following one secrecy tag through the graph.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use difc_label::Tag;

use super::graph::{Edge, Graph, Kind, Node};
use super::groups::Group;
use super::links;
use super::report::{
    DECLASSIFIES, FlowPath, OWNER_AGREES, OWNER_ALLOWS, OWNER_RELEASES, RELEASES, SecrecyFlows,
};
use crate::description::Reuse;
use crate::syntax::template::Tags;
use crate::tables::OWNER;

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
/// The visit before an exit, what is done with the data there, and the exit.
type LastStep = (Visit, &'static str, Visit);

pub(super) struct Search<'a> {
    graph: &'a Graph<'a>,
    tag: &'a Tag,
    /// Domains through which the search does not follow the data.
    excepted: &'a [String],
    /// For each visit, the one before it, and what was done with the data there.
    came_from: HashMap<Visit, Option<(Visit, &'static str)>>,
    pending: VecDeque<Visit>,
    exits: Vec<LastStep>,
    entrances: Vec<usize>,
    declassifiers: Vec<usize>,
    /// Whether an owner can release it with a form.
    is_released: bool,
}

impl<'a> Search<'a> {
    pub(super) fn run(graph: &'a Graph<'a>, tag: &'a Tag, excepted: &'a [String]) -> Self {
        let entrances = graph.select(|_, node| match node.kind {
            Kind::Request(route) => route.secrecy.may_hold(tag),
            Kind::Store(Some(secrecy), _) | Kind::Answers(secrecy, _) => secrecy.may_hold(tag),
            Kind::Store(None, _) => node.name.starts_with("mount."),
            Kind::Domain(domain, _) => domain.secrecy.may_hold(tag),
            Kind::Agent(mcp) => mcp.secrecy.may_hold(tag),
            Kind::Program => true,
            _ => false,
        });
        let mut search = Self {
            graph,
            tag,
            excepted,
            came_from: HashMap::new(),
            pending: VecDeque::new(),
            exits: Vec::new(),
            entrances: entrances.clone(),
            declassifiers: Vec::new(),
            is_released: false,
        };
        for at in entrances {
            search.arrive((at, State::Labelled), None);
        }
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
        self.exits.iter().filter_map(|exit| self.path(*exit))
    }

    pub(super) fn report(&self) -> SecrecyFlows {
        let graph = self.graph;
        let has = |at, state| self.came_from.contains_key(&(at, state));
        let labelled = graph.select(|at, _| has(at, State::Labelled));
        let pages = labelled.iter().filter_map(|at| match graph.kind(*at)? {
            Kind::Reply(route) => Some(route),
            _ => None,
        });
        let holders = graph
            .select(|at, node| matches!(node.kind, Kind::Domain(..)) && has(at, State::Labelled));
        let stores = graph.select(|at, node| {
            matches!(node.kind, Kind::Store(..))
                && (has(at, State::Labelled) || has(at, State::Declassified))
        });
        let mut exits: Vec<_> = self.paths().collect();
        exits.sort_by(|a, b| (&a.party, a.is_declassified).cmp(&(&b.party, b.is_declassified)));
        let mut declassified_by = graph.names(&self.declassifiers);
        declassified_by.extend(self.is_released.then(|| OWNER.to_owned()));
        SecrecyFlows {
            links: links::lower_addresses(graph.policy, self.tag, pages),
            tag: self.tag.to_string(),
            enters_at: graph.names(&self.entrances),
            held_by: graph.names(&holders),
            stored_in: graph.names(&stores),
            declassified_by,
            exits,
        }
    }

    /// Walks back from an exit to where the data entered.
    fn path(&self, (last, action, (exit, state)): LastStep) -> Option<FlowPath> {
        let mut steps = vec![self.graph.step(exit, "is an exit")?];
        let (mut earlier, mut own_request) = (Some((last, action)), None);
        while let Some((visit, action)) = earlier {
            let step = self.graph.step(visit.0, action)?;
            // A domain that declassifies is one step, not two.
            match steps.last_mut().filter(|later| later.at == step.at) {
                Some(later) if action == DECLASSIFIES => later.action = action,
                Some(_) => {}
                None => steps.push(step),
            }
            earlier = match own_request {
                Some(request) => Some((request, "carries it")),
                None => *self.came_from.get(&visit)?,
            };
            own_request = self.request_answered_at(visit);
        }
        steps.reverse();
        let node = self.graph.nodes.get(exit)?;
        let mut detail = node.detail.clone();
        if let (Kind::Exit(Some(accepts)), State::Labelled) = (node.kind, state)
            && accepts.may_hold(self.tag)
        {
            let accepted: Vec<_> = accepts.holding(self.tag).collect();
            let gap = if detail.is_empty() { "" } else { "; " };
            detail = format!("{detail}{gap}accepts {}", accepted.join(", "));
        }
        Some(FlowPath {
            party: node.name.clone(),
            detail,
            is_declassified: state == State::Declassified,
            steps,
        })
    }

    /// A reply that has the tag from its own request is shown with that, not with another route's.
    fn request_answered_at(&self, (at, state): Visit) -> Option<Visit> {
        let (Some(Kind::Reply(route)), State::Labelled) = (self.graph.kind(at), state) else {
            return None;
        };
        let is_own = |at: &&usize| match self.graph.kind(**at) {
            Some(Kind::Request(own)) => std::ptr::eq(own, route) && route.domain().is_some(),
            _ => false,
        };
        self.entrances.iter().find(is_own).map(|at| (*at, state))
    }

    fn spread(&mut self) {
        while let Some(visit @ (at, state)) = self.pending.pop_front() {
            let Some(node) = self.graph.nodes.get(at) else {
                continue;
            };
            let mut releases = false;
            if let Kind::Domain(domain, group) = node.kind {
                let may_drop = |group: &Group| group.declassify.may_hold(self.tag);
                let declassifies =
                    state != State::Declassified && self.graph.group(group).is_some_and(may_drop);
                releases = state == State::Labelled && domain.declassify_replies.may_hold(self.tag);
                if declassifies || releases {
                    self.declassifiers.push(at);
                }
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
                if let (Edge::Released, Kind::Agent(_)) = (edge, node.kind) {
                    self.allow_call(visit, to);
                } else if edge == Edge::Released {
                    self.release(visit, to);
                } else if edge == Edge::Replies && releases {
                    self.arrive((to, State::Declassified), Some((visit, RELEASES)));
                } else if let Some(state) = self.after(state, edge, node, to) {
                    self.arrive((to, state), Some((visit, action(edge, node, state))));
                }
            }
        }
    }

    /// The form of the page at `visit` goes to the route at `to`.
    fn release(&mut self, visit: Visit, to: usize) {
        if visit.1 == State::Declassified || (visit.1 == State::Labelled && self.owner_may_agree())
        {
            self.is_released |= visit.1 == State::Labelled;
            self.arrive((to, State::Declassified), Some((visit, OWNER_RELEASES)));
        }
    }

    /// With no login, an agent's one user owns all that it holds.
    fn allow_call(&mut self, visit: Visit, to: usize) {
        let owns_all = self.graph.policy.auth.is_none() && !self.excepts_owner();
        if visit.1 == State::Labelled && (owns_all || self.owner_may_agree()) {
            self.is_released = true;
            self.arrive((to, State::Declassified), Some((visit, OWNER_ALLOWS)));
        }
    }

    fn owner_may_agree(&self) -> bool {
        self.graph.policy.may_be_owned(self.tag) && !self.excepts_owner()
    }

    fn excepts_owner(&self) -> bool {
        self.excepted.iter().any(|name| name == OWNER)
    }

    /// None if the tag stops the data.
    fn after(&self, state: State, edge: Edge, from: &Node<'_>, to: usize) -> Option<State> {
        let to = self.graph.nodes.get(to)?;
        let has = |tags: &Tags| tags.may_hold(self.tag);
        let passes = match (state, edge, to.kind) {
            (State::Declassified, ..) => edge != Edge::Accepted,
            (_, Edge::Passes, _) => return Some(State::Sealed),
            (State::Sealed, ..) => false,
            (_, Edge::Agreed, Kind::Exit(accepts)) => {
                // An export has what is stored under an owned tag, with any others that its owner accepts.
                let may_agree = match from.kind {
                    Kind::Export => !self.excepts_owner(),
                    _ => self.owner_may_agree(),
                };
                may_agree && accepts.is_some_and(has)
            }
            (_, _, Kind::Agent(mcp)) => has(&mcp.accepts),
            (_, Edge::Starts, Kind::Domain(domain, _)) => {
                domain.reuse != Reuse::Singleton || has(&domain.secrecy)
            }
            (_, Edge::Read | Edge::Replies, Kind::Domain(..)) => self.may_rise(to),
            (_, Edge::Read | Edge::Replies, Kind::Request(page)) => {
                has(&page.secrecy) || page.domain().is_some_and(|own| has(&own.secrecy))
            }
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
        if let (Some(Kind::Exit(_)), Some((last, action))) = (self.graph.kind(visit.0), from) {
            self.exits.push((last, action, visit));
        } else if let Entry::Vacant(unseen) = self.came_from.entry(visit) {
            unseen.insert(from);
            self.pending.push_back(visit);
        }
    }
}

fn action(edge: Edge, from: &Node<'_>, state: State) -> &'static str {
    match (edge, from.kind) {
        (Edge::Agreed, _) if state == State::Labelled => OWNER_AGREES,
        (Edge::Starts, Kind::Domain(..) | Kind::Agent(_)) => "calls with it",
        (Edge::Spawns, _) => "starts a child with it",
        (Edge::Replies, _) => "replies with it",
        (Edge::Passes, _) => "passes it on",
        (Edge::Write | Edge::Agreed, Kind::Domain(..)) => "sends or writes it",
        (_, Kind::Store(..)) => "holds it",
        _ => "carries it",
    }
}
