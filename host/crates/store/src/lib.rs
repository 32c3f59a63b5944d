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
//! | `spill` | A scratch file for parked instances |
//! | [`sql`] | Guests' own databases, whose rows have labels |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod accounts;
mod admin_requests;
mod agents;
pub mod archive;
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
mod owners;
mod page_storage;
mod partition_index;
mod partitions;
mod postgres;
mod records;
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
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::ErrorCode;
use tokio::sync::Semaphore;

pub use accounts::AccountRecords;
pub use admin_requests::{AdminRequest, AdminRequestKind};
pub use agents::AgentRecords;
pub use buckets::{BucketEntries, GuardedBucket, KeyPage, UnlockedBucket, Version, check_key};
pub use claimed::ClaimedEntry;
pub use cookies::Cookie;
pub use expiry::now;
pub use liveness::OtherHosts;
pub use mail::{ReceivableBy, StoredMailbox};
pub use owners::OwnerRecords;
pub use page_storage::MAX_PAGE_STORAGE_BYTES;
pub use partitions::Partition;
pub use sealing::Sealer;
pub use spill::SpillFile;
pub use transfer::{Snapshot, StoredEntry};
pub use watchers::Watch;

use difc_error::Error;
use difc_policy::{Policy, StoreUrl};

use postgres::Postgres;
use sqlite::SqliteFile;
use transaction::{Transaction, WriteLock};
use wakers::MailboxWakers;

/// Each worker holds a connection. PostgreSQL's usual limit is 100 for all hosts together.
const MAX_WORKERS: usize = 12;
const WORKER_WAIT: Duration = Duration::from_secs(10);
const LOCKED: &str = "another program has it locked";

pub struct Store {
    backend: Backend,
    workers: Arc<Semaphore>,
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
        store.upgrade_partitions()?;
        Ok(store)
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
            workers: Arc::new(Semaphore::new(MAX_WORKERS)),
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
        match &self.backend {
            Backend::Sqlite(file) => file.write(|batch| work(batch)).await,
            Backend::Postgres(_) => {
                self.on_worker(move |store| store.write_now(lock, work))
                    .await
            }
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
        let turn = tokio::time::timeout(WORKER_WAIT, self.workers.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| {
            StoreError::Unavailable("all of its connections stayed busy".to_owned())
        })?;
        let store = self.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&store)
        });
        done.await.map_err(|_| StoreError::stopped())?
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
            Some(ErrorCode::DiskFull) => "the disk is full".to_owned(),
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
