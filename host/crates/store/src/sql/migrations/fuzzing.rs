//! A fuzz target for the reading of a migration's file.

use super::script::Migration;

/// The statements that go forward are parts of the file, in its order, and none overlaps another.
pub fn migrations(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Ok(migration) = Migration::forward("1.sql", text.to_string()) else {
        return false;
    };
    let mut end = 0;
    for (start, statement) in migration.statements() {
        assert!(start >= end, "{}", migration.place(start));
        end = start + statement.len();
        assert_eq!(text.get(start..end), Some(statement));
    }
    migration.only_adds()
}
