//! A `stream<u8>` that leads into a [`Sink`] or out of a [`Source`], and a `future` that the host reads.
//!
//! When a guest joins two of the host's streams, Wasmtime moves the bytes. Each chunk still passes
//! through the source and the sink, so a change of label cuts them all the same.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use difc_resources::streams::{self, CHUNK_BYTES, Sink, StreamError};
use tokio::sync::oneshot;
use wasmtime::component::{Destination, FutureConsumer, FutureReader, Lift, Lower, Source};
use wasmtime::component::{StreamConsumer, StreamProducer, StreamReader, StreamResult};
use wasmtime::{AsContextMut, Result, StoreContextMut};

/// Gets the error that ended a stream. If the guest ends it, the sender is dropped.
pub(crate) type Ending = oneshot::Receiver<StreamError>;

/// The `future` that tells a guest how a stream ended.
pub(crate) type Outcome<E> = FutureReader<Result<(), E>>;

/// What is left of a stream that could not be opened, or that is known to be empty.
pub(crate) struct Ended(pub(crate) Option<StreamError>);

/// Leads what the guest writes into `sink`.
pub(crate) fn pipe(
    store: impl AsContextMut,
    data: StreamReader<u8>,
    sink: impl Sink + Unpin,
) -> Result<Ending> {
    let (sender, ending) = oneshot::channel();
    let consumer = Consumer {
        sink,
        error: Some(sender),
        has_taken: false,
    };
    data.pipe(store, consumer).map(|()| ending)
}

/// A stream from which the guest reads `source`.
pub(crate) fn open(
    store: impl AsContextMut,
    source: impl streams::Source + Unpin,
) -> Result<(StreamReader<u8>, Ending)> {
    let (sender, ending) = oneshot::channel();
    let error = Some(sender);
    Ok((
        StreamReader::new(store, Producer { source, error })?,
        ending,
    ))
}

/// As [`open`], where no future can report a failure. The reader traps instead, so that it never takes
/// part of a stream for the whole.
pub(crate) fn open_or_trap(
    store: impl AsContextMut,
    source: impl streams::Source + Unpin,
) -> Result<StreamReader<u8>> {
    let error = None;
    StreamReader::new(store, Producer { source, error })
}

/// `code` says which ends are failures.
pub(crate) fn outcome<E: Lift + Lower + 'static>(
    store: impl AsContextMut,
    ending: Ending,
    code: fn(StreamError) -> Option<E>,
) -> Result<Outcome<E>> {
    FutureReader::new(store, async move {
        wasmtime::error::Ok(ending.await.ok().and_then(code).map_or(Ok(()), Err))
    })
}

pub(crate) fn resolved<T: Lift + Lower + 'static>(
    store: impl AsContextMut,
    value: T,
) -> Result<FutureReader<T>> {
    FutureReader::new(store, async { wasmtime::error::Ok(value) })
}

/// Takes the future's value as soon as the guest writes it.
pub(crate) fn receive<T: Lift + 'static>(
    store: impl AsContextMut,
    future: FutureReader<T>,
    to: oneshot::Sender<T>,
) -> Result<()> {
    future.pipe(store, Receiver(Some(to)))
}

struct Receiver<T>(Option<oneshot::Sender<T>>);

impl<D: 'static, T: Lift + 'static> FutureConsumer<D> for Receiver<T> {
    type Item = T;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<D>,
        mut source: Source<'_, T>,
        _: bool,
    ) -> Poll<Result<()>> {
        let mut value = None;
        source.read(store, &mut value)?;
        if let Some((value, to)) = value.and_then(|value| Some((value, self.0.take()?))) {
            let _ = to.send(value);
        }
        Poll::Ready(Ok(()))
    }
}

struct Producer<S> {
    source: S,
    error: Option<oneshot::Sender<StreamError>>,
}

impl<T: 'static, S: streams::Source + Unpin> StreamProducer<T> for Producer<S> {
    type Item = u8;
    type Buffer = Bytes;

    /// It takes no more than the guest has room for, so that a cut leaves nothing waiting in Wasmtime.
    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, u8, Bytes>,
        is_cancelled: bool,
    ) -> Poll<Result<StreamResult>> {
        let (this, room) = (self.get_mut(), destination.remaining(store));
        if room.is_none() {
            // No code of the guest runs between these chunks, so no time slice would end.
            ready!(tokio::task::coop::poll_proceed(context)).made_progress();
        }
        let wanted = room.map_or(CHUNK_BYTES, |room| room.min(CHUNK_BYTES));
        let read = match this.source.poll_ready(context, wanted.max(1)) {
            Poll::Ready(()) => this.source.read(wanted),
            Poll::Pending if is_cancelled => return Poll::Ready(Ok(StreamResult::Cancelled)),
            Poll::Pending => return Poll::Pending,
        };
        Poll::Ready(Ok(match read {
            Ok(bytes) if bytes.is_empty() && wanted > 0 => {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            Ok(bytes) => {
                destination.set_buffer(bytes);
                StreamResult::Completed
            }
            Err(StreamError::Failed(_)) if this.error.is_none() => {
                let why = "read a stream that was cut, or whose writer failed";
                return Poll::Ready(Err(wasmtime::Error::msg(why)));
            }
            Err(error) => {
                let _ = this.error.take().map(|sender| sender.send(error));
                StreamResult::Dropped
            }
        }))
    }
}

impl streams::Source for Ended {
    fn poll_ready(&mut self, _: &mut Context<'_>, _: usize) -> Poll<()> {
        Poll::Ready(())
    }

    fn read(&mut self, _: usize) -> Result<Bytes, StreamError> {
        Err(self.0.take().unwrap_or(StreamError::Closed))
    }
}

struct Consumer<S> {
    sink: S,
    error: Option<oneshot::Sender<StreamError>>,
    /// Whether the sink has bytes of the guest's current write, which completes once they have gone on.
    has_taken: bool,
}

impl<T: 'static, S: Sink + Unpin> StreamConsumer<T> for Consumer<S> {
    type Item = u8;

    /// The guest runs on while its write waits, and may rise and then change its buffer. So the bytes
    /// are copied and given to the sink in one step, under the label that the guest has then.
    fn poll_consume(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<T>,
        source: Source<'_, u8>,
        is_cancelled: bool,
    ) -> Poll<Result<StreamResult>> {
        let (this, mut source) = (self.get_mut(), source.as_direct(store));
        let outcome = loop {
            match this.sink.poll_ready(context) {
                // Room may never come, as when a peer has stopped reading.
                Poll::Pending if is_cancelled => {
                    ready!(this.sink.poll_idle(context));
                    return Poll::Ready(Ok(match std::mem::take(&mut this.has_taken) {
                        true => StreamResult::Completed,
                        false => StreamResult::Cancelled,
                    }));
                }
                Poll::Pending => return Poll::Pending,
                Poll::Ready(()) => {}
            }
            if std::mem::take(&mut this.has_taken) {
                break this.sink.has_room().map(drop);
            }
            let Some(chunk) = source.remaining().chunks(CHUNK_BYTES).next() else {
                break this.sink.has_room().map(drop);
            };
            let length = chunk.len();
            if let Err(error) = this.sink.write(Bytes::copy_from_slice(chunk)) {
                break Err(error);
            }
            source.mark_read(length);
            this.has_taken = true;
        };
        let Err(error) = outcome else {
            return Poll::Ready(Ok(StreamResult::Completed));
        };
        if let Some(sender) = this.error.take() {
            let _ = sender.send(error);
        }
        Poll::Ready(Ok(StreamResult::Dropped))
    }
}
