//! Requests to `http://NAME.difc.internal/`, which reach another domain without a socket.
//!
//! Spin's apps have two more ways to write one: `NAME.spin.internal`, and a path of their own routes.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use difc_monitor::{Attempt, Endpoint, Event, Registered, Subject};
use difc_policy::{Domain, Placeholder, RequestPath, Route};
use http::header::HOST;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, Response, Uri};
use http_body::Body;
use http_body_util::BodyExt;
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use super::body::UnsentBody;
use super::exchange::{Exchange, Recipient};
use super::{PendingResponse, RequestContext, set_spin_headers};

const SUFFIXES: [&str; 2] = [".difc.internal", ".spin.internal"];
/// Spin's name for the app itself, which also stands for a request with no host.
pub(super) const OWN_HOST: &str = "self.alt";
pub(super) const DIFC_USER: HeaderName = HeaderName::from_static("difc-user");
const DIFC_CALLER: HeaderName = HeaderName::from_static("difc-caller");

/// The domains that a guest could call. The runtime implements it.
pub trait Callees: Send + Sync {
    fn domain(&self, name: &str) -> Option<&Arc<Domain>>;

    /// Dropping the future, or an unfinished response, stops a callee that changes nothing.
    fn request(
        self: Arc<Self>,
        callee: Arc<Subject>,
        request: Request<Option<WasiBody>>,
        deadline: Instant,
    ) -> PendingReply;
}

pub type PendingReply = Pin<Box<dyn Future<Output = Result<Response<WasiBody>, HttpError>> + Send>>;

/// The domain that `uri` names, if it is internal.
pub fn callee_of<'a>(caller: &'a Subject, uri: &'a Uri) -> Option<&'a str> {
    let host = uri.host()?;
    let named = SUFFIXES.iter().find_map(|own| {
        let (name, suffix) = host.split_at_checked(host.len().checked_sub(own.len())?)?;
        suffix.eq_ignore_ascii_case(own).then_some(name)
    });
    named.or_else(|| Some(own_route(caller, uri)?.domain()?.name.as_str()))
}

pub(super) fn send(
    context: &RequestContext<'_>,
    name: &str,
    mut head: Parts,
    body: UnsentBody,
    endpoint: Endpoint,
) -> Result<(Registered<Exchange>, PendingResponse), HttpError> {
    let (caller, denied) = (context.tracker.now(), |_| HttpError::HttpRequestDenied);
    let name = caller.callee_named(name).map_err(denied)?;
    let callees = context.callees.clone();
    let callees = callees.ok_or_else(|| denied(caller.deny(Event::DuringInit(Attempt::Call))))?;
    let domain = callees.domain(name).ok_or(HttpError::DestinationNotFound)?;
    let (callee, link) = context.tracker.call(domain, endpoint).map_err(denied)?;
    name_the_caller(&caller, &mut head);
    let route = own_route(&caller, &head.uri);
    set_spin_headers(&mut head, route, None);
    Ok(Exchange::start(
        context,
        Recipient::Callee(link),
        body,
        |body| {
            let body = (!body.is_end_stream()).then(|| body.boxed_unsync());
            callees.request(callee, Request::from_parts(head, body), context.deadline)
        },
    ))
}

/// The route that a request to the app itself matches, if that passes its path on unchanged.
fn own_route<'a>(caller: &'a Subject, uri: &Uri) -> Option<&'a Route> {
    let host = uri
        .host()
        .filter(|host| matches!(*host, "self" | OWN_HOST))?;
    let mut origins = caller.domain().networks.iter().flat_map(|own| &own.origins);
    let route = (caller.policy).route_for(host, &RequestPath::parse(uri.path())?)?;
    (!route.strip_prefix && origins.all(|origin| origin.host != host)).then_some(route)
}

/// Replaces the guest's `difc-*` headers with the host's, so that a callee can trust them as it does
/// on a route.
fn name_the_caller(caller: &Subject, head: &mut Parts) {
    let is_ours = |name: &&HeaderName| {
        (["difc-", "difc_"].iter()).any(|prefix| name.as_str().starts_with(prefix))
    };
    let forged: Vec<_> = head.headers.keys().filter(is_ours).cloned().collect();
    for name in forged {
        head.headers.remove(name);
    }
    let user = (caller.bindings().get(&Placeholder::User)).filter(|_| caller.cause.shows_user);
    let values = [
        (HOST, head.uri.host()),
        (DIFC_USER, user.map(|user| &**user)),
        (DIFC_CALLER, Some(caller.domain().name.as_str())),
    ];
    for (name, value) in values {
        if let Some(Ok(value)) = value.map(|value| HeaderValue::from_bytes(value.as_bytes())) {
            let _ = head.headers.try_insert(name, value);
        }
    }
}
