//! Confining a reply in the browser. The monitor says where a page may send requests, and this puts
//! that in the browser's terms.

mod address;
mod content;
mod guest_headers;
mod guest_page;
mod jar;
mod late_failure;
mod own_headers;
mod page;
mod page_login;
mod policy;
mod redirect;
pub(crate) mod reports;

use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, REFERER, VARY};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, Uri};

pub(crate) use own_headers::{keep_from_other_sites, make_inert};
#[cfg(feature = "internals")]
pub use page::pages;
pub(crate) use page_login::PageLogin;

use difc_audit::Loss;
use difc_monitor::{Admitted, Permit, Reply};
use difc_policy::{Browser, Domain, Route};
use difc_resources::http::ReplyKind;
use difc_runtime::Generation;

use super::client::{Client, Reader};
use super::cookies::Own;
use super::own_pages;
use super::response::Response;
use crate::browser::guest_page::GuestPage;
use late_failure::LateFailure;

/// What is needed of a request to confine its response.
pub(crate) struct Confinement<'a> {
    generation: &'a Arc<Generation>,
    client: &'a Client,
    route: &'a Route,
    /// As the browser knows it.
    uri: Uri,
    request: &'a Admitted,
    login: &'a PageLogin,
    jar: Option<String>,
}

impl<'a> Confinement<'a> {
    /// None for an unconfined route.
    pub(crate) fn of(
        generation: &'a Arc<Generation>,
        client: &'a Client,
        route: &'a Route,
        request: &'a Admitted,
        login: &'a PageLogin,
        head: &Parts,
    ) -> Option<Self> {
        (route.browser != Browser::Unconfined).then(|| Self {
            generation,
            client,
            route,
            uri: head.uri.clone(),
            request,
            login,
            jar: head
                .headers
                .contains_key(http::header::COOKIE)
                .then(|| Own::Jar.read(client, &head.headers).map(str::to_owned))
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
        // A page of another label may have chosen the one, and the host must be able to read the body.
        headers.remove(REFERER);
        headers.remove(ACCEPT_ENCODING);
        if let Some(jar) = &self.jar {
            let permit = self.request.cookies_for(domain);
            Box::pin(self.add_cookies(jar, permit, headers)).await?;
        }
        Ok(())
    }

    pub(crate) fn page<'b>(&'b self, reply: &'b Permit<Reply>) -> GuestPage<'b> {
        GuestPage {
            generation: self.generation,
            page: difc_monitor::Page {
                monitor: self.generation.monitor(),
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
            true => jar::take_asked_for(&mut head.headers, self.uri.path(), &page),
            false => Vec::new(),
        };
        guest_headers::filter(&mut head.headers, &page, self.client.reader);
        if let Some(domain) = self.route.domain().filter(|_| !cookies.is_empty()) {
            let quota = domain.limits.storage;
            Box::pin(self.keep_cookies(&reply, cookies, quota, &mut head.headers)).await?;
        }
        let kind = match is_strict {
            true => content::settle(&mut head, &page, self.client, self.uri.path()),
            false => ReplyKind::Page,
        };
        if is_strict && self.client.reader == Reader::Browser && !page.secrecy().is_empty() {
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
        let policy = loads_more.then(|| policy::for_page(&page, &self.client.authority));
        own_headers::add(&mut head.headers, policy, &page);
        if self.generation.policy.auth.is_some() && self.client.is_pages_source {
            // Its address and its policy depend on the login.
            head.headers
                .append(VARY, HeaderValue::from_static("cookie"));
        }
        let mut response = Response::from_parts(head, body);
        if is_strict && kind == ReplyKind::Page {
            response = Box::pin(self.send_page(reply, response)).await?;
        }
        Ok(match self.client.provenance.is_navigation {
            true => response.map(LateFailure::around),
            false => response,
        })
    }
}
