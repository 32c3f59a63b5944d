//! A policy as a graph: every way that data can move if no label is in the way.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::groups::{self, Group};
use super::report::Step;
use crate::description::Browser;
use crate::policy::Policy;
use crate::problem::Site;
use crate::syntax::template::{TagTemplate, Tags};
use crate::tables::auth::AuthKind;
use crate::tables::domain::Domain;
use crate::tables::mount::FileLabels;
use crate::tables::route::Route;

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
    /// The requests of a route. Its replies are a node of their own, since they do not lead back in.
    Request(&'a Route),
    Reply(&'a Route),
    /// A mount, bucket or database, with its data's secrecy and integrity. None stands for any.
    Store(Option<&'a Tags>, Option<&'a Tags>),
    Mailbox,
    /// A peer's answers, or a function's results.
    Answers(&'a Tags, &'a Tags),
    /// An exit, with the tags that it accepts. None stands for any tag that gets as far.
    Exit(Option<&'a Tags>),
    /// The calls of the embedding program, which may have any label.
    Program,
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
            graph.node(&domain.site, Kind::Domain(domain, group));
        }
        for (at, domain) in policy.domains.iter().enumerate() {
            graph.add_calls_and_messages(at, domain);
            graph.add_stores(at, domain);
            graph.add_exits(at, domain);
        }
        policy
            .routes
            .iter()
            .for_each(|route| graph.add_route(route));
        for (outer, inner) in policy
            .mounts
            .iter()
            .flat_map(|outer| policy.mounts.iter().map(move |inner| (outer, inner)))
        {
            let [Some(&a), Some(&b)] =
                [outer, inner].map(|mount| graph.indices.get(mount.site.path()))
            else {
                continue;
            };
            if a != b && outer.host.may_hold(&inner.host) {
                graph.both_ways(a, b, Edge::Write, Edge::Write);
            }
        }
        graph
    }

    pub(super) fn group(&self, number: usize) -> Option<&Group> {
        self.groups.get(number)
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
        names(self.nodes.iter().flat_map(|node| match node.kind {
            Kind::Domain(domain, _) => [
                domain.integrity.as_ref(),
                Some(&domain.endorse),
                Some(&domain.endorse_inputs),
            ],
            Kind::Request(route) => [Some(&route.integrity), None, None],
            Kind::Store(_, integrity) => [integrity, None, None],
            Kind::Answers(_, integrity) => [Some(integrity), None, None],
            _ => [None; 3],
        }))
    }

    pub(super) fn secrecy_names(&self) -> HashSet<&'a Arc<str>> {
        names(self.nodes.iter().flat_map(|node| match node.kind {
            Kind::Domain(domain, _) => [Some(&domain.secrecy), Some(&domain.clearance)],
            Kind::Request(route) => [Some(&route.secrecy), None],
            Kind::Store(secrecy, _) | Kind::Exit(secrecy) => [secrecy, None],
            Kind::Answers(secrecy, _) => [Some(secrecy), None],
            _ => [None; 2],
        }))
    }

    fn add_calls_and_messages(&mut self, at: usize, domain: &'a Domain) {
        let find = |graph: &Self, name: &str| graph.indices.get(&format!("domain.{name}")).copied();
        for callee in domain
            .calls
            .iter()
            .filter_map(|callee| find(self, &callee.name))
            .collect::<Vec<_>>()
        {
            self.both_ways(at, callee, Edge::Starts, Edge::Replies);
        }
        for child in domain
            .spawns
            .iter()
            .filter_map(|child| find(self, &child.name))
            .collect::<Vec<_>>()
        {
            self.edge(at, child, Edge::Spawns);
            self.both_ways(at, child, Edge::Passes, Edge::Passes);
        }
        for mailbox in domain.mailboxes() {
            let mailbox = self.node(&mailbox.site, Kind::Mailbox);
            self.both_ways(at, mailbox, Edge::Passes, Edge::Passes);
        }
    }

    fn add_stores(&mut self, at: usize, domain: &'a Domain) {
        let mounts = domain.mounts.iter().map(|mount| {
            let secrecy = Some(&mount.secrecy).filter(|_| mount.files != FileLabels::Stored);
            (
                &mount.site,
                Kind::Store(secrecy, Some(&mount.integrity)),
                mount.writable,
            )
        });
        let buckets = domain.buckets.iter().map(|bucket| {
            (
                &bucket.site,
                Kind::Store(
                    bucket.secrecy.as_ref(),
                    bucket.secrecy.as_ref().and(Some(&bucket.integrity)),
                ),
                bucket.writable,
            )
        });
        let databases = domain
            .databases
            .iter()
            .map(|database| (&database.site, Kind::Store(None, None), true));
        for (site, kind, is_writable) in mounts.chain(buckets).chain(databases) {
            let store = self.node(site, kind);
            self.edge(store, at, Edge::Read);
            if is_writable {
                self.edge(at, store, Edge::Write);
            }
        }
    }

    fn add_exits(&mut self, at: usize, domain: &'a Domain) {
        let policy = self.policy;
        let networks = domain.networks.iter().map(|network| {
            let listening = network
                .listen
                .iter()
                .map(|(_, address)| format!("listening on {address}"));
            let urls: Vec<_> = network
                .origins
                .iter()
                .map(ToString::to_string)
                .chain(network.sockets.iter().map(ToString::to_string))
                .chain(listening)
                .collect();
            (
                &network.site,
                urls.join(", "),
                [
                    &network.accepts,
                    &network.response_secrecy,
                    &network.response_integrity,
                ],
            )
        });
        let functions = domain.functions.iter().map(|function| {
            (
                &function.site,
                String::new(),
                [
                    &function.accepts,
                    &function.response_secrecy,
                    &function.response_integrity,
                ],
            )
        });
        for (site, detail, [accepts, secrecy, integrity]) in networks.chain(functions) {
            let exit = self.named(
                site.path().to_owned(),
                detail.clone(),
                site.line,
                Kind::Exit(Some(accepts)),
            );
            let answers = self.named(
                format!("answers of {}", site.path()),
                detail,
                site.line,
                Kind::Answers(secrecy, integrity),
            );
            self.edge(at, exit, Edge::Write);
            self.edge(answers, at, Edge::Read);
        }
        let terminal = self.node(
            &policy.settings.terminal,
            Kind::Exit(Some(&policy.settings.terminal_accepts)),
        );
        self.edge(at, terminal, Edge::Write);
        let has_embedded_login = matches!(
            policy.auth.as_ref().map(|auth| &auth.kind),
            Some(AuthKind::Embedded)
        );
        if has_embedded_login || !policy.functions.is_empty() || policy.is_built_in_code() {
            let calls = self.named(
                "calls of the program".to_owned(),
                String::new(),
                None,
                Kind::Program,
            );
            let program = self.named("program".to_owned(), String::new(), None, Kind::Exit(None));
            self.edge(calls, at, Edge::Starts);
            self.edge(at, program, Edge::Replies);
        }
    }

    fn add_route(&mut self, route: &'a Route) {
        let title = route.title().replace("[[route]]", "route");
        let request = self.named(
            title.clone(),
            String::new(),
            route.site.line,
            Kind::Request(route),
        );
        let reply = self.named(
            format!("replies of {title}"),
            String::new(),
            route.site.line,
            Kind::Reply(route),
        );
        match route
            .domain()
            .and_then(|domain| self.indices.get(domain.site.path()).copied())
        {
            Some(domain) if route.one_way => return self.edge(request, domain, Edge::Starts),
            Some(domain) => {
                self.edge(request, domain, Edge::Starts);
                self.edge(domain, reply, Edge::Replies);
                if route.browser == Browser::Strict {
                    let cookies = self.named(
                        "cookies".to_owned(),
                        String::new(),
                        None,
                        Kind::Store(None, None),
                    );
                    self.both_ways(domain, cookies, Edge::Write, Edge::Read);
                }
            }
            None => self.edge(request, reply, Edge::Write),
        }
        self.add_clients(reply, route);
    }

    fn add_clients(&mut self, reply: usize, route: &'a Route) {
        let (policy, settings) = (self.policy, &self.policy.settings);
        let anonymous = (
            "anonymous".to_owned(),
            &settings.server,
            &settings.anonymous_accepts,
        );
        let login = policy
            .auth
            .iter()
            .map(|auth| ("login".to_owned(), &auth.site, &auth.accepts));
        let roles = policy
            .roles
            .iter()
            .map(|role| (format!("role.{}", role.name), &role.site, &role.accepts));
        let is_accepted = |tag: &TagTemplate| {
            policy
                .auth
                .iter()
                .map(|auth| &auth.accepts)
                .chain([anonymous.2])
                .any(|accepts| accepts.may_cover(tag))
        };
        let needed: Vec<_> = route
            .secrecy
            .iter()
            .map(|(tag, _)| tag)
            .filter(|tag| !is_accepted(tag))
            .collect();
        for (name, site, accepts) in [anonymous.clone()].into_iter().chain(login).chain(roles) {
            // The widest kind of client that is let in stands for those within it.
            let is_admitted = match name.strip_prefix("role.") {
                _ if !route.needs_login => name == "anonymous",
                Some(role) if !route.roles.is_empty() => {
                    route.roles.iter().any(|own| own.name == role)
                }
                Some(_) => needed.iter().any(|tag| accepts.may_cover(tag)),
                None => name == "login" && route.roles.is_empty() && needed.is_empty(),
            };
            let client = self.named(name, String::new(), site.line, Kind::Exit(Some(accepts)));
            self.edge(
                reply,
                client,
                if is_admitted {
                    Edge::Admits
                } else {
                    Edge::Accepted
                },
            );
        }
        for loose in policy
            .routes
            .iter()
            .filter(|other| other.browser != Browser::Strict && other.shares_origin_with(route))
            .filter(|_| policy.has_accepting_clients())
        {
            let page = self.named(
                format!("browser {}", loose.title().replace("[[route]] ", "")),
                format!("{:?}", loose.browser).to_lowercase(),
                loose.site.line,
                Kind::Exit(None),
            );
            self.edge(reply, page, Edge::Write);
        }
    }

    fn node(&mut self, site: &Site, kind: Kind<'a>) -> usize {
        self.named(site.path().to_owned(), String::new(), site.line, kind)
    }

    fn named(
        &mut self,
        name: String,
        detail: String,
        line: Option<usize>,
        kind: Kind<'a>,
    ) -> usize {
        *self.indices.entry(name).or_insert_with_key(|name| {
            self.nodes.push(Node {
                name: name.clone(),
                detail,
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

    fn edge(&mut self, from: usize, to: usize, edge: Edge) {
        self.nodes
            .get_mut(from)
            .into_iter()
            .for_each(|node| node.edges.push((to, edge)));
    }
}

fn names<'a>(lists: impl Iterator<Item = Option<&'a Tags>>) -> HashSet<&'a Arc<str>> {
    let name = |(tag, _): &'a (TagTemplate, _)| match tag {
        TagTemplate::Everything => None,
        TagTemplate::Fixed(tag) => Some(tag.name()),
        TagTemplate::Filled(family, _) => Some(family),
    };
    lists
        .flatten()
        .flat_map(Tags::iter)
        .filter_map(name)
        .collect()
}
