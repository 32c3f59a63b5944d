//! `outgoing-handler`, and the future of a peer's answer.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use difc_monitor::{Activity, Endpoint, Read};
use difc_policy::Origin;
use http::{Method, Request, Uri};
use http_body_util::BodyExt;
use tokio::sync::oneshot;
use wasmtime::component::{Lift, Linker, LinkerInstance, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::{Pollable, subscribe};
use wasmtime_wasi_http::p2::bindings::http::types::{
    self, ErrorCode, HostOutgoingRequest as _, Scheme,
};
use wasmtime_wasi_http::p2::body::HostIncomingBody;
use wasmtime_wasi_http::p2::types::{HostIncomingResponse, HostOutgoingRequest};
use wasmtime_wasi_http::{FieldMap, RequestOptions, WasiHttpCtxView};

use super::exchange::{self, Answer, Download, Exchange, Party};
use super::{body, internal};
use crate::Guest;
use crate::link::{import, resource};
use difc_resources::streams::{Pipe, PipeReader};

/// Requests that one instance may have in flight.
const MAX_EXCHANGES: usize = 64;

/// The longest method, authority or path. The host holds them outside `limits.memory`.
const MAX_TARGET_BYTES: usize = 64 << 10;

pub(crate) struct FutureResponse {
    exchange: Arc<Exchange>,
    progress: Progress,
}

enum Progress {
    Waiting(oneshot::Receiver<Answer>, Download),
    Ready(Result<(http::response::Parts, Download), ErrorCode>),
    Taken,
}

type Handle = Resource<FutureResponse>;
type Setter<V> =
    fn(&mut WasiHttpCtxView<'_>, Resource<HostOutgoingRequest>, V) -> Result<Result<(), ()>>;

pub(crate) fn link_handler(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    type Arguments = (
        Resource<HostOutgoingRequest>,
        Option<Resource<RequestOptions>>,
    );
    let handle = |mut store: StoreContextMut<'_, Guest>, (request, options): Arguments| {
        let guest = store.data_mut();
        let options = options
            .map(|options| guest.table.delete(options))
            .transpose()?;
        let body = guest.http.take_unsent(request.rep());
        let endpoint = guest.http.take_endpoint(request.rep());
        let request = guest.table.delete(request)?;
        Ok((
            match guest.send(request, body, endpoint, options.unwrap_or_default()) {
                Ok(future) => Ok(guest.table.push(future)?),
                Err(code) => Err(code),
            },
        ))
    };
    linker.instance(name)?.func_wrap("handle", handle)
}

pub(super) fn link_setters(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    fn setter<V: Lift + 'static>(
        types: &mut LinkerInstance<'_, Guest>,
        name: &str,
        length: fn(&V) -> usize,
        set: Setter<V>,
    ) -> Result<()> {
        let name = format!("[method]outgoing-request.{name}");
        types.func_wrap(&name, move |mut store, (request, value)| {
            match length(&value) {
                0..=MAX_TARGET_BYTES => {
                    Ok((set(&mut store.data_mut().wasi_http(), request, value)?,))
                }
                _ => Ok((Err(()),)),
            }
        })
    }
    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let method = |method: &types::Method| match method {
        types::Method::Other(name) => name.len(),
        _ => 0,
    };
    setter(types, "set-method", method, |wasi, request, value| {
        wasi.set_method(request, value)
    })?;
    setter(types, "set-authority", text, |wasi, request, value| {
        wasi.set_authority(request, value)
    })?;
    setter(
        types,
        "set-path-with-query",
        text,
        |wasi, request, value| wasi.set_path_with_query(request, value),
    )
}

pub(super) fn link_future(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<FutureResponse>(types, "future-incoming-response")?;
    import!(
        types,
        "[method]future-incoming-response.subscribe",
        async |guest, future: Handle| {
            guest.look_at(&future)?;
            subscribe(&mut guest.table, future)?
        }
    )?;
    import!(
        types,
        "[method]future-incoming-response.get",
        async |guest, future: Handle| {
            guest.look_at(&future)?;
            match guest.table.get_mut(&future)?.progress.take() {
                None | Some(Progress::Waiting(..)) => None,
                Some(Progress::Taken) => Some(Err(())),
                Some(Progress::Ready(Err(code))) => Some(Ok(Err(code))),
                Some(Progress::Ready(Ok((head, body)))) => {
                    let response = HostIncomingResponse {
                        status: head.status.as_u16(),
                        headers: FieldMap::new_immutable(&mut guest.http.hooks, head.headers),
                        body: Some(HostIncomingBody::new(body.boxed_unsync())),
                    };
                    Some(Ok(Ok(guest.table.push(response)?)))
                }
            }
        }
    )
}

