//! `wasi:http`. Wasmtime builds messages, which has no effect. The functions that send one, look at a
//! response or reply are replaced here.

mod body;
mod errors;
mod incoming;
mod outgoing;

use difc_monitor::Endpoint;
use difc_resources::http::{OutgoingRequests, Responder, UnsentBody};
use wasmtime::Result;
use wasmtime::component::Linker;
use wasmtime_wasi_http::p2::bindings::http::types;
use wasmtime_wasi_http::{
    Error as HttpError, RequestOptions, WasiBody, WasiHttp, WasiHttpCtx, WasiHttpCtxView,
    WasiHttpHooks,
};

pub(crate) use body::OutgoingBody;
pub use incoming::handler_arguments;
pub(crate) use outgoing::{FutureResponse, MAX_TARGET_BYTES, link_handler};

use crate::Guest;

/// One instance's HTTP.
#[derive(Default)]
pub struct HttpState {
    pub responder: Responder,
    pub(crate) requests: OutgoingRequests,
    /// Wasmtime's messages have room only for a boxed body, so a body waits here until it is sent.
    bodies: ByMessage<UnsentBody>,
    pub(crate) endpoints: ByMessage<Endpoint>,
    context: WasiHttpCtx,
    pub(crate) hooks: Hooks,
}

/// More about the messages that the guest still holds, by each one's place in the table.
pub(crate) struct ByMessage<T>(Vec<(u32, T)>);

#[derive(Default)]
pub(crate) struct Hooks;

type Sending = Box<dyn Future<Output = Result<(), HttpError>> + Send>;

pub(crate) fn link_types(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    types::add_to_linker::<_, WasiHttp>(linker, &types::LinkOptions::default(), view)?;
    let mut types = linker.instance(name)?;
    body::link(&mut types)?;
    errors::link(&mut types)?;
    incoming::link(&mut types)?;
    outgoing::link_setters(&mut types)?;
    outgoing::link_future(&mut types)
}

fn view(guest: &mut Guest) -> WasiHttpCtxView<'_> {
    WasiHttpCtxView {
        hooks: &mut guest.http.hooks,
        table: &mut guest.table,
        ctx: &mut guest.http.context,
    }
}

impl HttpState {
    /// Ends whatever the guest still has of its client's request and reply.
    pub fn disconnect_client(&mut self) {
        self.responder = Responder::default();
    }
}

impl<T> ByMessage<T> {
    pub(crate) fn insert(&mut self, message: u32, value: T) {
        self.take(message);
        self.0.push((message, value));
    }

    fn take(&mut self, message: u32) -> Option<T> {
        let at = self.0.iter().position(|(own, _)| *own == message)?;
        Some(self.0.swap_remove(at).1)
    }
}

impl<T> Default for ByMessage<T> {
    fn default() -> Self {
        Self(Vec::new())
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
