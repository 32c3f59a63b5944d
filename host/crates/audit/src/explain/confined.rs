//! Denials about confined pages, and about pages of other origins.

use difc_policy::{Bindings, WebOrigin};

use super::browser::RULE;
use super::{Kind, Policy, Record, Route, SERVER, TagSet, turned_away};
use crate::advice::locate;

pub(crate) fn outside_frame() -> Record {
    Record::new(
        Kind::Refusal,
        SERVER,
        "refused a request to the frame origin",
    )
    .because(RULE, "it did not come from a confined page's own frame")
    .fix("open the route's own address, and have the page register no service worker")
}

pub(crate) fn stale_page(tags: TagSet) -> Record {
    Record::new(
        Kind::Refusal,
        SERVER,
        "refused a request from a confined page",
    )
    .because(1, "its user no longer accepts")
    .fix("reload the page")
    .tags(tags)
}

pub(crate) fn above_page(route: &Route, tags: TagSet) -> Record {
    turned_away(route)
        .because(
            RULE,
            "the request is from a confined page, whose label differs from the route's by",
        )
        .fix("give the page's route the same label, or have the page link to this route")
        .tags(tags)
}

pub(crate) fn unlisted_origin(route: &Route) -> Record {
    turned_away(route)
        .because(RULE, "a page of another site asked, and the route does not list that site")
        .fix("if you trust the site, give it an [origin.NAME] table, and name that in the route's `origins`")
}

pub(crate) fn origin_refuses(
    policy: &Policy,
    route: &Route,
    origin: &WebOrigin,
    tags: TagSet,
    client: &Bindings,
) -> Record {
    let line = origin.accepts.line_with("accepts", &tags, client);
    turned_away(route)
        .because(
            1,
            format!("a page of {} asked, which does not accept", origin.location),
        )
        .fix(format!(
            "if you trust that site with the data, set `{line}` in {}",
            locate(policy, &origin.location)
        ))
        .tags(tags)
}

pub(crate) fn origin_vouches_for_nothing(
    route: &Route,
    origin: &WebOrigin,
    tags: TagSet,
) -> Record {
    turned_away(route)
        .because(
            1,
            format!(
                "a page of {} asked, and another site never vouches for",
                origin.location
            ),
        )
        .fix("send the request from a page of this site")
        .tags(tags)
}
