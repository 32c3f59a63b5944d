//! A pool of which one client can take only a part, so that it never fills the queue ahead of another.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// On Linux this is one thread's, and gives it about a tenth of a contested core.
const NICENESS: i32 = 10;

pub struct FairPool {
    all: Arc<Semaphore>,
    per_client: u32,
    /// A client's entry lives for as long as it holds a turn or waits for one.
    clients: Mutex<HashMap<u64, Weak<Semaphore>>>,
}

/// Gives its place back when it is dropped.
pub struct PoolTurn {
    _of_all: OwnedSemaphorePermit,
    _of_client: Option<OwnedSemaphorePermit>,
    /// Whether its client wanted more than its part.
    is_greedy: bool,
}

impl PoolTurn {
    /// Runs work that blocks, and then ends the turn. A greedy client's leaves the cores to others'.
    /// Dropping the future does not stop it. None if it could not be run.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (is_greedy, work) = (self.is_greedy, move || (work(), self).0);
        if !is_greedy {
            return tokio::task::spawn_blocking(work).await.ok();
        }
        // A thread cannot take its priority back, so this is not one of Tokio's.
        let (runtime, (finish, finished)) = (tokio::runtime::Handle::current(), oneshot::channel());
        let started = crate::threads::spawn("greedy", move || {
            let _entered = runtime.enter();
            let _ = rustix::process::nice(NICENESS);
            let _ = finish.send(work());
        });
        started.ok()?;
        finished.await.ok()
    }
}

impl FairPool {
    pub fn new(size: usize, per_client: u32) -> Self {
        Self {
            all: Arc::new(Semaphore::new(size.min(Semaphore::MAX_PERMITS))),
            per_client,
            clients: Mutex::default(),
        }
    }

    /// `client` is None for the host's own work.
    pub async fn turn(&self, client: Option<u64>) -> Option<PoolTurn> {
        self.heavy_turn(client, 1).await
    }

    /// A turn that counts `weight` times against its client's part, or takes all of that.
    pub async fn heavy_turn(&self, client: Option<u64>, weight: u32) -> Option<PoolTurn> {
        let weight = weight.min(self.per_client);
        let part = client.map(|client| self.part_of(client));
        let is_greedy =
            (part.as_ref()).is_some_and(|part| part.available_permits() < weight as usize);
        let _of_client = match part {
            Some(part) => Some(part.acquire_many_owned(weight).await.ok()?),
            None => None,
        };
        let _of_all = self.all.clone().acquire_owned().await.ok()?;
        Some(PoolTurn {
            _of_all,
            _of_client,
            is_greedy,
        })
    }

    /// None if it would have to wait.
    pub fn turn_at_once(&self, client: u64) -> Option<PoolTurn> {
        Some(PoolTurn {
            _of_client: Some(self.part_of(client).try_acquire_owned().ok()?),
            _of_all: self.all.clone().try_acquire_owned().ok()?,
            is_greedy: false,
        })
    }

    fn part_of(&self, client: u64) -> Arc<Semaphore> {
        let mut clients = self.clients.lock();
        if let Some(part) = clients.get(&client).and_then(Weak::upgrade) {
            return part;
        }
        if clients.len() == clients.capacity() {
            clients.retain(|_, part| part.strong_count() > 0);
            // Or a map that is nearly all in use would be swept for each new client.
            let in_use = clients.len();
            clients.reserve(in_use);
        }
        let part = Arc::new(Semaphore::new(self.per_client as usize));
        clients.insert(client, Arc::downgrade(&part));
        part
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_at_its_limit_leaves_room_for_others() {
        let pool = FairPool::new(3, 2);
        let mut held = vec![pool.turn_at_once(1), pool.turn_at_once(1)];
        assert!(held.iter().all(Option::is_some) && pool.turn_at_once(1).is_none());
        let other = pool.turn_at_once(2);
        assert!(other.is_some() && pool.turn_at_once(3).is_none());
        held.pop();
        assert!(pool.turn_at_once(1).is_some());
    }
}
