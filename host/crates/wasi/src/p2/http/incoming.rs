//! The arguments of `incoming-handler.handle`: the request, and where its reply goes.

use difc_resources::http::{ReplyTo, Responder};
use http::{Request, Response};
use http_body_util::Empty;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi_http::WasiBody;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::p2::types::{
    HostIncomingRequest, HostOutgoingResponse, HostResponseOutparam,
};

use crate::Guest;

type Outparam = Resource<HostResponseOutparam>;

pub fn handler_arguments(
    guest: &mut Guest,
    request: Request<Option<WasiBody>>,
    reply_to: ReplyTo,
) -> Result<(Resource<HostIncomingRequest>, Outparam)> {
    let (responder, request) = Responder::new(&guest.tracker, request, reply_to);
    guest.http.responder = responder;
    let (head, body) = request.into_parts();
    let scheme = match head.uri.scheme() == Some(&http::uri::Scheme::HTTPS) {
        true => Scheme::Https,
        false => Scheme::Http,
    };
    let mut wasi = super::view(guest);
    let request = match body {
        Some(body) => wasi.new_incoming_request(scheme, Request::from_parts(head, body)),
        None => wasi.new_incoming_request(scheme, Request::from_parts(head, Empty::new())),
    };
    // The reply goes through the responder, so the handle itself carries nothing.
    Ok((request?, wasi.new_response_outparam_from_callback(drop)?))
}

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    types.func_wrap("[static]response-outparam.set", set_response)
}

fn set_response(
    mut store: StoreContextMut<'_, Guest>,
    (outparam, response): (Outparam, Result<Resource<HostOutgoingResponse>, ErrorCode>),
) -> Result<()> {
    let guest = store.data_mut();
    guest.table.delete(outparam)?;
    match response {
        Ok(response) => {
            let mut reply = Response::new(guest.http.bodies.take(response.rep()));
            let response = guest.table.delete(response)?;
            *reply.status_mut() = response.status;
            *reply.headers_mut() = response.headers.into();
            guest.http.responder.reply(&guest.tracker, reply);
        }
        Err(code) => (guest.http.responder).reply_with_error(&guest.tracker, &code.to_string()),
    }
    Ok(())
}
