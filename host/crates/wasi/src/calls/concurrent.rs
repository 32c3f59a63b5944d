//! Typed calls to async functions, which may pass `stream<u8>`s. Caller and callee run side by side.

use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::Denied;
use difc_resources::streams::{
    CalleeStreams, Sink, Source, StreamError, StreamWriter, UnreadStream,
};
use difc_value::RawValue;
use tokio::sync::oneshot;
use wasmtime::component::{Accessor, Func, StreamReader};
use wasmtime::error::Context as _;
use wasmtime::{AsContextMut, Result, StoreContextMut};

use super::abi::{Values, call_async_export};
use crate::Guest;
use crate::p3::streams::{Ending, open_or_trap, pipe};
use crate::tasks::{CallUnderWay, spawn, with_guest};

/// A call's arguments or its result, between two instances. Each stream is its index in `streams`.
pub struct InTransit {
    pub values: Vec<RawValue>,
    pub streams: Vec<UnreadStream>,
}

/// An end of a stream that a caller holds. A later activation does not rise with this one's
/// callee, so an instance that still holds one is not kept.
struct Counted<S>(
    S,
    #[expect(dead_code, reason = "only its drop counts")] CallUnderWay,
);

/// The caller's side.
pub(super) async fn call(
    accessor: &Accessor<Guest>,
    import: usize,
    arguments: Values,
) -> Result<Values> {
    let (_call, turns) = with_guest(accessor, |guest| {
        wasmtime::error::Ok((guest.calls.begin(arguments.bytes)?, guest.calls.turns()))
    })?;
    let _turn = tokio::task::coop::unconstrained(turns.acquire()).await?;
    let started = accessor.with(|mut store| start(store.as_context_mut(), import, arguments))?;
    let result = started.result.await?;
    accessor.with(|mut store| {
        let mut streams = Vec::new();
        for stream in result.streams {
            let own = (started.streams.as_ref()).context("only a domain returns streams")?;
            let guest = store.data_mut();
            let source = Counted(own.receive(&guest.tracker, stream), guest.calls.begin(0)?);
            streams.push(open_or_trap(&mut store, source)?);
        }
        Ok(Values::new(result.values, streams))
    })
}

/// The callee's side. It ends once the result and its streams have, which may be before its task does.
pub async fn answer(
    accessor: &Accessor<Guest>,
    export: Func,
    arguments: InTransit,
    reply_to: oneshot::Sender<InTransit>,
) -> Result<Result<(), Denied>> {
    let tracker = with_guest(accessor, |guest| guest.tracker.clone());
    let (own, sources) = CalleeStreams::new(&tracker, arguments.streams);
    let open = |source| accessor.with(|store| open_or_trap(store, source));
    let streams = sources.into_iter().map(open).collect::<Result<_>>()?;
    let result =
        call_async_export(accessor, export, Values::new(arguments.values, streams)).await?;
    let (writers, streams) = match own.reply(&tracker, result.streams.len()) {
        Ok(ends) => ends,
        Err(denied) => return Ok(Err(denied)),
    };
    let mut copies = Vec::new();
    for (data, writer) in result.streams.into_iter().zip(writers) {
        let ending = accessor.with(|store| pipe(store, data, writer.sink()))?;
        copies.push(finish(ending, writer));
    }
    let values = result.raw;
    let _caller_left = reply_to.send(InTransit { values, streams });
    futures_util::future::join_all(copies).await;
    own.end_reply(&tracker);
    Ok(Ok(()))
}

fn start(
    mut store: StoreContextMut<'_, Guest>,
    import: usize,
    arguments: Values,
) -> Result<crate::StartedCall> {
    let guest = store.data();
    let dispatcher = super::dispatcher(guest)?;
    let count = arguments.streams.len();
    let mut started = dispatcher.start_call(
        &guest.tracker,
        import,
        arguments.raw,
        count,
        guest.deadline(),
    )?;
    for (data, writer) in arguments.streams.into_iter().zip(started.writers.drain(..)) {
        send(store.as_context_mut(), data, writer)?;
    }
    Ok(started)
}

fn send(
    mut store: StoreContextMut<'_, Guest>,
    data: StreamReader<u8>,
    writer: StreamWriter,
) -> Result<()> {
    let sink = Counted(writer.sink(), store.data_mut().calls.begin(0)?);
    let ending = pipe(&mut store, data, sink)?;
    spawn(store, move |_| {
        Box::pin(async {
            finish(ending, writer).await;
            Ok(())
        })
    })
}

/// The store must be what runs this. If the guest traps, it is then dropped, and the stream fails.
async fn finish(ending: Ending, writer: StreamWriter) {
    if ending.await.is_err() {
        writer.finish();
    }
}

impl<S: Sink> Sink for Counted<S> {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll_ready(context)
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        self.0.has_room()
    }

    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.0.write(bytes)
    }
}

impl<S: Source> Source for Counted<S> {
    fn poll_ready(&mut self, context: &mut Context<'_>, wanted: usize) -> Poll<()> {
        self.0.poll_ready(context, wanted)
    }

    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        self.0.read(size)
    }
}
