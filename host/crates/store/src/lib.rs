//! Keeps data for each label, on SQLite or PostgreSQL. A write is on disk before it is acknowledged.
//!
//! Everything but labelled SQL is an entry (a key and a value) in a [`Partition`], which is one
//! label's part of one bucket. The host's own buckets have a tab in their names, which no policy
//! can write. So listing, exporting and erasing by label need no case for each kind of data.
//!
//! | Modules | Job |
//! |---|---|
//! | `buckets`, `entries`, `changes`, `visibility` | Like `wasi:keyvalue`, except per label (rule 12) |
//! | `mail`, `claimed`, `wakers` | Stored mailboxes and one-way requests |
//! | `accounts`, `cookies`, `page_storage`, `expiry` | Accounts, logins, guests' cookies and pages' `localStorage` |
//! | `owners`, `held` | What owners have decided, and the forms that wait for them |
//! | `agents`, `records` | Agents' labels and tokens, and the format that they share with owners' records |
//! | `sealing`, `watchers` | A key that only the hosts have, and word of writes for live pages |
//! | `admin_requests`, `liveness` | Which hosts are running, and what `difc-host data` asks of them |
//! | `transfer`, [`archive`] | The operator's access to every label's data, and the export format |
//! | `transaction`, `partitions`, `partition_index`, `tables`, `upgrade` | The SQL that both backends run |
//! | `sqlite`, `writer`, `schema`, `postgres` | The two backends |
//! | `schedules` | Which host runs a schedule |
//! | `output` | What guests print, in a file of its own |
//! | `spill` | A scratch file for parked instances |
//! | [`sql`] | Guests' own databases, whose rows have labels |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod accounts;
mod admin_requests;
mod agents;
pub mod archive;
mod brief;
mod buckets;
mod changes;
mod claimed;
mod cookies;
mod entries;
mod expiry;
mod held;
mod key_table;
mod liveness;
mod mail;
mod output;
mod owners;
mod page_storage;
mod partition_index;
mod partitions;
mod postgres;
mod records;
mod schedules;
mod schema;
mod sealing;
mod spill;
pub mod sql;
mod sqlite;
mod tables;
#[cfg(test)]
mod tests;
mod transaction;
mod transfer;
mod upgrade;
mod visibility;
mod wakers;
mod watchers;
mod writer;

use std::fmt;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::ErrorCode;

pub use accounts::AccountRecords;
pub use admin_requests::{AdminRequest, AdminRequestKind};
pub use agents::AgentRecords;
pub use buckets::{BucketEntries, GuardedBucket, KeyPage, UnlockedBucket, Version, check_key};
pub use claimed::ClaimedEntry;
pub use cookies::Cookie;
pub use expiry::now;
pub use liveness::OtherHosts;
pub use mail::{ReceivableBy, StoredMailbox};
pub use output::{OutputLine, OutputLog};
pub use owners::OwnerRecords;
pub use page_storage::MAX_PAGE_STORAGE_BYTES;
pub use partitions::Partition;
pub use sealing::Sealer;
pub use spill::SpillFile;
pub use transfer::{Snapshot, StoredEntry};
pub use watchers::Watch;

use difc_error::Error;
use difc_policy::{Policy, StoreUrl};
use difc_system::disk_room::Reserve;
use difc_system::fair_pool::FairPool;

use postgres::Postgres;
use sqlite::SqliteFile;
use transaction::{Transaction, WriteLock};
use wakers::MailboxWakers;

/// Each worker holds a connection. PostgreSQL's usual limit is 100 for all hosts together.
const MAX_WORKERS: usize = 12;
const WORKERS_PER_CLIENT: u32 = 4;
/// How many small writes of one client may wait for the writer, and so share a commit.
const WRITES_PER_CLIENT: u32 = 32;
/// A write counts as one more for each of these.
const SMALL_WRITE_BYTES: usize = 64 << 10;
const WORKER_WAIT: Duration = Duration::from_secs(10);
const DISK_FULL: &str = "the disk is full";
const LOCKED: &str = "another program has it locked";

pub struct Store {
    backend: Backend,
    workers: FairPool,
    writes: FairPool,
    /// Whether guests may add data, as of the last `watch_disk`.
    has_room: AtomicBool,
    wakers: MailboxWakers,
    watchers: watchers::Watchers,
    sealer: tokio::sync::OnceCell<Sealer>,
    host: i64,
    /// A guest that rises moves its stored request without a worker. With PostgreSQL, such moves
    /// take turns, so that they need only one connection.
    moving: Mutex<()>,
    /// With SQLite, the file whose lock shows that this host lives.
    lock_file: Mutex<Option<File>>,
}

type Result<T, E = StoreError> = std::result::Result<T, E>;

