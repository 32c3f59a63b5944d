//! A connection on which an app's statements run, over one view at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashlink::LruCache;
use rusqlite::limits::Limit;
use rusqlite::{Connection, StatementStatus, ffi, params_from_iter};

use super::loader::Loaded;
use crate::sql::cell::Cell;
use crate::sql::ids::Ids;
use crate::sql::language::clauses::{self, Target};
use crate::sql::language::guard::{Guard, State, Uses};
use crate::sql::language::merged::Merger;
use crate::sql::language::row_work::SHORT_PROGRAM_BYTES;
use crate::sql::language::statement::Statement;
use crate::sql::language::words::{self, quoted};
use crate::sql::language::{costly, inserts, meter, row_work};
use crate::sql::pages::{PagedConnection, Pages};
use crate::sql::schema::bookkeeping::{self, IS_BESIDE};
use crate::sql::schema::{Object, Schema};
use crate::sql::{Answer, Counts, Limits, SqlError};

/// SQLite checks the time only between rows, so this and a short program bound the work of one row.
const BRISK_VALUE_BYTES: i32 = 64 << 10;
/// The most by which a cache that is full, or that is freed, changes what a statement allocates.
const CACHE_BYTES: usize = (3 << 20) + SPARE_BYTES;
const SPARE_BYTES: usize = 1 << 20;
const MAX_PLANS: usize = 64;

pub(crate) struct Runner {
    pub(crate) database: PagedConnection,
    pub(crate) guard: Guard,
    pub(super) schema: Arc<Schema>,
    plans: LruCache<String, Arc<Plan>>,
    /// The tables that had rows beside them when `plans` were made.
    beside: BTreeSet<usize>,
    /// Whether a transaction has left it holding much memory.
    pub(super) is_bloated: bool,
    /// Whether the open transaction may leave the tables other than as loading its changes would.
    pub(super) must_reload: bool,
    /// FTS5 numbers a connection's searches, and a guest can read the number. So a connection that
    /// has searched serves no other turn.
    has_searched: bool,
}

pub(crate) struct Plan {
    pub(crate) statement: Statement,
    pub(crate) writes: bool,
    /// Whether it only reads, and can be interrupted promptly.
    pub(crate) is_brisk: bool,
    pub(super) writes_search: bool,
    uses_search: bool,
    /// Whether it fires a trigger that runs before its row is written. The row may then replace
    /// another that the host's own trigger did not foresee.
    pub(super) fires_early: bool,
    /// Whether a trigger may stop it with FAIL in the middle of a foreign key's action. SQLite then
    /// keeps the parent's change, though the host's trigger has not noted it.
    pub(super) may_fail_unnoted: bool,
    /// The same change, made to the rows beside its table, and that table's number.
    pub(super) for_rows_beside: Option<(String, usize)>,
    /// Only a short program is kept for next time.
    is_short: bool,
    largest_value: i32,
}

impl Runner {
    pub(super) fn open(schema: &Arc<Schema>, empty: &Pages) -> Result<Self, SqlError> {
        let mut database = PagedConnection::open(empty)?;
        database.set_prepared_statement_cache_capacity(2 * MAX_PLANS);
        let guard = Guard::install(&mut database)?;
        guard.confine(&mut database, schema)?;
        // Or else the notes would keep the room that another label's transaction took.
        database.execute_batch("PRAGMA temp.auto_vacuum = FULL")?;
        database.execute_batch(&bookkeeping::notes(schema))?;
        // FTS5 reads its own tables when it is first named, which a guest may not.
        for object in (schema.objects.iter()).filter(|object| schema.is_search(&object.name)) {
            database.execute_batch(&format!("SELECT 1 FROM {} LIMIT 0", quoted(&object.name)))?;
        }
        Ok(Self {
            database,
            guard,
            schema: schema.clone(),
            plans: LruCache::new(MAX_PLANS),
            beside: BTreeSet::new(),
            is_bloated: false,
            must_reload: false,
            has_searched: false,
        })
    }

    pub(super) fn has_cached(&self, pages: &Pages) -> bool {
        self.database.has_cached(pages)
    }

    /// `tags` is the secrecy of the label that it will write at.
    pub(crate) fn attach(&mut self, rows: &Loaded, ids: Ids, tags: Arc<str>) {
        self.database.attach(&rows.pages);
        *self.guard.state() = State::new(ids, tags);
        if !self.beside.iter().eq(rows.progress.beside.keys()) {
            self.beside = rows.progress.tables_with_rows_beside();
            self.plans.clear();
        }
    }

