//! A guest's `stream<u8>`, led into a [`Sink`].

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_resources::streams::{CHUNK_BYTES, Sink, StreamError};
use tokio::sync::oneshot;
use wasmtime::component::{Source, StreamConsumer, StreamReader, StreamResult};
use wasmtime::{AsContextMut, Result, StoreContextMut};

/// The receiver gets the error that ended the stream. If the guest ends it, the sender is dropped.
pub(super) fn pipe(
    store: impl AsContextMut,
    data: StreamReader<u8>,
    sink: impl Sink + Unpin,
) -> Result<oneshot::Receiver<StreamError>> {
    let (sender, receiver) = oneshot::channel();
    let consumer = Consumer {
        sink,
        error: Some(sender),
        has_taken: false,
    };
    data.pipe(store, consumer).map(|()| receiver)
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
                Poll::Pending if is_cancelled && !this.has_taken => {
                    return Poll::Ready(Ok(StreamResult::Cancelled));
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
