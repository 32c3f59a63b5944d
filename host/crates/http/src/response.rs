//! What a client is sent: a reply that the monitor has allowed, or the host's own words.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::Permit;
use http::header::{self, CACHE_CONTROL, CONTENT_TYPE, HeaderName, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body::{Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type Response = http::Response<Body>;

/// The body of a response from a [`Service`](crate::Service). Dropping it unfinished stops the guest.
#[derive(Debug)]
pub struct Body(UnsyncBoxBody<Bytes, BoxError>);

/// Marks a response that [`own`] made, which no guest can do.
#[derive(Clone, Copy)]
pub(crate) struct OwnText;

/// The policy of a reply that is not a page. It lets nothing load, not even the site's icon: a lower
/// route could tell from that request what type a secret guest chose.
pub(crate) const INERT_POLICY: HeaderValue = HeaderValue::from_static(
    "default-src 'none'; style-src 'unsafe-inline'; sandbox allow-same-origin allow-downloads",
);
pub(crate) const UNCACHED: HeaderValue = HeaderValue::from_static("private, no-store");
pub(crate) const SAME_ORIGIN: HeaderValue = HeaderValue::from_static("same-origin");
pub(crate) const OPENER_POLICY: HeaderName = HeaderName::from_static("cross-origin-opener-policy");
pub(crate) const RESOURCE_POLICY: HeaderName =
    HeaderName::from_static("cross-origin-resource-policy");

/// Headers with which a guest could make the proxy cache a reply in spite of `Cache-Control`, or
/// make a request of its own with data in the path.
const PROXY_COMMAND_PREFIXES: [&str; 10] = [
    "edge-control",
    "fly-",
    "surrogate-",
    "x-accel-",
    "x-appengine-",
    "x-envoy-",
    "x-lighttpd-",
    "x-litespeed-",
    "x-reproxy-",
    "x-sendfile",
];

impl Body {
    pub(crate) fn new(
        body: impl http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    ) -> Self {
        Self(body.map_err(Into::into).boxed_unsync())
    }
}

pub(crate) fn allowed<B>(_: &Permit<difc_monitor::Reply>, response: http::Response<B>) -> Response
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    response.map(Body::new)
}

pub(crate) fn words_for(status: StatusCode) -> &'static str {
    match status {
        StatusCode::ACCEPTED => "202 Accepted: this route gives no other answer.\n",
        StatusCode::REQUEST_TIMEOUT => "408 Request Timeout: the body did not arrive whole.\n",
        StatusCode::BAD_REQUEST => "400 Bad Request: the path or the Host header is not valid.\n",
        StatusCode::UNAUTHORIZED => "401 Unauthorized: this route needs a login.\n",
        StatusCode::FORBIDDEN => "403 Forbidden: the policy does not let you use this route.\n",
        StatusCode::NOT_FOUND => "404 Not Found: nothing is served at this path.\n",
        StatusCode::METHOD_NOT_ALLOWED => "405 Method Not Allowed.\n",
        StatusCode::BAD_GATEWAY => {
            "502 Bad Gateway: the application's answer could take its data where it may not go.\n"
        }
        StatusCode::PAYLOAD_TOO_LARGE => {
            "413 Content Too Large: the body is over the server's limit.\n"
        }
        StatusCode::SERVICE_UNAVAILABLE => {
            "503 Service Unavailable: the server is busy; try again.\n"
        }
        StatusCode::GATEWAY_TIMEOUT => "504 Gateway Timeout: the application took too long.\n",
        _ => "500 Internal Server Error: the application failed.\n",
    }
}

/// The host's response for `status`. Its body is fixed, so nothing that a guest chose is in it.
pub(crate) fn own(status: StatusCode) -> Response {
    let text = words_for(status);
    let mut response = typed(status, "text/plain; charset=utf-8", text);
    response.extensions_mut().insert(OwnText);
    let headers = response.headers_mut();
    if status == StatusCode::SERVICE_UNAVAILABLE {
        headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// A response that the host wrote itself. It may stand in for a secret guest's reply, so no cache
/// keeps it and no other site can tell it from that reply.
pub(crate) fn typed(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Body::new(Full::new(body.into())));
    *response.status_mut() = status;
    let (headers, fixed) = (response.headers_mut(), HeaderValue::from_static);
    headers.insert(CONTENT_TYPE, fixed(kind));
    keep_out_of_caches(headers);
    headers.insert(header::CONTENT_SECURITY_POLICY, INERT_POLICY);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, fixed("nosniff"));
    keep_from_other_sites(headers);
    response
}

/// Another site can then neither embed the reply, nor tell it from another by opening it.
pub(crate) fn keep_from_other_sites(headers: &mut HeaderMap) {
    headers.insert(RESOURCE_POLICY, SAME_ORIGIN);
    headers.insert(OPENER_POLICY, SAME_ORIGIN);
    let same_origin = HeaderValue::from_static("SAMEORIGIN");
    headers.insert(header::X_FRAME_OPTIONS, same_origin);
}

pub(crate) fn is_proxy_command(name: &str) -> bool {
    name.ends_with("-cache-control")
        || (PROXY_COMMAND_PREFIXES.iter()).any(|prefix| name.starts_with(prefix))
}

/// A shared cache in front of the host would hand one user's reply to the next.
pub(crate) fn keep_out_of_caches(headers: &mut HeaderMap) {
    let commands = (headers.keys()).filter(|name| is_proxy_command(name.as_str()));
    for name in commands.cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
    headers.insert(CACHE_CONTROL, UNCACHED);
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
