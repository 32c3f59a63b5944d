//! One change to a policy, as a value that can be worded and applied.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use difc_policy::{Location, Policy, WrittenPolicy};

/// Sets one key of one table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edit {
    pub(super) original: Original,
    pub(super) table: Location,
    /// The words that send a reader to the table.
    directions: String,
    /// `key = value`. The trial applies the same text that the reader is shown.
    line: String,
}

/// The policy that an edit is for. A reload may replace that before the edit is tried.
#[derive(Clone, Debug)]
pub(super) struct Original(Arc<WrittenPolicy>);

impl Edit {
    pub(crate) fn of_table(policy: &Policy, table: &Location, line: &str) -> Self {
        Self {
            original: Original(policy.written.clone()),
            table: table.clone(),
            directions: format!("in {} set", locate(policy, table)),
            line: line.to_owned(),
        }
    }

    /// For a table that the policy lacks.
    pub(crate) fn of_new_table(policy: &Policy, header: &str, line: &str) -> Self {
        Self {
            directions: format!("add {header} with"),
            ..Self::of_table(policy, &Location::titled(header), line)
        }
    }

    /// As in `in [a] set b = 1 and c = 2, and add [d] with e = 3`.
    pub(super) fn describe(edits: &[Self]) -> String {
        let of_table = |edits: &[Self]| {
            let lines: Vec<_> = edits.iter().map(|edit| edit.line.as_str()).collect();
            let directions = &edits.first()?.directions;
            Some(format!("{directions} {}", lines.join(" and ")))
        };
        let tables = edits.chunk_by(|a, b| a.table == b.table);
        let tables: Vec<_> = tables.filter_map(of_table).collect();
        tables.join(", and ")
    }
}

impl Original {
    /// Checks a copy with `edits` made. The error is the message that `check` would print.
    pub(super) fn edited(&self, edits: &[Edit]) -> Result<Policy, String> {
        (self.0).edited(edits.iter().map(|edit| (&edit.table, edit.line.as_str())))
    }
}

impl PartialEq for Original {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Original {}

impl Hash for Original {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

/// A table's header, with its file and line if it has them.
pub(crate) fn locate(policy: &Policy, table: &Location) -> String {
    match policy.line_of(table) {
        Some(number) => format!("{table} ({}:{number})", policy.name()),
        None => table.to_string(),
    }
}
