//! SQLite's functions whose time is the product of two lengths. A call cannot be interrupted, so
//! each is replaced by one that first checks the lengths, and then asks SQLite's own.

use rusqlite::functions::{Context, FunctionFlags, SubType};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result, params_from_iter};

use super::guard::Guard;
use crate::sql::cell::Cell;

/// At most about a second's work.
const MAX_PRODUCT: usize = 1 << 31;
/// How SQLite marks text that is JSON.
const JSON: SubType = Some(b'J' as _);

const FUNCTIONS: [(&str, &str, SubType); 8] = [
    ("instr", "SELECT instr(?, ?)", None),
    ("replace", "SELECT replace(?, ?, ?)", None),
    ("trim", "SELECT trim(?, ?)", None),
    ("ltrim", "SELECT ltrim(?, ?)", None),
    ("rtrim", "SELECT rtrim(?, ?)", None),
    ("unhex", "SELECT unhex(?, ?)", None),
    ("json_patch", "SELECT json_patch(?, ?)", JSON),
    ("jsonb_patch", "SELECT jsonb_patch(?, ?)", JSON),
];

thread_local! {
    static PLAIN: Option<Connection> = open_plain().ok();
}

pub(crate) fn replace(database: &Connection, guard: &Guard) -> Result<()> {
    for (name, sql, subtype) in FUNCTIONS {
        let mut flags = FunctionFlags::SQLITE_UTF8
            | FunctionFlags::SQLITE_DETERMINISTIC
            | FunctionFlags::SQLITE_INNOCUOUS;
        flags.set(FunctionFlags::SQLITE_RESULT_SUBTYPE, subtype.is_some());
        let guard = guard.clone();
        database.create_scalar_function(
            name,
            sql.matches('?').count() as i32,
            flags,
            move |context| {
                guard.require_time()?;
                Ok((call(name, sql, context)?, subtype))
            },
        )?;
    }
    Ok(())
}

fn call(name: &str, sql: &str, context: &Context<'_>) -> Result<Cell> {
    let length = |at| match context.get_raw(at) {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.len(),
        _ => 1,
    };
    if length(0).saturating_mul(length(1)) > MAX_PRODUCT {
        let refusal = format!(
            "the lengths of the first two arguments of {name}() may have a product of at most {MAX_PRODUCT}"
        );
        return Err(Error::UserFunctionError(refusal.into()));
    }
    let arguments = (0..context.len()).map(|at| context.get_raw(at));
    PLAIN.with(|plain| {
        let mut statement = plain
            .as_ref()
            .ok_or(Error::InvalidQuery)?
            .prepare_cached(sql)?;
        statement.query_row(params_from_iter(arguments), |row| {
            row.get_ref(0).map(Cell::from)
        })
    })
}

/// Opens it now, so that no statement pays for that.
pub(crate) fn prepare_thread() {
    PLAIN.with(|_| ());
}

fn open_plain() -> Result<Connection> {
    let plain = Connection::open_in_memory()?;
    plain.set_limit(
        rusqlite::limits::Limit::SQLITE_LIMIT_LENGTH,
        super::guard::MAX_VALUE_BYTES,
    )?;
    Ok(plain)
}
