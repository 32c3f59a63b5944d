//! `max_connections`. At the limit, a new connection takes the place of one from the address that has most.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::connection::Progress;

/// A new connection has this long to send its request before it counts as idle.
const GRACE: Duration = Duration::from_millis(100);
const LEAST_WAITING: usize = 64;
const TRY_EVERY: Duration = Duration::from_millis(10);
/// How many of one address's connections are looked at for each new one.
const CANDIDATES: usize = 64;

pub(crate) struct Room {
    max: usize,
    open: Mutex<Open>,
    waiting: Arc<Semaphore>,
    first_in_line: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Open {
    /// Each address's connections by their numbers, oldest first.
    by_address: HashMap<IpAddr, LinkedHashMap<u64, (Instant, Arc<Progress>)>>,
    by_count: BTreeSet<(usize, IpAddr)>,
    total: usize,
    last_number: u64,
}

/// One connection's part of the room.
pub(crate) struct Place {
    room: Arc<Room>,
    address: IpAddr,
    number: u64,
    pub(super) progress: Arc<Progress>,
}

impl Room {
    pub(super) fn new(max: usize) -> Arc<Self> {
        Arc::new(Self {
            max,
            open: Mutex::default(),
            waiting: Arc::new(Semaphore::new((max / 8).max(LEAST_WAITING))),
            first_in_line: tokio::sync::Mutex::default(),
        })
    }

    pub(crate) fn connections(&self) -> usize {
        self.open.lock().total
    }

    /// A place now, or in its turn once a connection may be closed. None if too many are waiting. The
    /// listener goes on meanwhile, so that a lighter address is not kept behind this one.
    pub(super) fn enter(
        self: &Arc<Self>,
        address: IpAddr,
    ) -> Option<impl Future<Output = Place> + use<>> {
        let (room, at_once) = (self.clone(), self.try_enter(address));
        let waiting = match at_once {
            Some(_) => None,
            None => Some(self.waiting.clone().try_acquire_owned().ok()?),
        };
        Some(async move {
            if let Some(place) = at_once {
                return place;
            }
            let (_waiting, _first) = (waiting, room.first_in_line.lock().await);
            loop {
                if let Some(place) = room.try_enter(address) {
                    return place;
                }
                tokio::time::sleep(TRY_EVERY).await;
            }
        })
    }

    fn try_enter(self: &Arc<Self>, address: IpAddr) -> Option<Place> {
        let mut open = self.open.lock();
        if open.total >= self.max {
            open.close_one_for(address)?;
        }
        open.last_number += 1;
        let (number, progress) = (open.last_number, Arc::<Progress>::default());
        open.change(address, |own| {
            own.insert(number, (Instant::now(), progress.clone()))
        });
        Some(Place {
            room: self.clone(),
            address,
            number,
            progress,
        })
    }
}

impl Open {
    /// One that has never sent a request goes first, and then one whose client is not waiting for the
    /// host. A busy one goes only for an address that has fewer.
    fn close_one_for(&mut self, newcomer: IpAddr) -> Option<()> {
        let &(most, heaviest) = self.by_count.last()?;
        let is_lighter = self.by_address.get(&newcomer).map_or(0, LinkedHashMap::len) + 1 < most;
        let own = self.by_address.get_mut(&heaviest)?;
        let oldest = || own.iter().take(CANDIDATES);
        let idle = oldest()
            .filter(|(_, (since, progress))| since.elapsed() > GRACE && !progress.is_waiting());
        let chosen = idle.min_by_key(|(_, (_, progress))| progress.has_been_answered());
        let chosen = chosen.or(oldest().next().filter(|_| is_lighter));
        let Some(number) = chosen.map(|(number, _)| *number) else {
            // The next try looks at others.
            let seen: Vec<_> = oldest().map(|(number, _)| *number).collect();
            for number in seen {
                own.to_back(&number);
            }
            return None;
        };
        let (_, progress) = self.change(heaviest, |own| own.remove(&number))?;
        progress.displaced.notify_one();
        Some(())
    }

    fn change<T>(
        &mut self,
        address: IpAddr,
        change: impl FnOnce(&mut LinkedHashMap<u64, (Instant, Arc<Progress>)>) -> T,
    ) -> T {
        let own = self.by_address.entry(address).or_default();
        let before = own.len();
        let outcome = change(own);
        self.total = self.total + own.len() - before;
        self.by_count.remove(&(before, address));
        match own.len() {
            0 => drop(self.by_address.remove(&address)),
            count => drop(self.by_count.insert((count, address))),
        }
        outcome
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        (self.room.open.lock()).change(self.address, |own| own.remove(&self.number));
    }
}
