//! Where a catalog is: in a SQLite file of its own, or in the store if that is PostgreSQL.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use difc_label::Label;
use parking_lot::Mutex;
use rusqlite::types::Value;
use rusqlite::{Connection, TransactionBehavior, params_from_iter};

use super::Catalog;
use super::format::{self, FILE};
use crate::postgres::{Postgres, SessionLock};
use crate::sql::SqlError;
use crate::sqlite::SqliteFile;
use crate::transaction::{Transaction, WriteLock, digest};
use crate::{Backend, Store, StoreError, admin_requests, schema};

/// How long a write to a file by another process may go unseen.
const TRUSTED_FOR: Duration = Duration::from_millis(2);

pub struct Storage(Place);

enum Place {
    File {
        file: SqliteFile,
        /// The number of the last commit that this process knows of.
        latest: AtomicI64,
        last_read: Mutex<Instant>,
    },
    Postgres(Arc<Store>, String),
}

/// While it lasts, no other host writes at one label.
pub(crate) type Turn = Option<SessionLock>;

impl Storage {
    /// How long a write that no guest waits for may wait for a lock.
    pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

    /// Makes the file if there is none.
    pub fn in_file(path: &Path) -> Result<Self, SqlError> {
        let mut connection = schema::open_for_writing(path, &FILE)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        Catalog::open(&*transaction, "")?.index_old_labels()?;
        let latest = clock(&transaction)?;
        transaction.commit()?;
        Ok(Self(Place::File {
            file: SqliteFile::start(path, connection)?,
            latest: AtomicI64::new(latest),
            last_read: Mutex::new(Instant::now()),
        }))
    }

    /// As `in_file`, but it fails if another process has the file open.
    pub fn in_unused_file(path: &Path) -> Result<Self, SqlError> {
        // Only the last connection to a file can leave WAL mode.
        let left =
            schema::open_for_writing(path, &FILE)?.pragma_update(None, "journal_mode", "DELETE");
        left.map_err(|_| StoreError::unavailable("a host still has it open; stop that first"))?;
        Self::in_file(path)
    }

    /// Makes the database if the store has none of that name.
    pub fn in_postgres(store: &Arc<Store>, name: &str) -> Result<Self, SqlError> {
        if !Self::names_in_postgres(store)?
            .iter()
            .any(|own| own == name)
        {
            let insert = "INSERT INTO sql_databases VALUES (?1, 0, 0, ?2, '[]', '[]', '[]', NULL) ON CONFLICT DO NOTHING";
            let salt = rand::random::<[u8; 32]>().to_vec();
            server(store)?.write(WriteLock::Everything, |tx| tx.run(insert, &[&name, &salt]))?;
        }
        Ok(Self(Place::Postgres(store.clone(), name.to_owned())))
    }

    pub fn names_in_postgres(store: &Store) -> Result<Vec<String>, SqlError> {
        let names = server(store)?.write(WriteLock::Everything, |tx| {
            format::upgrade_postgres(tx)?;
            tx.all("SELECT db FROM sql_databases", &[])
        })?;
        Ok(names.into_iter().map(|(name,)| name).collect())
    }

    /// Runs `query` against one snapshot.
    pub(crate) fn read<T>(
        &self,
        query: impl FnOnce(&Catalog<'_>) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        match &self.0 {
            Place::File { file, .. } => file.read_now(|tx| query(&Catalog::open(tx, "")?)),
            Place::Postgres(store, db) => server(store)?.read(|tx| query(&Catalog::open(tx, db)?)),
        }
    }

    /// Runs `work` atomically, and returns once its changes are durable. It writes only at `label`,
    /// or with None at any.
    pub(crate) fn write<T: Send + 'static>(
        &self,
        label: Option<&Label>,
        deadline: Instant,
        work: impl Fn(&Catalog<'_>) -> Result<T, SqlError> + Send + Sync + 'static,
    ) -> Result<T, SqlError> {
        let (file, latest, work) = match &self.0 {
            Place::File { file, latest, .. } => (file, latest, Arc::new(work)),
            Place::Postgres(store, db) => {
                let lock = |label| WriteLock::of(&format!("{db}\trows"), label);
                let lock = label.map_or(WriteLock::Everything, lock);
                return write_postgres(store, lock, |tx| work(&Catalog::open(tx, db)?));
            }
        };
        loop {
            let work = work.clone();
            let outcome = file.write_at_once(move |batch| {
                let done = work(&Catalog::open(batch, "")?)?;
                Ok((done, batch.tick()))
            });
            match outcome {
                // A migration has the file, and will soon be done with it.
                Err(SqlError::Store(error)) if error.is_locked() && Instant::now() < deadline => {}
                Err(error) => return Err(error),
                Ok((done, number)) => {
                    latest.fetch_max(number, SeqCst);
                    return Ok(done);
                }
            }
        }
    }

