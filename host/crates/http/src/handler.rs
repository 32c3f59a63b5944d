//! Takes one request from its head to a response.

mod frame;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_monitor::Refusal;
use difc_policy::{Bindings, Browser, OWN_SEGMENT, Placeholder, RequestPath, Route, WebOrigin};
use difc_runtime::{Deployment, Host};
use http::request::Parts;
use http::{Request, StatusCode};
use http_body_util::{Either, Full};
use tokio_util::sync::CancellationToken;

use crate::admitted::{AdmittedRequest, refused};
use crate::browser::{Confinement, PageLogin};
use crate::confined::shell;
use crate::live::{Lifetime, LoginProof, changes};
use crate::request::body::{self, Incoming};
use crate::request::{Client, Recipient, routing};
use crate::response::{self, Response};
use crate::telemetry::{Metrics, RequestSummary};
use crate::virtual_connections::{VirtualConnection, VirtualConnections};
use crate::{agents, cors, identity, kept_forms, own_pages, release};

/// What the requests of one connection share. The login is not shared, since a proxy may
/// send several users' requests down one connection.
pub(crate) struct Handler {
    host: Host,
    /// None if the embedding program has not said.
    peer: Option<IpAddr>,
    has_tls: bool,
    connections: VirtualConnections,
    metrics: Option<Arc<Metrics>>,
    /// None unless the host's own server runs.
    stopping: Option<CancellationToken>,
}

/// A request's route, and the values in its path.
struct Routed<'a> {
    route: &'a Route,
    bindings: Bindings,
    /// The other site whose script made it.
    origin: Option<&'a WebOrigin>,
}

impl Handler {
    pub(crate) fn new(host: Host, peer: Option<IpAddr>) -> Self {
        Self {
            connections: VirtualConnections::new(host.deployment().connect()),
            has_tls: false,
            metrics: None,
            stopping: None,
            host,
            peer,
        }
    }

    /// The handler for a connection to the host's own listener.
    pub(crate) fn on_own_listener(
        self,
        metrics: Option<Arc<Metrics>>,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            stopping: Some(stopping),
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
        let (head, body) = request.into_parts();
        let client = Client::of(&deployment.policy, self.peer, self.has_tls, &head);
        summary.address = client.as_ref().ok().and_then(|client| client.address);
        let response = match client {
            Err(status) => response::own(status),
            // Boxed, or every request's future would carry room for it.
            Ok(client) if client.asks_frame_origin(&deployment.policy) => {
                Box::pin(self.answer_frame(&deployment, &client, head, body, &mut summary)).await
            }
            Ok(client) => {
                let answer = self.try_answer(&deployment, client, head, body, &mut summary);
                let response = answer.await.unwrap_or_else(response::own);
                match visit {
                    Some(visit) => Box::pin(visit.explain(&deployment, response)).await,
                    None => response,
                }
            }
        };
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
        client: Client,
        head: Parts,
        body: impl Incoming,
        summary: &mut RequestSummary<'a>,
    ) -> Result<Response, StatusCode> {
        let (policy, hostname) = (&*deployment.policy, client.authority.host());
        // Word of changes is asked for in the name of a page, and admitted as that page would be.
        let page = (head.uri.path() == changes::PATH).then(|| changes::page_path(&head));
        let path = RequestPath::parse(page.as_deref().unwrap_or(head.uri.path()));
        let path = path.ok_or(StatusCode::BAD_REQUEST)?;
        // Boxed, or every request's future would carry room for these.
        if head.uri.path().starts_with(shell::PREFIX) {
            return Box::pin(shell::answer(deployment, self.peer, &client, &head, body)).await;
        }
        if head.uri.path() == own_pages::RESEND_PAGE {
            return Box::pin(kept_forms::offer(deployment, &client, &head)).await;
        }
        if head.uri.path().starts_with(own_pages::RELEASE_PAGE) {
            return Box::pin(release::ask(deployment, self.peer, &client, &head, body)).await;
        }
        if head.uri.path() == agents::PATH {
            return Box::pin(agents::answer(deployment, &client, head, body, summary)).await;
        }
        if path.starts_with(OWN_SEGMENT) {
            return Box::pin(own_pages::answer(
                deployment, self.peer, &client, &head, body,
            ))
            .await;
        }
        let mut bindings = Bindings::default();
        let route = *(summary.route).insert(routing::find(policy, hostname, &path, &mut bindings)?);
        if routing::is_ambiguous(policy, hostname, head.uri.path())
            && (client.is_browser || client.recipient != Recipient::Program)
            && (policy.routes.iter()).any(|route| route.browser != Browser::Unconfined)
        {
            return Err(StatusCode::BAD_REQUEST);
        }
        let (origin, is_preflight) = (
            cors::listed(route, &client, &head),
            cors::is_preflight(&head),
        );
        if is_preflight && origin.is_none() {
            (deployment.monitor().admit_unlisted_origin(route)).map_err(refused)?;
        }
        let mut response = if is_preflight && origin.is_some() {
            cors::preflight(&head)
        } else {
            let routed = Routed {
                route,
                bindings,
                origin,
            };
            let answer = self.answer_route(deployment, client, routed, head, body, summary);
            answer.await.unwrap_or_else(response::own)
        };
        if !route.origins.is_empty() {
            cors::allow(origin, response.headers_mut());
        }
        Ok(response)
    }

