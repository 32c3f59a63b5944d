//! Sending a request, to a peer or to another domain.

use std::sync::Arc;
use std::time::Instant;

use difc_monitor::{Activity, Endpoint, LabelTracker, Registered, RequestPermit};
use difc_policy::Origin;
use http::{HeaderMap, Request, Uri};
use wasmtime_wasi_http::{Error as HttpError, RequestOptions};

use super::body::{InvalidLength, UnsentBody, declared_length};
use super::exchange::{Exchange, Recipient};
use super::internal::{self, Callees};
use super::response::PendingResponse;
use crate::network::Networks;

const MAX_IN_FLIGHT: usize = 64;

/// The requests of one instance that may still be in flight.
#[derive(Default)]
pub struct OutgoingRequests(Vec<Registered<Exchange>>);

/// Who sends a request, and how.
pub struct RequestContext<'a> {
    pub tracker: &'a LabelTracker,
    pub networks: &'a Networks,
    /// None between activations, and during `init`.
    pub callees: Option<Arc<dyn Callees>>,
    /// The activation's, which was fixed before any rise.
    pub deadline: Instant,
    pub options: RequestOptions,
}

impl OutgoingRequests {
    pub fn send(
        &mut self,
        context: &RequestContext<'_>,
        request: Request<Option<UnsentBody>>,
        endpoint: Endpoint,
    ) -> Result<PendingResponse, HttpError> {
        let (head, body) = request.into_parts();
        let subject = context.tracker.now();
        // Many guests give up at a failed write. If the body is never sent, the response says why.
        if let Some(body) = &body {
            body.pipe.outlast_idle_reader(subject.domain().limits.drain);
        }
        let body = match (declared_length(&head.headers), body) {
            (Err(InvalidLength), _) => return Err(HttpError::HttpRequestBodySize(None)),
            (Ok(Some(1..)), None) => return Err(HttpError::HttpRequestBodySize(Some(0))),
            (Ok(_), body) => body.unwrap_or_else(UnsentBody::empty),
        };
        self.0.retain(|exchange| !exchange.is_over(&subject));
        if self.0.len() >= MAX_IN_FLIGHT {
            subject.failed(
                &format!("had more than {MAX_IN_FLIGHT} requests in flight"),
                "",
            );
            return Err(HttpError::ConnectionLimitReached);
        }
        if !head.method.is_safe() {
            context.tracker.note(Activity::Write);
        }
        let (exchange, response) = match internal::callee_of(&subject, &head.uri.clone()) {
            Some(name) => internal::send(context, name, head, body, endpoint)?,
            None => {
                let permit = subject.request(&head.method, &head.uri, endpoint);
                let permit = permit.map_err(|_| HttpError::HttpRequestDenied)?;
                send_to_peer(context, permit, head.headers, body)
            }
        };
        self.0.push(exchange);
        Ok(response)
    }

    /// A later activation does not rise with this one's callees, so it may not read their replies.
    pub fn disconnect_callees(&mut self) {
        for exchange in self.0.extract_if(.., |exchange| exchange.is_with_callee()) {
            exchange.cut_download();
        }
    }
}

/// The address of a request, from the parts that a guest sets. Each peer has one spelling, or `:443`
/// and `:0443` would each get connections of their own.
pub fn request_uri(scheme: &str, authority: &str, path: &str) -> Result<Uri, HttpError> {
    let authority = match authority {
        "" | ":80" | ":443" if path.starts_with('/') => internal::OWN_HOST,
        authority => authority,
    };
    let slash = if path.starts_with('/') { "" } else { "/" };
    let uri = Uri::builder().scheme(scheme).authority(authority);
    let uri = uri.path_and_query(format!("{slash}{path}")).build().ok();
    let uri = uri.and_then(|uri| match Origin::of(&uri) {
        Some(origin) => format!("{origin}{slash}{path}").parse().ok(),
        None => Some(uri),
    });
    uri.ok_or(HttpError::HttpRequestUriInvalid)
}

fn send_to_peer(
    context: &RequestContext<'_>,
    permit: RequestPermit,
    headers: HeaderMap,
    body: UnsentBody,
) -> (Registered<Exchange>, PendingResponse) {
    let peer = Recipient::Peer {
        peer: permit.target().peer.clone(),
        is_write: !permit.target().at.0.is_safe(),
    };
    Exchange::start(context, peer, body, |body| {
        context.networks.pools.send(context, permit, headers, body)
    })
}
