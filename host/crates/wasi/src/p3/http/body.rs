//! The body of a message: a stream of contents, and a future of trailers.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use difc_monitor::LabelTracker;
use difc_resources::http::{BodyWriter, MessageKind, Responder, UnsentBody};
use difc_resources::streams::{Source, StreamError, WINDOW_BYTES};
use http::HeaderMap;
use http::header::TRAILER;
use http_body::Body as _;
use tokio::sync::oneshot;
use wasmtime::component::{Accessor, FutureProducer, FutureReader, Resource, StreamReader};
use wasmtime::{AsContextMut, Result, StoreContextMut};
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::{Error as HttpError, FieldMap, WasiBody};

use crate::Guest;
use crate::http_errors::p3::code;
use crate::p3::streams::{Ended, Ending, Outcome, open, pipe, receive, resolved};
use crate::tasks::with_guest;

pub(super) type Trailers = FutureReader<TrailersOrError>;
type TrailersOrError = Result<Option<Resource<FieldMap>>, ErrorCode>;
type Store<'a> = StoreContextMut<'a, Guest>;

pub(super) enum Body {
    /// What a client, a peer or another domain sends. It has been checked, and follows the label.
    Received(Option<WasiBody>),
    Written(Written),
}

pub(super) struct Written {
    contents: Option<StreamReader<u8>>,
    trailers: Trailers,
    /// Tells the guest how its sending went.
    outcome: oneshot::Sender<Result<(), ErrorCode>>,
}

/// A body on its way from the guest into a [`BodyWriter`].
pub(super) struct Transfer {
    /// None if the message goes without a body.
    writer: Option<BodyWriter>,
    contents: Option<Ending>,
    trailers: oneshot::Receiver<TrailersOrError>,
    outcome: oneshot::Sender<Result<(), ErrorCode>>,
}

/// A received body's contents.
struct Contents {
    chunk: Bytes,
    /// None once it has ended.
    rest: Option<(WasiBody, oneshot::Sender<Last>)>,
}

/// What follows a received body's contents.
type Last = Result<HeaderMap, HttpError>;

struct ReceivedTrailers(oneshot::Receiver<Last>);

impl Body {
    pub(super) fn of_guest(
        store: &mut Store<'_>,
        contents: Option<StreamReader<u8>>,
        trailers: Trailers,
    ) -> Result<(Self, Outcome<ErrorCode>)> {
        let (outcome, told) = oneshot::channel();
        let told = async { wasmtime::error::Ok(told.await.unwrap_or(Ok(()))) };
        let written = Written {
            contents,
            trailers,
            outcome,
        };
        Ok((Self::Written(written), FutureReader::new(store, told)?))
    }

    /// Hands the body to the guest. `outcome` goes to whoever made the message, if that is the guest too.
    pub(super) fn consume(
        self,
        mut store: Store<'_>,
        outcome: Outcome<ErrorCode>,
    ) -> Result<(StreamReader<u8>, Trailers)> {
        let written = self.into_written(&mut store)?;
        receive(&mut store, outcome, written.outcome)?;
        let contents = match written.contents {
            Some(contents) => contents,
            None => open(store, Ended(None))?.0,
        };
        Ok((contents, written.trailers))
    }

    pub(super) fn close(self, mut store: Store<'_>) -> Result<()> {
        let Self::Written(mut written) = self else {
            return Ok(());
        };
        written.trailers.close(&mut store)?;
        (written.contents).map_or(Ok(()), |mut contents| contents.close(store))
    }

    /// Starts to take the body from the guest. It leads nowhere until its message is allowed.
    pub(super) fn start(
        self,
        mut store: impl AsContextMut<Data = Guest>,
        kind: MessageKind,
        headers: &HeaderMap,
    ) -> Result<(Transfer, Option<UnsentBody>)> {
        let mut store = store.as_context_mut();
        let written = self.into_written(&mut store)?;
        let has_body = written.contents.is_some() || headers.contains_key(TRAILER);
        let made = || BodyWriter::new(store.data().subject(), kind, headers, WINDOW_BYTES);
        let (writer, unsent) = has_body.then(made).flatten().unzip();
        let contents = match (written.contents, &writer) {
            (Some(contents), Some(writer)) => Some(pipe(&mut store, contents, writer.sink())?),
            (Some(mut contents), None) => contents.close(&mut store).map(|()| None)?,
            (None, _) => None,
        };
        let (sender, trailers) = oneshot::channel();
        receive(store, written.trailers, sender)?;
        let transfer = Transfer {
            writer,
            contents,
            trailers,
            outcome: written.outcome,
        };
        Ok((transfer, unsent))
    }

