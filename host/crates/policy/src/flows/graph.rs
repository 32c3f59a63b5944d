//! A policy as a graph: every way that data can move if no label is in the way.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::groups::{self, Group};
use super::report::Step;
use crate::description::Browser;
use crate::policy::Policy;
use crate::problem::Location;
use crate::syntax::template::{TagTemplate, Tags};
use crate::tables::{AuthKind, Domain, FileLabels, Mcp, Mount, Route};

pub(super) struct Graph<'a> {
    pub(super) policy: &'a Policy,
    pub(super) nodes: Vec<Node<'a>>,
    groups: Vec<Group>,
    indices: HashMap<String, usize>,
}

pub(super) struct Node<'a> {
    /// As an assertion names it: `network.weather`.
    pub(super) name: String,
    pub(super) detail: String,
    line: Option<usize>,
    pub(super) kind: Kind<'a>,
    pub(super) edges: Vec<(usize, Edge)>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    /// A domain, and the index of its group.
    Domain(&'a Domain, usize),
    /// The requests of a route, and of its pages if those are confined. Its replies are a node of their own, since they do not lead back in.
    Request(&'a Route),
    Reply(&'a Route),
    /// A mount, bucket or database, with its data's secrecy and integrity. None stands for any.
    Store(Option<&'a Tags>, Option<&'a Tags>),
    Mailbox,
    /// A peer's answers, a function's results, or the runs of a schedule.
    Answers(&'a Tags, &'a Tags),
    /// An exit, with the tags that it accepts. None stands for any tag that gets as far.
    Exit(Option<&'a Tags>),
    /// The calls of the embedding program, which may have any label.
    Program,
    /// An agent's conversation.
    Agent(&'a Mcp),
    /// What owners download of their data.
    Export,
}

/// How data moves from one node to the next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    /// The receiver starts at the sender's label.
    Starts,
    Spawns,
    /// The receiver has to rise.
    Read,
    Write,
    /// To a caller or a client, so `declassify_replies` applies.
    Replies,
    /// Within a group, where data can pass sealed.
    Passes,
    /// To clients that are let in without the tag.
    Admits,
    /// To clients that are let in if they accept the tag.
    Accepted,
    /// To an exit, and with a tag only if its owner agrees.
    Agreed,
    /// From a page to a lower route, or from an agent to a tool, without the tags that their owner releases.
    Released,
}

impl Node<'_> {
    /// The domains that this node's requests, calls or children start.
    pub(super) fn started(&self) -> impl Iterator<Item = usize> {
        let starts = |(_, edge): &&(usize, Edge)| matches!(edge, Edge::Starts | Edge::Spawns);
        self.edges.iter().filter(starts).map(|(to, _)| *to)
    }
}

impl<'a> Graph<'a> {
    pub(super) fn of(policy: &'a Policy) -> Self {
        let (groups, indices) = groups::of(policy);
        let mut graph = Self {
            policy,
            nodes: Vec::new(),
            groups,
            indices: HashMap::new(),
        };
        for (domain, group) in policy.domains.iter().zip(indices) {
            graph.table(&domain.location, Kind::Domain(domain, group));
        }
        for (at, domain) in policy.domains.iter().enumerate() {
            graph.add_calls_and_messages(at, domain);
            graph.add_stores(at, domain);
            graph.add_exits(at, domain);
        }
        for route in &policy.routes {
            graph.add_route(route);
        }
        let confined = |route: &&Route| route.browser == Browser::Confined;
        for page in policy.routes.iter().filter(confined) {
            graph.add_requests_of(page);
        }
        for schedule in &policy.schedules {
            let (domain, family) = (&schedule.domain.location, schedule.family.as_ref());
            if let Some((at, family)) = graph.find(domain.path()).zip(family) {
                let name = format!("schedule of {} for {family}", domain.path());
                let kind = Kind::Answers(&schedule.secrecy, &schedule.integrity);
                let runs = graph.node(&name, "", schedule.location.line, kind);
                graph.edge(runs, at, Edge::Starts);
            }
        }
        graph.add_owners();
        policy.mcp.iter().for_each(|mcp| graph.add_agent(mcp));
        let granted =
            |mount: &'a Arc<Mount>| Some((graph.find(mount.location.path())?, &mount.host));
        let mounts: Vec<_> = policy.mounts.iter().filter_map(granted).collect();
        for &(a, outer) in &mounts {
            for &(b, inner) in &mounts {
                if a != b && outer.may_hold(inner) {
                    graph.both_ways(a, b, Edge::Write, Edge::Write);
                }
            }
        }
        graph
    }

    pub(super) fn kind(&self, at: usize) -> Option<Kind<'a>> {
        self.nodes.get(at).map(|node| node.kind)
    }

    /// The index of each node that `is_wanted`.
    pub(super) fn select(&self, is_wanted: impl Fn(usize, &Node<'a>) -> bool) -> Vec<usize> {
        let nodes = self.nodes.iter().enumerate();
        let wanted = nodes.filter(|(at, node)| is_wanted(*at, node));
        wanted.map(|(at, _)| at).collect()
    }

    /// The names of these nodes, sorted and each once.
    pub(super) fn names(&self, nodes: &[usize]) -> Vec<String> {
        let nodes = nodes.iter().filter_map(|at| self.nodes.get(*at));
        let names: BTreeSet<_> = nodes.map(|node| &node.name).collect();
        names.into_iter().cloned().collect()
    }

    pub(super) fn group(&self, index: usize) -> Option<&Group> {
        self.groups.get(index)
    }

    pub(super) fn step(&self, at: usize, action: &'static str) -> Option<Step> {
        self.nodes.get(at).map(|node| Step {
            at: node.name.clone(),
            line: node.line,
            action,
        })
    }

    /// The names of the tags and families that the policy uses as integrity.
    pub(super) fn integrity_names(&self) -> HashSet<&'a Arc<str>> {
        let policy = self.policy;
        let tools = policy.mcp.iter().flat_map(|mcp| &mcp.tools);
        let required = (policy.networks.iter().map(|network| &network.requires))
            .chain(policy.functions.iter().map(|function| &function.requires))
            .chain(tools.flat_map(|tool| tool.integrity_lists()));
        tag_names(
            required
                .map(Some)
                .chain(self.nodes.iter().flat_map(|node| match node.kind {
                    Kind::Agent(mcp) => [Some(&mcp.integrity), None, None],
                    Kind::Domain(domain, _) => [
                        domain.integrity.as_ref(),
                        Some(&domain.endorse),
                        Some(&domain.endorse_inputs),
                    ],
                    Kind::Request(route) => [Some(&route.integrity), None, None],
                    Kind::Store(_, integrity) => [integrity, None, None],
                    Kind::Answers(_, integrity) => [Some(integrity), None, None],
                    _ => [None; 3],
                })),
        )
    }

    pub(super) fn secrecy_names(&self) -> HashSet<&'a Arc<str>> {
        tag_names(self.nodes.iter().flat_map(|node| match node.kind {
            Kind::Domain(domain, _) => [Some(&domain.secrecy), Some(&domain.clearance)],
            Kind::Request(route) => [Some(&route.secrecy), None],
            Kind::Store(secrecy, _) | Kind::Exit(secrecy) => [secrecy, None],
            Kind::Answers(secrecy, _) => [Some(secrecy), None],
            _ => [None; 2],
        }))
    }

    fn add_calls_and_messages(&mut self, at: usize, domain: &'a Domain) {
        for callee in &domain.calls {
            if let Some(callee) = self.find(&format!("domain.{}", callee.name)) {
                self.both_ways(at, callee, Edge::Starts, Edge::Replies);
            }
        }
        for child in &domain.spawns {
            if let Some(child) = self.find(&format!("domain.{}", child.name)) {
                self.edge(at, child, Edge::Spawns);
                self.both_ways(at, child, Edge::Passes, Edge::Passes);
            }
        }
        for mailbox in domain.mailboxes() {
            let mailbox = self.table(&mailbox.location, Kind::Mailbox);
            self.both_ways(at, mailbox, Edge::Passes, Edge::Passes);
        }
    }

    fn add_stores(&mut self, at: usize, domain: &'a Domain) {
        let mut add = |location: &Location, secrecy, integrity, is_writable| {
            let store = self.table(location, Kind::Store(secrecy, integrity));
            self.edge(store, at, Edge::Read);
            if is_writable {
                self.edge(at, store, Edge::Write);
            }
        };
        for mount in &domain.mounts {
            let secrecy = Some(&mount.secrecy).filter(|_| mount.files != FileLabels::Stored);
            add(
                &mount.location,
                secrecy,
                Some(&mount.integrity),
                mount.writable,
            );
        }
        for bucket in &domain.buckets {
            let secrecy = bucket.secrecy.as_ref();
            let integrity = secrecy.and(Some(&bucket.integrity));
            add(&bucket.location, secrecy, integrity, bucket.writable);
        }
        for database in &domain.databases {
            add(&database.location, None, None, true);
        }
    }

    fn add_exits(&mut self, at: usize, domain: &'a Domain) {
        let mut add_peer = |location: &Location, detail: &str, accepts, answers, sent| {
            let exit = self.node(
                location.path(),
                detail,
                location.line,
                Kind::Exit(Some(accepts)),
            );
            let name = format!("answers of {}", location.path());
            let answers = self.node(&name, detail, location.line, answers);
            self.edge(at, exit, sent);
            self.edge(answers, at, Edge::Read);
        };
        for network in &domain.networks {
            let answers = Kind::Answers(&network.response_secrecy, &network.response_integrity);
            add_peer(
                &network.location,
                &network.peers().join(", "),
                &network.accepts,
                answers,
                (network.consent.as_ref()).map_or(Edge::Write, |_| Edge::Agreed),
            );
        }
        for function in &domain.functions {
            let results = Kind::Answers(&function.response_secrecy, &function.response_integrity);
            add_peer(
                &function.location,
                "",
                &function.accepts,
                results,
                Edge::Write,
            );
        }
        let policy = self.policy;
        let shown = Kind::Exit(Some(&policy.settings.terminal_accepts));
        let terminal = self.table(&policy.settings.terminal, shown);
        self.edge(at, terminal, Edge::Write);
        let login = policy.auth.as_ref().map(|auth| &auth.kind);
        let has_embedded_login = matches!(login, Some(AuthKind::Embedded));
        if has_embedded_login || !policy.functions.is_empty() || policy.source().file.is_none() {
            let calls = self.node("calls of the program", "", None, Kind::Program);
            let program = self.node("program", "", None, Kind::Exit(None));
            self.edge(calls, at, Edge::Starts);
            self.edge(at, program, Edge::Replies);
        }
    }

    fn add_route(&mut self, route: &'a Route) {
        let (title, line) = (name_of(route), route.location.line);
        let request = self.node(&title, "", line, Kind::Request(route));
        let reply = self.node(&format!("replies of {title}"), "", line, Kind::Reply(route));
        match route
            .domain()
            .and_then(|own| self.find(own.location.path()))
        {
            Some(domain) if route.one_way => return self.edge(request, domain, Edge::Starts),
            Some(domain) => {
                self.edge(request, domain, Edge::Starts);
                self.edge(domain, reply, Edge::Replies);
                if !route.browser.is_trusted() {
                    let cookies = self.node("cookies", "", None, Kind::Store(None, None));
                    self.both_ways(domain, cookies, Edge::Write, Edge::Read);
                }
            }
            None => self.edge(request, reply, Edge::Write),
        }
        self.add_clients(reply, route);
        self.add_unconfined_pages(reply, route);
        for origin in &route.origins {
            let (location, url) = (&origin.location, origin.url.as_deref().unwrap_or("*"));
            let exit = Kind::Exit(Some(&origin.accepts));
            let site = self.node(location.path(), url, location.line, exit);
            self.edge(reply, site, Edge::Write);
        }
    }

    /// A confined page carries its label to each route of its origin, and takes in each answer.
    fn add_requests_of(&mut self, page: &'a Route) {
        let Some(at) = self.find(&name_of(page)) else {
            return;
        };
        let storage = self.node("storage of pages", "", None, Kind::Store(None, None));
        self.both_ways(at, storage, Edge::Write, Edge::Read);
        let policy = self.policy;
        for route in (policy.routes.iter()).filter(|route| route.shares_origin_with(page)) {
            let domain = (route.domain()).and_then(|own| self.find(own.location.path()));
            let (Some(domain), Some(request)) = (domain, self.find(&name_of(route))) else {
                continue;
            };
            if route.one_way {
                self.edge(at, request, Edge::Starts);
                continue;
            }
            let cookies = self.node("cookies", "", None, Kind::Store(None, None));
            self.both_ways(domain, cookies, Edge::Write, Edge::Read);
            self.both_ways(at, domain, Edge::Starts, Edge::Replies);
        }
    }

    /// The widest kind of client that the route lets in stands for those within it.
    fn add_clients(&mut self, reply: usize, route: &'a Route) {
        let policy = self.policy;
        let mut add = |name: &str, location: &Location, accepts, is_admitted| {
            let client = self.node(name, "", location.line, Kind::Exit(Some(accepts)));
            match is_admitted {
                true => self.edge(reply, client, Edge::Admits),
                false => self.edge(reply, client, Edge::Accepted),
            }
        };
        let (server, anonymous) = (&policy.settings.server, &policy.settings.anonymous_accepts);
        add("anonymous", server, anonymous, !route.needs_login);
        let Some(auth) = &policy.auth else {
            return;
        };
        let needs_role: Vec<_> = (route.secrecy.iter().map(|(tag, _)| tag))
            .filter(|tag| !auth.accepts.may_cover(tag) && !anonymous.may_cover(tag))
            .filter(|tag| !policy.shares.iter().any(|share| share.tags.may_cover(tag)))
            .collect();
        let takes_any_login = route.needs_login && route.roles.is_empty() && needs_role.is_empty();
        add("login", &auth.location, &auth.accepts, takes_any_login);
        for role in &policy.roles {
            let fits = match route.roles.is_empty() {
                true => needs_role.iter().any(|tag| role.accepts.may_cover(tag)),
                false => route.roles.iter().any(|own| own.name == role.name),
            };
            let name = role.location.path();
            add(
                name,
                &role.location,
                &role.accepts,
                route.needs_login && fits,
            );
        }
    }

    /// A page that the host trusts can read each reply of its origin, and send it anywhere.
    fn add_unconfined_pages(&mut self, reply: usize, route: &'a Route) {
        let policy = self.policy;
        if policy.client_lists().all(Tags::is_empty) {
            return;
        }
        for other in &policy.routes {
            if other.browser.is_trusted() && other.shares_origin_with(route) {
                let name = other.title().replace("[[route]]", "browser");
                let mode = format!("{:?}", other.browser).to_lowercase();
                let page = self.node(&name, &mode, other.location.line, Kind::Exit(None));
                self.edge(reply, page, Edge::Write);
            }
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.indices.get(name).copied()
    }

    pub(super) fn table(&mut self, location: &Location, kind: Kind<'a>) -> usize {
        self.node(location.path(), "", location.line, kind)
    }

    /// Adds a node, unless there is one of that name.
    pub(super) fn node(
        &mut self,
        name: &str,
        detail: &str,
        line: Option<usize>,
        kind: Kind<'a>,
    ) -> usize {
        *self.indices.entry(name.to_owned()).or_insert_with(|| {
            self.nodes.push(Node {
                name: name.to_owned(),
                detail: detail.to_owned(),
                line,
                kind,
                edges: Vec::new(),
            });
            self.nodes.len() - 1
        })
    }

    fn both_ways(&mut self, a: usize, b: usize, there: Edge, back: Edge) {
        self.edge(a, b, there);
        self.edge(b, a, back);
    }

    pub(super) fn edge(&mut self, from: usize, to: usize, edge: Edge) {
        if let Some(node) = self.nodes.get_mut(from) {
            node.edges.push((to, edge));
        }
    }
}

pub(super) fn name_of(route: &Route) -> String {
    route.title().replace("[[route]]", "route")
}

fn tag_names<'a>(lists: impl Iterator<Item = Option<&'a Tags>>) -> HashSet<&'a Arc<str>> {
    let name = |(tag, _): &'a (TagTemplate, _)| match tag {
        TagTemplate::Everything => None,
        TagTemplate::Fixed(tag) => Some(tag.name()),
        TagTemplate::Filled(family, _) => Some(family),
    };
    let tags = lists.flatten().flat_map(Tags::iter);
    tags.filter_map(name).collect()
}
