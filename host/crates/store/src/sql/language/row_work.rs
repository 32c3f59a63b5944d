//! SQLite checks the time only between rows. One row's work is at most the statement's length times
//! the size of its values, so a long statement may use only small ones.

use rusqlite::{Connection, Result};

use super::guard::{MAX_PATTERN_BYTES, MAX_VALUE_BYTES};
use super::words::Word;
use crate::sql::SqlError;

const MAX_STEPS_TIMES_BYTES: i64 = 1 << 34;
/// Such a program has too few steps to meet that, unless some take a pattern.
pub(crate) const SHORT_PROGRAM_BYTES: i32 = 32 << 10;

pub(crate) fn takes_pattern(function: &str) -> bool {
    ["like", "glob"].contains(&function)
}

/// `program_bytes` only saves the count: it varies with the view's past, which no guest may learn.
pub(crate) fn largest_value(
    database: &Connection,
    sql: &str,
    program_bytes: i32,
    has_pattern: bool,
) -> Result<i32> {
    if program_bytes <= SHORT_PROGRAM_BYTES && !has_pattern {
        return Ok(MAX_VALUE_BYTES);
    }
    let mut program = database.prepare(&format!("EXPLAIN {sql}"))?;
    let (mut listing, mut steps) = (program.raw_query(), 1);
    while let Some(step) = listing.next()? {
        let operand = step.get_ref("p4")?.as_str().unwrap_or_default();
        let is_pattern = matches!(step.get_ref("opcode")?.as_str()?, "Function" | "PureFunc")
            && operand.split('(').next().is_some_and(takes_pattern);
        steps += i64::from(if is_pattern { MAX_PATTERN_BYTES } else { 1 });
    }
    Ok(largest_value_in(steps))
}

/// For a statement whose steps SQLite does not list. Each word counts as one.
pub(crate) fn largest_value_by_words<'a>(words: impl Iterator<Item = Word<'a>>) -> i32 {
    let steps = words.map(
        |word| match takes_pattern(&word.name().to_ascii_lowercase()) {
            true => i64::from(MAX_PATTERN_BYTES),
            false => 1,
        },
    );
    largest_value_in(1 + steps.sum::<i64>())
}

fn largest_value_in(steps: i64) -> i32 {
    (MAX_STEPS_TIMES_BYTES / steps).min(MAX_VALUE_BYTES.into()) as i32
}

/// Names the limit, if it is not the usual one.
pub(crate) fn explain(error: SqlError, largest_value: i32) -> SqlError {
    match error {
        SqlError::Sql(text)
            if largest_value < MAX_VALUE_BYTES && text == "string or blob too big" =>
        {
            SqlError::Sql(format!(
                "{text}: a statement this long may use values of up to {largest_value} bytes"
            ))
        }
        error => error,
    }
}
