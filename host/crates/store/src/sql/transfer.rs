//! The operator's way to every label's rows: reading, restoring and erasing them. All of it blocks.

use std::path::{Path, PathBuf};

use difc_label::Label;
use rusqlite::{Connection, OptionalExtension, params};

use super::catalog::{Catalog, Change, FORMAT, SEEDS};
use super::cell::{Cell, Key, Row, decode, encode};
use super::{History, Migrations, SqlError};
use crate::schema;
use crate::transfer::then_pause;

const ROWS_PER_STEP: i64 = 2000;

pub struct DatabaseFile {
    path: PathBuf,
    connection: Connection,
}

/// One label's share of a database, without its rows.
#[derive(Clone)]
pub struct ShareHead {
    pub label: Label,
    /// Which range its generated ids come from.
    pub slot: i64,
    /// For each table, the last of them that it has used.
    pub last_ids: Vec<(String, i64)>,
    pub rows: i64,
    pub bytes: i64,
}

pub struct StoredRow {
    pub label: Label,
    pub table: String,
    pub rowid: Option<i64>,
    /// Empty if the row id is its key.
    pub primary: Vec<Cell>,
    /// None for a deletion.
    pub cells: Option<Vec<Cell>>,
}

impl DatabaseFile {
    pub fn open(path: &Path) -> Result<Self, SqlError> {
        Ok(Self {
            path: path.to_owned(),
            connection: schema::open_for_writing(path, &FORMAT)?,
        })
    }

    /// Runs `look` against one snapshot.
    pub fn look<T>(&self, look: impl FnOnce() -> T) -> Result<T, SqlError> {
        let _snapshot = self.connection.unchecked_transaction()?;
        Ok(look())
    }

    pub fn history(&self) -> Result<History, SqlError> {
        self.catalog().migrations()
    }

    pub fn shares(&self) -> Result<Vec<ShareHead>, SqlError> {
        let shares = self
            .catalog()
            .all_shares()?
            .into_iter()
            .filter(|share| share.id != SEEDS);
        let head = |share: super::Share| {
            Ok(ShareHead {
                last_ids: share.last_ids.clone().into_iter().collect(),
                label: share.label,
                slot: share.slot,
                rows: share.entries,
                bytes: share.bytes,
            })
        };
        shares.map(head).collect()
    }

    /// `visit` is given each with its place in the order of writes, and returns whether to go on.
    pub fn each_row(
        &self,
        label: &Label,
        mut visit: impl FnMut(StoredRow, i64) -> bool,
    ) -> Result<(), SqlError> {
        let Some(share) = self.catalog().share_of(label)? else {
            return Ok(());
        };
        let visited = self.catalog().each_entry(share.id, |change, sequence| {
            visit(StoredRow::of(label, change)?, sequence)
                .then_some(())
                .ok_or(SqlError::Stale)
        });
        visited.or_else(|error| matches!(error, SqlError::Stale).then_some(()).ok_or(error))
    }

    /// Whether its label has the same row under its key. None if it has nothing there.
    pub fn holds(&self, row: &StoredRow) -> Result<Option<bool>, SqlError> {
        let (Some(share), change) = (self.catalog().share_of(&row.label)?, row.change()?) else {
            return Ok(None);
        };
        let mut select = self.connection.prepare_cached(
            "SELECT value IS ? FROM entries WHERE tbl = ? AND key = ? AND label = ?",
        )?;
        Ok(select
            .query_row(
                params![change.value, change.table, change.key, share.id],
                |row| row.get(0),
            )
            .optional()?)
    }

    /// Applies those of an archive's migrations that it has not had.
    pub fn migrate(&self, all: &Migrations, archived: &History) -> Result<(), SqlError> {
        all.catch_up(&self.connection, archived)
    }

    /// Whether another label makes its ids from the same range.
    pub fn has_rival(&self, head: &ShareHead) -> Result<bool, SqlError> {
        let mut select = self.connection.prepare_cached(
            "SELECT 1 FROM labels WHERE slot = ? AND (secrecy, integrity) != (?, ?)",
        )?;
        Ok(select.exists(params![
            head.slot,
            head.label.secrecy().to_string(),
            head.label.integrity().to_string()
        ])?)
    }

