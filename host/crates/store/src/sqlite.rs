//! One SQLite file, with its one writer and its pool of readers.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::transaction::Transaction;
use crate::writer::{Batch, WriteError, Writer};
use crate::{Result, StoreError, brief, schema};

/// Each holds two file descriptors and a page cache.
const MAX_IDLE_READERS: usize = 16;

pub(crate) struct SqliteFile {
    path: PathBuf,
    idle_readers: Mutex<Vec<Connection>>,
    writer: Writer,
}

impl SqliteFile {
    pub(crate) fn start(path: &Path, writer: Connection) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            idle_readers: Mutex::default(),
            writer: Writer::start(writer)?,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `query` against one snapshot.
    pub(crate) fn read_now<T, E: From<StoreError>>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let idle = self.idle_readers.lock().pop();
        let connection = idle.map_or_else(|| schema::open_for_reading(&self.path), Ok)?;
        self.read_on(connection, query)
    }

    pub(crate) fn read_briefly<T>(
        &self,
        query: impl FnOnce(&dyn Transaction) -> Result<T>,
    ) -> Option<T> {
        let idle = self.idle_readers.lock().pop()?;
        self.read_on(idle, |connection| brief::read(connection, query))
            .ok()?
    }

    /// Runs `work` atomically, and returns once its changes are durable.
    pub(crate) async fn write<T: Send + 'static, E: WriteError>(
        &self,
        work: impl FnOnce(&Batch<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.writer
            .submit(work)
            .await
            .map_err(|_| StoreError::stopped())?
    }

    pub(crate) fn write_now<T: Send + 'static, E: WriteError>(
        &self,
        work: impl FnOnce(&Batch<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.writer
            .submit(work)
            .blocking_recv()
            .map_err(|_| StoreError::stopped())?
    }

    /// As `write_now`, but on this thread if no other write is waiting.
    pub(crate) fn write_at_once<T: Send + 'static, E: WriteError>(
        &self,
        work: impl FnOnce(&Batch<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.writer
            .submit_or_write(work)
            .blocking_recv()
            .map_err(|_| StoreError::stopped())?
    }

    /// Empties the log, which still holds the pages of what was deleted.
    pub(crate) fn scrub(&self) -> Result<()> {
        schema::empty_log(&self.path)
    }

    fn read_on<T, E: From<StoreError>>(
        &self,
        connection: Connection,
        query: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let run = |sql| {
            connection
                .prepare_cached(sql)
                .and_then(|mut statement| statement.execute([]))
                .map_err(StoreError::from)
        };
        run("BEGIN")?;
        let outcome = query(&connection);
        run("ROLLBACK")?;
        let mut idle = self.idle_readers.lock();
        if idle.len() < MAX_IDLE_READERS {
            idle.push(connection);
        }
        outcome
    }
}
