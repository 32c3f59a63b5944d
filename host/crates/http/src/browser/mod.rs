//! Confining a reply in the browser. The monitor says where a page may send requests, and this puts
//! that in the browser's terms.

mod address;
mod content;
mod content_policy;
mod delayed_error;
mod framed;
#[cfg(feature = "internals")]
mod fuzzing;
mod guest_cookies;
mod guest_headers;
mod guest_page;
mod own_headers;
mod page;
mod page_login;
mod redirect;
mod scriptless;

use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, REFERER, VARY};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};

pub(crate) use page_login::PageLogin;
#[cfg(feature = "internals")]
pub use {fuzzing::cookies, page::pages};

pub(crate) use address::Base;
pub(crate) use framed::{
    FRAME_COOKIE_ATTRIBUTES, FRAME_LEAVE, FRAME_SANDBOX, FRAME_SCRIPT, FRAME_SCRIPT_TAG,
    add_frame_headers,
};
pub(crate) use guest_cookies::{
    MAX_COOKIE_BYTES, cookie_pairs, new_browser_id, parse_cookie, set_browser_id, stored_jar,
};
pub(crate) use own_headers::CONNECTION_ALLOWLIST;
pub(crate) use scriptless::Scriptless;

use difc_audit::Loss;
use difc_monitor::{Admitted, Permit, Reply};
use difc_policy::{Browser, Domain, Route};
use difc_resources::http::ReplyKind;
use difc_runtime::Deployment;

use crate::identity::cookies::HostCookie;
use crate::own_pages;
use crate::request::{Client, Recipient};
use crate::response::Response;
use delayed_error::DelayedError;
use guest_page::GuestPage;

/// What is needed of a request to confine its response.
pub(crate) struct Confinement<'a> {
    deployment: &'a Arc<Deployment>,
    client: &'a Client,
    route: &'a Route,
    /// The request's address, before any prefix is stripped.
    uri: Uri,
    request: &'a Admitted,
    login: &'a PageLogin,
    /// The id under which the host keeps this browser's guest cookies.
    cookie_id: Option<String>,
    /// The shell's origin, if a confined page made the request.
    shell: Option<&'a str>,
    /// Set if a confined route's page is opened with no shell.
    scriptless: Option<Scriptless>,
}

impl<'a> Confinement<'a> {
    /// None for an unconfined route.
    pub(crate) fn of(
        deployment: &'a Arc<Deployment>,
        client: &'a Client,
        route: &'a Route,
        request: &'a Admitted,
        login: &'a PageLogin,
        head: &Parts,
    ) -> Option<Self> {
        (route.browser != Browser::Unconfined).then(|| Self {
            deployment,
            client,
            route,
            uri: head.uri.clone(),
            request,
            login,
            cookie_id: head
                .headers
                .contains_key(http::header::COOKIE)
                .then(|| {
                    HostCookie::GuestCookies
                        .read(client, &head.headers)
                        .map(str::to_owned)
                })
                .flatten(),
            shell: None,
            scriptless: (route.browser == Browser::Confined && client.provenance.is_navigation)
                .then(|| Scriptless::of(&deployment.policy, client, &head.headers))
                .flatten(),
        })
    }