    /// Returns whether it may be used again.
    pub(super) fn detach(&mut self) -> bool {
        self.database.detach() && !self.is_bloated && !self.has_searched
    }

    /// Pages count towards a statement's memory, so which are cached must not depend on other labels.
    pub(crate) fn empty_cache(&self) -> Result<(), SqlError> {
        Ok(self.database.release_memory()?)
    }

    pub(crate) fn in_transaction(&self) -> bool {
        !self.database.is_autocommit()
    }

    pub(crate) fn known_plan(&mut self, sql: &str) -> Option<Arc<Plan>> {
        self.plans.get(sql).cloned()
    }

    pub(crate) fn plan(&mut self, sql: &str, limits: &Limits) -> Result<Arc<Plan>, SqlError> {
        if let Some(plan) = self.known_plan(sql) {
            return Ok(plan);
        }
        let plan = Arc::new(match Statement::of(sql, &self.schema)? {
            Statement::Rows(sql) => self.plan_rows(&sql, limits)?,
            statement => Plan {
                writes: matches!(statement, Statement::Control(_)),
                statement,
                is_brisk: false,
                writes_search: false,
                uses_search: false,
                fires_early: false,
                may_fail_unnoted: false,
                for_rows_beside: None,
                is_short: true,
                largest_value: 0,
            },
        });
        self.has_searched |= plan.uses_search;
        if plan.is_short && sql.len() <= SHORT_PROGRAM_BYTES as usize {
            self.plans.insert(sql.to_owned(), plan.clone());
        }
        Ok(plan)
    }

    fn plan_rows(&self, written: &str, limits: &Limits) -> Result<Plan, SqlError> {
        let mut merger = Merger::new(&self.schema, &self.beside);
        let merged = merger.rewrite(written)?;
        // Before its ids are put in, so that an error speaks of the guest's own words.
        let sql = merged.as_deref().unwrap_or(written);
        self.guard.state().uses = Some(Uses::default());
        let prepared = self.for_guest(limits, |database| {
            let prepared = database.prepare(sql)?;
            let bytes = prepared.get_status(StatementStatus::MemUsed);
            let has_pattern = (self.guard.state().uses.as_ref()).is_none_or(|uses| uses.pattern);
            let largest = row_work::largest_value(database, sql, bytes, has_pattern)?;
            Ok((!prepared.readonly(), bytes, largest))
        });
        let uses = self.guard.state().uses.take().unwrap_or_default();
        let (writes, bytes, largest_value) = prepared?;
        let is_fired = |trigger: &&Object| uses.triggers.contains(&trigger.name);
        let triggers = self
            .schema
            .objects
            .iter()
            .filter(|object| object.kind == "trigger");
        let fired: Vec<_> = triggers.filter(is_fired).collect();
        (fired.iter()).try_for_each(|trigger| merger.check_trigger(trigger))?;
        let says = |object: &Object, keywords: &[&str]| {
            words::tokens(&object.sql, 0).any(|word| word.is_any(keywords))
        };
        let mut tables = self
            .schema
            .objects
            .iter()
            .filter(|object| object.kind == "table");
        let is_short = bytes <= SHORT_PROGRAM_BYTES;
        Ok(Plan {
            statement: Statement::Rows(inserts::with_ids(sql, &self.schema)),
            writes,
            is_brisk: !writes && is_short && !uses.slow_function && !uses.reads_search,
            writes_search: uses.writes_search,
            uses_search: uses.reads_search || uses.writes_search,
            fires_early: fired
                .iter()
                .any(|trigger| !says(trigger, &["AFTER", "INSTEAD"]) || says(trigger, &["BEFORE"])),
            may_fail_unnoted: fired.iter().any(|trigger| says(trigger, &["FAIL"]))
                && tables.any(|table| says(table, &["CASCADE", "SET"])),
            for_rows_beside: self.for_rows_beside(sql),
            // The host's triggers make a write's program longer.
            is_short: bytes <= SHORT_PROGRAM_BYTES * if writes { 4 } else { 1 },
            largest_value,
        })
    }

    fn for_rows_beside(&self, sql: &str) -> Option<(String, usize)> {
        self.beside.first()?;
        clauses::verb(&words::split(sql)).filter(|(_, verb)| verb.is_any(&["UPDATE", "DELETE"]))?;
        let target = Target::of(sql)?;
        let table = (self.schema.find(&target.table))
            .filter(|table| self.beside.contains(&table.number))?;
        Some((
            target.kept_to(&table.sql().rivals.table, IS_BESIDE),
            table.number,
        ))
    }