    pub fn enrol(&self, heads: &[ShareHead]) -> Result<(), SqlError> {
        for some in heads.chunks(ROWS_PER_STEP as usize) {
            self.step(|catalog| {
                some.iter().try_for_each(|head| {
                    catalog.save(&mut catalog.enrol(&head.label, head.slot)?, &head.last_ids)
                })?;
                Ok(self
                    .connection
                    .execute_batch("UPDATE clock SET era = era + 1, sequence = sequence + 1")?)
            })?;
        }
        Ok(())
    }

    /// Writes them in order, as later than all that it holds. Their labels are enrolled.
    pub fn restore(&self, rows: &[StoredRow]) -> Result<(), SqlError> {
        self.step(|catalog| {
            let (mut sequence, _) = catalog.clock()?;
            for row in rows {
                let mut share = catalog
                    .share_of(&row.label)?
                    .ok_or_else(SqlError::damaged)?;
                sequence += 1;
                catalog.put(&mut share, &row.change()?, sequence)?;
                catalog.save(&mut share, &[])?;
            }
            self.connection
                .execute("UPDATE clock SET sequence = ?", [sequence])?;
            Ok(())
        })
    }

    /// `advance` is told how many rows each step removed.
    pub fn erase(
        &self,
        mut labels: Vec<Label>,
        mut advance: impl FnMut(u64),
    ) -> Result<(), SqlError> {
        while !labels.is_empty() {
            let removed = self.step(|catalog| {
                let mut removed = 0;
                while let Some(label) = labels.last().filter(|_| removed < ROWS_PER_STEP) {
                    let wanted = ROWS_PER_STEP - removed;
                    let count = catalog
                        .share_of(label)?
                        .map_or(Ok(0), |share| self.remove_some(share.id, wanted))?;
                    removed += count;
                    labels.pop_if(|_| count < wanted);
                }
                self.connection
                    .execute_batch("UPDATE clock SET era = era + 1, sequence = sequence + 1")?;
                Ok(removed)
            })?;
            advance(removed.unsigned_abs());
        }
        super::Scratch::sweep_beside(&self.path)
            .map_err(|cause| super::StoreError::Unavailable(cause.to_string()))?;
        Ok(schema::empty_log(&self.path)?)
    }

    /// The share goes with its last row.
    fn remove_some(&self, share: i64, most: i64) -> Result<i64, SqlError> {
        let delete = "DELETE FROM entries WHERE label = ?1 AND (tbl, key) IN (SELECT tbl, key FROM entries WHERE label = ?1 LIMIT ?2)";
        let count = self
            .connection
            .prepare_cached(delete)?
            .execute([share, most])? as i64;
        if count < most {
            self.connection
                .execute("DELETE FROM labels WHERE id = ?", [share])?;
        }
        Ok(count)
    }

    fn step<T>(
        &self,
        work: impl FnOnce(&Catalog<'_>) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        then_pause(|| {
            let transaction = rusqlite::Transaction::new_unchecked(
                &self.connection,
                rusqlite::TransactionBehavior::Immediate,
            )?;
            let done = work(&self.catalog())?;
            transaction.commit()?;
            Ok(done)
        })
    }

    fn catalog(&self) -> Catalog<'_> {
        Catalog(&self.connection)
    }
}

impl StoredRow {
    fn of(label: &Label, Change { table, key, value }: Change) -> Result<Self, SqlError> {
        let row: Option<Row> = value.as_deref().map(decode).transpose()?;
        let (rowid, primary) = match decode(&key)? {
            Key::Rowid(rowid) => (Some(rowid), Vec::new()),
            Key::Columns(primary) => (row.as_ref().and_then(|row| row.rowid), primary),
        };
        Ok(Self {
            label: label.clone(),
            table,
            rowid,
            primary,
            cells: row.map(|row| row.cells),
        })
    }

    fn change(&self) -> Result<Change, SqlError> {
        let row = self.cells.clone().map(|cells| Row {
            rowid: self.rowid,
            cells,
        });
        Ok(Change {
            table: self.table.clone(),
            key: encode(&Key::of(self.rowid, self.primary.iter().cloned()))?,
            value: row.as_ref().map(encode).transpose()?,
        })
    }
}
