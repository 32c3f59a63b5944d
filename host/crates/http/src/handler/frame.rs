//! Takes one request to the frame origin from its head to a response.

use std::sync::Arc;

use difc_policy::{OWN_SEGMENT, RequestPath};
use difc_runtime::Deployment;
use http::header::{COOKIE, REFERER};
use http::request::Parts;
use http::{Method, StatusCode};

use super::Handler;
use crate::admitted::{AdmittedRequest, refused};
use crate::browser::{Confinement, add_frame_headers};
use crate::confined::Pass;
use crate::confined::frame::{self, Frame};
use crate::live::changes;
use crate::release;
use crate::request::body::Incoming;
use crate::request::{Client, routing};
use crate::response::{self, Response};
use crate::telemetry::RequestSummary;

impl Handler {
    pub(super) async fn answer_frame<'a>(
        &self,
        deployment: &'a Arc<Deployment>,
        client: &Client,
        head: Parts,
        body: impl Incoming,
        summary: &mut RequestSummary<'a>,
    ) -> Response {
        // A link with `download` counts as a navigation too.
        if client.provenance.is_navigation && !client.wants_bytes {
            return frame::opened_alone();
        }
        let (pass, method) = (
            Pass::of_cookie(deployment, &head.headers).await,
            head.method.clone(),
        );
        let response = match &pass {
            _ if head.uri.path() == frame::ENTER => {
                frame::enter(deployment, client, &head, body).await
            }
            Ok(pass) => {
                self.answer_page(deployment, client, pass, head, body, summary)
                    .await
            }
            Err(status) => Err(*status),
        };
        let mut response = response.unwrap_or_else(|status| match client.opens_frame {
            true => frame::failure(status, &method),
            false => response::own(status),
        });
        add_frame_headers(
            response.headers_mut(),
            pass.as_ref().ok().map(|pass| &*pass.main),
        );
        response
    }

    async fn answer_page<'a>(
        &self,
        deployment: &'a Arc<Deployment>,
        client: &Client,
        pass: &Pass,
        mut head: Parts,
        body: impl Incoming,
        summary: &mut RequestSummary<'a>,
    ) -> Result<Response, StatusCode> {
        let (bindings, proof) = pass.log_in(deployment, client).await?;
        let page =
            (deployment.monitor()).admit_frame(pass.label.clone(), bindings, client.provenance);
        let (page, hostname) = (page.map_err(refused)?, pass.hostname());
        summary.user = pass.user.clone();
        let lifetime = || self.lifetime(deployment, proof, page.client());
        let path = RequestPath::parse(head.uri.path()).ok_or(StatusCode::BAD_REQUEST)?;
        if head.uri.path() == changes::PATH {
            return changes::follow(&page, &hostname, lifetime());
        }
        if path.starts_with(OWN_SEGMENT) {
            let frame = Frame {
                deployment,
                client,
                pass,
                page: &page,
                referrer: (head.headers.get(REFERER))
                    .and_then(|page| page.as_bytes().try_into().ok()),
            };
            return frame.answer(&head, body).await;
        }
        let mut bindings = page.client().clone();
        let route = routing::find(&deployment.policy, &hostname, &path, &mut bindings)?;
        summary.route = Some(route);
        if client.opens_frame && head.method == Method::GET && !page.stays_at(route, &bindings) {
            return Ok(frame::hand_over(
                head.uri.path_and_query().map_or("/", |own| own.as_str()),
            ));
        }
        if !head.method.is_safe() && page.asks_before(route, &bindings) {
            let ticket = release::hold_for_shell(deployment, &page, &head, body).await?;
            return Ok(frame::held(&ticket, client.opens_frame));
        }
        let (virtual_connection, client_id) = self.join_connection(client, &mut bindings);
        // The frame's own login is in order, so another would not help.
        let mut admitted = page.admit(route, bindings).or(Err(StatusCode::FORBIDDEN))?;
        admitted.client_id = client_id;
        // The host keeps the app's cookies, so those of the frame are only its own.
        head.headers.remove(COOKIE);
        let shell = (&*pass.main, &*pass.jar);
        let request = AdmittedRequest {
            deployment,
            client,
            route,
            admitted: &admitted,
            virtual_connection: &virtual_connection,
            confinement: Some(Confinement::in_frame(
                deployment,
                client,
                (route, &admitted),
                shell,
                &head.uri,
            )),
        };
        request.answer(head, body, summary, lifetime).await
    }
}
