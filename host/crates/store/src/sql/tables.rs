//! Real SQLite tables that hold just what one label sees, and keeping them so.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, params_from_iter};

use super::SqlError;
use super::catalog::{Catalog, Share};
use super::cell::{Cell, Key, Row, decode};
use super::guard::Guard;
use super::schema::{NOTES, Schema, Table};

const KEYS_PER_STEP: u32 = 4096;
const CACHED_STATEMENTS: usize = 128;

/// A table's number, and a key in it.
pub(super) type Place = (usize, Vec<u8>);

pub(super) struct Tables {
    pub(super) database: Connection,
    pub(super) schema: Arc<Schema>,
    pub(super) guard: Guard,
    pub(super) progress: Progress,
    /// The bytes of all rows that have been put in since it was opened.
    pub(super) added_bytes: usize,
}

#[derive(Clone, Default)]
pub(super) struct Progress {
    /// For each share, the sequence up to which its writes are in.
    pub(super) seen: HashMap<i64, i64>,
    /// Rows that are left out, since a row of a higher label, or a later one, has their unique value.
    pub(super) displaced: BTreeSet<Place>,
}

impl Tables {
    /// `database` has the schema.
    pub(super) fn new(
        mut database: Connection,
        schema: Arc<Schema>,
        ids: RangeInclusive<i64>,
        progress: Progress,
    ) -> Result<Self, SqlError> {
        database.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        let guard = Guard::install(&mut database, ids)?;
        database.execute_batch(&schema.watch())?;
        Ok(Self {
            database,
            schema,
            guard,
            progress,
            added_bytes: 0,
        })
    }

    /// Puts in what `shares` have written since it last did. The outcome depends only on their
    /// entries, never on when this ran.
    pub(super) fn catch_up(
        &mut self,
        catalog: &Catalog<'_>,
        shares: &[Share],
    ) -> Result<(), SqlError> {
        let seen = |tables: &Self, share: &Share| {
            tables.progress.seen.get(&share.id).copied().unwrap_or(0)
        };
        if self.progress.displaced.is_empty()
            && shares
                .iter()
                .all(|share| seen(self, share) >= share.changed)
        {
            return Ok(());
        }
        self.follow_rules(false)?;
        self.refresh(catalog, shares, BTreeSet::new())?;
        for share in shares {
            while seen(self, share) < share.changed {
                let keys = catalog.keys_after(share.id, seen(self, share), KEYS_PER_STEP)?;
                self.progress.seen.insert(
                    share.id,
                    keys.last()
                        .map_or(share.changed, |(.., sequence)| *sequence),
                );
                let places = keys
                    .into_iter()
                    .filter_map(|(table, key, _)| Some((self.schema.find(&table)?.0, key)));
                self.refresh(catalog, shares, places.collect())?;
            }
        }
        self.follow_rules(true)
    }

    pub(super) fn row(&self, table: &Table, key: &[u8]) -> Result<Option<Row>, SqlError> {
        let (test, parameters) = test_for(table, key)?;
        let mut select = self
            .database
            .prepare_cached(&format!("{} WHERE {test}", table.select()))?;
        Ok(select
            .query_row(params_from_iter(parameters), |row| read_row(table, row))
            .optional()?)
    }

    /// Each place that a trigger has noted since the last call, and whether it surely changed.
    pub(super) fn take_notes(&self) -> Result<Vec<(Place, bool)>, SqlError> {
        let mut select = self.database.prepare_cached(&format!(
            "SELECT tbl, key, is_changed FROM temp.\"{NOTES}\""
        ))?;
        let notes = select.query_map([], |row| {
            Ok(((row.get::<_, u32>(0)? as usize, row.get(1)?), row.get(2)?))
        })?;
        let notes: Vec<_> = notes.collect::<Result<_, _>>()?;
        if !notes.is_empty() {
            self.run(&format!("DELETE FROM temp.\"{NOTES}\""))?;
        }
        Ok(notes)
    }

    pub(super) fn run(&self, sql: &str) -> Result<(), SqlError> {
        self.database.prepare_cached(sql)?.execute([])?;
        Ok(())
    }

    /// A stored row has been through its triggers and foreign keys once already. The host's own
    /// triggers are temporary ones, which stay on.
    pub(super) fn follow_rules(&self, is_on: bool) -> Result<(), SqlError> {
        self.database
            .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, is_on)?;
        self.database
            .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, is_on)?;
        Ok(())
    }

    /// Puts rows in from the lowest to the highest, so that the last to claim a unique value keeps
    /// it. If that displaces a row that was not among them, that one takes part in another round.
    fn refresh(
        &mut self,
        catalog: &Catalog<'_>,
        shares: &[Share],
        mut places: BTreeSet<Place>,
    ) -> Result<(), SqlError> {
        places.append(&mut self.progress.displaced);
        while !places.is_empty() {
            let mut rows = Vec::new();
            for (number, key) in &places {
                let table = self.schema.table(*number)?;
                let (test, parameters) = test_for(table, key)?;
                let mut delete = self
                    .database
                    .prepare_cached(&format!("DELETE FROM {} WHERE {test}", table.path()))?;
                delete.execute(params_from_iter(parameters))?;
                let entry = catalog.entry(shares, &table.name, key)?;
                rows.extend(entry.and_then(|entry| {
                    Some(((entry.share.height(), entry.sequence), table, entry.value?))
                }));
            }
            rows.sort_by(|(a, ..), (b, ..)| a.cmp(b));
            for (_, table, value) in rows {
                let Row { rowid, mut cells } = decode(&value)?;
                let mut replace = self.database.prepare_cached(&table.replace(cells.len()))?;
                cells.extend(rowid.filter(|_| !table.has_id_column).map(Cell::Integer));
                replace.execute(params_from_iter(cells))?;
                self.added_bytes += value.len() + size_of::<Row>();
            }
            let clashing = self
                .take_notes()?
                .into_iter()
                .filter(|(_, is_changed)| !is_changed);
            let clashing: BTreeSet<_> = clashing.map(|(place, _)| place).collect();
            if clashing.is_subset(&places) {
                self.progress.displaced = clashing;
                break;
            }
            places.extend(clashing);
        }
        Ok(())
    }
}

/// A row of [`Table::select`].
pub(super) fn read_row(table: &Table, row: &rusqlite::Row<'_>) -> rusqlite::Result<Row> {
    let cells = (1..=table.columns.len()).map(|at| row.get_ref(at).map(Cell::from));
    Ok(Row {
        rowid: row.get(0)?,
        cells: cells.collect::<Result<_, _>>()?,
    })
}

fn test_for(table: &Table, key: &[u8]) -> Result<(String, Vec<Cell>), SqlError> {
    Ok(match decode(key)? {
        Key::Rowid(rowid) => (table.has_rowid(), vec![Cell::Integer(rowid)]),
        Key::Columns(cells) => (table.has_primary_key(), cells),
    })
}