impl Guest {
    fn send(
        &mut self,
        request: HostOutgoingRequest,
        body: Option<(Pipe, PipeReader)>,
        endpoint: Endpoint,
        options: RequestOptions,
    ) -> Result<FutureResponse, ErrorCode> {
        let uri = uri(&request)?;
        let method: Method =
            (request.method.try_into()).map_err(|_| ErrorCode::HttpRequestMethodInvalid)?;
        match body::declared_length(&request.headers) {
            Ok(Some(1..)) if body.is_none() => return Err(ErrorCode::HttpRequestBodySize(Some(0))),
            Err(()) => return Err(ErrorCode::HttpRequestBodySize(None)),
            Ok(_) => {}
        }
        let subject = self.subject();
        self.http
            .exchanges
            .retain(|exchange| !exchange.is_over(&subject));
        if self.http.exchanges.len() >= MAX_EXCHANGES {
            let summary = format!("had more than {MAX_EXCHANGES} requests in flight");
            subject.failed(&summary, "");
            return Err(ErrorCode::ConnectionLimitReached);
        }

        if !method.is_safe() {
            self.tracker.note(Activity::Write);
        }
        let (upload, reader) = body.unwrap_or_else(body::empty);
        let mut message = Request::new(reader);
        *message.method_mut() = method;
        *message.uri_mut() = uri.clone();
        *message.headers_mut() = request.headers.into();
        let (exchange, head, download) = match internal::callee_of(&uri) {
            Some(name) => {
                let (link, sending) = self.send_to_domain(name, message, endpoint)?;
                let (exchange, download) =
                    Exchange::new(Party::Callee(link), upload, &self.tracker, &subject);
                exchange.note_look();
                (
                    exchange.clone(),
                    exchange::start(exchange, sending, options, self.deadline),
                    download,
                )
            }
            None => {
                let (permit, answer) = (subject.request(message.method(), &uri, endpoint))
                    .map_err(|_| ErrorCode::HttpRequestDenied)?;
                let sending = (self.host.peers).send(
                    permit,
                    answer.grant(),
                    message,
                    options,
                    subject.clone(),
                );
                let (exchange, download) =
                    Exchange::new(Party::Peer(answer), upload, &self.tracker, &subject);
                (
                    exchange.clone(),
                    exchange::start(exchange, sending, options, self.deadline),
                    download,
                )
            }
        };
        self.http.exchanges.push(exchange.clone());
        Ok(FutureResponse {
            exchange,
            progress: Progress::Waiting(head, download),
        })
    }

    /// The first look at a peer's answer is a read, whether or not it has come (rule 3).
    fn look_at(&mut self, future: &Handle) -> Result<()> {
        let FutureResponse { exchange, progress } = self.table.get_mut(future)?;
        let is_allowed = match &exchange.party {
            _ if exchange.is_severed() => false,
            Party::Peer(answer) => self.tracker.access::<Read>(answer, "").is_ok(),
            Party::Callee(_) => true,
        };
        match is_allowed {
            true => exchange.note_look(),
            false => *progress = Progress::Ready(Err(ErrorCode::HttpRequestDenied)),
        }
        Ok(())
    }
}

fn uri(request: &HostOutgoingRequest) -> Result<Uri, ErrorCode> {
    let scheme = match &request.scheme {
        Some(Scheme::Http) => "http",
        Some(Scheme::Https) | None => "https",
        Some(Scheme::Other(scheme)) => scheme,
    };
    let path = request.path_with_query.as_deref().unwrap_or_default();
    let slash = if path.starts_with('/') { "" } else { "/" };
    let uri = Uri::builder()
        .scheme(scheme)
        .authority(request.authority.as_deref().unwrap_or_default())
        .path_and_query(format!("{slash}{path}"));
    let uri = uri.build().map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
    // One spelling for each peer, or `:443` and `:0443` would each get connections of their own.
    match Origin::of(&uri) {
        Some(origin) => format!("{origin}{slash}{path}")
            .parse()
            .map_err(|_| ErrorCode::HttpRequestUriInvalid),
        None => Ok(uri),
    }
}

impl Progress {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Self::Waiting(head, _) = self {
            let head = std::task::ready!(std::pin::Pin::new(head).poll(context));
            if let Self::Waiting(_, download) = std::mem::replace(self, Self::Taken) {
                let head = head.unwrap_or(Err(ErrorCode::ConnectionTerminated));
                *self = Self::Ready(head.map(|head| (head, download)));
            }
        }
        Poll::Ready(())
    }

    /// None while the answer has not come.
    fn take(&mut self) -> Option<Self> {
        let is_ready = self
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_ready();
        is_ready.then(|| std::mem::replace(self, Self::Taken))
    }
}

#[async_trait::async_trait]
impl Pollable for FutureResponse {
    async fn ready(&mut self) {
        if !self.exchange.is_severed() {
            std::future::poll_fn(|context| self.progress.poll(context)).await;
        }
    }
}
