//! What a policy may say but probably does not mean.

use std::collections::HashSet;
use std::sync::Arc;

use crate::description::Reuse;
use crate::policy::Policy;
use crate::problem::{Location, Problem};
use crate::syntax::template::{TagTemplate, Tags};
use crate::tables::{Domain, Route};

impl Policy {
    /// What is allowed but probably not meant, each as a message with its line.
    pub fn warnings(&self) -> Vec<String> {
        let problems = find_all(self);
        problems.iter().map(|found| self.warning(found)).collect()
    }

    #[doc(hidden)]
    pub fn warnings_about_tools(&self) -> Vec<String> {
        let problems = self.mcp.iter().flat_map(|mcp| super::agents::warnings(mcp));
        problems.map(|found| self.warning(&found)).collect()
    }
}

fn find_all(policy: &Policy) -> Vec<Problem> {
    let mut found = granted_to_nobody(policy);
    let called = (policy.domains.iter()).flat_map(|domain| domain.callees_and_children());
    let tools = policy.mcp.iter().flat_map(|mcp| &mcp.domains);
    let called: HashSet<_> = (called.map(|other| &other.name))
        .chain(
            policy
                .schedules
                .iter()
                .map(|schedule| &schedule.domain.name),
        )
        .chain(tools.map(|domain| &domain.name))
        .collect();
    found.extend(
        policy
            .mcp
            .iter()
            .flat_map(|mcp| super::agents::warnings(mcp)),
    );
    for domain in &policy.domains {
        let serves = |route: &&Route| route.domain().is_some_and(|own| Arc::ptr_eq(own, domain));
        let routes: Vec<_> = policy.routes.iter().filter(serves).collect();
        // What the domain can read then depends on labels that are chosen at run time.
        let is_reached_otherwise = domain.start || called.contains(&domain.name);
        // With no route at all, the policy is for a program that makes calls of its own.
        if routes.is_empty() && !is_reached_otherwise && !policy.routes.is_empty() {
            let message = format!(
                "no route leads to {}, so `serve` never runs it",
                domain.location
            );
            found.push(domain.location.problem(message));
        } else if !is_reached_otherwise && domain.declassify.is_empty() && !routes.is_empty() {
            let routed = RoutedDomain {
                policy,
                domain,
                routes,
            };
            found.extend(routed.unusable_grants());
        }
        found.extend(unexpanded_placeholder(domain));
    }
    for route in &policy.routes {
        found.extend(closed_to_everyone(policy, route));
        found.extend(vouched_by_nobody(policy, route));
    }
    for origin in &policy.origins {
        let mut named = policy.routes.iter().flat_map(|route| &route.origins);
        if !named.any(|own| Arc::ptr_eq(own, origin)) {
            let message = format!("no route has {} in its `origins`", origin.location);
            found.push(origin.location.problem(message));
        }
    }
    if !policy.is_for_this_machine() {
        let lack = policy.lacks_frame_origin();
        found.extend(lack.map(|(route, message)| route.location.problem(message)));
    }
    found
}

/// A domain that only routes lead to, so that they bound the labels that it can have.
struct RoutedDomain<'a> {
    policy: &'a Policy,
    domain: &'a Domain,
    routes: Vec<&'a Route>,
}

