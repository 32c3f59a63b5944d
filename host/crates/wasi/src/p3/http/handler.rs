//! Calling `handler.handle`, and sending the reply that it returns.

use difc_monitor::LabelTracker;
use difc_resources::http::{MessageKind, ReplyTo, RequestBody, Responder};
use http::header::HOST;
use http::uri::Scheme;
use http_body_util::BodyExt;
use wasmtime::component::{Accessor, Resource, TypedFunc};
use wasmtime::{AsContextMut, Result};
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::{FieldMap, WasiBody};

use super::body::Body;
use super::messages::{Request, RequestLine, Response};
use crate::Guest;
use crate::tasks::with_guest;

pub type Handler = TypedFunc<(Resource<Request>,), (Result<Resource<Response>, ErrorCode>,)>;

/// Ends once the reply has, which may be before the guest's task does.
pub async fn answer(
    accessor: &Accessor<Guest>,
    handler: Handler,
    tracker: LabelTracker,
    request: Box<http::Request<Option<WasiBody>>>,
    reply_to: ReplyTo,
) -> Result<()> {
    let (mut responder, request) = Responder::new(&tracker, *request, reply_to);
    let request = with_guest(accessor, |guest| hand_out(guest, request))?;
    let response = match handler.call_concurrent(accessor, (request,)).await?.0 {
        Ok(response) => with_guest(accessor, |guest| guest.table.delete(response))?,
        Err(code) => {
            responder.reply_with_error(&tracker, &code.to_string());
            return Ok(());
        }
    };
    let (transfer, body) = accessor.with(|mut store| {
        (response.body).start(
            store.as_context_mut(),
            MessageKind::Reply,
            &response.headers,
        )
    })?;
    let mut reply = http::Response::new(body);
    (*reply.status_mut(), *reply.headers_mut()) = (response.line, response.headers.into());
    responder.reply(&tracker, reply);
    if let Some(error) = transfer.finish(accessor, &responder, &tracker).await? {
        let summary = "ended its response's body with an error";
        tracker.now().failed(summary, &error.to_string());
    }
    Ok(())
}

fn hand_out(
    guest: &mut Guest,
    request: http::Request<Option<RequestBody>>,
) -> Result<Resource<Request>> {
    let (head, body) = request.into_parts();
    let target = head.uri.into_parts();
    let host = || head.headers.get(HOST)?.as_bytes().try_into().ok();
    Ok(guest.table.push(Request {
        line: RequestLine {
            method: head.method,
            scheme: target.scheme.or(Some(Scheme::HTTP)),
            authority: target.authority.or_else(host),
            path: target.path_and_query.map(|own| own.as_str().to_owned()),
            options: None,
        },
        headers: FieldMap::new_immutable(&mut guest.http.hooks, head.headers),
        body: Body::Received(body.map(BodyExt::boxed_unsync)),
    })?)
}
