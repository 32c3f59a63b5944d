//! `outgoing-handler`, the setters of its request, and `future-incoming-response`.

use std::task::Poll;

use difc_resources::http::{PendingResponse, RequestContext, UnsentBody, request_uri};
use http::Request;
use http_body_util::BodyExt;
use wasmtime::component::{Lift, Linker, LinkerInstance, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::{Pollable, subscribe};
use wasmtime_wasi_http::p2::bindings::http::types::{
    ErrorCode, HostOutgoingRequest as _, Method, Scheme,
};
use wasmtime_wasi_http::p2::body::HostIncomingBody;
use wasmtime_wasi_http::p2::types::{HostIncomingResponse, HostOutgoingRequest};
use wasmtime_wasi_http::{Error as HttpError, FieldMap, RequestOptions, WasiHttpCtxView};

use super::errors::code;
use crate::Guest;
use crate::link::{import, resource};

/// The longest method, authority or path. The host holds them outside `limits.memory`.
pub(crate) const MAX_TARGET_BYTES: usize = 64 << 10;

pub(crate) enum FutureResponse {
    Sent(PendingResponse),
    /// Why the request was not sent. None once the guest has taken that.
    Refused(Option<HttpError>),
}

type This = Resource<FutureResponse>;
type Setter<V> =
    fn(&mut WasiHttpCtxView<'_>, Resource<HostOutgoingRequest>, V) -> Result<Result<(), ()>>;

pub(crate) fn link_handler(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    linker.instance(name)?.func_wrap("handle", handle)
}

pub(super) fn link_setters(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let method = |method: &Method| match method {
        Method::Other(name) => name.len(),
        _ => 0,
    };
    link_setter(types, "method", method, |wasi, this, value| {
        wasi.set_method(this, value)
    })?;
    link_setter(types, "authority", text, |wasi, this, value| {
        wasi.set_authority(this, value)
    })?;
    link_setter(types, "path-with-query", text, |wasi, this, value| {
        wasi.set_path_with_query(this, value)
    })
}

pub(super) fn link_future(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<FutureResponse>(types, "future-incoming-response")?;
    let name = |method| format!("[method]future-incoming-response.{method}");
    import!(types, &name("subscribe"), async |guest, this: This| {
        if let FutureResponse::Sent(response) = guest.table.get_mut(&this)? {
            response.look();
        }
        subscribe(&mut guest.table, this)?
    })?;
    import!(types, &name("get"), async |guest, this: This| {
        let taken = match guest.table.get_mut(&this)? {
            FutureResponse::Sent(response) => response.take(),
            FutureResponse::Refused(error) => Poll::Ready(error.take().map(Err)),
        };
        match taken {
            Poll::Pending => None,
            Poll::Ready(None) => Some(Err(())),
            Poll::Ready(Some(Err(error))) => Some(Ok(Err(code(&error)))),
            Poll::Ready(Some(Ok(response))) => {
                let (head, body) = response.into_parts();
                Some(Ok(Ok(guest.table.push(HostIncomingResponse {
                    status: head.status.as_u16(),
                    headers: FieldMap::new_immutable(&mut guest.http.hooks, head.headers),
                    body: Some(HostIncomingBody::new(body.boxed_unsync())),
                })?)))
            }
        }
    })
}

#[async_trait::async_trait]
impl Pollable for FutureResponse {
    async fn ready(&mut self) {
        if let Self::Sent(response) = self {
            std::future::poll_fn(|context| response.poll_ready(context)).await;
        }
    }
}

fn handle(
    mut store: StoreContextMut<'_, Guest>,
    (request, options): (
        Resource<HostOutgoingRequest>,
        Option<Resource<RequestOptions>>,
    ),
) -> Result<(Result<This, ErrorCode>,)> {
    let guest = store.data_mut();
    let options = options.map(|options| guest.table.delete(options));
    let context = RequestContext {
        tracker: &guest.tracker,
        networks: &guest.host.networks,
        callees: guest.dispatcher.clone().map(|own| own as _),
        deadline: guest.deadline(),
        options: options.transpose()?.unwrap_or_default(),
    };
    let body = guest.http.bodies.take(request.rep());
    let is_writing = body.as_ref().is_some_and(UnsentBody::is_being_written);
    let endpoint = guest.http.endpoints.take(request.rep()).unwrap_or_default();
    let sent = to_request(guest.table.delete(request)?, body)
        .and_then(|request| guest.http.requests.send(&context, request, endpoint));
    Ok((match sent {
        Ok(response) => Ok(guest.table.push(FutureResponse::Sent(response))?),
        // JavaScript's runtime goes on with the body whatever `handle` returns, and then waits for
        // the response. So it is told there, as it is of a peer that is down.
        Err(error) if is_writing => Ok(guest.table.push(FutureResponse::Refused(Some(error)))?),
        Err(error) => Err(code(&error)),
    },))
}

fn to_request(
    request: HostOutgoingRequest,
    body: Option<UnsentBody>,
) -> Result<Request<Option<UnsentBody>>, HttpError> {
    let scheme = match &request.scheme {
        Some(Scheme::Http) => "http",
        Some(Scheme::Https) | None => "https",
        Some(Scheme::Other(scheme)) => scheme,
    };
    let (authority, path) = (request.authority, request.path_with_query);
    let (mut head, body) = Request::new(body).into_parts();
    head.uri = request_uri(
        scheme,
        &authority.unwrap_or_default(),
        &path.unwrap_or_default(),
    )?;
    head.method = (request.method.try_into()).map_err(|_| HttpError::HttpRequestMethodInvalid)?;
    head.headers = request.headers.into();
    Ok(Request::from_parts(head, body))
}

/// Puts a limit in front of Wasmtime's own setter.
fn link_setter<V: Lift + 'static>(
    types: &mut LinkerInstance<'_, Guest>,
    field: &str,
    length: fn(&V) -> usize,
    set: Setter<V>,
) -> Result<()> {
    let name = format!("[method]outgoing-request.set-{field}");
    types.func_wrap(&name, move |mut store, (this, value)| {
        match length(&value) {
            0..=MAX_TARGET_BYTES => Ok((set(&mut super::view(store.data_mut()), this, value)?,)),
            _ => Ok((Err(()),)),
        }
    })
}
