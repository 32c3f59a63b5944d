//! The methods of `descriptor` that make a stream. Each is checked when it is called.

use std::pin::Pin;
use std::task::{Context, Poll};

use difc_monitor::Read;
use difc_resources::files::Listing;
use difc_resources::streams::StreamError;
use tokio::sync::oneshot;
use wasmtime::component::{Destination, LinkerInstance, StreamProducer, StreamReader};
use wasmtime::component::{StreamResult, VecBuffer};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p3::bindings::filesystem::types::{DirectoryEntry, ErrorCode};

use super::{Fd, convert, get};
use crate::Guest;
use crate::p3::streams::{Ended, Outcome, open, outcome, pipe, resolved};

type Store<'a> = StoreContextMut<'a, Guest>;

/// None once it has ended.
struct Entries(Option<(Listing, oneshot::Sender<StreamError>)>);

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    let name = |method| format!("[method]descriptor.{method}");
    types.func_wrap(&name("read-via-stream"), |store, (fd, offset)| {
        Ok((read(store, &fd, offset)?,))
    })?;
    types.func_wrap(&name("write-via-stream"), |store, (fd, data, offset)| {
        Ok((write(store, &fd, data, Some(offset))?,))
    })?;
    types.func_wrap(&name("append-via-stream"), |store, (fd, data)| {
        Ok((write(store, &fd, data, None)?,))
    })?;
    types.func_wrap_async(&name("read-directory"), |store, (fd,)| {
        Box::new(async move { Ok((list(store, fd).await?,)) })
    })
}

fn read(
    mut store: Store<'_>,
    fd: &Fd,
    offset: u64,
) -> Result<(StreamReader<u8>, Outcome<ErrorCode>)> {
    Ok(match get(&store.data().table, fd)?.reader(offset) {
        Ok(reader) => {
            let (stream, ending) = open(&mut store, reader)?;
            (stream, outcome(store, ending, failure)?)
        }
        Err(cause) => (
            open(&mut store, Ended(None))?.0,
            resolved(store, Err(cause.into()))?,
        ),
    })
}

fn write(
    mut store: Store<'_>,
    fd: &Fd,
    mut data: StreamReader<u8>,
    offset: Option<u64>,
) -> Result<Outcome<ErrorCode>> {
    match get(&store.data().table, fd)?.writer(offset) {
        Ok(writer) => {
            let ending = pipe(&mut store, data, writer)?;
            // Nothing but a cut closes a stream into a file.
            outcome(store, ending, |end| {
                failure(end).or(Some(ErrorCode::Access))
            })
        }
        Err(cause) => {
            data.close(&mut store)?;
            resolved(store, Err(cause.into()))
        }
    }
}

async fn list(
    mut store: Store<'_>,
    fd: Fd,
) -> Result<(StreamReader<DirectoryEntry>, Outcome<ErrorCode>)> {
    let guest = store.data_mut();
    let listing = match get(&guest.table, &fd)?.unlock::<Read>() {
        Ok(folder) => folder.list(&mut guest.listings).await,
        Err(cause) => Err(cause),
    };
    let (sender, ending) = oneshot::channel();
    let entries = Entries(match listing {
        Ok(listing) => Some((listing, sender)),
        Err(cause) => sender.send(StreamError::Failed(cause)).ok().and(None),
    });
    let entries = StreamReader::new(&mut store, entries)?;
    Ok((entries, outcome(store, ending, failure)?))
}

fn failure(end: StreamError) -> Option<ErrorCode> {
    match end {
        StreamError::Failed(cause) => Some(cause.into()),
        _ => None,
    }
}

impl StreamProducer<Guest> for Entries {
    type Item = DirectoryEntry;
    type Buffer = VecBuffer<DirectoryEntry>;

    /// An entry that cannot be read does not hide those after it. The listing ends in its error.
    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: Store<'a>,
        mut destination: Destination<'a, Self::Item, Self::Buffer>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        let Some((mut listing, sender)) = self.0.take() else {
            return Poll::Ready(Ok(StreamResult::Dropped));
        };
        let room = destination.remaining(store).unwrap_or(usize::MAX);
        let (mut entries, mut unreadable) = (Vec::new(), None);
        while entries.len() < room
            && let Some(entry) = listing.entries.pop_front()
        {
            match entry {
                Ok(entry) => entries.push(convert::entry(entry)),
                Err(cause) => unreadable = Some(cause),
            }
        }
        destination.set_buffer(entries.into());
        if listing.entries.is_empty() {
            let _ = unreadable.map(|cause| sender.send(StreamError::Failed(cause)));
            return Poll::Ready(Ok(StreamResult::Dropped));
        }
        listing.entries.extend(unreadable.map(Err));
        self.0 = Some((listing, sender));
        Poll::Ready(Ok(StreamResult::Completed))
    }
}
