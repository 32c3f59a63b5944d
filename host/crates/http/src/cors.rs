//! Requests from the pages of the other sites that a route lists.

use difc_policy::{Route, WebOrigin};
use http::header::{self, ORIGIN, VARY};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use crate::request::Client;
use crate::response::{self, Response};

const PREFLIGHT_SECONDS: HeaderValue = HeaderValue::from_static("600");

/// The table of the site whose script made the request, if the route lists it.
pub(crate) fn listed<'a>(route: &'a Route, client: &Client, head: &Parts) -> Option<&'a WebOrigin> {
    let from = client.provenance;
    if route.origins.is_empty() || !from.is_cross_site || from.is_navigation || client.opens_frame {
        return None;
    }
    Some(route.origin_for(head.headers.get(ORIGIN)?.to_str().ok()?)?)
}

pub(crate) fn is_preflight(head: &Parts) -> bool {
    head.method == Method::OPTIONS
        && head
            .headers
            .contains_key(header::ACCESS_CONTROL_REQUEST_METHOD)
        && head.headers.contains_key(ORIGIN)
}

/// Allows all that is asked, since the request itself is checked when it comes.
pub(crate) fn preflight(head: &Parts) -> Response {
    let mut response = response::typed(StatusCode::NO_CONTENT, "text/plain", "");
    let headers = response.headers_mut();
    for (asked, allowed) in [
        (
            header::ACCESS_CONTROL_REQUEST_METHOD,
            header::ACCESS_CONTROL_ALLOW_METHODS,
        ),
        (
            header::ACCESS_CONTROL_REQUEST_HEADERS,
            header::ACCESS_CONTROL_ALLOW_HEADERS,
        ),
    ] {
        headers.extend(
            head.headers
                .get(asked)
                .map(|value| (allowed, value.clone())),
        );
    }
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, PREFLIGHT_SECONDS);
    response
}

/// For each response of a route that lists any site.
pub(crate) fn allow(origin: Option<&WebOrigin>, headers: &mut HeaderMap) {
    headers.append(VARY, HeaderValue::from_static("origin"));
    let Some(origin) = origin else {
        return;
    };
    let names: Vec<_> = headers.keys().map(|name| name.as_str()).collect();
    let exposed = HeaderValue::try_from(names.join(", "));
    headers.extend(exposed.map(|names| (header::ACCESS_CONTROL_EXPOSE_HEADERS, names)));
    let url = HeaderValue::try_from(origin.url.as_deref().unwrap_or("*"));
    headers.extend(url.map(|url| (header::ACCESS_CONTROL_ALLOW_ORIGIN, url)));
    match origin.url {
        Some(_) => headers.insert(
            header::ACCESS_CONTROL_ALLOW_CREDENTIALS,
            HeaderValue::from_static("true"),
        ),
        None => headers.remove(header::ACCESS_CONTROL_ALLOW_CREDENTIALS),
    };
}
