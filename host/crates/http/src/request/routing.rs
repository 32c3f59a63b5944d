//! Finding a request's route.

use difc_policy::{Bindings, Placeholder, Policy, RequestPath, Route};
use http::{StatusCode, Uri};

use super::MAX_VALUE_BYTES;

/// The most specific route that matches. Its named segments are added to `bindings`.
pub(crate) fn find<'a>(
    policy: &'a Policy,
    hostname: &str,
    path: &RequestPath<'_>,
    bindings: &mut Bindings,
) -> Result<&'a Route, StatusCode> {
    let route = policy
        .route_for(hostname, path)
        .ok_or(StatusCode::NOT_FOUND)?;
    for (name, value) in route.pattern.captured(path) {
        let value = std::str::from_utf8(value)
            .ok()
            .filter(|value| value.len() <= MAX_VALUE_BYTES);
        bindings.bind(
            Placeholder::Path(name.clone()),
            value.ok_or(StatusCode::BAD_REQUEST)?.into(),
        );
    }
    Ok(route)
}

pub(crate) fn strip_prefix(route: &Route, uri: &mut Uri) -> Result<(), StatusCode> {
    let path = match route.pattern.remainder(uri.path()) {
        "" => "/",
        rest => rest,
    };
    let target = match uri.query() {
        Some(query) => format!("{path}?{query}"),
        None => path.to_owned(),
    };
    set_target(uri, &target).ok_or(StatusCode::BAD_REQUEST)
}

/// Replaces the path and the query. None if `target` is not valid.
pub(crate) fn set_target(uri: &mut Uri, target: &str) -> Option<()> {
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(target.parse().ok()?);
    *uri = Uri::from_parts(parts).ok()?;
    Some(())
}

/// A browser decodes `%2F` before it compares a path with those that a page may use, and the
/// router does not. So the two must not lead to different places.
pub(crate) fn is_ambiguous(policy: &Policy, hostname: &str, path: &str) -> bool {
    if !path.contains("%2f") && !path.contains("%2F") {
        return false;
    }
    let destination = |path: &str| {
        let mut bindings = Bindings::default();
        let route = find(policy, hostname, &RequestPath::parse(path)?, &mut bindings).ok()?;
        Some((std::ptr::from_ref(route), bindings))
    };
    destination(path) != destination(&path.replace("%2f", "/").replace("%2F", "/"))
}
