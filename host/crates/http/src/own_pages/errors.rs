//! The host's 401, 403 and 404 as pages, which say who is logged in and offer a way on.
//!
//! A labelled page may have chosen the address that failed. So these pages neither show it, nor
//! link to it, nor send it as a `Referer`.

use std::net::IpAddr;

use difc_policy::{Auth, Browser, Policy};
use difc_runtime::Deployment;
use http::header::{ACCEPT, REFERRER_POLICY};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, StatusCode};

use super::layout::{self, escaped};
use super::login::{LOGIN_PAGE, LOGOUT_PAGE};
use super::start_page;
use crate::identity;
use crate::request::Client;
use crate::response::{OwnText, Response};

/// A request whose answer a person will see in a tab.
pub(crate) struct Visit {
    head: Parts,
    peer: Option<IpAddr>,
    has_tls: bool,
}

/// What went wrong, as HTML.
#[derive(Clone)]
struct Words {
    title: &'static str,
    why: String,
}

/// An error with words of its own, to which [`Visit::explain`] adds the login and the ways on.
pub(super) fn page(status: StatusCode, title: &'static str, why: &str) -> Response {
    let mut response = layout::page(status, title, why);
    let why = why.to_owned();
    response.extensions_mut().insert(Words { title, why });
    response
}

/// A sentence in HTML.
pub(super) fn who(policy: &Policy, client: &Client, user: Option<&str>) -> String {
    // Over plain HTTP a script's request can pass for a tab's.
    let is_unread = client.provenance.is_told
        || (policy.routes.iter()).all(|route| route.browser == Browser::Strict);
    match user {
        Some(user) if is_unread => format!("You are logged in as <b>{}</b>.", escaped(user)),
        Some(_) => "You are logged in.".to_owned(),
        None => "You are not logged in.".to_owned(),
    }
}

pub(crate) fn is_for_tab(headers: &HeaderMap) -> bool {
    (headers.get(ACCEPT)).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"))
        && (headers.get("sec-fetch-dest")).is_none_or(|purpose| purpose == "document")
}

impl Visit {
    /// None for a program, a script or a part of a page, which all get text.
    pub(crate) fn of<B>(
        request: &Request<B>,
        peer: Option<IpAddr>,
        has_tls: bool,
    ) -> Option<Box<Self>> {
        is_for_tab(request.headers()).then(|| {
            let (mut head, ()) = Request::new(()).into_parts();
            (head.method, head.version) = (request.method().clone(), request.version());
            (head.uri, head.headers) = (request.uri().clone(), request.headers().clone());
            head.extensions = request.extensions().clone();
            Box::new(Self {
                head,
                peer,
                has_tls,
            })
        })
    }

    /// Leaves every response as it is but the host's own errors.
    pub(crate) async fn explain(
        self: Box<Self>,
        deployment: &Deployment,
        mut response: Response,
    ) -> Response {
        let (policy, status) = (&*deployment.policy, response.status());
        let words = response.extensions_mut().remove::<Words>();
        let is_bare = response.extensions().get::<OwnText>().is_some()
            && matches!(status.as_u16(), 401 | 403 | 404);
        if words.is_none() && !is_bare {
            return response;
        }
        let Ok(client) = Client::of(policy, self.peer, self.has_tls, &self.head) else {
            return response;
        };
        let user = identity::user(deployment, self.peer, &client, &self.head).await;
        let Words { title, why } = words.unwrap_or_else(|| Words::of(policy, &client, status));
        let ways = self.ways_on(policy, &client, status, user.as_deref());
        let (page, body) = layout::page(status, title, &format!("{why}\n{ways}")).into_parts();
        let headers = response.headers_mut();
        headers.extend(page.headers);
        headers.insert(REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
        response.map(|_| body)
    }

    fn ways_on(
        &self,
        policy: &Policy,
        client: &Client,
        status: StatusCode,
        user: Option<&str>,
    ) -> String {
        let link =
            |(address, text): (&str, &str)| format!(r#"<a href="{}">{text}</a>"#, escaped(address));
        let start = start_page::find(policy, client.authority.host(), self.head.uri.path());
        let mut ways = Vec::from_iter(start.map(|start| (start, "Go to the start page")));
        if policy.auth.as_ref().is_some_and(Auth::has_login_page) {
            match (user, status) {
                (None, _) if is_unsent_form(client, status) => {}
                (None, _) => ways.push((LOGIN_PAGE, "Log in")),
                (Some(_), StatusCode::FORBIDDEN) => {
                    ways.extend([
                        (LOGIN_PAGE, "Log in as someone else"),
                        (LOGOUT_PAGE, "Log out"),
                    ]);
                }
                (Some(_), _) => ways.push((LOGOUT_PAGE, "Log out")),
            }
        }
        let who = policy
            .auth
            .as_ref()
            .map(|_| format!("<p>{}</p>\n", who(policy, client, user)));
        let ways: String = ways.into_iter().map(link).collect();
        format!("{}<nav>{ways}</nav>", who.unwrap_or_default())
    }
}

impl Words {
    fn of(policy: &Policy, client: &Client, status: StatusCode) -> Self {
        let has_login_page = policy.auth.as_ref().is_some_and(Auth::has_login_page);
        let from = client.provenance;
        let (title, why) = match status {
            StatusCode::NOT_FOUND => (
                "Page not found",
                "<p>Nothing is served at this address.</p>".into(),
            ),
            _ if is_unsent_form(client, status) => {
                let button = format!(
                    r#"<a class="button" href="{LOGIN_PAGE}" target="_blank">Log in, in a new tab</a>"#
                );
                let why = format!(
                    "<p>This form needs a login. What you wrote is still in this tab, so keep it open. \
                     Log in from another tab, then reload this one to send the form.</p>{}",
                    if has_login_page { &button } else { "" }
                );
                ("Not sent yet", why)
            }
            StatusCode::UNAUTHORIZED => (
                "Login needed",
                "<p>This page is only for users who have logged in.</p>".into(),
            ),
            _ if from.is_cross_site && from.has_side_effects => (
                "Not sent",
                "<p>Another site sent this form, so it was refused and nothing was saved.</p>"
                    .into(),
            ),
            _ => (
                "Not allowed",
                "<p>You may not open this page. If you need it, ask whoever runs this site.</p>"
                    .into(),
            ),
        };
        Self { title, why }
    }
}

fn is_unsent_form(client: &Client, status: StatusCode) -> bool {
    let from = client.provenance;
    status == StatusCode::UNAUTHORIZED && from.has_side_effects && !from.is_cross_site
}