enum Backend {
    Sqlite(SqliteFile),
    Postgres(Box<Postgres>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreError {
    /// The guest asked for too much, or for nonsense. The guest may see the whole text.
    Refused(String),
    /// The store itself is in trouble. The text is for the operator.
    Unavailable(String),
}

impl Store {
    /// Blocks.
    pub fn open(policy: &Policy) -> Result<Arc<Self>, Error> {
        let failed = |name: &dyn fmt::Display, cause| {
            Error::failed(format!("cannot open the store {name}: {cause}"))
        };
        // On a full disk, even opening the store needs the reserve.
        Reserve::beside(&policy.settings.store_file).adjust();
        let store = Self::on(match &policy.settings.store {
            StoreUrl::Sqlite(path) => Backend::Sqlite(
                tables::open_sqlite(path).map_err(|cause| failed(&path.display(), cause))?,
            ),
            StoreUrl::Postgres(url) => {
                let address = url.address().map_err(|problem| policy.refusal(&problem))?;
                Backend::Postgres(
                    Postgres::open(&address)
                        .map_err(|cause| failed(&address, cause))?
                        .into(),
                )
            }
        });
        store.watch_disk();
        store.upgrade_partitions()?;
        Ok(store)
    }

    /// Keeps room on a SQLite store's disk for the host itself. Blocks.
    pub fn watch_disk(&self) {
        if let Backend::Sqlite(file) = &self.backend {
            (self.has_room).store(Reserve::beside(file.path()).adjust(), Relaxed);
        }
    }

    /// Call it before a guest's data grows.
    fn require_room(&self) -> Result<()> {
        match self.has_room.load(Relaxed) {
            true => Ok(()),
            false => Err(StoreError::Unavailable(DISK_FULL.to_owned())),
        }
    }

    /// Whether other machines may use the store too.
    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    /// From now on, this host hears of other hosts' writes and messages. It does not block.
    pub fn hear_other_hosts(self: &Arc<Self>) {
        if let Backend::Postgres(server) = &self.backend {
            server.listen_for(self);
        }
    }

    pub async fn is_reachable(self: &Arc<Self>) -> bool {
        self.read(|tx| tx.run("SELECT id FROM hosts LIMIT 1", &[]))
            .await
            .is_ok()
    }

    fn on(backend: Backend) -> Arc<Self> {
        Arc::new(Self {
            backend,
            workers: FairPool::new(MAX_WORKERS, WORKERS_PER_CLIENT),
            writes: FairPool::new(usize::MAX, WRITES_PER_CLIENT),
            has_room: true.into(),
            wakers: MailboxWakers::new(),
            watchers: watchers::Watchers::default(),
            sealer: tokio::sync::OnceCell::new(),
            host: rand::random_range(0..i64::MAX),
            moving: Mutex::default(),
            lock_file: Mutex::default(),
        })
    }

    /// Runs `query` against one snapshot, off the request threads.
    async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        query: impl FnOnce(&dyn Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_worker(|store| store.read_now(query)).await
    }

    /// Runs `work` atomically, and returns once its changes are durable.
    async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        lock: WriteLock,
        work: impl FnOnce(&dyn Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_for(None, 0, lock, work).await
    }

    /// As `write`, for about `bytes` of a client's.
    async fn write_for<T: Send + 'static>(
        self: &Arc<Self>,
        client: Option<u64>,
        bytes: usize,
        lock: WriteLock,
        work: impl FnOnce(&dyn Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Backend::Sqlite(file) = &self.backend else {
            return (self.on_worker_for(client, move |store| store.write_now(lock, work))).await;
        };
        let weight = 1 + (bytes / SMALL_WRITE_BYTES) as u32;
        let turn = self.writes.heavy_turn(client, weight).await;
        file.write(move |batch| {
            let _turn = turn;
            work(batch)
        })
        .await
    }

    /// None unless the read is small and succeeds. It never waits for a connection.
    fn read_briefly<T>(&self, query: impl FnOnce(&dyn Transaction) -> Result<T>) -> Option<T> {
        match &self.backend {
            Backend::Sqlite(file) => file.read_briefly(query),
            Backend::Postgres(_) => None,
        }
    }

    fn read_now<T, E: From<StoreError>>(
        &self,
        query: impl FnOnce(&dyn Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        match &self.backend {
            Backend::Sqlite(file) => file.read_now(|connection| query(connection)),
            Backend::Postgres(server) => server.read(query),
        }
    }

    fn write_now<T: Send + 'static>(
        &self,
        lock: WriteLock,
        work: impl FnOnce(&dyn Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        match &self.backend {
            Backend::Sqlite(file) => file.write_now(|batch| work(batch)),
            Backend::Postgres(server) => server.write(lock, work),
        }
    }

    /// Runs work that blocks, off the request threads.
    pub async fn on_worker<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_worker_for(None, work).await
    }

    async fn on_worker_for<T: Send + 'static>(
        self: &Arc<Self>,
        client: Option<u64>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = tokio::time::timeout(WORKER_WAIT, self.workers.turn(client)).await;
        let turn = turn.ok().flatten().ok_or_else(|| {
            StoreError::Unavailable("all of its connections stayed busy".to_owned())
        })?;
        let store = self.clone();
        (turn.run(move || work(&store)).await).ok_or_else(StoreError::stopped)?
    }
}

impl StoreError {
    fn unavailable(cause: impl fmt::Display) -> Self {
        Self::Unavailable(cause.to_string())
    }

    fn is_locked(&self) -> bool {
        matches!(self, Self::Unavailable(why) if why == LOCKED)
    }

    fn stopped() -> Self {
        Self::Unavailable("the store has stopped".to_owned())
    }

    fn erased() -> Self {
        Self::Refused("this label's data was erased meanwhile".to_owned())
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => LOCKED.to_owned(),
            Some(ErrorCode::DiskFull) => DISK_FULL.to_owned(),
            Some(ErrorCode::SystemIoFailure) => "the disk is full or failing".to_owned(),
            Some(ErrorCode::NotADatabase) => "it is not a difc-host store".to_owned(),
            _ => error.to_string(),
        })
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::failed(format!("cannot use the store: {error}"))
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused(text) | Self::Unavailable(text)) = self;
        f.write_str(text)
    }
}
