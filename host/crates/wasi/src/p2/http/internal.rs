//! Requests to `http://NAME.difc.internal/`, which reach another domain without a socket.

use std::sync::Arc;

use difc_monitor::{Attempt, Endpoint, Event, Link, Subject};
use difc_policy::Placeholder;
use http::header::HOST;
use http::{HeaderName, HeaderValue, Request, Response, Uri};
use http_body::Body;
use http_body_util::BodyExt;
use wasmtime_wasi_http::WasiBody;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;

use crate::{Guest, Pending};
use difc_resources::streams::PipeReader;

const SUFFIX: &str = ".difc.internal";
const DIFC_USER: HeaderName = HeaderName::from_static("difc-user");
const DIFC_CALLER: HeaderName = HeaderName::from_static("difc-caller");

type Sending = Pending<Result<Response<WasiBody>, ErrorCode>>;

/// The domain that `uri` names, if it is internal.
pub(crate) fn callee_of(uri: &Uri) -> Option<&str> {
    let host = uri.host()?;
    let (name, suffix) = host.split_at_checked(host.len().checked_sub(SUFFIX.len())?)?;
    suffix.eq_ignore_ascii_case(SUFFIX).then_some(name)
}

impl Guest {
    pub(super) fn send_to_domain(
        &self,
        name: &str,
        request: Request<PipeReader>,
        endpoint: Endpoint,
    ) -> Result<(Arc<Link>, Sending), ErrorCode> {
        let caller = self.subject();
        let name = caller
            .callee_named(name)
            .map_err(|_| ErrorCode::HttpRequestDenied)?;
        let dispatcher = self.dispatcher.clone().ok_or_else(|| {
            caller.deny(Event::DuringInit(Attempt::Call));
            ErrorCode::HttpRequestDenied
        })?;
        let domain = dispatcher
            .domain(name)
            .ok_or(ErrorCode::DestinationNotFound)?;
        let (callee, link) = self
            .tracker
            .call(domain, endpoint)
            .map_err(|_| ErrorCode::HttpRequestDenied)?;
        let mut request = request.map(|body| (!body.is_end_stream()).then(|| body.boxed_unsync()));
        introduce(&caller, &mut request);
        Ok((link, dispatcher.request(callee, request, self.deadline)))
    }
}

/// A callee can trust `difc-*` headers as it does on a route.
fn introduce<B>(caller: &Subject, request: &mut Request<B>) {
    let authority = request
        .uri()
        .authority()
        .map(|authority| authority.host().to_owned());
    let headers = request.headers_mut();
    let is_ours = |name: &&HeaderName| {
        ["difc-", "difc_"]
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
    };
    for name in headers.keys().filter(is_ours).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
    let user = caller
        .bindings()
        .get(&Placeholder::User)
        .filter(|_| caller.cause.shows_user);
    let values = [
        (HOST, authority.as_deref()),
        (DIFC_USER, user.map(|user| &**user)),
        (DIFC_CALLER, Some(caller.domain().name.as_str())),
    ];
    for (name, value) in values {
        if let Some(value) = value.and_then(|value| HeaderValue::from_bytes(value.as_bytes()).ok())
        {
            let _ = headers.try_insert(name, value);
        }
    }
}
