//! Takes one request from its head to a response.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_audit::Loss;
use difc_monitor::{Admitted, Permit, Refusal, Reply};
use difc_policy::{
    Bindings, Browser, Domain, OWN_SEGMENT, Placeholder, RequestPath, Route, Target,
};
use difc_resources::http::set_spin_headers;
use difc_runtime::{Deployment, Failure, Host};
use http::request::Parts;
use http::{Request, StatusCode};

use crate::browser::{Confinement, PageLogin};
use crate::identity::{self, cookies};
use crate::request::body::{self, Incoming, Limit};
use crate::request::{Client, Recipient, routing};
use crate::response::{self, Response};
use crate::telemetry::{Metrics, RequestSummary};
use crate::virtual_connections::{VirtualConnection, VirtualConnections};
use crate::{kept_forms, own_pages, static_files};

/// What the requests of one connection share. The login is not shared, since a proxy may
/// send several users' requests down one connection.
pub(crate) struct Handler {
    host: Host,
    /// None if the embedding program has not said.
    peer: Option<IpAddr>,
    has_tls: bool,
    connections: VirtualConnections,
    metrics: Option<Arc<Metrics>>,
}

/// A request that has been admitted to a route.
struct AdmittedRequest<'a> {
    deployment: &'a Arc<Deployment>,
    client: &'a Client,
    route: &'a Route,
    admitted: &'a Admitted,
    virtual_connection: &'a VirtualConnection,
    confinement: Option<Confinement<'a>>,
}

impl Handler {
    pub(crate) fn new(host: Host, peer: Option<IpAddr>) -> Self {
        Self {
            connections: VirtualConnections::new(host.deployment().connect()),
            has_tls: false,
            metrics: None,
            host,
            peer,
        }
    }

    /// The handler for a connection to the host's own listener.
    pub(crate) fn on_own_listener(self, metrics: Option<Arc<Metrics>>) -> Self {
        Self {
            has_tls: self.tls_and_timeout().0.is_some(),
            metrics,
            ..self
        }
    }

    /// The certificate, and how long a client may keep the host waiting.
    pub(crate) fn tls_and_timeout(&self) -> (Option<Arc<rustls::ServerConfig>>, Duration) {
        let deployment = self.host.deployment();
        (
            deployment.credentials.tls.clone(),
            deployment.policy.settings.client_timeout,
        )
    }

    pub(crate) async fn answer(self: Arc<Self>, request: Request<impl Incoming>) -> Response {
        let deployment = self.host.deployment();
        let log = deployment.policy.settings.access_log;
        let started = (log.is_some() || self.metrics.is_some()).then(Instant::now);
        let mut summary = RequestSummary::new(request.method());
        let visit = own_pages::Visit::of(&request, self.peer, self.has_tls);
        let mut response = self
            .try_answer(&deployment, request, &mut summary)
            .await
            .unwrap_or_else(response::own);
        if let Some(visit) = visit {
            response = Box::pin(visit.explain(&deployment, response)).await;
        }
        if let Some(time) = started.map(|started| started.elapsed()) {
            self.metrics
                .iter()
                .for_each(|metrics| metrics.count(&summary, response.status(), time));
            log.into_iter().for_each(|format| {
                deployment.audit.terminal().log_access(&summary.line(
                    format,
                    response.status(),
                    time,
                ))
            });
        }
        response
    }

    async fn try_answer<'a>(
        &self,
        deployment: &'a Arc<Deployment>,
        request: Request<impl Incoming>,
        summary: &mut RequestSummary<'a>,
    ) -> Result<Response, StatusCode> {
        let (policy, monitor) = (&*deployment.policy, deployment.monitor());
        let (mut head, body) = request.into_parts();
        let client = Client::of(policy, self.peer, self.has_tls, &head)?;
        summary.address = client.address;
        let (hostname, mut bindings) = (client.authority.host(), Bindings::default());
        let path = RequestPath::parse(head.uri.path()).ok_or(StatusCode::BAD_REQUEST)?;
        if head.uri.path() == own_pages::RESEND_PAGE {
            return Box::pin(kept_forms::offer(deployment, &client, &head)).await;
        }
        if path.starts_with(OWN_SEGMENT) {
            // Boxed, or every request's future would carry room for it.
            return Box::pin(own_pages::answer(deployment, &client, &head, body)).await;
        }
        let route = *summary
            .route
            .insert(routing::find(policy, hostname, &path, &mut bindings)?);
        if routing::is_ambiguous(policy, hostname, head.uri.path())
            && (client.is_browser || client.recipient != Recipient::Program)
            && policy
                .routes
                .iter()
                .any(|route| route.browser != Browser::Unconfined)
        {
            return Err(StatusCode::BAD_REQUEST);
        }
        identity::read(deployment, self.peer, &client, &head, &mut bindings).await?;
        let (login, instead) = PageLogin::of(deployment, &client, route, &bindings, &mut head);
        if let Some(mut response) = instead {
            let settings = &policy.settings;
            Box::pin(body::discard(
                body,
                settings.max_body,
                settings.client_timeout,
            ))
            .await;
            login.remember(&client, response.headers_mut());
            return Ok(response);
        }
        let user = bindings.get(&Placeholder::User);
        let (virtual_connection, client_id) = (
            self.connections.find(client.is_proxied, user),
            client.id(user.map(|user| &**user)),
        );
        bindings.bind(Placeholder::Connection, virtual_connection.token.clone());
        let mut admitted = match monitor.admit(route, bindings, client.provenance) {
            Err(Refusal::NeedsLogin) => {
                let keep = kept_forms::keep(deployment, &client, route, &head, body);
                if let Some(to_login) = Box::pin(keep).await {
                    return Ok(to_login);
                }
                return Ok(own_pages::ask_for_login(policy, &head, |here| {
                    login.marked(here)
                }));
            }
            admitted => admitted.map_err(refused)?,
        };
        admitted.client_id = client_id;
        summary.user = admitted.user().cloned();

        let request = AdmittedRequest {
            deployment,
            client: &client,
            route,
            admitted: &admitted,
            virtual_connection: &virtual_connection,
            confinement: Confinement::of(deployment, &client, route, &admitted, &login, &head),
        };
        let response = match &route.target {
            Target::Folder(folder) => Box::pin(request.read_file(&folder.root, head)).await,
            Target::Domain(domain) => request.ask_guest(domain, head, body, summary).await,
        };
        // Whether the cookie is set must not depend on what the guest did.
        let mut response = response.unwrap_or_else(response::own);
        login.remember(&client, response.headers_mut());
        Ok(response)
    }
}

impl AdmittedRequest<'_> {
    async fn read_file(&self, folder: &Path, mut head: Parts) -> Result<Response, StatusCode> {
        routing::strip_prefix(self.route, &mut head.uri)?;
        let permit = self.admitted.reply();
        let is_private = self.route.needs_login || !permit.label().secrecy().is_empty();
        let response = static_files::serve(&permit, folder, head).await?;
        let mut response = self.confine(permit, response, is_private).await?;
        if is_private {
            response::keep_from_other_sites(response.headers_mut());
        }
        Ok(response)
    }

    async fn ask_guest(
        &self,
        domain: &Domain,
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
        cookies::add_receipts(policy, route.browser, response.headers_mut());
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

fn refused(refusal: Refusal) -> StatusCode {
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
