//! What the host itself answers on the frame origin.

use std::sync::Arc;

use difc_audit::Loss;
use difc_monitor::ConfinedPage;
use difc_policy::Route;
use difc_runtime::Deployment;
use htmlize::escape_attribute;
use http::header::ORIGIN;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, StatusCode, Uri};
use url::form_urlencoded;

use super::pass::Pass;
use crate::browser::{FRAME_LEAVE, FRAME_SCRIPT, FRAME_SCRIPT_TAG};
use crate::own_pages::{self, sealer};
use crate::request::Client;
use crate::request::body::{self, Incoming};
use crate::response::{self, Response};

pub(crate) const ENTER: &str = "/_difc/frame/enter";
const ENTERED: &str = "/_difc/frame/entered";
const HELD: HeaderName = HeaderName::from_static("difc-held");
const MAX_BODY_BYTES: u64 = 64 << 10;
const STYLE: &str = "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
    <style>body { max-width: 34rem; margin: 3rem auto; padding: 0 1rem; font: 1rem/1.5 system-ui, sans-serif } button { font: inherit }</style>";

/// One request from a confined page.
pub(crate) struct Frame<'a> {
    pub(crate) deployment: &'a Arc<Deployment>,
    pub(crate) client: &'a Client,
    pub(crate) pass: &'a Pass,
    pub(crate) page: &'a ConfinedPage<'a>,
    pub(crate) referrer: Option<Uri>,
}

/// Trades the shell's ticket for the frame's cookie.
pub(crate) async fn enter(
    deployment: &Deployment,
    client: &Client,
    head: &Parts,
    body: impl Incoming,
) -> Result<Response, StatusCode> {
    let form = body::read_own(&deployment.policy, body, MAX_BODY_BYTES).await?;
    let sealer = sealer(deployment).await?;
    let ticket = form_urlencoded::parse(&form).next();
    let pass = ticket.and_then(|(_, ticket)| Pass::of_ticket(sealer, &ticket));
    let pass = pass.ok_or(StatusCode::FORBIDDEN)?;
    let is_from_shell = client.opens_frame
        && head
            .headers
            .get(ORIGIN)
            .is_some_and(|origin| *origin == pass.main);
    (deployment.monitor().admit_ticket(is_from_shell)).or(Err(StatusCode::FORBIDDEN))?;
    let mut response = own_pages::see_other(ENTERED);
    (pass.set_cookie(sealer, response.headers_mut())).ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(response)
}

/// For a tab that was opened at an address of the frame origin. It holds no link, since a page may
/// have chosen the address.
pub(crate) fn opened_alone() -> Response {
    let why = "This address works only inside the page that it came from. \
        Go back to that page, and click the link there, with Ctrl for a new tab.\n";
    response::typed(StatusCode::FORBIDDEN, "text/plain; charset=utf-8", why)
}

/// Stands in for a page that the frame could not have.
pub(crate) fn failure(status: StatusCode, method: &Method) -> Response {
    let content = match status {
        // A form is sent again only at a click, so that nothing happens twice by itself.
        StatusCode::UNAUTHORIZED if method != Method::GET => {
            "<p>The login had ended, so nothing was sent. Once you have logged in again, send it.</p>\
             <button onclick=\"location.reload()\">Send it again</button>\
             <script>parent.postMessage({ difc: 'refused' }, '*')</script>"
        }
        StatusCode::UNAUTHORIZED => {
            "<p>This page will load once you are logged in.</p><script>\
             onmessage = (event) => event.source === parent && location.reload();\
             setInterval(() => parent.postMessage({ difc: 'refused' }, '*'), 2500);\
             parent.postMessage({ difc: 'refused' }, '*')</script>"
        }
        _ => &format!(
            "{FRAME_SCRIPT_TAG}<title>{status}</title><p>{}</p><button onclick=\"history.back()\">Go back</button>",
            response::words_for(status)
        ),
    };
    html(status, content)
}

/// Asks the shell to take the tab to `address`, in place of this page.
pub(crate) fn hand_over(address: &str) -> Response {
    let content = format!(
        "<script data-to=\"{}\">parent.postMessage({{ difc: 'go', address: document.currentScript.dataset.to, how: 'instead' }}, '*')</script>\
         <p style=\"animation: late 2s steps(1)\">The host has not opened this address. <button onclick=\"history.back()\">Go back</button></p>\
         <style>@keyframes late {{ from {{ visibility: hidden }} }}</style>",
        escape_attribute(address)
    );
    html(StatusCode::OK, &content)
}

/// For a request that waits for the user. The page's script, or for a form this page, tells the shell.
pub(crate) fn held(ticket: &str, opens_frame: bool) -> Response {
    let content = format!(
        "{FRAME_SCRIPT_TAG}<p id=\"difc-held\" data-ticket=\"{ticket}\">Nothing has been sent yet.</p>\
         <button onclick=\"history.back()\">Go back</button>"
    );
    let mut response = html(
        StatusCode::PRECONDITION_REQUIRED,
        if opens_frame { &content } else { "" },
    );
    (response.headers_mut()).extend(HeaderValue::try_from(ticket).map(|ticket| (HELD, ticket)));
    response
}

impl Frame<'_> {
    /// Answers a path under `/_difc/`.
    pub(crate) async fn answer(
        &self,
        head: &Parts,
        body: impl Incoming,
    ) -> Result<Response, StatusCode> {
        match head.uri.path() {
            ENTERED => Ok(html(
                StatusCode::OK,
                "<script>parent.postMessage('entered', '*')</script>",
            )),
            FRAME_SCRIPT => self.script(head).await,
            "/_difc/frame/storage" => self.save_items(body).await,
            "/_difc/frame/cookies" => self.exchange_cookies(head, body).await,
            "/_difc/report" => {
                let report = body::read_own(&self.deployment.policy, body, MAX_BODY_BYTES).await?;
                let (_, what) = own_pages::read_report(&report).ok_or(StatusCode::BAD_REQUEST)?;
                self.report(Loss::Outward, &what);
                Ok(response::typed(StatusCode::NO_CONTENT, "text/plain", ""))
            }
            _ if !self.client.opens_frame => Err(StatusCode::NOT_FOUND),
            FRAME_LEAVE => Ok(hand_over(
                &own_pages::query_field(&head.uri, "to").ok_or(StatusCode::BAD_REQUEST)?,
            )),
            _ => Ok(hand_over(
                head.uri.path_and_query().map_or("/", |own| own.as_str()),
            )),
        }
    }

    /// That of the page that the frame shows, or else of the one that it opened with.
    pub(super) fn route(&self) -> Option<&Route> {
        let policy = &self.deployment.policy;
        let shown = self.referrer.as_ref().and_then(|page| {
            super::route_of(policy, self.page, &self.pass.hostname(), page.path())
        });
        shown.or_else(|| {
            policy
                .routes
                .iter()
                .find(|route| route.title() == self.pass.route)
        })
    }

    /// `what` is the page's own text, so it has the page's label whatever the page says.
    pub(super) fn report(&self, loss: Loss, what: &str) {
        if let Some(route) = self.route() {
            let secrecy = self.page.label().secrecy().clone();
            self.deployment
                .audit
                .report_loss(route, secrecy, loss, what);
        }
    }
}

fn html(status: StatusCode, content: &str) -> Response {
    let page = format!("<!doctype html>{STYLE}{content}\n");
    response::typed(status, "text/html; charset=utf-8", page)
}
