//! One label's own SQLite database, on which its guests' statements run.
//!
//! It lies over a shared snapshot, inside a transaction that is never committed. So the pages that
//! it changes stay in its memory, and it takes no lock on the file.

use std::collections::BTreeMap;
use std::sync::Arc;

use difc_label::Label;
use hashlink::LruCache;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags, StatementStatus, params_from_iter};

use super::catalog::{Catalog, Change, Share, ids_of};
use super::cell::{Cell, encode};
use super::guard::has_broken_keys;
use super::snapshot::{self, SMALL_BYTES, Snapshot};
use super::statement::Statement;
use super::tables::Tables;
use super::{Answer, Counts, Era, Limits, SqlError, costly, meter, row_work};

/// SQLite checks the time only between rows, so these two bound the work of one row.
const BRISK_PROGRAM_BYTES: i32 = 32 << 10;
const BRISK_VALUE_BYTES: i32 = 64 << 10;

const MAX_PLANS: usize = 64;

pub(super) struct View {
    pub(super) tables: Tables,
    pub(super) era: Arc<Era>,
    /// The database's sequence when it was last brought up to date.
    pub(super) as_of: i64,
    pub(super) slot: i64,
    /// The sequence of its own label's last write.
    pub(super) own_change: i64,
    /// As they are stored.
    last_ids: Vec<i64>,
    in_transaction: bool,
    plans: LruCache<String, Arc<Plan>>,
    /// Past this many added bytes, a new view on a newer snapshot is smaller.
    most_bytes: usize,
    _base: Option<Arc<Snapshot>>,
}

pub(super) struct Plan {
    pub(super) statement: Statement,
    pub(super) writes: bool,
    /// Whether it only reads, and can be interrupted promptly.
    pub(super) is_brisk: bool,
    largest_value: i32,
}

impl View {
    /// It writes at `label`, and sees `visible`.
    pub(super) fn open(
        catalog: &Catalog<'_>,
        era: Arc<Era>,
        label: &Label,
        visible: &[Share],
    ) -> Result<Self, SqlError> {
        let base = era.snapshots.best(catalog, &era.schema, visible)?;
        let mut database = match &base {
            Some(base) => Connection::open_with_flags_and_vfs(
                &base.file,
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
                "unix-none",
            )?,
            None => Connection::open_in_memory()
                .and_then(|empty| snapshot::create(&empty, &era.schema).map(|()| empty))?,
        };
        database.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY; BEGIN")?;
        // Turns any commit into a rollback.
        database.commit_hook(Some(|| true))?;
        let (slot, progress) = (
            catalog.slot_for(label)?,
            base.as_ref().map(|base| base.progress.clone()),
        );
        let mut view = Self {
            tables: Tables::new(
                database,
                era.schema.clone(),
                ids_of(slot),
                progress.unwrap_or_default(),
            )?,
            as_of: -1,
            slot,
            own_change: -1,
            last_ids: Vec::new(),
            in_transaction: false,
            plans: LruCache::new(MAX_PLANS),
            most_bytes: 0,
            era,
            _base: base.clone(),
        };
        view.tables.guard.replace_counts(&view.tables.database)?;
        view.catch_up(catalog, label, visible)?;
        view.most_bytes = 2 * view.tables.added_bytes
            + (SMALL_BYTES + base.map_or(0, |base| base.bytes / 4)) as usize;
        Ok(view)
    }

    pub(super) fn catch_up(
        &mut self,
        catalog: &Catalog<'_>,
        label: &Label,
        visible: &[Share],
    ) -> Result<(), SqlError> {
        self.tables.catch_up(catalog, visible)?;
        let own = visible.iter().find(|share| share.label == *label);
        let own_change = own.map_or(0, |own| own.changed);
        if std::mem::replace(&mut self.own_change, own_change) != own_change {
            let last_id = |name: &str| {
                let stored = own.and_then(|own| own.last_ids.get(name));
                stored.copied().unwrap_or(0)
            };
            self.last_ids = self
                .era
                .schema
                .tables
                .iter()
                .map(|table| last_id(&table.name))
                .collect();
        }
        (self.as_of, _) = catalog.clock()?;
        Ok(())
    }

    /// SQLite itself ends the outermost transaction on `OR ROLLBACK`, or on an interrupted write.
    pub(super) fn is_whole(&self) -> bool {
        !self.tables.database.is_autocommit()
    }

    pub(super) fn is_overgrown(&self) -> bool {
        self.tables.added_bytes > self.most_bytes
    }

    pub(super) fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    pub(super) fn known_plan(&mut self, sql: &str) -> Option<Arc<Plan>> {
        self.plans.get(sql).cloned()
    }

    pub(super) fn plan(&mut self, sql: &str, limits: &Limits) -> Result<Arc<Plan>, SqlError> {
        if let Some(plan) = self.known_plan(sql) {
            return Ok(plan);
        }
        let statement = Statement::of(sql, &self.era.schema)?;
        let mut state = self.tables.guard.state();
        (state.is_brisk, state.has_pattern) = (true, false);
        drop(state);
        let (writes, bytes, largest_value) = match statement {
            // As it was written, so that an error speaks of the guest's own words.
            Statement::Rows { .. } => self.for_guest(limits, |database| {
                let prepared = database.prepare(sql)?;
                let bytes = prepared.get_status(StatementStatus::MemUsed);
                let has_pattern = self.tables.guard.state().has_pattern;
                let largest = row_work::largest_value(database, sql, bytes, has_pattern)?;
                Ok((!prepared.readonly(), bytes, largest))
            })?,
            _ => (true, 0, 0),
        };
        let is_brisk =
            !writes && bytes <= BRISK_PROGRAM_BYTES && self.tables.guard.state().is_brisk;
        let plan = Arc::new(Plan {
            statement,
            writes,
            is_brisk,
            largest_value,
        });
        self.plans.insert(sql.to_owned(), plan.clone());
        Ok(plan)
    }

