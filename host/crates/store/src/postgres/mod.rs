//! The store on PostgreSQL, which any number of hosts share. Its calls block.

mod connection;
mod connector;
mod failure;
mod listener;
mod liveness;
mod password_file;
mod pooler;
mod session_locks;
mod tls;

use std::sync::{Arc, Once};

use difc_policy::PostgresAddress;
use parking_lot::Mutex;

use super::transaction::{Transaction, WriteLock};
use super::{Store, StoreError, schema, tables};
use connection::{Connection, Pool};
use connector::Connector;
use liveness::HostLocks;
pub(crate) use session_locks::SessionLock;

/// The advisory lock that every writer shares, and that [`WriteLock::Everything`] takes alone: "DIFC", 0.
const WHOLE_STORE: &str = "1145652803, 0";
/// A host that vanishes in a write must not keep its locks. And the server does not notice that a
/// host has stopped waiting for one, so it must give up just before the host does.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '14s'";

pub(crate) struct Postgres {
    connector: Arc<Connector>,
    pool: Arc<Pool>,
    listens: Once,
    host_locks: Mutex<HostLocks>,
    session_locks: session_locks::LockSession,
}

impl Postgres {
    pub(crate) fn open(address: &PostgresAddress) -> Result<Self, StoreError> {
        let connector = Connector::new(address);
        let server = Self {
            pool: Pool::new(&connector)?,
            connector,
            listens: Once::new(),
            host_locks: Mutex::default(),
            session_locks: Arc::default(),
        };
        server.transact(&begin_write(WriteLock::Everything), migrate)?;
        Ok(server)
    }

    pub(crate) fn read<T, E: From<StoreError>>(
        &self,
        query: impl FnOnce(&dyn Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            |connection| query(connection),
        )
    }

    pub(crate) fn write<T>(
        &self,
        lock: WriteLock,
        work: impl FnOnce(&dyn Transaction) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.transact(&begin_write(lock), |connection| work(connection))
    }

    pub(crate) fn listen_for(&self, store: &Arc<Store>) {
        self.listens
            .call_once(|| listener::listen(self.connector.clone(), Arc::downgrade(store)));
    }

    fn transact<T, E: From<StoreError>>(
        &self,
        begin: &str,
        work: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let connection = self.pool.start(begin)?;
        let outcome = work(&connection);
        let ended = connection.execute(if outcome.is_ok() {
            "COMMIT"
        } else {
            "ROLLBACK"
        });
        if ended.is_ok() {
            connection.release();
        }
        outcome.and_then(|value| Ok(ended.map(|()| value)?))
    }
}

fn begin_write(lock: WriteLock) -> String {
    match lock {
        WriteLock::Level(level) => format!(
            "{BEGIN_WRITE}; SELECT pg_advisory_xact_lock_shared({WHOLE_STORE}), pg_advisory_xact_lock({level})"
        ),
        // In one order, so that two writers cannot wait for each other.
        WriteLock::Levels(one, other) => format!(
            "{}; SELECT pg_advisory_xact_lock({})",
            begin_write(WriteLock::Level(one.min(other))),
            one.max(other)
        ),
        WriteLock::Everything => {
            format!("{BEGIN_WRITE}; SELECT pg_advisory_xact_lock({WHOLE_STORE})")
        }
    }
}

fn migrate(connection: &Connection) -> Result<(), StoreError> {
    let tx: &dyn Transaction = connection;
    let lacks = |sql| tx.run(sql, &[]).map(|rows| rows.is_empty());
    // `IF NOT EXISTS` would need the right to create it even when it does.
    if lacks("SELECT 1 FROM pg_namespace WHERE nspname = 'difc'")? {
        connection.execute("CREATE SCHEMA difc")?;
    }
    if lacks("SELECT 1 FROM pg_tables WHERE schemaname = 'difc' AND tablename = 'format'")? {
        connection.execute(
            "CREATE TABLE format (version bigint NOT NULL); INSERT INTO format VALUES (0)",
        )?;
    }
    let (format,): (u32,) = tx
        .first("SELECT version FROM format", &[])?
        .unwrap_or_default();
    let pending = tables::POSTGRES
        .get(format as usize..)
        .ok_or_else(|| schema::too_new(format, tables::POSTGRES.len()))?;
    pending.iter().try_for_each(|step| {
        connection.execute(&format!("{step}; UPDATE format SET version = version + 1"))
    })
}
