//! Opening a SQLite file, and bringing it to the current format.

use std::path::Path;
use std::time::Duration;

use difc_system::private_file;
use rusqlite::{Connection, OpenFlags};

use crate::{Result, StoreError};

const LOCK_WAIT: Duration = Duration::from_secs(2);
const LOG_ATTEMPTS: usize = 15;

pub(crate) struct Format {
    pub(crate) what: &'static str,
    pub(crate) application: i32,
    /// A new file's page size. Each commit syncs a page of every table and index that it touches.
    pub(crate) page_bytes: i32,
    /// Step `n` takes format `n` to `n + 1`. A released step never changes.
    pub(crate) steps: &'static [&'static str],
}

pub(crate) fn open_for_writing(path: &Path, format: &Format) -> Result<Connection> {
    // Closing a file drops the process's locks on it, so an existing store is left alone.
    if !path.exists() {
        private_file::create(path).map_err(StoreError::unavailable)?;
    }
    let mut connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Checked before anything is changed, the journal mode included.
    format.pending(&connection)?;
    connection.pragma_update(None, "page_size", format.page_bytes)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    // So that erasing leaves no older copy in a free page.
    connection.pragma_update(None, "secure_delete", true)?;
    let transaction =
        connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    let pending = format.pending(&transaction)?;
    for step in pending {
        transaction.execute_batch(step)?;
    }
    if !pending.is_empty() {
        transaction.pragma_update(None, "application_id", format.application)?;
        transaction.pragma_update(None, "user_version", format.steps.len() as i32)?;
    }
    transaction.commit()?;
    Ok(connection)
}

pub(crate) fn open_for_reading(path: &Path) -> Result<Connection> {
    open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// Opens a file for reading, without upgrading its format.
pub(crate) fn open_unchanged(path: &Path, format: &Format) -> Result<Connection> {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    // A reader leaves behind a log that it had to create, and a writer removes one that it found.
    let connection = match Path::new(&log).exists() {
        true => open_for_reading(path)?,
        false => open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?,
    };
    format.pending(&connection)?;
    Ok(connection)
}

pub(crate) fn empty_log(path: &Path) -> Result<()> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Writers wait while this does, so it gives up long before they would.
    connection.busy_timeout(LOCK_WAIT / 10)?;
    for _ in 0..LOG_ATTEMPTS {
        let is_busy: bool =
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if !is_busy {
            return Ok(());
        }
        std::thread::sleep(LOCK_WAIT / 10);
    }
    Err(StoreError::Unavailable(
        "a long read keeps the old pages in its log; run this again".to_owned(),
    ))
}

pub(crate) fn too_new(format: u32, known: usize) -> StoreError {
    StoreError::Unavailable(format!(
        "it has format {format}, and this difc-host reads up to {known}; use a newer difc-host"
    ))
}

fn open(path: &Path, mode: OpenFlags) -> Result<Connection> {
    super::sql::meter_allocations();
    let connection = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(LOCK_WAIT)?;
    Ok(connection)
}

impl Format {
    fn pending(&self, connection: &Connection) -> Result<&'static [&'static str]> {
        let (application, format, tables): (i32, u32, u32) = connection.query_row(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
            [],
            |row| row.try_into(),
        )?;
        if application != self.application && (application, format, tables) != (0, 0, 0) {
            return Err(StoreError::Unavailable(format!(
                "it is not a difc-host {}",
                self.what
            )));
        }
        self.steps
            .get(format as usize..)
            .ok_or_else(|| too_new(format, self.steps.len()))
    }
}
