//! `wasi:io`. It checks nothing: each stream is checked when it is made, and follows the label.

use std::collections::BTreeMap;

use bytes::Bytes;
use difc_audit::terminal::Stream;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable, ResourceType};
use wasmtime_wasi::p2::bindings::io::streams::{self, HostInputStream, HostOutputStream};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, StreamError, StreamResult};

use crate::Guest;

/// The standard streams, by their place in the table, so that a checkpoint can describe them.
#[derive(Default)]
pub(crate) struct Streams(BTreeMap<u32, Leads>);

pub(crate) enum Leads {
    FromStdin,
    ToConsole(Stream),
}

pub(crate) fn table(guest: &mut Guest) -> &mut ResourceTable {
    &mut guest.table
}

pub(crate) fn link_streams(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    streams::add_to_linker::<_, HasSelf<ResourceTable>>(linker, table)?;
    let mut interface = linker.instance(name)?;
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

fn untrack(guest: &mut Guest, stream: u32) -> &mut ResourceTable {
    guest.streams.0.remove(&stream);
    &mut guest.table
}

/// A guest that writes more than `check-write` allowed traps, as `wasi:io` specifies.
pub(crate) fn within_permit(bytes: &Bytes, permitted: usize) -> StreamResult<()> {
    match bytes.len() <= permitted {
        true => Ok(()),
        false => Err(StreamError::trap("wrote more than check-write allowed")),
    }
}

impl Streams {
    pub(crate) fn track(&mut self, stream: u32, leads: Leads) {
        self.0.insert(stream, leads);
    }

    pub(crate) fn get(&self, stream: u32) -> Option<&Leads> {
        self.0.get(&stream)
    }
}
