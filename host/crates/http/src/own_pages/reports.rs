//! Browsers' reports of what they blocked, which become denials, so that a broken page explains itself.

use difc_audit::Loss;
use difc_monitor::Page;
use difc_policy::{Browser, OWN_SEGMENT};
use difc_runtime::Deployment;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use serde::Deserialize;
use url::form_urlencoded;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Envelope {
    csp_report: Report,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Report {
    effective_directive: String,
    blocked_uri: String,
}

/// Where a page's reports go. The address carries the page's secrecy, since the page chooses what is reported.
pub(crate) fn report_address(page: &Page<'_>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query
        .append_pair("route", &page.route.title())
        .append_pair("secrecy", &page.secrecy().families().to_string());
    format!("/{OWN_SEGMENT}/report?{}", query.finish())
}

/// Requires a content type that no form can send, so no page can report its text under another label.
pub(super) fn receive(deployment: &Deployment, head: &Parts, body: &[u8]) -> Option<StatusCode> {
    head.headers
        .get(CONTENT_TYPE)
        .filter(|kind| *kind == "application/csp-report")?;
    let field = |name| super::query_field(&head.uri, name);
    let (title, (loss, what)) = (field("route")?, read_report(body)?);
    let route = deployment
        .policy
        .routes
        .iter()
        .find(|route| route.browser != Browser::Unconfined && route.title() == title)?;
    let secrecy = field("secrecy")?
        .parse::<difc_label::TagSet>()
        .ok()?
        .families();
    deployment.audit.report_loss(route, secrecy, loss, &what);
    Some(StatusCode::NO_CONTENT)
}

/// What kind of thing the browser blocked, and its address.
pub(crate) fn read_report(body: &[u8]) -> Option<(Loss, String)> {
    let report = serde_json::from_slice::<Envelope>(body).ok()?.csp_report;
    Some((
        Loss::of_directive(&report.effective_directive),
        report.blocked_uri,
    ))
}
