//! `client.send`.

use std::future::poll_fn;
use std::task::{Poll, ready};

use difc_monitor::Endpoint;
use difc_resources::http::{MessageKind, PendingResponse, RequestContext, Responder};
use difc_resources::http::{UnsentBody, request_uri};
use http::HeaderMap;
use http_body_util::BodyExt;
use tokio::sync::oneshot;
use wasmtime::component::{Accessor, Linker, Resource};
use wasmtime::{AsContextMut, Result, StoreContextMut};
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::{Error as HttpError, FieldMap};

use super::body::Body;
use super::messages::{Request, RequestLine, Response};
use crate::Guest;
use crate::http_errors::p3::code;
use crate::link::waiting;
use crate::tasks::{spawn, with_guest};

/// A request's response, and word that its body has ended, well or not.
type Sent = (PendingResponse, oneshot::Receiver<()>);

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut own = linker.instance(name)?;
    waiting!(own, "send", async |accessor, request: Resource<Request>| {
        (
            match accessor.with(|mut store| start(store.as_context_mut(), request))? {
                Ok(sent) => receive(accessor, sent).await?,
                Err(error) => Err(error),
            },
        )
    })
}

fn start(
    mut store: StoreContextMut<'_, Guest>,
    request: Resource<Request>,
) -> Result<Result<Sent, ErrorCode>> {
    let request = store.data_mut().table.delete(request)?;
    let (transfer, body) =
        (request.body).start(&mut store, MessageKind::Request, &request.headers)?;
    let response = match send(store.data_mut(), request.line, request.headers.into(), body) {
        Ok(response) => response,
        Err(error) => {
            transfer.fail(code(&error));
            return Ok(Err(code(&error)));
        }
    };
    let (uploading, uploaded) = oneshot::channel();
    let tracker = store.data().tracker.clone();
    spawn(store, move |accessor| {
        Box::pin(async move {
            let _until_the_end = uploading;
            let finished = transfer
                .finish(accessor, &Responder::default(), &tracker)
                .await;
            finished.map(drop)
        })
    })?;
    Ok(Ok((response, uploaded)))
}

fn send(
    guest: &mut Guest,
    line: RequestLine,
    headers: HeaderMap,
    body: Option<UnsentBody>,
) -> Result<PendingResponse, HttpError> {
    let mut request = http::Request::new(body);
    *request.uri_mut() = request_uri(
        line.scheme.as_ref().map_or("https", |own| own.as_str()),
        line.authority.as_ref().map_or("", |own| own.as_str()),
        line.path.as_deref().unwrap_or_default(),
    )?;
    (*request.method_mut(), *request.headers_mut()) = (line.method, headers);
    let context = RequestContext {
        tracker: &guest.tracker,
        networks: &guest.host.networks,
        callees: guest.dispatcher.clone().map(|own| own as _),
        deadline: guest.deadline(),
        options: line.options.unwrap_or_default(),
    };
    (guest.http.requests).send(&context, request, Endpoint::default())
}

async fn receive(
    accessor: &Accessor<Guest>,
    (mut response, uploaded): Sent,
) -> Result<Result<Resource<Response>, ErrorCode>> {
    // Until the look, the guest learns nothing of the peer, not even its pace.
    if response.would_look_cut_upload() {
        let _ = uploaded.await;
    }
    let response = poll_fn(|context| {
        ready!(response.poll_ready(context));
        Poll::Ready(ready!(response.take()).unwrap_or(Err(HttpError::ConnectionTerminated)))
    });
    let (head, body) = match response.await {
        Ok(response) => response.into_parts(),
        Err(error) => return Ok(Err(code(&error))),
    };
    with_guest(accessor, |guest| {
        Ok(Ok(guest.table.push(Response {
            line: head.status,
            headers: FieldMap::new_immutable(&mut guest.http.hooks, head.headers),
            body: Body::Received(Some(body.boxed_unsync())),
        })?))
    })
}
