//! An answer that comes as a stream of keys or rows. The host has read all of it when it makes the stream.

use std::pin::Pin;
use std::task::{Context, Poll};

use difc_monitor::{Made, Object};
use difc_resources::memory::Charge;
use wasmtime::component::{Accessor, Destination, Lift, Lower, StreamProducer, StreamReader};
use wasmtime::component::{StreamResult, VecBuffer};
use wasmtime::{Result, StoreContextMut};

use crate::Guest;
use crate::p3::streams::{Outcome, resolved};
use crate::tasks::HeapSize;

pub(super) struct Unread<T> {
    items: std::vec::IntoIter<T>,
    /// It has the label under which the host read the items.
    source: Object<Made>,
    _charge: Charge,
}

impl<T: HeapSize + Lift + Lower + Unpin + 'static> Unread<T> {
    pub(super) fn new(guest: &mut Guest, items: Vec<T>) -> Result<Self> {
        Ok(Self {
            _charge: guest.calls.keep_result(&items)?,
            source: Object::made("an answer", guest.subject().label()),
            items: items.into_iter(),
        })
    }

    /// `outcome` is ready at once, so a guest can wait for it and leave the items unread.
    pub(super) fn open<E: Lift + Lower + 'static>(
        self,
        accessor: &Accessor<Guest>,
        outcome: Result<(), E>,
    ) -> Result<(StreamReader<T>, Outcome<E>)> {
        accessor.with(|mut store| {
            let items = StreamReader::new(&mut store, self)?;
            Ok((items, resolved(store, outcome)?))
        })
    }
}

impl<T: Send + Sync + Unpin + 'static> StreamProducer<Guest> for Unread<T> {
    type Item = T;
    type Buffer = VecBuffer<T>;

    /// It gives no more than the guest has room for, so that a cut leaves nothing waiting in Wasmtime.
    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<'a, Guest>,
        mut destination: Destination<'a, T, VecBuffer<T>>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        // The outcome may have said that all is well, so only a trap can tell of the cut (rule 5).
        if self.items.len() > 0 && !store.data().subject().may_observe(&self.source) {
            let why = "read a stream of keys or rows that was cut when it lowered its label";
            return Poll::Ready(Err(wasmtime::Error::msg(why)));
        }
        let room = destination.remaining(store).unwrap_or(usize::MAX);
        destination.set_buffer(Vec::from_iter(self.items.by_ref().take(room)).into());
        Poll::Ready(Ok(match self.items.len() {
            0 => StreamResult::Dropped,
            _ => StreamResult::Completed,
        }))
    }
}