    /// None if it fails, since the tighter limits may be why.
    pub(crate) fn query_briskly(
        &self,
        plan: &Plan,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Option<Answer> {
        let memory = limits.memory.checked_sub(CACHE_BYTES)?;
        let run = || {
            self.run_plan(
                plan,
                parameters,
                counts,
                &Limits {
                    memory,
                    ..limits.clone()
                },
            )
        };
        self.with_values_up_to(BRISK_VALUE_BYTES, run).ok()
    }

    pub(crate) fn query(
        &self,
        plan: &Plan,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Result<Answer, SqlError> {
        let run = || self.run_plan(plan, parameters, counts, limits);
        (self.with_values_up_to(plan.largest_value, run))
            .map_err(|error| row_work::explain(error, plan.largest_value))
    }

    pub(super) fn changes_rows_beside(
        &self,
        plan: &Plan,
        parameters: &[Cell],
        limits: &Limits,
    ) -> Result<bool, SqlError> {
        let Some((sql, _)) = &plan.for_rows_beside else {
            return Ok(false);
        };
        let run = || {
            self.for_guest(limits, |database| {
                answer(&mut database.prepare(sql)?, parameters, limits)
            })
        };
        self.with_values_up_to(plan.largest_value, run)?;
        Ok(self.database.changes() > 0)
    }

    /// One of the host's own statements.
    pub(crate) fn run(&self, sql: &str) -> Result<(), SqlError> {
        self.database.prepare_cached(sql)?.execute([])?;
        Ok(())
    }

    fn with_values_up_to<T>(
        &self,
        bytes: i32,
        work: impl FnOnce() -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        let limit = |bytes| self.database.set_limit(Limit::SQLITE_LIMIT_LENGTH, bytes);
        let usual = limit(bytes)?;
        let outcome = work();
        limit(usual)?;
        outcome
    }

    fn run_plan(
        &self,
        plan: &Plan,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Result<Answer, SqlError> {
        let Statement::Rows(sql) = &plan.statement else {
            return Ok(Answer::default());
        };
        let mut state = self.guard.state();
        state.counts = *counts;
        if !self.in_transaction() {
            state.last_ids.clear();
            state.bytes_left = 0;
        }
        drop(state);
        self.set_last_rowid(counts.last_rowid);
        let answer = self.for_guest(limits, |database| match plan.is_short {
            true => answer(&mut *database.prepare_cached(sql)?, parameters, limits),
            false => answer(&mut database.prepare(sql)?, parameters, limits),
        });
        if plan.writes && answer.is_ok() {
            counts.last_rowid = self.database.last_insert_rowid();
            counts.changes = self.database.changes();
            counts.total_changes += counts.changes;
        }
        answer
    }

    pub(crate) fn for_guest<T>(
        &self,
        limits: &Limits,
        work: impl FnOnce(&Connection) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        {
            let mut state = self.guard.state();
            (state.deadline, state.is_abandoned) =
                (Some(limits.deadline), limits.is_abandoned.clone());
        }
        costly::prepare_thread();
        // A few bytes still vary with the connection's past, so the exact limit is not known either.
        let spare = rand::random_range(0..=SPARE_BYTES);
        let outcome = meter::within(limits.memory.saturating_add(spare), || work(&self.database));
        let mut state = self.guard.state();
        (state.deadline, state.is_abandoned) = (None, None);
        let refusal = state.refusal.take();
        outcome.map_err(|error| refusal.unwrap_or(error))
    }

    #[allow(unsafe_code, reason = "rusqlite does not wrap this call")]
    fn set_last_rowid(&self, rowid: i64) {
        // SAFETY: the handle is open for as long as the borrow.
        unsafe { ffi::sqlite3_set_last_insert_rowid(self.database.handle(), rowid) };
    }

    /// Whether a commit would break a deferred foreign key.
    #[allow(unsafe_code, reason = "rusqlite does not wrap this call")]
    pub(super) fn has_broken_keys(&self) -> bool {
        let (mut count, mut highest, what) = (0, 0, ffi::SQLITE_DBSTATUS_DEFERRED_FKS);
        // SAFETY: the handle is open for as long as the borrow, and both pointers are to live integers.
        let status = unsafe {
            ffi::sqlite3_db_status(
                self.database.handle(),
                what,
                &raw mut count,
                &raw mut highest,
                0,
            )
        };
        status != ffi::SQLITE_OK || count != 0
    }
}

fn answer(
    statement: &mut rusqlite::Statement<'_>,
    parameters: &[Cell],
    limits: &Limits,
) -> Result<Answer, SqlError> {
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
}
