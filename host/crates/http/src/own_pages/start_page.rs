//! Where to send a user who has nowhere else to go.

use difc_policy::{Policy, RequestPath, Route};

/// `/`, or else the shortest route's own path that needs no role. It is never `other_than`.
pub(super) fn find<'a>(policy: &'a Policy, hostname: &str, other_than: &str) -> Option<&'a str> {
    let root = RequestPath::parse("/").and_then(|root| policy.route_for(hostname, &root));
    if root.is_some() && other_than != "/" {
        return Some("/");
    }
    let own_path = |route: &'a Route| route.path.trim_end_matches("...");
    let is_fit = |route: &&'a Route| {
        route.serves_host(hostname)
            && route.roles.is_empty()
            && !route.one_way
            && !route.pattern.has_captures()
            && own_path(route) != other_than
    };
    let routes = policy.routes.iter().filter(is_fit);
    // A folder may hold only an app's styles.
    let best = routes.min_by_key(|route| (route.domain().is_none(), route.path.len()));
    best.map(own_path)
}
