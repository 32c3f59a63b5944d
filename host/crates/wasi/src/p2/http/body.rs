//! `outgoing-body`, and the two messages that have one.

use difc_resources::http::{BodyWriter, MessageKind};
use difc_resources::streams::WINDOW_BYTES;
use http_body_util::BodyExt;
use wasmtime::component::{LinkerInstance, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::DynOutputStream;
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p2::types::{HostOutgoingRequest, HostOutgoingResponse};
use wasmtime_wasi_http::{Error as HttpError, FieldMap, WasiBody};

use super::errors::code;
use crate::Guest;
use crate::link::resource;
use crate::p2::io::output;

/// Some guests write a body before they send its message, as far as Wasmtime's own buffer lets
/// them. This many unsent bodies at a time get as much room.
const ROOMY_BODIES: usize = 8;
const ROOMY_WINDOW_BYTES: usize = 2 << 20;

pub(crate) struct OutgoingBody {
    writer: BodyWriter,
    is_stream_taken: bool,
}

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<OutgoingBody>(types, "outgoing-body")?;
    link_message::<HostOutgoingRequest>(types, "outgoing-request", MessageKind::Request, |own| {
        (&own.headers, &mut own.body)
    })?;
    link_message::<HostOutgoingResponse>(types, "outgoing-response", MessageKind::Reply, |own| {
        (&own.headers, &mut own.body)
    })?;
    types.func_wrap("[method]outgoing-body.write", write)?;
    types.func_wrap("[static]outgoing-body.finish", finish)
}

/// Defines the destructor and `body` of a request or a response.
fn link_message<M: 'static>(
    types: &mut LinkerInstance<'_, Guest>,
    name: &str,
    kind: MessageKind,
    parts: fn(&mut M) -> (&FieldMap, &mut Option<WasiBody>),
) -> Result<()> {
    types.resource(name, ResourceType::host::<M>(), |mut store, index| {
        let guest = store.data_mut();
        guest.http.bodies.take(index);
        guest.http.endpoints.take(index);
        guest.table.delete(Resource::<M>::new_own(index))?;
        Ok(())
    })?;
    let body = move |mut store: StoreContextMut<'_, Guest>, (message,): (Resource<M>,)| {
        let guest = store.data_mut();
        let (headers, taken) = parts(guest.table.get_mut(&message)?);
        let window = match guest.http.bodies.0.len() {
            0..ROOMY_BODIES => ROOMY_WINDOW_BYTES,
            _ => WINDOW_BYTES,
        };
        let made = BodyWriter::new(guest.tracker.now(), kind, headers, window);
        let (Some((writer, unsent)), None) = (made, &taken) else {
            return Ok((Err(()),));
        };
        // This only marks the message's body as taken.
        *taken = Some((http_body_util::Empty::new().map_err(HttpError::from)).boxed_unsync());
        guest.http.bodies.insert(message.rep(), unsent);
        Ok((Ok(guest.table.push(OutgoingBody {
            writer,
            is_stream_taken: false,
        })?),))
    };
    types.func_wrap(&format!("[method]{name}.body"), body)
}

fn write(
    mut store: StoreContextMut<'_, Guest>,
    (this,): (Resource<OutgoingBody>,),
) -> Result<(Result<Resource<DynOutputStream>, ()>,)> {
    let table = &mut store.data_mut().table;
    let body = table.get_mut(&this)?;
    if std::mem::replace(&mut body.is_stream_taken, true) {
        return Ok((Err(()),));
    }
    let stream = output(body.writer.sink());
    Ok((Ok(table.push_child(stream, &this)?),))
}

fn finish(
    mut store: StoreContextMut<'_, Guest>,
    (this, trailers): (Resource<OutgoingBody>, Option<Resource<FieldMap>>),
) -> Result<(Result<(), ErrorCode>,)> {
    let guest = store.data_mut();
    let writer = guest.table.delete(this)?.writer;
    let trailers = trailers.map(|fields| guest.table.delete(fields));
    let trailers = trailers.transpose()?.map(Into::into);
    let finished = (guest.http.responder).finish_body(&guest.tracker, writer, trailers);
    Ok((finished.map_err(|error| code(&error)),))
}
