//! A reply to a confined page. Its scripts run, so the headers alone keep it from reaching any
//! other origin, and every response of the frame origin must have them.

use difc_audit::Loss;
use difc_monitor::{Permit, Reply};
use difc_resources::http::ReplyKind;
use encoding_rs::UTF_8;
use http::header::{self, CONTENT_TYPE, HeaderName, LOCATION, SET_COOKIE};
use http::{HeaderMap, HeaderValue, StatusCode};
use url::{Position, form_urlencoded};

use super::address::Base;
use super::guest_page::GuestPage;
use super::own_headers::CONNECTION_ALLOWLIST;
use super::{Confinement, content, guest_headers, page};
use crate::response::{self, Response};

pub(crate) const FRAME_SANDBOX: &str =
    "allow-scripts allow-same-origin allow-forms allow-downloads allow-modals";
pub(crate) const FRAME_SCRIPT: &str = "/_difc/frame/page.js";
pub(crate) const FRAME_SCRIPT_TAG: &str = "<script src=\"/_difc/frame/page.js\"></script>";
pub(crate) const FRAME_LEAVE: &str = "/_difc/frame/leave";
/// The frame is another site's, and its cookies exist only in its own tab.
pub(crate) const FRAME_COOKIE_ATTRIBUTES: &str = "Path=/; Secure; SameSite=None; Partitioned";

/// A frame within the page could hold a proxy's error page, which has none of these headers.
const POLICY: &str = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-src 'none'; \
    object-src 'none'; form-action 'self'; base-uri 'self'; report-uri /_difc/report";
const FIXED: [(HeaderName, &str); 8] = [
    (
        CONNECTION_ALLOWLIST,
        "(response-origin); redirects=allow; webrtc=block",
    ),
    (response::OPENER_POLICY, "same-origin"),
    (response::RESOURCE_POLICY, "same-origin"),
    (HeaderName::from_static("origin-agent-cluster"), "?1"),
    // Each of these keeps state that outlives the frame, or that other sites share.
    (
        HeaderName::from_static("permissions-policy"),
        "attribution-reporting=(), browsing-topics=(), join-ad-interest-group=(), run-ad-auction=(), \
         private-aggregation=(), shared-storage=(), storage-access=(), \
         private-state-token-issuance=(), private-state-token-redemption=()",
    ),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_DNS_PREFETCH_CONTROL, "off"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];
/// Types whose bodies hold headers of their own, or addresses that the browser itself fetches.
const PACKAGED: [&str; 3] = ["signed-exchange", "webbundle", "x-mixed-replace"];

/// `main` is the shell's origin, if the request has said.
pub(crate) fn add_frame_headers(headers: &mut HeaderMap, main: Option<&str>) {
    for (name, value) in FIXED {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let policy = format!(
        "{POLICY}; frame-ancestors {}; sandbox {FRAME_SANDBOX}",
        ancestor(main)
    );
    let policy = HeaderValue::try_from(policy).unwrap_or(response::INERT_POLICY);
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    headers.remove(header::X_FRAME_OPTIONS);
    headers.insert(header::CACHE_CONTROL, response::UNCACHED);
}

/// A policy cannot name an IPv6 address. Only the shell's own frames have the cookie in any case.
fn ancestor(main: Option<&str>) -> &str {
    main.filter(|main| !main.contains('[')).unwrap_or("*")
}

impl Confinement<'_> {
    pub(super) async fn apply_in_frame(
        &self,
        main: &str,
        reply: Permit<Reply>,
        response: Response,
    ) -> Result<Response, StatusCode> {
        let ((mut head, body), page) = (response.into_parts(), self.page(&reply));
        if head.status.is_redirection()
            && let Some(written) = head.headers.remove(LOCATION)
        {
            let checked =
                self.redirect_in_frame(main, &page, &String::from_utf8_lossy(written.as_bytes()));
            let checked = checked.and_then(|location| HeaderValue::try_from(location).ok());
            head.headers
                .insert(LOCATION, checked.ok_or(StatusCode::BAD_GATEWAY)?);
        }
        let cookies = self.take_cookies(&mut head.headers, &page);
        guest_headers::filter(&mut head.headers, &page, self.client.recipient);
        if !cookies.is_empty() {
            self.keep_cookies(&reply, cookies, &mut head.headers)
                .await?;
            // Tells the page's script that `document.cookie` has changed.
            let line = format!(
                "difc-changed={:x}; {FRAME_COOKIE_ATTRIBUTES}",
                rand::random::<u64>()
            );
            head.headers
                .extend(HeaderValue::try_from(line).map(|line| (SET_COOKIE, line)));
        }
        let has_type = |names: &[&str]| {
            let types = head.headers.get_all(CONTENT_TYPE).iter();
            let mut types =
                types.map(|own| String::from_utf8_lossy(own.as_bytes()).to_ascii_lowercase());
            types.any(|own| names.iter().any(|name| own.contains(name)))
        };
        // A sandboxed frame cannot show a PDF.
        let (is_packaged, is_pdf) = (has_type(&PACKAGED), has_type(&["pdf"]));
        if is_packaged {
            head.headers.insert(
                CONTENT_TYPE,
                HeaderValue::from_static("application/octet-stream"),
            );
            page.report(Loss::Display, "");
        } else if is_pdf && self.client.opens_frame {
            content::save_as_file(&mut head.headers);
        }
        let is_page =
            self.client.opens_frame && ReplyKind::of(head.status, &head.headers) == ReplyKind::Page;
        let response = Response::from_parts(head, body);
        match is_page {
            true => page::with_start(response, FRAME_SCRIPT_TAG).await,
            false => Ok(response),
        }
    }

    /// The browser's next request is the page's too, so it may go anywhere on this origin.
    fn redirect_in_frame(&self, main: &str, page: &GuestPage<'_>, written: &str) -> Option<String> {
        let base = Base::of(self.client, &self.uri)?;
        let there = base.join(written, UTF_8)?;
        let is_own = (there.host(), there.port()) == (base.url().host(), base.url().port())
            || there.origin().ascii_serialization() == main;
        if is_own && matches!(there.scheme(), "http" | "https") {
            // Two slashes would name another site.
            return Some(format!(
                "/{}",
                there[Position::BeforePath..].trim_start_matches('/')
            ));
        }
        if !self.client.opens_frame {
            page.report(Loss::Outward, written);
            return None;
        }
        let mut query = form_urlencoded::Serializer::new(String::new());
        Some(format!(
            "{FRAME_LEAVE}?{}",
            query.append_pair("to", there.as_str()).finish()
        ))
    }
}
