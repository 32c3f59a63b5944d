//! What a view's SQLite may do for a guest, and the functions that the host gives it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

use super::statement::PRAGMAS;
use crate::sql::cell::{Cell, Key, encode};
use crate::sql::ids::Ids;
use crate::sql::schema::Schema;
use crate::sql::{Counts, SqlError};

pub(crate) const MAX_STATEMENT_BYTES: usize = 256 << 10;
pub(crate) const MAX_VALUE_BYTES: i32 = 8 << 20;
pub(crate) const MAX_PATTERN_BYTES: i32 = 256;
const STEPS_BETWEEN_CHECKS: i32 = 200;
/// What a changed value is charged beyond its bytes.
const VALUE_OVERHEAD: i64 = 16;
/// Functions that take no longer than it does to read their arguments.
const BRISK_FUNCTIONS: [&str; 16] = [
    "abs",
    "avg",
    "coalesce",
    "count",
    "date",
    "datetime",
    "ifnull",
    "iif",
    "length",
    "lower",
    "max",
    "min",
    "nullif",
    "sum",
    "unixepoch",
    "upper",
];

pub(crate) const REFUSED_FUNCTIONS: [&str; 4] = [
    "load_extension",
    "fts3_tokenizer",
    "sqlite_log",
    "sqlite_offset",
];