    async fn answer_route<'a>(
        &self,
        deployment: &'a Arc<Deployment>,
        mut client: Client,
        Routed {
            route,
            mut bindings,
            origin,
        }: Routed<'a>,
        mut head: Parts,
        body: impl Incoming,
        summary: &mut RequestSummary<'a>,
    ) -> Result<Response, StatusCode> {
        let (policy, monitor) = (&*deployment.policy, deployment.monitor());
        // Any site's page could send a user's login, so under `*` no request has one.
        if origin.is_none_or(|origin| origin.url.is_some()) {
            identity::read(deployment, self.peer, &client, &head, &mut bindings).await?;
        }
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
        let (body, released) = match release::is_agreement(route, &mut head) {
            false => (Either::Left(body), None),
            true => match Box::pin(release::take(
                deployment, &client, &bindings, &mut head, body,
            ))
            .await?
            {
                Some((body, released)) => (Either::Right(Full::new(body)), Some(released)),
                None => return Ok(own_pages::already_answered()),
            },
        };
        let proof = LoginProof::of(deployment, &client, &head.headers, &bindings);
        let (virtual_connection, client_id) = self.join_connection(&client, &mut bindings);
        let verdict = match origin {
            Some(origin) => monitor.admit_from(origin, route, bindings),
            None => monitor.admit(route, bindings, client.provenance),
        };
        let mut admitted = match verdict {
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
        let for_page = match released {
            Some(released) => Box::pin(released.admit(deployment, route, &mut admitted)).await?,
            None => None,
        };
        if origin.is_some() {
            // The site is an exit, so its reply may hold what it accepts, as a program's may.
            (
                client.provenance.is_cross_site,
                client.provenance.is_embedded,
            ) = (false, false);
        }

        let request = AdmittedRequest {
            deployment,
            client: &client,
            route,
            admitted: &admitted,
            virtual_connection: &virtual_connection,
            confinement: Confinement::of(deployment, &client, route, &admitted, &login, &head),
        };
        let lifetime = || self.lifetime(deployment, proof, admitted.bindings());
        let response = if head.uri.path() == changes::PATH {
            let page = monitor.page_of(route, &admitted);
            changes::follow(&page, client.authority.host(), lifetime())
        } else if (request.confinement.as_ref()).is_some_and(|own| own.wants_shell(&head)) {
            Box::pin(shell::page(
                deployment,
                &client,
                (route, &admitted),
                &login,
                &head,
            ))
            .await
        } else {
            request.answer(head, body, summary, lifetime).await
        };
        // Whether the cookie is set must not depend on what the guest did.
        let mut response = response.unwrap_or_else(response::own);
        if let Some(answer) = for_page {
            response = answer.wrap(response);
        }
        login.remember(&client, response.headers_mut());
        Ok(response)
    }

    /// Binds `{connection}`, and also returns what stands for the client in the host's limits.
    fn join_connection(
        &self,
        client: &Client,
        bindings: &mut Bindings,
    ) -> (Arc<VirtualConnection>, Option<u64>) {
        let user = bindings.get(&Placeholder::User);
        let connection = self.connections.find(client.is_proxied, user);
        let client_id = client.id(user.map(|user| &**user));
        bindings.bind(Placeholder::Connection, connection.token.clone());
        (connection, client_id)
    }

    fn lifetime(
        &self,
        deployment: &Arc<Deployment>,
        login: LoginProof,
        client: &Bindings,
    ) -> Lifetime {
        Lifetime {
            host: self.host.clone(),
            deployment: deployment.clone(),
            stopping: self.stopping.clone().unwrap_or_default(),
            client: client.rights().map(|_| client.clone()),
            login,
        }
    }
}