    /// For a request from a confined page, whatever its route's mode. `shell` is the shell's origin.
    pub(crate) fn in_frame(
        deployment: &'a Arc<Deployment>,
        client: &'a Client,
        (route, request): (&'a Route, &'a Admitted),
        (shell, cookie_id): (&'a str, &str),
        uri: &Uri,
    ) -> Self {
        Self {
            deployment,
            client,
            route,
            uri: uri.clone(),
            request,
            login: const { &PageLogin::NONE },
            cookie_id: Some(cookie_id.to_owned()),
            shell: Some(shell),
            scriptless: None,
        }
    }

    pub(crate) fn mode(&self) -> Browser {
        self.shell
            .map_or(self.route.browser.outside_frame(), |_| Browser::Confined)
    }

    /// Whether the browser opens a confined route's page, and may be able to run its scripts.
    pub(crate) fn wants_shell(&self, head: &Parts) -> bool {
        self.route.browser == Browser::Confined
            && self.client.provenance.is_navigation
            && !self.client.wants_bytes
            && head.method == Method::GET
            && self.scriptless.is_none()
    }

    pub(crate) async fn prepare(
        &self,
        domain: &Domain,
        headers: &mut HeaderMap,
    ) -> Result<(), StatusCode> {
        if self.mode().is_trusted() {
            return Ok(());
        }
        // A page with another label may have chosen the `Referer`, and the host must be able to scan
        // the reply.
        if self.shell.is_none() {
            headers.remove(REFERER);
        }
        headers.remove(ACCEPT_ENCODING);
        if let Some(cookie_id) = &self.cookie_id {
            let permit = self.request.cookies_for(domain);
            Box::pin(self.add_cookies(cookie_id, permit, headers)).await?;
        }
        Ok(())
    }

    pub(crate) fn page<'b>(&'b self, reply: &'b Permit<Reply>) -> GuestPage<'b> {
        GuestPage {
            deployment: self.deployment,
            page: difc_monitor::Page {
                monitor: self.deployment.monitor(),
                route: self.route,
                mode: self.mode(),
                hostname: self.client.authority.host(),
                provenance: self.client.provenance,
                client: self.request.bindings(),
                reply,
            },
        }
    }

    pub(crate) async fn apply(
        &self,
        reply: Permit<Reply>,
        response: Response,
    ) -> Result<Response, StatusCode> {
        if let Some(shell) = self.shell {
            return Box::pin(self.apply_in_frame(shell, reply, response)).await;
        }
        let (mut head, body) = response.into_parts();
        let (page, is_strict) = (self.page(&reply), self.mode() == Browser::Strict);
        // A `dir` redirects only from a folder's name to the same with a slash.
        if head.status.is_redirection() && self.route.domain().is_some() {
            self.check_redirect(&page, head.status, &mut head.headers)?;
        }
        let cookies = match is_strict {
            true => self.take_cookies(&mut head.headers, &page),
            false => Vec::new(),
        };
        guest_headers::filter(&mut head.headers, &page, self.client.recipient);
        if !cookies.is_empty() {
            Box::pin(self.keep_cookies(&reply, cookies, &mut head.headers)).await?;
        }
        let kind = match is_strict {
            true => content::fix_type(&mut head, &page, self.client, self.uri.path()),
            false => ReplyKind::Page,
        };
        if is_strict && self.client.recipient == Recipient::Browser && !page.secrecy().is_empty() {
            if page.has_risen() {
                if content::makes_browser_repeat(&head, kind) {
                    page.report(Loss::Repeat, head.status.as_str());
                    return Err(StatusCode::BAD_GATEWAY);
                }
                // A browser starts a download anew if it ends short of its length.
                head.headers.remove(CONTENT_LENGTH);
            }
            // The other site can tell these from a page, and so would learn what the guest chose.
            if self.client.provenance.is_cross_site
                && (content::leaves_tab_as_it_was(&head, kind)
                    || content::makes_browser_repeat(&head, kind))
            {
                return Ok(own_pages::offer_download(&self.uri));
            }
        }
        // A 304 stands for a reply of any kind, and its headers replace that one's.
        let loads_more = matches!(kind, ReplyKind::Page | ReplyKind::Media)
            || head.status == StatusCode::NOT_MODIFIED;
        let release = match is_strict && kind == ReplyKind::Page && page.may_ask_to_send() {
            true => {
                Box::pin(own_pages::release_address(
                    self.deployment,
                    page.secrecy(),
                    self.request,
                ))
                .await?
            }
            false => None,
        };
        let policy = loads_more
            .then(|| content_policy::for_page(&page, &self.client.authority, release.as_deref()));
        own_headers::add(&mut head.headers, policy, &page);
        if self.deployment.policy.auth.is_some() && self.client.is_page_or_stylesheet {
            // The page's address and its policy depend on the login.
            head.headers
                .append(VARY, HeaderValue::from_static("cookie"));
        }
        if self.route.browser == Browser::Confined && kind == ReplyKind::Page {
            // The same address also serves the shell.
            crate::response::keep_out_of_caches(&mut head.headers);
        }
        let mut response = Response::from_parts(head, body);
        if is_strict && kind == ReplyKind::Page {
            let reason = self.scriptless.and_then(Scriptless::reason);
            reason.inspect(|reason| page.report(Loss::Unconfinable, reason));
            response = Box::pin(self.send_page(reply, release, response)).await?;
            if let Some(reason) = reason {
                response = Box::pin(page::with_end(response, scriptless::notice(reason))).await?;
            }
        }
        Ok(match self.client.provenance.is_navigation {
            true => response.map(DelayedError::around),
            false => response,
        })
    }
}
