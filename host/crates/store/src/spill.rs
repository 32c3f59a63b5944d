//! Where parked instances go when memory's budget is spent: a scratch database beside the store.
//!
//! The file has no name on disk, so it ends with the process. If it lasted, which instances outlive
//! a restart would depend on other labels' traffic.

use std::path::{Path, PathBuf};

use difc_system::private_file;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Result, StoreError};

pub struct SpillFile {
    folder: PathBuf,
    /// None until the first instance is spilled.
    connection: Mutex<Option<Connection>>,
}

impl SpillFile {
    pub fn beside(store: &Path) -> Self {
        Self {
            folder: store.parent().unwrap_or(store).to_owned(),
            connection: Mutex::default(),
        }
    }

    /// `expires` is on the caller's own clock.
    pub fn put(&self, key: &[u8], sealed: &[u8], expires: i64) -> Result<()> {
        let mut slot = self.connection.lock();
        let connection = match &mut *slot {
            Some(connection) => connection,
            None => slot.insert(open(&self.folder)?),
        };
        let mut insert =
            connection.prepare_cached("INSERT OR REPLACE INTO parked VALUES (?, ?, ?)")?;
        Ok(insert.execute(params![key, expires, sealed]).map(drop)?)
    }

    pub fn take(&self, key: &[u8]) -> Result<Option<(Vec<u8>, i64)>> {
        let Some(connection) = &*self.connection.lock() else {
            return Ok(None);
        };
        let mut delete = connection
            .prepare_cached("DELETE FROM parked WHERE key = ? RETURNING sealed, expires")?;
        Ok(delete.query_row([key], |row| row.try_into()).optional()?)
    }

    pub fn keys(&self) -> Result<Vec<Vec<u8>>> {
        let Some(connection) = &*self.connection.lock() else {
            return Ok(Vec::new());
        };
        let mut select = connection.prepare("SELECT key FROM parked")?;
        Ok(select
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    /// Works in small steps, since requests wait for it. Returns whether there may be more to do.
    pub fn expire_some(&self, now: i64) -> Result<bool> {
        let Some(connection) = &*self.connection.lock() else {
            return Ok(false);
        };
        let mut delete = connection.prepare_cached(
            "DELETE FROM parked WHERE rowid IN (SELECT rowid FROM parked WHERE expires <= ? LIMIT 256)",
        )?;
        Ok(delete.execute([now])? > 0)
    }
}

fn open(folder: &Path) -> Result<Connection> {
    private_file::create_folder(folder).map_err(StoreError::unavailable)?;
    let name = tempfile::Builder::new()
        .prefix("parked-")
        .tempfile_in(folder);
    let name = name.map_err(StoreError::unavailable)?.into_temp_path();
    super::sql::meter_allocations();
    let connection = Connection::open(&name)?;
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE;
         PRAGMA journal_mode = MEMORY;
         PRAGMA synchronous = OFF;
         PRAGMA secure_delete = ON;
         CREATE TABLE parked (key BLOB PRIMARY KEY, expires INTEGER NOT NULL, sealed BLOB NOT NULL);
         CREATE INDEX by_expiry ON parked (expires);",
    )?;
    name.close().map_err(StoreError::unavailable)?;
    Ok(connection)
}
