//! What a view's SQLite may do for a guest, and the functions that the host gives it.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::hooks::{Action, AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

use super::cell::{Cell, Key, encode};
use super::schema::NOTES;
use super::{Counts, SqlError};

pub(super) const MAX_STATEMENT_BYTES: usize = 256 << 10;
pub(super) const MAX_VALUE_BYTES: i32 = 8 << 20;
pub(super) const MAX_PATTERN_BYTES: i32 = 256;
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

pub(super) const REFUSED_FUNCTIONS: [&str; 4] = [
    "load_extension",
    "fts3_tokenizer",
    "sqlite_log",
    "sqlite_offset",
];

type Function = fn(&mut State, &Context<'_>) -> Result<Cell, SqlError>;

#[derive(Clone)]
pub(super) struct Guard(Arc<Mutex<State>>);

pub(super) struct State {
    /// Set while a guest's SQL is prepared or run.
    pub(super) deadline: Option<Instant>,
    /// Why the last statement was refused.
    pub(super) refusal: Option<SqlError>,
    /// Whether all that was prepared since this was set can be interrupted promptly.
    pub(super) is_brisk: bool,
    /// Whether anything that was prepared since this was cleared has `LIKE` or `GLOB`.
    pub(super) has_pattern: bool,
    pub(super) bytes_left: i64,
    pub(super) ids: RangeInclusive<i64>,
    /// For each table, the last id that this label has used.
    pub(super) last_ids: Vec<i64>,
    pub(super) counts: Counts,
    /// Taken when a row is inserted into it.
    pub(super) awaited_table: Option<String>,
}

impl Guard {
    pub(super) fn install(
        database: &mut Connection,
        ids: RangeInclusive<i64>,
    ) -> rusqlite::Result<Self> {
        let guard = Self(Arc::new(Mutex::new(State {
            deadline: None,
            refusal: None,
            is_brisk: false,
            has_pattern: false,
            bytes_left: 0,
            ids,
            last_ids: Vec::new(),
            counts: Counts::default(),
            awaited_table: None,
        })));
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        database.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        database.set_limit(Limit::SQLITE_LIMIT_VDBE_OP, 500_000)?;
        guard.define_helpers(database)?;
        super::costly::replace(database, &guard)?;
        let [timer, judge, watcher] = [(); 3].map(|()| guard.clone());
        let is_late = move || timer.state().is_late();
        database.progress_handler(STEPS_BETWEEN_CHECKS, Some(is_late))?;
        database.authorizer(Some(move |context: AuthContext<'_>| {
            judge.state().authorize(&context)
        }))?;
        database.update_hook(Some(move |action, _: &str, table: &str, _| {
            watcher
                .state()
                .awaited_table
                .take_if(|awaited| action == Action::SQLITE_INSERT && awaited == table);
        }))?;
        Ok(guard)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// For a function that one row may call many times.
    pub(super) fn require_time(&self) -> rusqlite::Result<()> {
        let mut state = self.state();
        if state.is_late() {
            state.refusal = Some(SqlError::Late);
            return Err(rusqlite::Error::InvalidQuery);
        }
        Ok(())
    }

    /// Guests share a view, so each has its own counts in place of SQLite's.
    pub(super) fn replace_counts(&self, database: &Connection) -> rusqlite::Result<()> {
        self.define(
            database,
            &[
                ("last_insert_rowid", 0, |state, _| {
                    Ok(Cell::Integer(state.counts.last_rowid))
                }),
                ("changes", 0, |state, _| {
                    Ok(Cell::Integer(state.counts.changes as i64))
                }),
                ("total_changes", 0, |state, _| {
                    Ok(Cell::Integer(state.counts.total_changes as i64))
                }),
            ],
        )
    }

    fn define_helpers(&self, database: &Connection) -> rusqlite::Result<()> {
        self.define(
            database,
            &[
                ("difc_first_id", 0, |state, _| {
                    Ok(Cell::Integer(*state.ids.start()))
                }),
                ("difc_last_id", 0, |state, _| {
                    Ok(Cell::Integer(*state.ids.end()))
                }),
                ("difc_id", 3, State::id),
                ("difc_spend", 1, State::spend),
                ("difc_key", -1, key),
            ],
        )
    }

    fn define(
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
    fn is_late(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() > deadline)
    }

    fn authorize(&mut self, context: &AuthContext<'_>) -> Authorization {
        let is_hosts = context
            .accessor
            .is_some_and(|trigger| trigger.starts_with("difc "));
        let refused = match context.action {
            _ if self.deadline.is_none() => None,
            AuthAction::Select | AuthAction::Recursive => None,
            AuthAction::Insert { table_name: NOTES } if is_hosts => None,
            AuthAction::Read { table_name, .. } => {
                let is_schema =
                    ["sqlite_master", "sqlite_schema"].contains(&&*table_name.to_ascii_lowercase());
                Some(table_name).filter(|name| is_internal(name) && !is_schema)
            }
            AuthAction::Insert { table_name }
            | AuthAction::Update { table_name, .. }
            | AuthAction::Delete { table_name } => {
                Some(table_name).filter(|name| is_internal(name))
            }
            AuthAction::Function { function_name } => {
                self.is_brisk &= BRISK_FUNCTIONS.contains(&function_name);
                self.has_pattern |= super::row_work::takes_pattern(function_name);
                Some(function_name).filter(|name| REFUSED_FUNCTIONS.contains(name))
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
        self.bytes_left = self
            .bytes_left
            .saturating_sub(bytes.saturating_add(VALUE_OVERHEAD));
        match self.bytes_left < 0 && self.deadline.is_some() {
            true => Err(SqlError::Full(
                "one transaction may change no more than `limits.memory`".to_owned(),
            )),
            false => Ok(Cell::Null),
        }
    }
}

/// Takes the row id, and the primary key.
fn key(_: &mut State, context: &Context<'_>) -> Result<Cell, SqlError> {
    let mut cells = (0..context.len()).map(|at| Cell::from(context.get_raw(at)));
    let rowid = match cells.next() {
        Some(Cell::Integer(rowid)) => Some(rowid),
        _ => None,
    };
    encode(&Key::of(rowid, cells)).map(Cell::Blob)
}

/// What these hold depends on when the view was last made, and so on other labels' traffic.
fn is_internal(table: &str) -> bool {
    let table = table.to_ascii_lowercase();
    table.starts_with("sqlite_")
        || table.starts_with("pragma_")
        || ["dbstat", NOTES].contains(&table.as_str())
}

/// Whether a commit would break a deferred foreign key.
#[allow(unsafe_code, reason = "rusqlite does not wrap this call")]
pub(super) fn has_broken_keys(database: &Connection) -> bool {
    use rusqlite::ffi::{SQLITE_DBSTATUS_DEFERRED_FKS, SQLITE_OK, sqlite3_db_status};
    let (mut count, mut highest) = (0, 0);
    // SAFETY: the handle is open for as long as the borrow, and both pointers are to live integers.
    let status = unsafe {
        sqlite3_db_status(
            database.handle(),
            SQLITE_DBSTATUS_DEFERRED_FKS,
            &raw mut count,
            &raw mut highest,
            0,
        )
    };
    status != SQLITE_OK || count != 0
}
