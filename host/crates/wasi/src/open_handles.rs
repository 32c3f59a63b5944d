//! The host's side of a guest's handles, while the instance that held them is gone.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use difc_audit::terminal::Stream;
use difc_checkpoint::HandleType;
use difc_monitor::LabelTracker;
use difc_resources::memory::MemoryBudget;
use difc_resources::objects::{Bucket, Cell, CompareAndSwap, Receiver, Sealed, Sender};
use difc_store::sql::{GuardedSession, OpenSessions, SavedSession};
use serde::{Deserialize, Serialize};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime::error::Context;
use wasmtime::{Result, Store};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::cli::stdin::Host as _;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::ResolveAddressStream;
use wasmtime_wasi::p2::bindings::sockets::udp::{IncomingDatagramStream, OutgoingDatagramStream};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, DynPollable, Network, ReaddirIterator, TcpSocket, UdpSocket,
};
use wasmtime_wasi_http::p2::{body, types};
use wasmtime_wasi_http::{FieldMap, RequestOptions};

use crate::difc::handles::Charged;
use crate::p2::cli::hand_out_output;
use crate::p2::filesystem::{hand_out_root, mount_at};
use crate::p2::http::{FutureResponse, HttpState, OutgoingBody};
use crate::p2::pollables::StreamPollables;
use crate::process::{StandardStream, Stdio};
use crate::{Guest, p3};

/// Every type of handle that a guest can get.
pub static HANDLE_TYPES: [HandleType<Guest>; 35] = [
    HandleType::of::<wasmtime::Error>(),
    HandleType::of::<DynPollable>(),
    HandleType::of::<DynInputStream>(),
    HandleType::of::<DynOutputStream>(),
    HandleType::of::<Descriptor>(),
    HandleType::of::<ReaddirIterator>(),
    HandleType::of::<Network>(),
    HandleType::of::<TcpSocket>(),
    HandleType::of::<UdpSocket>(),
    HandleType::of::<IncomingDatagramStream>(),
    HandleType::of::<OutgoingDatagramStream>(),
    HandleType::of::<ResolveAddressStream>(),
    HandleType::of::<FieldMap>(),
    HandleType::of::<RequestOptions>(),
    HandleType::of::<types::HostIncomingRequest>(),
    HandleType::of::<types::HostOutgoingRequest>(),
    HandleType::of::<types::HostResponseOutparam>(),
    HandleType::of::<types::HostIncomingResponse>(),
    HandleType::of::<types::HostOutgoingResponse>(),
    HandleType::of::<body::HostIncomingBody>(),
    HandleType::of::<body::HostFutureTrailers>(),
    HandleType::of::<OutgoingBody>(),
    HandleType::of::<FutureResponse>(),
    HandleType::of::<p3::http::Request>(),
    HandleType::of::<p3::http::Response>(),
    HandleType::of::<p3::http::Options>(),
    HandleType::of::<p3::sockets::Tcp>(),
    HandleType::of::<p3::sockets::Udp>(),
    HandleType::of::<Bucket>(),
    HandleType::of::<CompareAndSwap>(),
    HandleType::of::<GuardedSession>(),
    HandleType::of::<Charged<Cell>>(),
    HandleType::of::<Charged<Sealed>>(),
    HandleType::of::<Charged<Sender>>(),
    HandleType::of::<Charged<Receiver>>(),
];

/// A handle with no state of its own, so that a copy can be made for any number of instances.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SavedHandle {
    Stdin,
    Console(Stream),
    /// This and the next two give the grant's index among the domain's.
    Mount(usize),
    Bucket(usize),
    Database(usize, SavedSession),
    /// A pollable of the standard stream at this index of the same list.
    Readiness(usize),
}

/// Handles that cannot be made again, such as open files. They wait in memory while their
/// instance is parked.
pub struct OpenHandles {
    /// The handles are registered with this tracker, so the restored instance must go on using it.
    tracker: LabelTracker,
    held_bytes: Option<Arc<AtomicUsize>>,
    table: ResourceTable,
    pollables: StreamPollables,
    stdio: Stdio,
    http: HttpState,
    sessions: OpenSessions,
    listings: MemoryBudget,
}

/// At least the most handles that the guest has held at once. Streams, futures and tasks count too.
pub fn most_handles(store: &mut Store<Guest>) -> u32 {
    most_entries(&mut store.data_mut().table)
        + store.data().pollables.most_repeats() as u32
        + store.concurrent_resource_table().map_or(0, most_entries)
}

fn most_entries(table: &mut ResourceTable) -> u32 {
    // With no room to grow, the table takes only as many as it has free places.
    let limit = table.max_capacity();
    table.set_max_capacity(0);
    let fillers: Vec<_> = std::iter::from_fn(|| table.push(()).ok()).collect();
    let size = table.iter_mut().count();
    (fillers.into_iter()).for_each(|filler| drop(table.delete(filler)));
    table.set_max_capacity(limit);
    size as u32
}

