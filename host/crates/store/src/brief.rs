//! A read on the caller's own thread, which gives up as soon as it proves not to be small.
//! Handing a read to a worker takes several times as long as a small one does.

use std::cell::Cell;

use rusqlite::Connection;
use rusqlite::limits::Limit;
use rusqlite::types::Value;

use crate::transaction::{Parameter, Transaction, run_on_sqlite};
use crate::{Result, StoreError};

/// Each statement is a step, and so is each row.
const MAX_STEPS: usize = 128;
/// SQLite knows a value's size before it reads the value.
const MAX_VALUE_BYTES: i32 = 16 << 10;

struct Brief<'a> {
    connection: &'a Connection,
    steps_left: Cell<usize>,
}

/// None if `query` failed, for its size or for any other reason.
pub(crate) fn read<T>(
    connection: &Connection,
    query: impl FnOnce(&dyn Transaction) -> Result<T>,
) -> Result<Option<T>> {
    let usual = connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    let steps_left = Cell::new(MAX_STEPS);
    let found = query(&Brief {
        connection,
        steps_left,
    });
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual)?;
    Ok(found.ok())
}

impl Brief<'_> {
    fn step(&self) -> Result<()> {
        let left = self.steps_left.get().checked_sub(1);
        let left = left.ok_or_else(|| StoreError::unavailable("the read is not small"))?;
        self.steps_left.set(left);
        Ok(())
    }
}

impl Transaction for Brief<'_> {
    fn run(&self, sql: &'static str, parameters: &[&dyn Parameter]) -> Result<Vec<Vec<Value>>> {
        self.step()?;
        run_on_sqlite(self.connection, sql, parameters, || self.step())
    }

    fn next_sequence(&self) -> Result<i64> {
        self.connection.next_sequence()
    }

    fn is_sqlite(&self) -> bool {
        true
    }
}
