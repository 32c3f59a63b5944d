//! `/_difc/`, where no guest can be routed: the login's pages, the question before a link leaves a
//! labelled page, users' pages about their data, and browsers' reports.

mod accounts;
mod errors;
pub(crate) mod form_token;
mod forms;
pub(crate) mod layout;
mod leaving;
mod login;
mod me;
mod provider;
mod release_ticket;
mod reports;
pub(crate) mod resend;
mod start_page;
pub(crate) mod visible;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use difc_policy::OWNERS_PAGE;
use difc_runtime::Deployment;
use difc_store::Sealer;
use http::header::LOCATION;
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use url::form_urlencoded;

pub(crate) use errors::Visit;
pub(crate) use leaving::{
    LEAVING_PAGE, MAX_ADDRESS_BYTES, address_for_link, address_for_other_login, offer_download,
};
pub(crate) use login::{ask_for_login, login_address};
pub(crate) use me::{AGENTS_PAGE, with_owner};
pub(crate) use release_ticket::{RELEASE_PAGE, Ticket, release_address};
pub(crate) use reports::{read_report, report_address};
pub(crate) use resend::RESEND_PAGE;

use crate::request::Client;
use crate::request::body::{self, Incoming};
use crate::response::{self, Response};

/// The action that a form gets in place of one that its page may not use.
pub(crate) const REFUSED_FORM: &str = "/_difc/refused";
/// Enough for the longest address, with each byte escaped.
const MAX_BODY_BYTES: u64 = 32 << 10;
/// An agent's hook is sent a whole prompt.
const MAX_HOOK_BYTES: u64 = 1 << 20;

/// From the body of a post, and otherwise from the query.
struct Fields(HashMap<String, String>);

pub(crate) async fn answer(
    deployment: &Arc<Deployment>,
    peer: Option<IpAddr>,
    client: &Client,
    head: &Parts,
    body: impl Incoming,
) -> Result<Response, StatusCode> {
    if head.uri.path() == REFUSED_FORM {
        let why = "<p>This form would have taken private data where the policy does not let it go. \
            Go back to keep what you typed.</p>";
        return Ok(errors::page(StatusCode::FORBIDDEN, "Not sent", why));
    }
    let most = match head.uri.path().starts_with(AGENTS_PAGE) {
        true => MAX_HOOK_BYTES,
        false => MAX_BODY_BYTES,
    };
    let body = body::read_own(&deployment.policy, body, most).await?;
    if client.provenance.is_cross_site && client.provenance.has_side_effects {
        return Err(StatusCode::FORBIDDEN);
    }
    match head.uri.path() {
        "/_difc/report" => reports::receive(deployment, head, &body)
            .map(|status| response::typed(status, "text/plain", Bytes::new()))
            .ok_or(StatusCode::BAD_REQUEST),
        LEAVING_PAGE => leaving::answer(deployment, client, head, &Fields::of(head, &body)),
        path if path.starts_with(OWNERS_PAGE) => {
            me::answer(deployment, peer, client, head, &body).await
        }
        _ => login::answer(deployment, client, head, Fields::of(head, &body)).await,
    }
}

/// For a request from a page that was served to another user.
pub(crate) fn other_login() -> Response {
    let why = "<p>This page may have been opened under another login, so what it sent was refused \
        and nothing was saved. Open the page again, and send it from there.</p>";
    errors::page(StatusCode::FORBIDDEN, "The login has changed", why)
}

/// For a second answer to the question about one form.
pub(crate) fn already_answered() -> Response {
    let why = "<p>This form has been answered already, or it has waited for over an hour. Nothing was sent this time.</p>";
    errors::page(StatusCode::GONE, "Nothing to send", why)
}

pub(crate) async fn sealer(deployment: &Deployment) -> Result<&Sealer, StatusCode> {
    let store = deployment.store().ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    (store.sealer().await).or(Err(StatusCode::SERVICE_UNAVAILABLE))
}

pub(crate) fn see_other(location: &str) -> Response {
    let mut response = response::typed(StatusCode::SEE_OTHER, "text/plain", Bytes::new());
    response
        .headers_mut()
        .extend(HeaderValue::try_from(location).map(|location| (LOCATION, location)));
    response
}

pub(crate) fn query_field(uri: &http::Uri, name: &str) -> Option<String> {
    let mut fields = form_urlencoded::parse(uri.query()?.as_bytes());
    fields.find_map(|(own, value)| (own == name).then(|| value.into_owned()))
}

impl Fields {
    fn of(head: &Parts, body: &[u8]) -> Self {
        let text = match head.method {
            Method::POST => body,
            _ => head.uri.query().unwrap_or_default().as_bytes(),
        };
        Self(form_urlencoded::parse(text).into_owned().collect())
    }

    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

/// A browser reads a backslash in a path as a slash, and passes over tabs.
pub(crate) fn is_own_path(address: &str) -> bool {
    let mut second = address.bytes().skip(1).take(1);
    address.starts_with('/')
        && second.all(|byte| byte != b'/' && byte != b'\\')
        && address.bytes().all(|byte| byte.is_ascii_graphic())
}