impl Guest {
    /// Describes each of `handles`, or else gives the place of one that has state of its own.
    pub fn describe(&self, handles: &[u32]) -> Result<Vec<SavedHandle>, usize> {
        let describe = |(place, index): (usize, &u32)| {
            match self.stdio.handles.get(index) {
                Some(StandardStream::Stdin) => Some(SavedHandle::Stdin),
                Some(StandardStream::Output(stream)) => Some(SavedHandle::Console(*stream)),
                None => (mount_at(self, *index).map(SavedHandle::Mount))
                    .or_else(|| self.bucket_at(*index).map(SavedHandle::Bucket))
                    .or_else(|| self.database_at(*index))
                    .or_else(|| self.polled_by(*index, handles).map(SavedHandle::Readiness)),
            }
            .ok_or(place)
        };
        handles.iter().enumerate().map(describe).collect()
    }

    /// Makes the handles anew, under this activation's own grants.
    pub fn remake(&mut self, saved: &[SavedHandle]) -> Result<Vec<u32>> {
        let mut made = Vec::with_capacity(saved.len());
        for handle in saved {
            made.push(match *handle {
                SavedHandle::Stdin => self.get_stdin()?.rep(),
                SavedHandle::Console(stream) => hand_out_output(self, stream)?.rep(),
                SavedHandle::Mount(place) => {
                    let mount = self
                        .subject()
                        .mounts()
                        .nth(place)
                        .context("a mount is gone")?;
                    hand_out_root(self, mount)?.rep()
                }
                SavedHandle::Bucket(place) => {
                    let bucket = (self.subject().buckets().nth(place))
                        .and_then(|granted| Bucket::new(self.host.store.get(), granted).ok());
                    self.table.push(bucket.context("a bucket is gone")?)?.rep()
                }
                SavedHandle::Database(place, saved) => {
                    let session = self.subject().databases().nth(place).and_then(|granted| {
                        let databases = self.host.databases.read();
                        (self.sessions).open(&databases, granted, saved, &self.tracker)
                    });
                    let session = session.context("a database is gone")?;
                    self.table.push(session)?.rep()
                }
                // The pollable's stream may come later in the list, so it is made afterwards.
                SavedHandle::Readiness(_) => 0,
            });
        }
        let complete = |(own, index): (&SavedHandle, &u32)| {
            let SavedHandle::Readiness(place) = *own else {
                return Ok(*index);
            };
            let pollable = match saved
                .get(place)
                .zip(made.get(place))
                .context("a stream is gone")?
            {
                (SavedHandle::Stdin, stream) => self.pollable_of::<DynInputStream>(*stream),
                (_, stream) => self.pollable_of::<DynOutputStream>(*stream),
            };
            Ok(pollable?.rep())
        };
        saved.iter().zip(&made).map(complete).collect()
    }

    pub fn take_open_handles(&mut self) -> Box<OpenHandles> {
        let replacement = LabelTracker::new(self.subject(), None);
        Box::new(OpenHandles {
            tracker: std::mem::replace(&mut self.tracker, replacement),
            held_bytes: self.memory.held.take(),
            table: std::mem::take(&mut self.table),
            pollables: std::mem::take(&mut self.pollables),
            stdio: std::mem::take(&mut self.stdio),
            http: std::mem::take(&mut self.http),
            sessions: std::mem::take(&mut self.sessions),
            listings: std::mem::take(&mut self.listings),
        })
    }

    pub fn put_open_handles(&mut self, open_handles: OpenHandles) {
        open_handles
            .tracker
            .begin(self.subject(), self.tracker.end());
        OpenHandles {
            tracker: self.tracker,
            held_bytes: self.memory.held,
            table: self.table,
            pollables: self.pollables,
            stdio: self.stdio,
            http: self.http,
            sessions: self.sessions,
            listings: self.listings,
        } = open_handles;
    }

    fn bucket_at(&self, index: u32) -> Option<usize> {
        let bucket: &Bucket = self.table.get(&Resource::new_borrow(index)).ok()?;
        (self.subject().domain().buckets.iter()).position(|own| Arc::ptr_eq(own, bucket.grant()))
    }

    fn database_at(&self, index: u32) -> Option<SavedHandle> {
        let session: &GuardedSession = self.table.get(&Resource::new_borrow(index)).ok()?;
        let place = (self.subject().domain().databases.iter())
            .position(|own| Arc::ptr_eq(own, session.grant()))?;
        Some(SavedHandle::Database(place, session.save()))
    }

    /// The place among `handles` of the standard stream that the pollable at `index` waits for.
    fn polled_by(&self, index: u32, handles: &[u32]) -> Option<usize> {
        let pollable: &DynPollable = self.table.get(&Resource::new_borrow(index)).ok()?;
        handles.iter().position(|stream| {
            let children = self
                .table
                .iter_children(&Resource::<()>::new_borrow(*stream));
            matches!(
                self.stdio.handles.get(stream),
                Some(StandardStream::Stdin | StandardStream::Output(_))
            ) && children.is_ok_and(|mut all| all.any(|child| std::ptr::addr_eq(child, pollable)))
        })
    }
}
