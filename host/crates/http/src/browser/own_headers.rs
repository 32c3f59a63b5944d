//! The headers that the host adds to a confined reply.

use difc_policy::Browser;
use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue};

use super::guest_page::GuestPage;
use crate::response::{self, OPENER_POLICY, SAME_ORIGIN};

pub(crate) const CONNECTION_ALLOWLIST: HeaderName = HeaderName::from_static("connection-allowlist");

/// `policy` is None for a reply that loads nothing more.
pub(super) fn add(headers: &mut HeaderMap, policy: Option<HeaderValue>, page: &GuestPage<'_>) {
    let fixed = HeaderValue::from_static;
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, fixed("nosniff"));
    if !page.secrecy().is_empty() {
        response::keep_from_other_sites(headers);
    }
    let Some(policy) = policy else {
        headers.insert(header::CONTENT_SECURITY_POLICY, response::INERT_POLICY);
        return;
    };
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    // With no referrer at all, a form's `Origin` would be null.
    headers.insert(header::REFERRER_POLICY, SAME_ORIGIN);
    headers.insert(header::X_DNS_PREFETCH_CONTROL, fixed("off"));
    headers.insert(OPENER_POLICY, SAME_ORIGIN);
    if page.mode == Browser::Scripts {
        headers.insert(
            CONNECTION_ALLOWLIST,
            fixed("(response-origin); redirects=allow"),
        );
    }
}
