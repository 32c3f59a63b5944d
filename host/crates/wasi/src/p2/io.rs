//! `wasi:io`. It checks nothing: each stream is checked when it is made, and follows the label.

use std::future::poll_fn;

use bytes::Bytes;
use difc_resources::streams::{self as neutral, CHUNK_BYTES, Sink, Source};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable, ResourceType};
use wasmtime_wasi::p2::bindings::io::streams::{self, HostInputStream, HostOutputStream};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, StreamError, StreamResult};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable};

use super::pollables::link_subscribe;
use crate::Guest;

/// How much a source fetches for a guest that waits before it has said how much it wants.
const READ_AHEAD_BYTES: usize = 4096;

struct Input<S>(S);

struct Output<S> {
    sink: S,
    /// What is left of the bytes that `check-write` last allowed.
    allowed: usize,
}

pub(crate) fn table(guest: &mut Guest) -> &mut ResourceTable {
    &mut guest.table
}

pub(crate) fn link_streams(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    streams::add_to_linker::<_, HasSelf<ResourceTable>>(linker, table)?;
    let mut interface = linker.instance(name)?;
    link_subscribe::<DynInputStream>(&mut interface, "input-stream")?;
    link_subscribe::<DynOutputStream>(&mut interface, "output-stream")?;
    let input = ResourceType::host::<DynInputStream>();
    interface.resource_async("input-stream", input, |mut store, index| {
        Box::new(async move {
            HostInputStream::drop(untrack(store.data_mut(), index), Resource::new_own(index)).await
        })
    })?;
    let output = ResourceType::host::<DynOutputStream>();
    interface.resource_async("output-stream", output, |mut store, index| {
        Box::new(async move {
            HostOutputStream::drop(untrack(store.data_mut(), index), Resource::new_own(index)).await
        })
    })
}

pub(crate) fn input(source: impl Source) -> DynInputStream {
    Box::new(Input(source))
}

pub(crate) fn output(sink: impl Sink) -> DynOutputStream {
    Box::new(Output { sink, allowed: 0 })
}

fn untrack(guest: &mut Guest, stream: u32) -> &mut ResourceTable {
    guest.stdio.handles.remove(&stream);
    &mut guest.table
}

fn stream_error(error: neutral::StreamError) -> StreamError {
    match error {
        neutral::StreamError::Closed => StreamError::Closed,
        neutral::StreamError::Failed(cause) => StreamError::LastOperationFailed(cause.into()),
        neutral::StreamError::NotReady => StreamError::trap("wrote before check-write allowed it"),
    }
}

#[async_trait::async_trait]
impl<S: Source> Pollable for Input<S> {
    async fn ready(&mut self) {
        poll_fn(|context| self.0.poll_ready(context, READ_AHEAD_BYTES)).await;
    }
}

#[async_trait::async_trait]
impl<S: Source> InputStream for Input<S> {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.0.read(size).map_err(stream_error)
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        let read = <dyn Source>::read_when_ready(&mut self.0, size);
        read.await.map_err(stream_error)
    }

    /// A guest that drops streams in a loop must not pile up work on other threads.
    async fn cancel(&mut self) {
        poll_fn(|context| self.0.poll_idle(context)).await;
    }
}

#[async_trait::async_trait]
impl<S: Sink> Pollable for Output<S> {
    async fn ready(&mut self) {
        poll_fn(|context| self.sink.poll_ready(context)).await;
    }
}

#[async_trait::async_trait]
impl<S: Sink> OutputStream for Output<S> {
    fn check_write(&mut self) -> StreamResult<usize> {
        if !self.sink.has_room().map_err(stream_error)? {
            return Ok(0);
        }
        self.allowed = CHUNK_BYTES;
        Ok(CHUNK_BYTES)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.allowed {
            self.check_write()?;
        }
        self.allowed = (self.allowed.checked_sub(bytes.len()))
            .ok_or_else(|| StreamError::trap("wrote more than check-write allowed"))?;
        self.sink.write(bytes).map_err(stream_error)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    /// Wasmtime passes no more than one chunk.
    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        let written = <dyn Sink>::write_when_ready(&mut self.sink, bytes);
        written.await.map_err(stream_error)?;
        poll_fn(|context| self.sink.poll_ready(context)).await;
        match self.check_write() {
            // The bytes were taken before the stream closed.
            Ok(_) | Err(StreamError::Closed) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn cancel(&mut self) {
        poll_fn(|context| self.sink.poll_idle(context)).await;
    }
}
