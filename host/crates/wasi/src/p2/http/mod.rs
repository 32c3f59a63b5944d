//! `wasi:http`. Building a message is Wasmtime's work and has no effect; sending one, looking at
//! an answer and replying are checked here.

mod body;
mod cgi;
mod client;
mod dial;
mod exchange;
mod internal;
mod outgoing;
mod peers;

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Linker;
use wasmtime_wasi_http::p2::bindings::http::types;
use wasmtime_wasi_http::{
    Error as HttpError, RequestOptions, WasiBody, WasiHttp, WasiHttpCtx, WasiHttpCtxView,
    WasiHttpHooks,
};

pub(crate) use body::OutgoingBody;
pub(crate) use cgi::CgiReply;
pub use client::{Head, ReplyTo};
pub(crate) use internal::callee_of;
pub(crate) use outgoing::{FutureResponse, link_handler};
pub use peers::Peers;

use difc_monitor::Endpoint;

use crate::Guest;
use client::Client;
use difc_resources::streams::{Pipe, PipeReader};
use exchange::{Exchange, Party};

#[derive(Default)]
pub(crate) struct HttpState {
    context: WasiHttpCtx,
    hooks: Hooks,
    client: Client,
    /// The bodies of messages that the guest still holds, by the message's place in the table.
    unsent: Vec<(u32, Pipe, PipeReader)>,
    /// The labels of requests that the guest still holds, likewise.
    endpoints: Vec<(u32, Endpoint)>,
    /// Requests that may still be in flight.
    exchanges: Vec<Arc<Exchange>>,
}

#[derive(Default)]
struct Hooks;

type Sending = Box<dyn Future<Output = Result<(), HttpError>> + Send>;

pub(crate) fn link_types(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    types::add_to_linker::<_, WasiHttp>(linker, &types::LinkOptions::default(), Guest::wasi_http)?;
    let mut types = linker.instance(name)?;
    body::link(&mut types)?;
    client::link(&mut types)?;
    outgoing::link_setters(&mut types)?;
    outgoing::link_future(&mut types)
}

impl HttpState {
    /// A later activation does not rise with this one's callees, so it may not hear them.
    pub(crate) fn part_from_callees(&mut self) {
        let is_call = |exchange: &mut Arc<Exchange>| matches!(exchange.party, Party::Callee(_));
        self.exchanges
            .extract_if(.., is_call)
            .for_each(|exchange| exchange.sever());
    }

    pub(crate) fn label_request(&mut self, request: u32, endpoint: Endpoint) {
        self.take_endpoint(request);
        self.endpoints.push((request, endpoint));
    }

    fn take_endpoint(&mut self, request: u32) -> Endpoint {
        let at = self.endpoints.iter().position(|(held, _)| *held == request);
        at.map(|at| self.endpoints.swap_remove(at).1)
            .unwrap_or_default()
    }

    fn take_unsent(&mut self, message: u32) -> Option<(Pipe, PipeReader)> {
        let at = self.unsent.iter().position(|(held, ..)| *held == message)?;
        let (_, pipe, reader) = self.unsent.swap_remove(at);
        Some((pipe, reader))
    }
}

impl Guest {
    fn wasi_http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.http.hooks,
            table: &mut self.table,
            ctx: &mut self.http.context,
        }
    }
}

impl WasiHttpHooks for Hooks {
    fn is_forbidden_header(&mut self, name: &http::HeaderName) -> bool {
        wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS.contains(name)
    }

    /// Wasmtime's outgoing handler is not linked, so nothing calls this.
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Sending,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Sending), HttpError>> + Send>
    {
        Box::new(async { Err(HttpError::HttpRequestDenied) })
    }
}
