//! The headers that the host adds to a confined reply.

use difc_policy::Browser;
use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue};

use crate::browser::guest_page::GuestPage;

/// For what is not a page. It lets nothing load, not even the site's icon: a lower route could
/// tell from that request what type a secret guest chose.
const INERT: &str =
    "default-src 'none'; style-src 'unsafe-inline'; sandbox allow-same-origin allow-downloads";

const RESOURCE_POLICY: HeaderName = HeaderName::from_static("cross-origin-resource-policy");
const OPENER_POLICY: HeaderName = HeaderName::from_static("cross-origin-opener-policy");
const CONNECTION_ALLOWLIST: HeaderName = HeaderName::from_static("connection-allowlist");
const SAME_ORIGIN: HeaderValue = HeaderValue::from_static("same-origin");

/// `policy` is None for what loads nothing more.
pub(super) fn add(headers: &mut HeaderMap, policy: Option<HeaderValue>, page: &GuestPage<'_>) {
    let fixed = HeaderValue::from_static;
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, fixed("nosniff"));
    if !page.secrecy().is_empty() {
        keep_from_other_sites(headers);
    }
    let Some(policy) = policy else {
        headers.insert(header::CONTENT_SECURITY_POLICY, fixed(INERT));
        return;
    };
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    // With no referrer at all, a form's `Origin` would be null.
    headers.insert(header::REFERRER_POLICY, SAME_ORIGIN);
    headers.insert(header::X_DNS_PREFETCH_CONTROL, fixed("off"));
    headers.insert(OPENER_POLICY, SAME_ORIGIN);
    if page.route.browser == Browser::Scripts {
        headers.insert(CONNECTION_ALLOWLIST, fixed("(response-origin)"));
    }
}

/// For the host's own words, which may stand in for a secret guest's reply.
pub(crate) fn make_inert(headers: &mut HeaderMap) {
    let fixed = HeaderValue::from_static;
    headers.insert(header::CONTENT_SECURITY_POLICY, fixed(INERT));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, fixed("nosniff"));
    keep_from_other_sites(headers);
}

/// Another site can then neither embed it, nor tell it from another reply by opening it.
pub(crate) fn keep_from_other_sites(headers: &mut HeaderMap) {
    headers.insert(RESOURCE_POLICY, SAME_ORIGIN);
    headers.insert(OPENER_POLICY, SAME_ORIGIN);
    headers.insert(
        header::X_FRAME_OPTIONS,
        HeaderValue::from_static("SAMEORIGIN"),
    );
}