impl RoutedDomain<'_> {
    fn unusable_grants(&self) -> Vec<Problem> {
        let domain = self.domain;
        let mut found = Vec::new();
        for mount in &domain.mounts {
            found.extend(self.object(&mount.location, &mount.secrecy, mount.writable));
        }
        for bucket in &domain.buckets {
            let fixed = bucket.secrecy.as_ref();
            found.extend(
                fixed.and_then(|tags| self.object(&bucket.location, tags, bucket.writable)),
            );
        }
        for network in &domain.networks {
            if !network.listen.is_empty() {
                let message = format!(
                    "{} can never listen on {}",
                    domain.location, network.location
                );
                let help = "only a command listens; set `start = true`";
                found.push(network.location.problem(message).help(help));
            }
            let unusable = self.never_sends_to(&network.location, &network.accepts, "send to");
            found.extend(
                unusable.or(self.never_reads(&network.location, &network.response_secrecy)),
            );
        }
        found
    }

    fn object(&self, location: &Location, secrecy: &Tags, writable: bool) -> Option<Problem> {
        let never_writes = || self.never_sends_to(location, secrecy, "write to");
        (self.never_reads(location, secrecy)).or_else(|| never_writes().filter(|_| writable))
    }

    fn never_reads(&self, location: &Location, secrecy: &Tags) -> Option<Problem> {
        let domain = self.domain;
        secrecy.iter().find_map(|(tag, span)| {
            let is_singleton = domain.reuse == Reuse::Singleton;
            let may_rise = domain.clearance.may_cover(tag)
                || self.routes.iter().any(|route| route.secrecy.may_cover(tag));
            let help = if !domain.secrecy.may_cover(tag) && is_singleton {
                format!("a singleton never rises; add \"{tag}\" to its `secrecy`")
            } else if !domain.secrecy.may_cover(tag) && !may_rise {
                format!("add \"{tag}\" to its `clearance`, or to its route's `secrecy`")
            } else if !domain.declassify_replies.may_cover(tag)
                && !is_accepted(self.policy, tag)
                && !self.routes.iter().any(|route| route.one_way)
            {
                format!("no client accepts `{tag}`; add it to `accepts` in [auth] or in a role")
            } else {
                return None;
            };
            let message = format!("{} can never read {location}", domain.location);
            Some(Problem::new(span.clone(), message).help(help))
        })
    }

    fn never_sends_to(&self, location: &Location, accepts: &Tags, verb: &str) -> Option<Problem> {
        let refused = |route: &&Route| {
            let mut start = route.secrecy.iter().chain(self.domain.secrecy.iter());
            start.find(|(tag, _)| !accepts.may_cover(tag)).cloned()
        };
        let refused: Option<Vec<_>> = self.routes.iter().map(refused).collect();
        let (tag, span) = refused?.into_iter().next()?;
        let message = format!("{} can never {verb} {location}", self.domain.location);
        let note = format!("it starts with `{tag}`, which may not go there");
        Some(location.problem(message).related(&span, note))
    }
}

fn granted_to_nobody(policy: &Policy) -> Vec<Problem> {
    fn unused<'a, T>(
        tables: &'a [Arc<T>],
        policy: &'a Policy,
        granted: impl Fn(&Domain) -> &[Arc<T>] + 'a,
    ) -> impl Iterator<Item = &'a Arc<T>> {
        tables.iter().filter(move |table| {
            let mut grants = policy.domains.iter().flat_map(|domain| granted(domain));
            !grants.any(|grant| Arc::ptr_eq(grant, table))
        })
    }
    (unused(&policy.mounts, policy, |d| &d.mounts).map(|mount| &mount.location))
        .chain(unused(&policy.networks, policy, |d| &d.networks).map(|network| &network.location))
        .chain(unused(&policy.buckets, policy, |d| &d.buckets).map(|bucket| &bucket.location))
        .chain(
            unused(&policy.databases, policy, |d| &d.databases).map(|database| &database.location),
        )
        .chain(unused(&policy.mailboxes, policy, |d| &d.receives).map(|mailbox| &mailbox.location))
        .chain(
            unused(&policy.functions, policy, |d| &d.functions).map(|function| &function.location),
        )
        .map(|location| location.problem(format!("no domain is granted {location}")))
        .collect()
}

fn unexpanded_placeholder(domain: &Domain) -> Option<Problem> {
    let starts = ["{auth.", "{claim.", "{path.", "{var."];
    let looks_filled = |value: &str| starts.iter().any(|start| value.contains(start));
    let mut values = domain.env.iter().chain(&domain.config);
    let (name, _) = values.find(|(_, value)| looks_filled(value))?;
    let message = format!("`{name}` in {} is passed as it is written", domain.location);
    let help = "`env` and `config` have no placeholders; the header `difc-user` names the user";
    Some(domain.location.problem(message).help(help))
}

fn closed_to_everyone(policy: &Policy, route: &Route) -> Option<Problem> {
    let (tag, span) = (route.secrecy.iter()).find(|(tag, _)| !is_accepted(policy, tag))?;
    let title = route.title();
    let message = format!("no client accepts `{tag}`, so {title} refuses everyone");
    Some(Problem::new(span.clone(), message).help("add it to `accepts` in [auth] or in a role"))
}

fn vouched_by_nobody(policy: &Policy, route: &Route) -> Option<Problem> {
    let lists = || {
        (policy.auth.iter().map(|auth| &auth.vouches))
            .chain(policy.roles.iter().map(|role| &role.vouches))
    };
    let (tag, span) =
        (route.integrity.iter()).find(|(tag, _)| !lists().any(|vouches| vouches.may_cover(tag)))?;
    let title = route.title();
    let message = format!("no client vouches for `{tag}`, so {title} refuses everyone");
    Some(Problem::new(span.clone(), message).help("add it to `vouches` in [auth] or in a role"))
}

fn is_accepted(policy: &Policy, tag: &TagTemplate) -> bool {
    policy.client_lists().any(|accepts| accepts.may_cover(tag))
}
