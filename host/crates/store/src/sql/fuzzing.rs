//! A fuzz target for the reading and rewriting of a guest's SQL.
#![allow(clippy::unwrap_used, reason = "a fuzz target fails by panicking")]

use std::sync::LazyLock;

use rusqlite::Connection;

use super::language::inserts::with_ids;
use super::language::statement::Statement;
pub use super::migrations::fuzzing::migrations;
use super::schema::Schema;

const TABLE: &str = "CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT UNIQUE, body TEXT)";

/// A statement that SQLite takes is still one once the host has put its ids in.
pub fn statements(input: &[u8]) -> bool {
    static SCHEMA: LazyLock<Schema> =
        LazyLock::new(|| Schema::of_statements(&[TABLE.to_owned()]).unwrap());
    let written = String::from_utf8_lossy(input);
    let Ok(Statement::Rows(sql)) = Statement::of(&written, &SCHEMA) else {
        return false;
    };
    let sql = with_ids(&sql, &SCHEMA);
    let plain = Connection::open_in_memory().unwrap();
    plain.execute_batch(TABLE).unwrap();
    let is_valid = !written.contains('\0') && plain.prepare(&written).is_ok();
    if is_valid && let Err(error) = plain.prepare(&sql) {
        let error = error.to_string();
        assert!(error.contains("no such function: difc_"), "{sql}: {error}");
    }
    is_valid
}
