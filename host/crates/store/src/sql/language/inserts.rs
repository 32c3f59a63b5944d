//! Giving new rows their ids.
//!
//! SQLite would give a new row the next id after the largest that it sees, which another label may
//! use as well. So each INSERT is made to name its rows' ids, from its label's own range.

use super::words::{self, Word, quoted};
use crate::sql::schema::{Schema, Table};

/// An INSERT, from its table to the end of its rows.
pub(crate) struct Insert<'a> {
    pub(crate) table: String,
    /// None if it lists none.
    pub(crate) columns: Option<Vec<String>>,
    /// None for DEFAULT VALUES.
    pub(crate) source: Option<&'a [Word<'a>]>,
    /// The offsets of its list of columns, and of the end of its rows.
    pub(crate) start: usize,
    pub(crate) end: usize,
}

/// `sql` is a statement, or a trigger's definition.
pub(crate) fn with_ids(sql: &str, schema: &Schema) -> String {
    let (mut rewritten, mut copied) = (String::new(), 0);
    for statement in words::split(sql).split(|word| word.is(";")) {
        let Some(insert) = Insert::of(statement) else {
            continue;
        };
        let table = schema.find(&insert.table);
        if let Some(own) = table.and_then(|table| insert.with_ids(sql, table)) {
            rewritten += sql.get(copied..insert.start).unwrap_or_default();
            rewritten += &own;
            copied = insert.end;
        }
    }
    rewritten + sql.get(copied..).unwrap_or_default()
}

impl<'a> Insert<'a> {
    pub(crate) fn of(statement: &'a [Word<'a>]) -> Option<Self> {
        let into = (statement.iter()).position(|word| word.is("INTO") && word.depth == 0)?;
        let (name, rest) = match statement.get(into + 1..)? {
            [_, dot, name, rest @ ..] if dot.is(".") => (name, rest),
            words => words.split_first()?,
        };
        let rest = match rest {
            [word, _, rest @ ..] if word.is("AS") => rest,
            rest => rest,
        };
        let (columns, source) = match words::list(rest) {
            Some((items, source)) => {
                let names = items.iter().filter_map(|item| item.first());
                (Some(names.map(Word::name).collect()), source)
            }
            None => (None, rest),
        };
        let follows_rows = |at: &usize| match source.get(*at..) {
            Some([on, conflict, next, ..]) if on.is("ON") && conflict.is("CONFLICT") => {
                on.depth == 0 && (next.is("(") || next.is("DO"))
            }
            Some([word, ..]) => word.is("RETURNING"),
            _ => true,
        };
        let source = source.get(..(0..).find(follows_rows)?)?;
        Some(Self {
            table: name.name(),
            columns,
            source: (!source.first()?.is("DEFAULT")).then_some(source),
            start: rest.first()?.start,
            end: source.last()?.end(),
        })
    }

    fn with_ids(&self, sql: &str, table: &Table) -> Option<String> {
        let (rowid, path) = (quoted(table.rowid.as_ref()?), table.path());
        let columns = match self.source {
            Some(_) => self.columns.as_deref().unwrap_or(&table.columns),
            None => &[],
        };
        // That is how FTS5 is given a command, such as `optimize`.
        if table.is_search && (columns.iter()).any(|name| name.eq_ignore_ascii_case(&table.name)) {
            return None;
        }
        let in_range =
            format!("FROM {path} WHERE {rowid} BETWEEN difc_first_id() AND difc_last_id()");
        let largest = format!("(SELECT {rowid} {in_range} ORDER BY 1 DESC LIMIT 1)");
        let id = |given: &str| format!("difc_id({}, {largest}, {given})", table.number);
        let given: Vec<_> = (0..columns.len()).map(|at| format!("difc_{at}")).collect();
        let value = |(column, given): (&String, &String)| match table.is_rowid(column) {
            true => (quoted(column), id(given)),
            false => (quoted(column), given.clone()),
        };
        let mut pairs: Vec<_> = columns.iter().zip(&given).map(value).collect();
        if !columns.iter().any(|column| table.is_rowid(column)) {
            pairs.push((rowid.clone(), id("NULL")));
        }
        let (columns, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let (columns, values) = (columns.join(", "), values.join(", "));
        Some(match self.source {
            // SQLite would compute VALUES once for the triggers, and again for the row.
            None => format!(" ({columns}) SELECT {values} WHERE 1 "),
            Some(source) => format!(
                " ({columns}) WITH difc_source({}) AS ({}) SELECT {values} FROM difc_source WHERE 1 ",
                given.join(", "),
                words::text(sql, source)
            ),
        })
    }
}
