//! The addresses below a tag that its pages may link to without a question.

use std::collections::BTreeSet;

use difc_label::Tag;

use crate::policy::Policy;
use crate::syntax::template::TagTemplate;
use crate::tables::Route;

/// `pages` are the routes whose replies can have `tag`.
pub(super) fn lower_addresses<'a>(
    policy: &'a Policy,
    tag: &Tag,
    pages: impl Iterator<Item = &'a Route>,
) -> Vec<String> {
    let pages: Vec<_> = pages.filter(|page| !page.browser.is_trusted()).collect();
    let links = |route: &'a Route| route.links.iter().map(|link| link.written.clone());
    let mut addresses: BTreeSet<_> = pages.iter().flat_map(|page| links(page)).collect();
    for route in &policy.routes {
        let is_below = |page: &&Route| route.shares_origin_with(page) && !covers(route, page, tag);
        if pages.iter().any(is_below) {
            addresses.extend(own_address(route));
            if route.pattern.has_captures() && pages.iter().any(|page| page.is_overview) {
                addresses.insert(route.path.trim_end_matches("...").to_owned());
            }
            addresses.extend(links(route).filter(|link| link.starts_with('/')));
        }
    }
    addresses.into_iter().collect()
}

/// Whether each request to `route` has as much of `tag` as a reply of `page` can.
fn covers(route: &Route, page: &Route, tag: &Tag) -> bool {
    let has = |tag: &TagTemplate| {
        route.secrecy.always_covers(tag)
            || (route.domain()).is_some_and(|domain| domain.secrecy.always_covers(tag))
    };
    if has(&TagTemplate::Fixed(tag.clone())) {
        return true;
    }
    // A mailbox or a child may bring a guest any clearance.
    let may_gain = page.domain().is_some_and(|domain| {
        domain.clearance.may_hold(tag)
            || domain.secrecy.may_hold(tag)
            || domain.mailboxes().next().is_some()
            || !domain.spawns.is_empty()
    });
    let mut held = (page.secrecy.iter())
        .map(|(own, _)| own)
        .filter(|own| own.overlaps(tag));
    // Two paths with the same segment's name need not have the same value in it.
    let is_for_the_client = |own: &TagTemplate| own.placeholder().is_none_or(|p| p.needs_login());
    !may_gain && held.all(|own| is_for_the_client(own) && has(own))
}

/// None if its path has a named segment.
fn own_address(route: &Route) -> Option<String> {
    let hostname = route.hostname.as_deref().unwrap_or_default();
    let path = match (route.domain(), route.path.strip_suffix("...")) {
        _ if route.pattern.has_captures() => return None,
        (Some(_), Some(prefix)) => prefix.to_owned(),
        (None, Some(prefix)) => format!("{prefix}FILE"),
        (_, None) => route.path.clone(),
    };
    Some(format!("{hostname}{path}"))
}
