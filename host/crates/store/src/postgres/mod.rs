//! The store on PostgreSQL, which any number of hosts share. All of it blocks.

mod connection;
mod dial;
mod listener;
mod liveness;

use std::sync::{Arc, Once};

use difc_policy::PostgresAddress;
use parking_lot::Mutex;

use super::transaction::{Transaction, WriteLock};
use super::wakers::MailboxWakers;
use super::{StoreError, schema, tables};
use connection::Connection;
use dial::Connector;

/// The advisory lock that every writer shares, and that [`WriteLock::Everything`] takes alone: "DIFC", 0.
const WHOLE_STORE: &str = "1145652803, 0";
/// So that a host that vanishes in a write does not keep its locks.
const BEGIN_WRITE: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";

pub(crate) struct Postgres {
    connector: Arc<Connector>,
    idle: Mutex<Vec<Connection>>,
    listens: Once,
    /// The session whose lock shows that this host lives.
    lock_session: Mutex<Option<Connection>>,
}

impl Postgres {
    pub(crate) fn open(address: &PostgresAddress) -> Result<Self, StoreError> {
        let server = Self {
            connector: Arc::new(Connector::new(address)?),
            idle: Mutex::default(),
            listens: Once::new(),
            lock_session: Mutex::default(),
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
            |client| query(client),
        )
    }

    pub(crate) fn write<T>(
        &self,
        lock: WriteLock,
        work: impl FnOnce(&dyn Transaction) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.transact(&begin_write(lock), |client| work(client))
    }

    /// From now on, `wakers` ring when any host changes a mailbox. It does not block.
    pub(crate) fn wake_on_changes(&self, wakers: &Arc<MailboxWakers>) {
        self.listens
            .call_once(|| listener::listen(self.connector.clone(), Arc::downgrade(wakers)));
    }

    fn transact<T, E: From<StoreError>>(
        &self,
        begin: &str,
        work: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let client = self.begin(begin)?;
        let outcome = work(&client);
        let ended = client.batch(if outcome.is_ok() {
            "COMMIT"
        } else {
            "ROLLBACK"
        });
        if ended.is_ok() {
            self.idle.lock().push(client);
        }
        outcome.and_then(|value| Ok(ended.map(|()| value)?))
    }

    /// An idle connection may have died since its last use, and then the others have too.
    fn begin(&self, begin: &str) -> Result<Connection, StoreError> {
        let idle = self.idle.lock().pop();
        match idle.map(|client| client.batch(begin).map(|()| client)) {
            Some(Ok(client)) => return Ok(client),
            Some(Err(_)) => self.idle.lock().clear(),
            None => {}
        }
        let client = Connection::connect(&self.connector)?;
        client.batch(begin).map(|()| client)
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

fn migrate(client: &Connection) -> Result<(), StoreError> {
    let tx: &dyn Transaction = client;
    let lacks = |sql| tx.run(sql, &[]).map(|rows| rows.is_empty());
    // `IF NOT EXISTS` would need the right to create it even when it does.
    if lacks("SELECT 1 FROM pg_namespace WHERE nspname = 'difc'")? {
        client.batch("CREATE SCHEMA difc")?;
    }
    if lacks("SELECT 1 FROM pg_tables WHERE schemaname = 'difc' AND tablename = 'format'")? {
        client.batch(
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
        client.batch(&format!("{step}; UPDATE format SET version = version + 1"))
    })
}