    fn into_written(self, store: &mut Store<'_>) -> Result<Written> {
        let (contents, trailers) = match self {
            Self::Written(written) => return Ok(written),
            Self::Received(None) => (None, resolved(store, Ok(None))?),
            Self::Received(Some(body)) => {
                let (sender, last) = oneshot::channel();
                let (chunk, rest) = (Bytes::new(), Some((body, sender)));
                let (contents, _) = open(&mut *store, Contents { chunk, rest })?;
                (
                    Some(contents),
                    FutureReader::new(store, ReceivedTrailers(last))?,
                )
            }
        };
        Ok(Written {
            contents,
            trailers,
            outcome: oneshot::channel().0,
        })
    }
}

impl Transfer {
    /// For a message that was not sent.
    pub(super) fn fail(self, error: ErrorCode) {
        let _ = self.outcome.send(Err(error));
    }

    /// Waits for the contents and the trailers. The body ends well only if both do. Returns the error
    /// with which the guest ended it, if it did.
    pub(super) async fn finish(
        self,
        accessor: &Accessor<Guest>,
        responder: &Responder,
        tracker: &LabelTracker,
    ) -> Result<Option<ErrorCode>> {
        if let Some(contents) = self.contents
            && let Ok(error) = contents.await
        {
            let _ = self.outcome.send(Err(code_of_stream(error)));
            return Ok(None);
        }
        let trailers = match self.trailers.await {
            Ok(Ok(trailers)) => trailers,
            ended => {
                let error = ended.ok().and_then(Result::err);
                let error = error.unwrap_or(ErrorCode::HttpProtocolError);
                let _ = self.outcome.send(Err(error.clone()));
                return Ok(Some(error));
            }
        };
        with_guest(accessor, |guest| {
            let trailers = trailers.map(|fields| guest.table.delete(fields));
            let trailers = trailers.transpose()?.map(Into::into);
            let finish = |writer| responder.finish_body(tracker, writer, trailers);
            let finished = self.writer.map_or(Ok(()), finish);
            let _ = self.outcome.send(finished.map_err(|error| code(&error)));
            Ok(None)
        })
    }
}

fn code_of_stream(error: StreamError) -> ErrorCode {
    let cause = match &error {
        StreamError::Failed(cause) => io::Error::get_ref(cause),
        _ => None,
    };
    (cause.and_then(|cause| cause.downcast_ref())).map_or(ErrorCode::ConnectionTerminated, code)
}

impl Source for Contents {
    fn poll_ready(&mut self, context: &mut Context<'_>, _: usize) -> Poll<()> {
        while let (true, Some((body, _))) = (self.chunk.is_empty(), &mut self.rest) {
            let frame = ready!(Pin::new(body).poll_frame(context));
            let last = match frame.map(|frame| frame.map(http_body::Frame::into_data)) {
                Some(Ok(Ok(chunk))) => {
                    self.chunk = chunk;
                    continue;
                }
                Some(Ok(Err(frame))) => frame.into_trailers().ok().map(Ok),
                Some(Err(error)) => Some(Err(error)),
                None => None,
            };
            if let Some(((_, sender), last)) = self.rest.take().zip(last) {
                let _ = sender.send(last);
            }
        }
        Poll::Ready(())
    }

    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        let _ = self.poll_ready(&mut Context::from_waker(Waker::noop()), size);
        match self.chunk.is_empty() && self.rest.is_none() {
            true => Err(StreamError::Closed),
            false => Ok(self.chunk.split_to(size.min(self.chunk.len()))),
        }
    }
}

impl FutureProducer<Guest> for ReceivedTrailers {
    type Item = TrailersOrError;

    fn poll_produce(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut store: Store<'_>,
        is_cancelled: bool,
    ) -> Poll<Result<Option<Self::Item>>> {
        let guest = store.data_mut();
        Poll::Ready(Ok(match Pin::new(&mut self.0).poll(context) {
            Poll::Pending if is_cancelled => None,
            Poll::Pending => return Poll::Pending,
            Poll::Ready(Ok(Ok(trailers))) => {
                let trailers = FieldMap::new_immutable(&mut guest.http.hooks, trailers);
                Some(Ok(Some(guest.table.push(trailers)?)))
            }
            Poll::Ready(Ok(Err(error))) => Some(Err(code(&error))),
            Poll::Ready(Err(_ended_without_trailers)) => Some(Ok(None)),
        }))
    }
}
