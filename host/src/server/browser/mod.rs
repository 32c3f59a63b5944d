//! Confining a guest's response in the browser. The monitor says where a page may send requests,
//! and this puts that in the browser's terms.

mod content;
mod headers;
mod hints;
mod jar;
mod policy;
mod redirect;
pub(super) mod reports;

use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, REFERER};
use http::request::Parts;
use http::{HeaderMap, StatusCode, Uri};

pub(super) use headers::keep_from_other_sites;
#[cfg(feature = "internals")]
pub use hints::pages;

use super::client::Client;
use super::cookies::Own;
use super::response::{Body, Response};
use crate::monitor::{Admitted, Page, Permit, Reply};
use crate::policy::{Browser, Domain, Route};
use crate::runtime::Generation;

/// What is needed of a request to confine its response.
pub(super) struct Confinement<'a> {
    generation: &'a Arc<Generation>,
    client: &'a Client,
    route: &'a Route,
    /// As the browser knows it.
    uri: Uri,
    request: &'a Admitted,
    jar: Option<String>,
}

impl<'a> Confinement<'a> {
    /// None for an unconfined route.
    pub(super) fn of(
        generation: &'a Arc<Generation>,
        client: &'a Client,
        route: &'a Route,
        request: &'a Admitted,
        head: &Parts,
    ) -> Option<Self> {
        (route.browser != Browser::Unconfined).then(|| Self {
            generation,
            client,
            route,
            uri: head.uri.clone(),
            request,
            jar: head
                .headers
                .contains_key(http::header::COOKIE)
                .then(|| Own::Jar.read(client, &head.headers).map(str::to_owned))
                .flatten(),
        })
    }

    pub(super) async fn prepare(
        &self,
        domain: &Domain,
        headers: &mut HeaderMap,
    ) -> Result<(), StatusCode> {
        if self.route.browser == Browser::Strict {
            // A page of another label may have chosen the one, and the host must be able to read the body.
            headers.remove(REFERER);
            headers.remove(ACCEPT_ENCODING);
            if let Some(jar) = &self.jar {
                Box::pin(self.add_cookies(
                    jar,
                    self.generation.monitor().cookies_for(self.request, domain),
                    headers,
                ))
                .await?;
            }
        }
        Ok(())
    }

    pub(super) async fn apply(
        &self,
        domain: &Domain,
        reply: &Permit<Reply>,
        response: Response,
    ) -> Result<Response, StatusCode> {
        let (mut head, mut body) = response.into_parts();
        let (mode, headers) = (self.route.browser, &mut head.headers);
        let page = Page {
            monitor: self.generation.monitor(),
            route: self.route,
            hostname: self.client.authority.host(),
            provenance: self.client.provenance,
            client: self.request.bindings(),
            reply,
        };
        if head.status.is_redirection() {
            self.check_redirect(&page, head.status, headers)?;
        }
        let cookies = if mode == Browser::Strict {
            jar::asked_for(headers, self.uri.path())
        } else {
            Vec::new()
        };
        headers::keep_allowed(headers, mode, reply.label() == self.request.label());
        if !cookies.is_empty() {
            Box::pin(self.keep_cookies(reply, cookies, domain.limits.storage, headers)).await?;
        }
        let is_page =
            mode == Browser::Scripts || content::settle_type(headers, page.secrecy().is_empty());
        if is_page && mode == Browser::Strict {
            headers.remove(CONTENT_LENGTH);
            body = Body::new(hints::Disarmed::new(
                body,
                reports::of_script(self.generation, &page),
            ));
        }
        headers::add_own(
            headers,
            is_page.then(|| policy::for_page(&page, &self.client.authority)),
            mode,
            &page,
        );
        Ok(Response::from_parts(head, body))
    }
}
