//! Where users' data would come in as public data, the policy must say that it means that.

use std::collections::HashMap;

use crate::policy::Policy;
use crate::problem::{Location, Problem, Span};
use crate::syntax::template::{TagTemplate, Tags};
use crate::tables::Route;

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    policy.routes.iter().try_for_each(requests_are_labelled)?;
    let networks = (policy.networks.iter())
        .filter(|network| !network.is_response_secrecy_written)
        .map(|network| (&network.location, &network.accepts));
    let functions = (policy.functions.iter())
        .filter(|function| !function.is_response_secrecy_written)
        .map(|function| (&function.location, &function.accepts));
    let mut peers = networks.chain(functions);
    peers.try_for_each(|(location, accepts)| serves_one_owner(location, accepts))
}

/// A `dir` takes in nothing, and a domain's own `secrecy` labels each request that it gets.
fn requests_are_labelled(route: &Route) -> Result<(), Problem> {
    let starts_public = route.domain().is_some_and(|own| own.secrecy.is_empty());
    if !route.needs_login || route.is_secrecy_written || !starts_public {
        return Ok(());
    }
    let message = format!("{} needs a login but has no `secrecy`", route.title());
    Err(route.location.problem(message).help(
        "the guest could pass on what users send; add `secrecy = [\"user:{auth.user}\"]`, \
         or `secrecy = []` if that is meant to be public",
    ))
}

/// A peer with no `response_secrecy` may accept the data of only one member of each family.
fn serves_one_owner(location: &Location, accepts: &Tags) -> Result<(), Problem> {
    let Some((tag, span)) = several_members(accepts) else {
        return Ok(());
    };
    let label = match tag {
        TagTemplate::Everything => "`response_secrecy`".to_owned(),
        _ => format!("`response_secrecy = [\"{tag}\"]`"),
    };
    let message = format!("{location} accepts `{tag}` but has no `response_secrecy`");
    Err(Problem::new(span.clone(), message).help(format!(
        "it could repeat to one user what another sent; add {label}, \
         or `response_secrecy = []` if its answers are public"
    )))
}

/// The item with which `accepts` comes to hold more than one member of a family.
pub(super) fn several_members(accepts: &Tags) -> Option<&(TagTemplate, Span)> {
    let mut first_members = HashMap::new();
    accepts.iter().find(|(tag, _)| match tag {
        TagTemplate::Everything | TagTemplate::Filled(..) => true,
        TagTemplate::Fixed(tag) if tag.is_family() => true,
        TagTemplate::Fixed(tag) => {
            (tag.family()).is_some_and(|family| *first_members.entry(family).or_insert(tag) != tag)
        }
    })
}
