//! The views that are kept in memory, and whose turn it is at each. Which are kept changes nothing
//! that a guest can see.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use difc_label::Label;
use difc_monitor::{Permit, Take};
use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::view::View;

type SharedSeat = Arc<tokio::sync::Mutex<Seat>>;

/// Past either, those that have gone unused for longest are dropped.
const MAX_VIEWS: usize = 512;
const MAX_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct Views {
    /// By the label that it writes at, and the one that it sees up to.
    seats: Mutex<LinkedHashMap<(Label, Label), SharedSeat>>,
    bytes: Arc<AtomicUsize>,
}

struct Seat {
    view: Option<View>,
    counted: usize,
    total: Arc<AtomicUsize>,
}

/// The use of one label's view.
pub(super) struct Turn(OwnedMutexGuard<Seat>);

impl Views {
    pub(super) async fn turn(&self, permit: &Permit<Take>, deadline: Instant) -> Option<Turn> {
        let seat = self.seat((permit.label().clone(), permit.view().clone()));
        match seat.clone().try_lock_owned() {
            Ok(turn) => Some(Turn(turn)),
            Err(_) => tokio::time::timeout_at(deadline.into(), seat.lock_owned())
                .await
                .ok()
                .map(Turn),
        }
    }

    /// Drops those that nobody is using.
    pub(super) fn clear(&self) {
        self.seats
            .lock()
            .retain(|_, seat| Arc::strong_count(seat) > 1);
    }

    fn seat(&self, key: (Label, Label)) -> Arc<tokio::sync::Mutex<Seat>> {
        let mut seats = self.seats.lock();
        if let Some(seat) = seats.to_back(&key) {
            return seat.clone();
        }
        while seats.len() >= MAX_VIEWS || self.bytes.load(Relaxed) > MAX_BYTES {
            let unused = seats.iter().find(|(_, seat)| Arc::strong_count(seat) == 1);
            let Some(unused) = unused.map(|(key, _)| key.clone()) else {
                break;
            };
            seats.remove(&unused);
        }
        let seat = Arc::new(tokio::sync::Mutex::new(Seat {
            view: None,
            counted: 0,
            total: self.bytes.clone(),
        }));
        seats.insert(key, seat.clone());
        seat
    }
}

impl Turn {
    pub(super) fn view(&mut self) -> &mut Option<View> {
        &mut self.0.view
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let seat = &mut *self.0;
        let bytes = seat.view.as_ref().map_or(0, |view| view.tables.added_bytes);
        if bytes != seat.counted {
            seat.total.fetch_add(bytes, Relaxed);
            seat.total
                .fetch_sub(std::mem::replace(&mut seat.counted, bytes), Relaxed);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.total.fetch_sub(self.counted, Relaxed);
    }
}
