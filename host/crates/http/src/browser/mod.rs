//! Confining a reply in the browser. The monitor says where a page may send requests, and this puts
//! that in the browser's terms.

mod address;
mod content;
mod content_policy;
mod delayed_error;
mod guest_cookies;
mod guest_headers;
mod guest_page;
mod own_headers;
mod page;
mod page_login;
mod redirect;

use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, REFERER, VARY};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, Uri};

#[cfg(feature = "internals")]
pub use page::pages;
pub(crate) use page_login::PageLogin;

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
        })
    }

    pub(crate) async fn prepare(
        &self,
        domain: &Domain,
        headers: &mut HeaderMap,
    ) -> Result<(), StatusCode> {
        if self.route.browser != Browser::Strict {
            return Ok(());
        }
        // A page with another label may have chosen the `Referer`, and the host must be able to scan
        // the reply.
        headers.remove(REFERER);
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
        let (mut head, body) = response.into_parts();
        let (page, is_strict) = (self.page(&reply), self.route.browser == Browser::Strict);
        // A `dir` redirects only from a folder's name to the same with a slash.
        if head.status.is_redirection() && self.route.domain().is_some() {
            self.check_redirect(&page, head.status, &mut head.headers)?;
        }
        let cookies = match is_strict {
            true => guest_cookies::take_from_reply(&mut head.headers, self.uri.path(), &page),
            false => Vec::new(),
        };
        guest_headers::filter(&mut head.headers, &page, self.client.recipient);
        if let Some(domain) = self.route.domain().filter(|_| !cookies.is_empty()) {
            let quota = domain.limits.storage;
            Box::pin(self.keep_cookies(&reply, cookies, quota, &mut head.headers)).await?;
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
        let policy = loads_more.then(|| content_policy::for_page(&page, &self.client.authority));
        own_headers::add(&mut head.headers, policy, &page);
        if self.deployment.policy.auth.is_some() && self.client.is_page_or_stylesheet {
            // The page's address and its policy depend on the login.
            head.headers
                .append(VARY, HeaderValue::from_static("cookie"));
        }
        let mut response = Response::from_parts(head, body);
        if is_strict && kind == ReplyKind::Page {
            response = Box::pin(self.send_page(reply, response)).await?;
        }
        Ok(match self.client.provenance.is_navigation {
            true => response.map(DelayedError::around),
            false => response,
        })
    }
}
