//! What sharing, releasing, consent and `{auth.readable}` need.

use crate::description::Browser;
use crate::policy::Policy;
use crate::problem::Problem;
use crate::syntax::template::Placeholder;
use crate::tables::Route;

const NAME_AN_OWNER: &str = "add `owns = [\"user:{auth.user}\"]` to [auth], or a [share.NAME]";

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    if let (None, Some(share)) = (&policy.auth, policy.shares.first()) {
        let message = format!(
            "{} needs a login, and the policy has no [auth]",
            share.location
        );
        return Err(share.location.problem(message));
    }
    let mut owned = policy.owner_lists().flat_map(|owns| owns.iter());
    let is_accepted = |tag| policy.client_lists().any(|accepts| accepts.may_cover(tag));
    if let Some((tag, span)) = owned.find(|(tag, _)| !is_accepted(tag)) {
        let message = format!("no client accepts `{tag}`, so none can own it");
        return Err(Problem::new(span.clone(), message).help("add it to `accepts` too"));
    }
    if !policy.has_ownable_tags() {
        let releasing = policy.routes.iter().filter(|route| route.releases);
        let asking = (releasing.map(|route| &route.location))
            .chain(policy.consent_networks().map(|network| &network.location));
        if let Some(table) = asking.into_iter().next() {
            let message = format!("{table} would ask an owner, and nobody owns any tag");
            return Err(table.problem(message).help(NAME_AN_OWNER));
        }
    }
    policy.routes.iter().try_for_each(|route| {
        fault_of(route).map_or(Ok(()), |(fault, help)| {
            Err((route.location.problem(format!("{} {fault}", route.title()))).help(help))
        })
    })
}

fn fault_of(route: &Route) -> Option<(&'static str, &'static str)> {
    let has_own_tag = route
        .secrecy
        .families_of(&Placeholder::User)
        .next()
        .is_some();
    Some(match (route.is_overview, route.releases) {
        (true, _) if !has_own_tag => (
            "has `{auth.readable}`, which tells what one user may read, and lacks that user's own tag",
            "add \"user:{auth.user}\" to its `secrecy`",
        ),
        (true, _) if route.browser == Browser::Confined => (
            "has `{auth.readable}`, and a confined page cannot carry so large a label",
            "remove `browser`, and have the page link to each document's own route",
        ),
        (true, releases) if releases || route.one_way => (
            "has `{auth.readable}`, so it writes nothing",
            "remove `releases` and `one_way`",
        ),
        (_, true) if route.domain().is_none() => {
            ("has no guest to take a form", "remove `releases`")
        }
        (_, true) if !route.integrity.is_empty() => (
            "needs integrity, which a release does not give",
            "remove `releases` or `integrity`",
        ),
        _ => return None,
    })
}
