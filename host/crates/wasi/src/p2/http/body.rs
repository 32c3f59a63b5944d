//! `outgoing-body`: the guest's end of a [`Pipe`].

use std::sync::Arc;

use bytes::Bytes;
use difc_monitor::Subject;
use http::header::CONTENT_LENGTH;
use http_body_util::BodyExt;
use wasmtime::component::{LinkerInstance, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p2::body::StreamContext;
use wasmtime_wasi_http::p2::types::{HostOutgoingRequest, HostOutgoingResponse};
use wasmtime_wasi_http::{Error as HttpError, FieldMap, WasiBody};

use crate::Guest;
use crate::link::resource;
use crate::p2::io::within_permit;
use difc_resources::streams::{Pipe, PipeReader, Rejected, WINDOW_BYTES};

const MAX_WRITE_BYTES: usize = 64 << 10;
/// Some guests write a body before they send its message, as far as Wasmtime's own buffer lets
/// them. This many unsent bodies at a time get as much room.
const ROOMY_BODIES: usize = 8;
const ROOMY_WINDOW_BYTES: usize = 2 << 20;

/// Dropping it unfinished ends the body in an error, and so does a trap.
pub(crate) struct OutgoingBody {
    writer: BodyStream,
    stream_taken: bool,
}

#[derive(Clone)]
struct BodyStream {
    pipe: Pipe,
    context: StreamContext,
    subject: Arc<Subject>,
    /// What is left of the last permit that `check-write` gave.
    permitted: usize,
}

type Body = Resource<OutgoingBody>;

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<OutgoingBody>(types, "outgoing-body")?;
    message::<HostOutgoingRequest>(
        types,
        "outgoing-request",
        StreamContext::Request,
        |request| (&request.headers, &mut request.body),
    )?;
    message::<HostOutgoingResponse>(
        types,
        "outgoing-response",
        StreamContext::Response,
        |response| (&response.headers, &mut response.body),
    )?;
    types.func_wrap(
        "[method]outgoing-body.write",
        |mut store, (body,): (Body,)| {
            let table = &mut store.data_mut().table;
            let held = table.get_mut(&body)?;
            if std::mem::replace(&mut held.stream_taken, true) {
                return Ok((Err(()),));
            }
            let stream: DynOutputStream = Box::new(held.writer.clone());
            Ok((Ok(table.push_child(stream, &body)?),))
        },
    )?;
    types.func_wrap("[static]outgoing-body.finish", finish)
}

/// The declared length, or an error if it is not one number.
pub(super) fn declared_length(headers: &http::HeaderMap) -> Result<Option<u64>, ()> {
    let mut values = headers.get_all(CONTENT_LENGTH).iter();
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(value), None) if value.as_bytes().iter().all(u8::is_ascii_digit) => {
            let length = value.to_str().ok().and_then(|text| text.parse().ok());
            length.map(Some).ok_or(())
        }
        _ => Err(()),
    }
}

/// Defines `body` and the destructor of a request or a response. Wasmtime's type has room only
/// for a boxed body, so the pipe waits in a side table until the message is sent.
fn message<M: 'static>(
    types: &mut LinkerInstance<'_, Guest>,
    name: &str,
    context: StreamContext,
    parts: fn(&mut M) -> (&FieldMap, &mut Option<WasiBody>),
) -> Result<()> {
    types.resource(name, ResourceType::host::<M>(), |mut store, index| {
        let guest = store.data_mut();
        guest.http.take_unsent(index);
        guest.http.take_endpoint(index);
        guest.table.delete(Resource::<M>::new_own(index))?;
        Ok(())
    })?;
    let body = move |mut store: StoreContextMut<'_, Guest>, (message,): (Resource<M>,)| {
        let guest = store.data_mut();
        let (headers, body) = parts(guest.table.get_mut(&message)?);
        let (Ok(declared), None) = (declared_length(headers), &body) else {
            return Ok((Err(()),));
        };
        *body = Some(
            http_body_util::Empty::new()
                .map_err(HttpError::from)
                .boxed_unsync(),
        );
        let window = match guest.http.unsent.len() {
            0..ROOMY_BODIES => ROOMY_WINDOW_BYTES,
            _ => WINDOW_BYTES,
        };
        let (pipe, reader) = Pipe::new(declared, window);
        guest
            .http
            .unsent
            .push((message.rep(), pipe.clone(), reader));
        let writer = BodyStream {
            pipe,
            context,
            subject: guest.subject(),
            permitted: 0,
        };
        Ok((Ok(guest.table.push(OutgoingBody {
            writer,
            stream_taken: false,
        })?),))
    };
    types.func_wrap(&format!("[method]{name}.body"), body)
}

fn finish(
    mut store: StoreContextMut<'_, Guest>,
    (body, trailers): (Body, Option<Resource<FieldMap>>),
) -> Result<(Result<(), ErrorCode>,)> {
    let guest = store.data_mut();
    let body = guest.table.delete(body)?;
    let trailers = trailers
        .map(|fields| guest.table.delete(fields))
        .transpose()?;
    let finished = body.writer.pipe.finish(trailers.map(Into::into));
    guest.release_caller_if_answered();
    Ok((finished.map_err(|rejected| body.writer.error_code(&rejected)),))
}

impl BodyStream {
    /// The subject has the label from when the body was made, which the guest may have left
    /// since. So these reports hold no number that the guest chose.
    fn error_code(&self, rejected: &Rejected) -> ErrorCode {
        match *rejected {
            Rejected::Closed => ErrorCode::ConnectionTerminated,
            Rejected::Length { declared, written } => {
                let how = if written > declared {
                    "longer"
                } else {
                    "shorter"
                };
                let summary = format!("wrote a body {how} than its Content-Length");
                self.subject.failed(&summary, "");
                self.context.as_body_size_error(written)
            }
            Rejected::Overflow => {
                let summary =
                    "sent more than `limits.drain` to a peer whose answer it had not read";
                self.subject.failed(summary, "");
                ErrorCode::HttpRequestBodySize(None)
            }
        }
    }

    fn stream_error(&self, rejected: &Rejected) -> StreamError {
        match rejected {
            Rejected::Closed => StreamError::Closed,
            _ => StreamError::LastOperationFailed(self.error_code(rejected).into()),
        }
    }
}

impl Drop for OutgoingBody {
    fn drop(&mut self) {
        self.writer.pipe.abort(HttpError::HttpResponseIncomplete);
    }
}

#[async_trait::async_trait]
impl Pollable for BodyStream {
    async fn ready(&mut self) {
        self.pipe.room().await;
    }
}

impl OutputStream for BodyStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        // One permit may be spent in several writes, so the window alone cannot judge them.
        self.check_write()?;
        within_permit(&bytes, self.permitted)?;
        self.permitted -= bytes.len();
        self.pipe
            .write(bytes)
            .map_err(|rejected| self.stream_error(&rejected))
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        match self.pipe.has_room() {
            Ok(true) => {
                self.permitted = MAX_WRITE_BYTES;
                Ok(MAX_WRITE_BYTES)
            }
            Ok(false) => Ok(0),
            Err(rejected) => Err(self.stream_error(&rejected)),
        }
    }
}

/// A pipe that has ended, for a message with no body.
pub(super) fn empty() -> (Pipe, PipeReader) {
    let (pipe, reader) = Pipe::new(None, 0);
    let _ = pipe.finish(None);
    (pipe, reader)
}
