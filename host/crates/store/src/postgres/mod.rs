//! The store on PostgreSQL, which any number of hosts share. All of it blocks.

mod bells;
mod client;
mod dial;
mod liveness;

use std::sync::{Arc, Once};

use difc_policy::PostgresAddress;
use parking_lot::Mutex;

use super::bells::Bells;
use super::ledger::{self, Ledger, Scope};
use super::{StoreError, schema};
use client::Client;
use dial::Dialler;

/// The advisory lock that every writer shares, and that [`Scope::Everything`] takes alone: "DIFC", 0.
const WHOLE_STORE: &str = "1145652803, 0";
/// So that a host that vanishes in a write does not keep its locks.
const BEGIN_WRITE: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";

pub(crate) struct Postgres {
    dialler: Arc<Dialler>,
    idle: Mutex<Vec<Client>>,
    listens: Once,
    /// The session whose lock shows that this host lives.
    lock_session: Mutex<Option<Client>>,
}

impl Postgres {
    pub(crate) fn open(address: &PostgresAddress) -> Result<Self, StoreError> {
        let server = Self {
            dialler: Arc::new(Dialler::new(address)?),
            idle: Mutex::default(),
            listens: Once::new(),
            lock_session: Mutex::default(),
        };
        server.transact(&begin_write(Scope::Everything), migrate)?;
        Ok(server)
    }

    pub(crate) fn read<T, E: From<StoreError>>(
        &self,
        query: impl FnOnce(&dyn Ledger) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            |client| query(client),
        )
    }

    pub(crate) fn write<T>(
        &self,
        scope: Scope,
        work: impl FnOnce(&dyn Ledger) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.transact(&begin_write(scope), |client| work(client))
    }

    /// From now on, `bells` ring when any host changes a mailbox. It does not block.
    pub(crate) fn ring_for_changes(&self, bells: &Arc<Bells>) {
        self.listens
            .call_once(|| bells::listen(self.dialler.clone(), Arc::downgrade(bells)));
    }

    fn transact<T, E: From<StoreError>>(
        &self,
        begin: &str,
        work: impl FnOnce(&Client) -> Result<T, E>,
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
    fn begin(&self, begin: &str) -> Result<Client, StoreError> {
        let idle = self.idle.lock().pop();
        match idle.map(|client| client.batch(begin).map(|()| client)) {
            Some(Ok(client)) => return Ok(client),
            Some(Err(_)) => self.idle.lock().clear(),
            None => {}
        }
        let client = Client::connect(&self.dialler)?;
        client.batch(begin).map(|()| client)
    }
}

fn begin_write(scope: Scope) -> String {
    match scope {
        Scope::Level(level) => format!(
            "{BEGIN_WRITE}; SELECT pg_advisory_xact_lock_shared({WHOLE_STORE}), pg_advisory_xact_lock({level})"
        ),
        // In one order, so that two writers cannot wait for each other.
        Scope::Levels(one, other) => format!(
            "{}; SELECT pg_advisory_xact_lock({})",
            begin_write(Scope::Level(one.min(other))),
            one.max(other)
        ),
        Scope::Everything => format!("{BEGIN_WRITE}; SELECT pg_advisory_xact_lock({WHOLE_STORE})"),
    }
}

fn migrate(client: &Client) -> Result<(), StoreError> {
    let tables: &dyn Ledger = client;
    let lacks = |sql| tables.run(sql, &[]).map(|rows| rows.is_empty());
    // `IF NOT EXISTS` would need the right to create it even when it does.
    if lacks("SELECT 1 FROM pg_namespace WHERE nspname = 'difc'")? {
        client.batch("CREATE SCHEMA difc")?;
    }
    if lacks("SELECT 1 FROM pg_tables WHERE schemaname = 'difc' AND tablename = 'format'")? {
        client.batch(
            "CREATE TABLE format (version bigint NOT NULL); INSERT INTO format VALUES (0)",
        )?;
    }
    let (format,): (u32,) = tables
        .first("SELECT version FROM format", &[])?
        .unwrap_or_default();
    let pending = ledger::POSTGRES
        .get(format as usize..)
        .ok_or_else(|| schema::too_new(format, ledger::POSTGRES.len()))?;
    pending.iter().try_for_each(|step| {
        client.batch(&format!("{step}; UPDATE format SET version = version + 1"))
    })
}