    /// None if it fails, since the tighter limits may be why.
    pub(super) fn query_briskly(
        &self,
        plan: &Plan,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Option<Answer> {
        self.with_values_up_to(BRISK_VALUE_BYTES, || {
            self.run(plan, parameters, counts, limits)
        })
        .ok()
    }

    pub(super) fn query(
        &self,
        plan: &Plan,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Result<Answer, SqlError> {
        self.with_values_up_to(plan.largest_value, || {
            self.run(plan, parameters, counts, limits)
        })
        .map_err(|error| row_work::explain(error, plan.largest_value))
    }

    fn with_values_up_to<T>(
        &self,
        bytes: i32,
        work: impl FnOnce() -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        let limit = |bytes| (self.tables.database).set_limit(Limit::SQLITE_LIMIT_LENGTH, bytes);
        let usual = limit(bytes)?;
        let outcome = work();
        limit(usual)?;
        outcome
    }

    fn run(
        &self,
        plan: &Plan,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Result<Answer, SqlError> {
        let Statement::Rows { sql, inserts_into } = &plan.statement else {
            return Ok(Answer::default());
        };
        let mut state = self.tables.guard.state();
        state.counts = *counts;
        if !self.in_transaction {
            // What an earlier one left would show whether the view has been rebuilt since.
            state.last_ids.clear();
            state.bytes_left = 0;
        }
        state.awaited_table.clone_from(inserts_into);
        drop(state);
        let answer = self.for_guest(limits, |database| {
            let mut statement = database.prepare_cached(sql)?;
            let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
            let (mut found, mut rows, mut bytes) = (
                statement.query(params_from_iter(parameters))?,
                Vec::new(),
                0,
            );
            while let Some(row) = found.next()? {
                let mut cells = Vec::with_capacity(columns.len());
                for at in 0..columns.len() {
                    let cell = Cell::from(row.get_ref(at)?);
                    bytes += cell.weight();
                    if bytes > limits.memory {
                        return Err(SqlError::Full(
                            "a result may be no larger than `limits.memory`".to_owned(),
                        ));
                    }
                    cells.push(cell);
                }
                rows.push(cells);
            }
            Ok(Answer { columns, rows })
        })?;
        if plan.writes {
            counts.changes = self.tables.database.changes();
            counts.total_changes += counts.changes;
            if inserts_into.is_some() && self.tables.guard.state().awaited_table.is_none() {
                counts.last_rowid = self.tables.database.last_insert_rowid();
            }
        }
        Ok(answer)
    }

    pub(super) fn begin(&mut self, limits: &Limits) -> Result<(), SqlError> {
        let mut state = self.tables.guard.state();
        state.last_ids.clone_from(&self.last_ids);
        state.bytes_left = limits.memory as i64;
        drop(state);
        self.in_transaction = true;
        self.tables.run("SAVEPOINT whole")
    }

    pub(super) fn roll_back(&mut self) -> Result<(), SqlError> {
        if std::mem::take(&mut self.in_transaction) && self.is_whole() {
            self.tables.run("ROLLBACK TO whole")?;
            self.tables.run("RELEASE whole")?;
        }
        Ok(())
    }

    pub(super) fn check_keys(&self) -> Result<(), SqlError> {
        match has_broken_keys(&self.tables.database) {
            true => Err(SqlError::Sql("FOREIGN KEY constraint failed".to_owned())),
            false => Ok(()),
        }
    }

    /// What the transaction has changed.
    pub(super) fn changes(&self) -> Result<Vec<Change>, SqlError> {
        let mut noted = BTreeMap::new();
        for (place, is_changed) in self.tables.take_notes()? {
            *noted.entry(place).or_insert(false) |= is_changed;
        }
        let mut changes = Vec::new();
        for ((number, key), is_changed) in noted {
            let table = self.era.schema.table(number)?;
            let row = self.tables.row(table, &key)?;
            if is_changed || row.is_none() {
                let value = row.as_ref().map(encode).transpose()?;
                changes.push(Change {
                    table: table.name.clone(),
                    key,
                    value,
                });
            }
        }
        Ok(changes)
    }

    /// The last ids that the transaction has moved.
    pub(super) fn used_ids(&self) -> Vec<(String, i64)> {
        let state = self.tables.guard.state();
        let all = self
            .era
            .schema
            .tables
            .iter()
            .zip(&state.last_ids)
            .zip(&self.last_ids);
        all.filter(|((_, now), before)| now != before)
            .map(|((table, id), _)| (table.name.clone(), *id))
            .collect()
    }

    /// Ends the transaction, whose changes `share` now holds.
    pub(super) fn keep(&mut self, share: Option<(&Share, usize)>) -> Result<(), SqlError> {
        if let Some((share, bytes)) = share {
            self.last_ids
                .clone_from(&self.tables.guard.state().last_ids);
            self.tables.progress.seen.insert(share.id, share.changed);
            self.tables.added_bytes += bytes;
            self.own_change = share.changed;
        }
        self.in_transaction = false;
        self.tables.run("RELEASE whole")
    }

    fn for_guest<T>(
        &self,
        limits: &Limits,
        work: impl FnOnce(&Connection) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        self.tables.guard.state().deadline = Some(limits.deadline);
        costly::prepare_thread();
        let outcome = meter::within(limits.memory, || work(&self.tables.database));
        let mut state = self.tables.guard.state();
        state.deadline = None;
        let refusal = state.refusal.take();
        outcome.map_err(|error| refusal.unwrap_or(error))
    }
}