pub(crate) type Function = fn(&mut State, &Context<'_>) -> Result<Cell, SqlError>;

#[derive(Clone)]
pub(crate) struct Guard(Arc<Mutex<State>>);

/// Labels take turns at a connection, and each turn starts with a new one of these.
pub(crate) struct State {
    /// Set while a guest's SQL is prepared or run.
    pub(crate) deadline: Option<Instant>,
    pub(crate) is_abandoned: Option<Arc<AtomicBool>>,
    /// Why the last statement was refused.
    pub(crate) refusal: Option<SqlError>,
    /// Set while a guest's statement is first prepared.
    pub(crate) uses: Option<Uses>,
    pub(crate) bytes_left: i64,
    pub(crate) ids: Ids,
    /// For each table, the last id that this label has used.
    pub(crate) last_ids: Vec<i64>,
    /// The label's secrecy, as text.
    pub(crate) tags: Arc<str>,
    pub(crate) counts: Counts,
    /// The FTS5 rows that the statement has written, by table and row id. No trigger can note them.
    pub(crate) searched_rows: Vec<(usize, i64)>,
    /// For a migration: the rows that a statement is kept to, by a column and by their keys.
    pub(crate) chosen: (Vec<Cell>, HashSet<Vec<u8>>),
    /// For a migration: whether `random` and `randomblob` give zeroes.
    pub(crate) is_predictable: bool,
}

/// What a statement has asked leave for.
#[derive(Default)]
pub(crate) struct Uses {
    /// Whether it calls a function that cannot be interrupted promptly.
    pub(crate) slow_function: bool,
    /// Whether it has `LIKE` or `GLOB`.
    pub(crate) pattern: bool,
    /// Whether it reads an FTS5 table, and whether it writes one or its content.
    pub(crate) reads_search: bool,
    pub(crate) writes_search: bool,
    /// The triggers that it fires, among other names.
    pub(crate) triggers: BTreeSet<String>,
}

impl Guard {
    /// The limits and the functions that every connection to a view needs.
    pub(crate) fn install(database: &mut Connection) -> rusqlite::Result<Self> {
        let guard = Self(Arc::new(Mutex::new(State::new(0..=0, Arc::default()))));
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        database.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        database.set_limit(Limit::SQLITE_LIMIT_VDBE_OP, 500_000)?;
        database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        database.create_scalar_function("difc_key", -1, pure, |call| key(call))?;
        database.create_scalar_function("difc_claim", -1, pure, |call| claim(call))?;
        super::math::install(database)?;
        super::search_module::install(database)?;
        super::costly::replace(database, &guard)?;
        let timer = guard.clone();
        let is_late = move || timer.state().is_late();
        database.progress_handler(STEPS_BETWEEN_CHECKS, Some(is_late))?;
        Ok(guard)
    }

    /// Makes it a connection for guests' statements.
    pub(crate) fn confine(
        &self,
        database: &mut Connection,
        schema: &Arc<Schema>,
    ) -> rusqlite::Result<()> {
        self.replace_counts(database)?;
        self.define(
            database,
            &[
                ("difc_first_id", 0, |state, _| {
                    Ok(Cell::Integer(*state.ids.start()))
                }),
                ("difc_last_id", 0, |state, _| {
                    Ok(Cell::Integer(*state.ids.end()))
                }),
                ("difc_own_tags", 0, |state, _| {
                    Ok(Cell::Text(state.tags.as_bytes().into()))
                }),
                ("difc_id", 3, State::id),
                ("difc_spend", 1, State::spend),
            ],
        )?;
        let (judge, known) = (self.clone(), schema.clone());
        database.authorizer(Some(move |context: AuthContext<'_>| {
            judge.state().authorize(&context, &known)
        }))?;
        if schema.tables.iter().any(|table| table.is_search) {
            let (watcher, known) = (self.clone(), schema.clone());
            database.update_hook(Some(move |_, _: &str, name: &str, rowid| {
                let table = (name.strip_suffix("_content")).and_then(|name| known.find(name));
                let row = table
                    .filter(|table| table.is_search)
                    .map(|table| (table.number, rowid));
                watcher.state().searched_rows.extend(row);
            }))?;
        }
        Ok(())
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// For a function that one row may call many times.
    pub(crate) fn require_time(&self) -> rusqlite::Result<()> {
        let mut state = self.state();
        if state.is_late() {
            state.refusal = Some(SqlError::Late);
            return Err(rusqlite::Error::InvalidQuery);
        }
        Ok(())
    }

    /// Guests share connections, so each has its own counts in place of SQLite's.
    fn replace_counts(&self, database: &Connection) -> rusqlite::Result<()> {
        self.define(
            database,
            &[
                ("changes", 0, |state, _| {
                    Ok(Cell::Integer(state.counts.changes as i64))
                }),
                ("total_changes", 0, |state, _| {
                    Ok(Cell::Integer(state.counts.total_changes as i64))
                }),
            ],
        )
    }

    pub(crate) fn define(
        &self,
        database: &Connection,
        functions: &[(&str, i32, Function)],
    ) -> rusqlite::Result<()> {
        for &(name, count, function) in functions {
            let guard = self.clone();
            database.create_scalar_function(
                name,
                count,
                FunctionFlags::SQLITE_UTF8,
                move |context| {
                    let mut state = guard.state();
                    function(&mut state, context).map_err(|refusal| {
                        state.refusal = Some(refusal);
                        rusqlite::Error::InvalidQuery
                    })
                },
            )?;
        }
        Ok(())
    }
}

impl State {
    pub(crate) fn new(ids: Ids, tags: Arc<str>) -> Self {
        Self {
            deadline: None,
            is_abandoned: None,
            refusal: None,
            uses: None,
            bytes_left: 0,
            ids,
            last_ids: Vec::new(),
            tags,
            counts: Counts::default(),
            searched_rows: Vec::new(),
            chosen: Default::default(),
            is_predictable: false,
        }
    }

    fn is_late(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() > deadline)
            || (self.is_abandoned.as_ref()).is_some_and(|flag| flag.load(Relaxed))
    }

    fn authorize(&mut self, context: &AuthContext<'_>, schema: &Schema) -> Authorization {
        // FTS5 prepares statements of its own as a guest's runs, but not as that is prepared.
        let (is_guests, mut ignored) = (self.uses.is_some(), Uses::default());
        let uses = self.uses.as_mut().unwrap_or(&mut ignored);
        uses.triggers.extend(context.accessor.map(str::to_owned));
        let refused = match context.action {
            _ if self.deadline.is_none() => None,
            AuthAction::Select | AuthAction::Recursive => None,
            AuthAction::Read { table_name, .. } => {
                uses.reads_search |= schema.is_search(table_name);
                let is_index = is_guests && is_search_index(table_name, schema);
                Some(table_name)
                    .filter(|name| is_index || (is_internal(name) && !describes_schema(name)))
            }
            AuthAction::Insert { table_name }
            | AuthAction::Update { table_name, .. }
            | AuthAction::Delete { table_name } => {
                uses.writes_search |= schema.is_searched(table_name);
                Some(table_name).filter(|name| is_internal(name))
            }
            AuthAction::Function { function_name } => {
                uses.slow_function |= !BRISK_FUNCTIONS.contains(&function_name);
                uses.pattern |= super::row_work::takes_pattern(function_name);
                Some(function_name).filter(|name| REFUSED_FUNCTIONS.contains(name))
            }
            AuthAction::Pragma { pragma_name, .. } => {
                uses.slow_function = true;
                let is_allowed = PRAGMAS.contains(&&*pragma_name.to_ascii_lowercase())
                    || (!is_guests && pragma_name == "data_version");
                Some(pragma_name).filter(|_| !is_allowed)
            }
            _ => Some("that statement"),
        };
        match refused {
            None => Authorization::Allow,
            Some(what) => {
                self.refusal = Some(SqlError::Sql(format!("{what} is not supported")));
                Authorization::Deny
            }
        }
    }

    /// Takes the table, the largest id in it that is in the range, and the id that was given.
    fn id(&mut self, context: &Context<'_>) -> Result<Cell, SqlError> {
        let last = self
            .last_ids
            .get_mut(context.get::<u32>(0)? as usize)
            .ok_or_else(|| SqlError::Sql("no such table".to_owned()))?;
        // The policy's `small_ids` may have changed since.
        if !self.ids.contains(last) {
            *last = 0;
        }
        let given = Cell::from(context.get_raw(2));
        let id = match given {
            Cell::Null => (*last)
                .max(context.get::<Option<i64>>(1)?.unwrap_or(0))
                .max(self.ids.start() - 1)
                .saturating_add(1),
            Cell::Integer(id) if self.ids.contains(&id) => id,
            _ => return Ok(given),
        };
        if !self.ids.contains(&id) {
            return Err(SqlError::Full(
                "this label has used all of its row ids in the table".to_owned(),
            ));
        }
        *last = id.max(*last);
        Ok(Cell::Integer(id))
    }

    fn spend(&mut self, context: &Context<'_>) -> Result<Cell, SqlError> {
        let bytes = context.get::<Option<i64>>(0)?.unwrap_or(0).max(0);
        self.charge(bytes).map(|()| Cell::Null)
    }

    /// Counts a changed value.
    pub(crate) fn charge(&mut self, bytes: i64) -> Result<(), SqlError> {
        self.bytes_left = (self.bytes_left).saturating_sub(bytes.saturating_add(VALUE_OVERHEAD));
        match self.bytes_left < 0 {
            true => Err(SqlError::Full(
                "one transaction may change no more than `limits.memory`".to_owned(),
            )),
            false => Ok(()),
        }
    }
}