    /// Runs `work` on the catalogs of `all`, which are in one store. Every other writer waits.
    pub(crate) fn write_together(
        all: &[Arc<Self>],
        work: impl FnOnce(&[Catalog<'_>]) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        if let Some(Self(Place::Postgres(store, _))) = all.first().map(Arc::as_ref) {
            return write_postgres(store, WriteLock::Everything, |tx| {
                // The host may think for longer than a guest's write does.
                let patience =
                    "SELECT set_config('idle_in_transaction_session_timeout', '1h', true)";
                tx.run(patience, &[])?;
                let catalogs = all.iter().map(|storage| Catalog::open(tx, storage.name()));
                work(&catalogs.collect::<Result<Vec<_>, _>>()?)
            });
        }
        let mut files = Vec::new();
        for storage in all {
            let Place::File { file, latest, .. } = &storage.0 else {
                return Err(SqlError::damaged());
            };
            let connection = schema::open_for_writing(file.path(), &FILE)?;
            connection.busy_timeout(Self::PATIENCE)?;
            connection
                .execute_batch("BEGIN IMMEDIATE; UPDATE clock SET sequence = sequence + 1")?;
            files.push((connection, latest));
        }
        let catalogs = files.iter().map(|(file, _)| Catalog::open(file, ""));
        work(&catalogs.collect::<Result<Vec<_>, _>>()?)?;
        for (connection, latest) in files {
            let number = clock(&connection)?;
            connection.execute_batch("COMMIT")?;
            latest.fetch_max(number, SeqCst);
        }
        Ok(())
    }

    /// A number that grows with each commit. None if only reading the catalog can tell.
    pub(crate) fn last_commit(&self) -> Option<i64> {
        let Place::File {
            file,
            latest,
            last_read,
        } = &self.0
        else {
            return None;
        };
        let mut last_read = last_read.lock();
        if last_read.elapsed() > TRUSTED_FOR {
            latest.fetch_max(file.read_now(clock).ok()?, SeqCst);
            *last_read = Instant::now();
        }
        Some(latest.load(SeqCst))
    }

    /// None if another host has the turn. Without it, a commit that loses a race is merely stale.
    pub(crate) fn try_turn(&self, label: &Label) -> Result<Option<Turn>, SqlError> {
        let Place::Postgres(store, db) = &self.0 else {
            return Ok(Some(None));
        };
        let key = digest(&format!("{db}\tturn {}", label.integrity()), label);
        Ok(server(store)?.try_session_lock(key)?.map(Some))
    }

    /// Empties the file's log, which still holds the pages of what was deleted.
    pub(crate) fn scrub(&self) -> Result<(), SqlError> {
        match &self.0 {
            Place::File { file, .. } => Ok(file.scrub()?),
            Place::Postgres(..) => Ok(()),
        }
    }

    fn name(&self) -> &str {
        match &self.0 {
            Place::File { .. } => "",
            Place::Postgres(_, db) => db,
        }
    }
}

impl Catalog<'_> {
    /// Where the catalog is in the store, this works even if the host has not heard of the erasure.
    pub(crate) fn require_unerased(&self, since: i64, label: &Label) -> Result<(), StoreError> {
        match self.tx.is_sqlite() {
            true => Ok(()),
            false => admin_requests::require_unerased(self.tx, since, label),
        }
    }
}

/// Reads the file at `path` without upgrading it. Of an earlier format, `query` gets only the schema
/// and the seeds. A file that is missing or cannot be read counts as new.
pub(crate) fn read_unchanged<T>(
    path: &Path,
    query: impl FnOnce(&Catalog<'_>) -> Result<T, SqlError>,
) -> Result<T, SqlError> {
    crate::sql::meter_allocations();
    let open = || {
        let file = schema::open_unchanged(path, &FILE)?;
        file.execute_batch("BEGIN")?;
        let format: u32 = file.query_row("PRAGMA user_version", [], |row| row.get(0))?;
        match FILE.steps.split_at_checked(format as usize) {
            Some((_, [])) => Ok(file),
            Some((had, pending)) => upgraded_copy(&file, had, pending),
            None => Err(SqlError::damaged()),
        }
    };
    let file = open().or_else(|_| {
        let new = Connection::open_in_memory()?;
        new.execute_batch(&FILE.steps.concat()).map(|()| new)
    })?;
    query(&Catalog::open(&file, "")?)
}

fn upgraded_copy(
    file: &Connection,
    had: &[&str],
    pending: &[&str],
) -> Result<Connection, SqlError> {
    let copy = Connection::open("")?;
    copy.execute_batch(&format!("BEGIN; {}", had.concat()))?;
    for (table, condition) in [
        ("clock", "1"),
        ("statements", "1"),
        ("migrations", "1"),
        ("labels", "id = 0"),
        ("entries", "label = 0"),
    ] {
        copy.execute_batch(&format!("DELETE FROM {table}"))?;
        let mut select = file.prepare(&format!("SELECT * FROM {table} WHERE {condition}"))?;
        let width = select.column_count();
        let places = vec!["?"; width].join(", ");
        let mut insert = copy.prepare(&format!("INSERT INTO {table} VALUES ({places})"))?;
        let values = |row: &rusqlite::Row<'_>| (0..width).map(|at| row.get(at)).collect();
        for row in select.query_map([], values)? {
            insert.execute(params_from_iter::<Vec<Value>>(row?))?;
        }
    }
    copy.execute_batch(&pending.concat())?;
    Ok(copy)
}

fn clock(connection: &Connection) -> Result<i64, SqlError> {
    let mut select = connection.prepare_cached("SELECT sequence FROM clock")?;
    Ok(select.query_row([], |row| row.get(0))?)
}

fn server(store: &Store) -> Result<&Postgres, SqlError> {
    match &store.backend {
        Backend::Postgres(server) => Ok(server),
        Backend::Sqlite(_) => Err(SqlError::damaged()),
    }
}

fn write_postgres<T>(
    store: &Store,
    lock: WriteLock,
    work: impl FnOnce(&dyn Transaction) -> Result<T, SqlError>,
) -> Result<T, SqlError> {
    let mut refusal = None;
    let outcome = server(store)?.write(lock, |tx| {
        work(tx).map_err(|error| {
            refusal = Some(error);
            StoreError::stopped()
        })
    });
    outcome.map_err(|failure| refusal.unwrap_or(failure.into()))
}
