//! Takes an admitted request to its guest or its folder, and confines the reply.

use std::path::Path;
use std::sync::Arc;

use difc_audit::Loss;
use difc_monitor::{Admitted, Permit, Refusal, Reply};
use difc_policy::{Browser, Domain, Route, Target};
use difc_resources::http::{is_event_stream, set_spin_headers};
use difc_runtime::{Deployment, Failure};
use http::request::Parts;
use http::{Request, StatusCode};

use crate::browser::Confinement;
use crate::identity::{self, cookies};
use crate::live::Lifetime;
use crate::request::body::{self, Incoming, Limit};
use crate::request::{Client, routing};
use crate::response::{self, Response};
use crate::static_files;
use crate::telemetry::RequestSummary;
use crate::virtual_connections::VirtualConnection;

/// A request that has been admitted to a route.
pub(crate) struct AdmittedRequest<'a> {
    pub(crate) deployment: &'a Arc<Deployment>,
    pub(crate) client: &'a Client,
    pub(crate) route: &'a Route,
    pub(crate) admitted: &'a Admitted,
    pub(crate) virtual_connection: &'a VirtualConnection,
    pub(crate) confinement: Option<Confinement<'a>>,
}

impl AdmittedRequest<'_> {
    /// `lifetime` is asked for only if the reply is a stream of events.
    pub(crate) async fn answer(
        &self,
        head: Parts,
        body: impl Incoming,
        summary: &mut RequestSummary<'_>,
        lifetime: impl FnOnce() -> Lifetime,
    ) -> Result<Response, StatusCode> {
        let domain = match &self.route.target {
            Target::Folder(folder) => return Box::pin(self.read_file(&folder.root, head)).await,
            Target::Domain(domain) => domain,
        };
        let response = self.ask_guest(domain, head, body, summary).await?;
        Ok(match is_event_stream(response.headers()) {
            true => lifetime().bound(response, domain.limits.timeout, domain.limits.stream),
            false => response,
        })
    }

    async fn read_file(&self, folder: &Path, mut head: Parts) -> Result<Response, StatusCode> {
        routing::strip_prefix(self.route, &mut head.uri)?;
        let permit = self.admitted.reply();
        let is_private = self.route.needs_login || !permit.label().secrecy().is_empty();
        // An app's own script finds the page for each of its addresses.
        let is_app = self.route.browser == Browser::Confined
            && (self.client.opens_frame || self.client.provenance.is_navigation);
        let response = static_files::serve(&permit, folder, head, is_app).await?;
        let mut response = self.confine(permit, response, is_private).await?;
        if is_private {
            response::keep_from_other_sites(response.headers_mut());
        }
        Ok(response)
    }

    async fn ask_guest(
        &self,
        domain: &Arc<Domain>,
        mut head: Parts,
        body: impl Incoming,
        summary: &mut RequestSummary<'_>,
    ) -> Result<Response, StatusCode> {
        let Self {
            deployment,
            route,
            admitted,
            ..
        } = *self;
        let (policy, settings) = (&*deployment.policy, &deployment.policy.settings);
        identity::hide_credentials(deployment, route, admitted, &mut head.headers);
        if let Some(confinement) = &self.confinement {
            confinement.prepare(domain, &mut head.headers).await?;
        }
        if route.strip_prefix {
            routing::strip_prefix(route, &mut head.uri)?;
        }
        self.client.address_to_guest(&mut head);
        // A guest could publish what a public request tells it, and no client chooses to send its address.
        let address = (self.client.address).filter(|_| !admitted.label().secrecy().is_empty());
        set_spin_headers(&mut head, Some(route), address);
        let (body, limit) = Limit::apply(body, settings.max_body, settings.client_timeout)?;
        if route.one_way {
            let body = body::read_all(body, &limit, domain.limits.timeout).await?;
            deployment
                .accept(route, domain, admitted, Request::from_parts(head, body))
                .await
                .map_err(status)?;
            return Ok(response::own(StatusCode::ACCEPTED));
        }
        let reply = deployment
            .reply(
                route,
                domain,
                admitted,
                Box::new(Request::from_parts(head, body)),
                self.virtual_connection.connection.clone(),
            )
            .await;
        let reply = limit.fault().map_or(reply.map_err(status), Err)?;
        summary.is_status_labelled = !deployment
            .monitor()
            .may_print(reply.permit.label().secrecy());
        let mut response = response::allowed(&reply.permit, reply.response);
        if cookies::protect_logins(policy, response.headers_mut())
            && let Some(confinement) = &self.confinement
        {
            confinement.page(&reply.permit).report(Loss::Cookie, "");
        }
        let mode = (self.confinement.as_ref()).map_or(Browser::Unconfined, Confinement::mode);
        cookies::add_receipts(policy, mode, response.headers_mut());
        // A shared cache would hand what a login may see to those who have none.
        let is_private = reply.is_private || route.needs_login;
        self.confine(reply.permit, response, is_private).await
    }

    async fn confine(
        &self,
        permit: Permit<Reply>,
        mut response: Response,
        is_private: bool,
    ) -> Result<Response, StatusCode> {
        if let Some(confinement) = &self.confinement {
            response = confinement.apply(permit, response).await?;
        }
        if is_private {
            response::keep_out_of_caches(response.headers_mut());
        }
        Ok(response)
    }
}

pub(crate) fn refused(refusal: Refusal) -> StatusCode {
    match refusal {
        Refusal::NeedsLogin => StatusCode::UNAUTHORIZED,
        Refusal::Forbidden => StatusCode::FORBIDDEN,
    }
}

fn status(failure: Failure) -> StatusCode {
    match failure {
        Failure::Refused(refusal) => refused(refusal),
        Failure::Overloaded(_) => StatusCode::SERVICE_UNAVAILABLE,
        Failure::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
        Failure::Withheld(_) | Failure::Broken(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