/// Takes the row id, and the primary key.
fn key(context: &Context<'_>) -> rusqlite::Result<Vec<u8>> {
    let mut cells = (0..context.len()).map(|at| Cell::from(context.get_raw(at)));
    let rowid = match cells.next() {
        Some(Cell::Integer(rowid)) => Some(rowid),
        _ => None,
    };
    encode(&Key::of(rowid, cells)).map_err(|_| rusqlite::Error::InvalidQuery)
}

/// Takes an index's number, and then each part's collation and value. Null clashes with nothing.
fn claim(context: &Context<'_>) -> rusqlite::Result<Option<Vec<u8>>> {
    let cells: Vec<_> = (0..context.len())
        .map(|at| Cell::from(context.get_raw(at)))
        .collect();
    let (number, parts) = cells.split_first().ok_or(rusqlite::Error::InvalidQuery)?;
    let folded = |[collation, value]: &[Cell; 2]| match (collation, value) {
        (_, Cell::Null) => None,
        (Cell::Text(name), Cell::Text(text)) if name == b"NOCASE" => {
            Some(Cell::Text(text.to_ascii_lowercase()))
        }
        (Cell::Text(name), Cell::Text(text)) if name == b"RTRIM" => {
            let spaces = text.iter().rev().take_while(|byte| **byte == b' ').count();
            Some(Cell::Text(text.get(..text.len() - spaces)?.to_vec()))
        }
        _ => Some(value.clone()),
    };
    let parts: Option<Vec<_>> = parts.as_chunks().0.iter().map(folded).collect();
    let claim = parts.map(|parts| encode(&(number, Key::of(None, parts.into_iter()))));
    claim.transpose().map_err(|_| rusqlite::Error::InvalidQuery)
}

/// What these hold depends on when the view was last made, and so on other labels' traffic.
fn is_internal(table: &str) -> bool {
    let table = table.to_ascii_lowercase();
    table.starts_with("sqlite_") || table.starts_with("pragma_") || table == "dbstat"
}

/// So does the way in which FTS5 has laid out its index.
fn is_search_index(table: &str, schema: &Schema) -> bool {
    let table = table.to_ascii_lowercase();
    let owner = table.strip_suffix("_data").or(table.strip_suffix("_idx"));
    owner.is_some_and(|owner| schema.is_search(owner))
}

fn describes_schema(table: &str) -> bool {
    let table = table.to_ascii_lowercase();
    ["sqlite_master", "sqlite_schema"].contains(&&*table)
        || (table.strip_prefix("pragma_")).is_some_and(|pragma| PRAGMAS.contains(&pragma))
}
