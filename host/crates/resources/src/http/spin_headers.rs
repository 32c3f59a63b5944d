//! The `spin-*` headers, in which Spin tells a guest how its request was routed.
//!
//! Apart from the client's address, they repeat only the route and what the request itself says.

use std::net::{IpAddr, SocketAddr};

use difc_policy::Route;
use http::header::HOST;
use http::request::Parts;
use http::{HeaderName, HeaderValue};

const FULL_URL: HeaderName = HeaderName::from_static("spin-full-url");
const PATH_INFO: HeaderName = HeaderName::from_static("spin-path-info");
const MATCHED_ROUTE: HeaderName = HeaderName::from_static("spin-matched-route");
const RAW_COMPONENT_ROUTE: HeaderName = HeaderName::from_static("spin-raw-component-route");
const COMPONENT_ROUTE: HeaderName = HeaderName::from_static("spin-component-route");
const BASE_PATH: HeaderName = HeaderName::from_static("spin-base-path");
const CLIENT_ADDR: HeaderName = HeaderName::from_static("spin-client-addr");

/// Replaces the sender's `spin-*` headers with the host's. `head` is as the guest will see it.
pub fn set_spin_headers(head: &mut Parts, route: Option<&Route>, client: Option<IpAddr>) {
    let forged: Vec<_> = head.headers.keys().filter(is_spins).cloned().collect();
    for name in forged {
        head.headers.remove(name);
    }
    let (uri, headers) = (&head.uri, &mut head.headers);
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let url = [
        uri.scheme_str().unwrap_or("http"),
        "://",
        host.unwrap_or("localhost"),
        uri.path_and_query().map_or("/", |target| target.as_str()),
    ];
    let url = value(url.concat());
    let mut set = |name, value: Option<HeaderValue>| {
        let _ = value.map(|value| headers.try_insert(name, value));
    };
    let fixed = |text| Some(HeaderValue::from_static(text));
    set(FULL_URL, url);
    set(BASE_PATH, fixed("/"));
    // A port would tell how many other connections the client's machine has made (rule 14).
    let address = client.and_then(|ip| value(SocketAddr::new(ip, 0).to_string()));
    set(CLIENT_ADDR, address.or(fixed("0.0.0.0:0")));

    // What `strip_prefix` hides stays hidden, so such a route reads as `/...`.
    let Some(route) = route.filter(|route| !route.strip_prefix && route.path != "/...") else {
        set(PATH_INFO, HeaderValue::from_str(uri.path()).ok());
        set(MATCHED_ROUTE, fixed("/..."));
        set(RAW_COMPONENT_ROUTE, fixed("/..."));
        set(COMPONENT_ROUTE, fixed(""));
        return;
    };
    let raw = route.path.replace('{', ":").replace('}', "");
    let prefix = raw.strip_suffix("/...");
    let rest = prefix.map_or("", |_| route.pattern.remainder(uri.path()));
    set(PATH_INFO, value(rest.to_owned()));
    set(MATCHED_ROUTE, value(raw.trim_end_matches('/').to_owned()));
    set(COMPONENT_ROUTE, value(prefix.unwrap_or(&raw).to_owned()));
    set(RAW_COMPONENT_ROUTE, value(raw));
    for (part, segment) in segments(&route.path).zip(segments(uri.path())) {
        let name = part.strip_prefix('{').and_then(|own| own.strip_suffix('}'));
        let name = name.map(|name| format!("spin-path-match-{}", name.replace('_', "-")));
        if let Some(Ok(name)) = name.map(HeaderName::try_from) {
            set(name, value(segment.to_owned()));
        }
    }
}

/// CGI-style frameworks read `spin_x` and `spin-x` as one header.
fn is_spins(name: &&HeaderName) -> bool {
    matches!(name.as_str().get(..5), Some("spin-" | "spin_"))
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

fn value(text: String) -> Option<HeaderValue> {
    text.try_into().ok()
}
