//! What a guest's statement asks for, and how it is run.

use super::SqlError;
use super::schema::{Schema, Table};
use super::words::{self, Word, quoted};

pub(super) enum Statement {
    /// It reads or changes rows.
    Rows {
        sql: String,
        /// The table with row ids that it inserts into.
        inserts_into: Option<String>,
    },
    Control(Control),
    /// It asks for what is already so.
    Nothing,
}

pub(super) enum Control {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

impl Statement {
    pub(super) fn of(sql: &str, schema: &Schema) -> Result<Self, SqlError> {
        let mut words = words::split(sql);
        while words.pop_if(|last| last.is(";")).is_some() {}
        if words.iter().any(|word| word.is(";"))
            && !words.first().is_some_and(|first| first.is("CREATE"))
        {
            return Err(SqlError::Sql(
                "several statements in one call are not supported".to_owned(),
            ));
        }
        let upper: Vec<_> = words
            .iter()
            .take(8)
            .map(|word| word.text.to_ascii_uppercase())
            .collect();
        let upper: Vec<_> = upper.iter().map(String::as_str).collect();
        let exists = |at: usize| {
            words.get(at).is_some_and(|word| {
                schema
                    .names
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&word.name()))
            })
        };
        match upper.as_slice() {
            [
                "SELECT" | "VALUES" | "WITH" | "INSERT" | "REPLACE" | "UPDATE" | "DELETE",
                ..,
            ] => {
                let (sql, inserts_into) = with_ids(sql, &words, schema);
                Ok(Self::Rows { sql, inserts_into })
            }
            [] | ["PRAGMA", "FOREIGN_KEYS", "=", "ON" | "1" | "TRUE"] => Ok(Self::Nothing),
            ["CREATE", _, "IF", "NOT", "EXISTS", ..] if exists(5) => Ok(Self::Nothing),
            ["CREATE", "UNIQUE", _, "IF", "NOT", "EXISTS", ..] if exists(6) => Ok(Self::Nothing),
            [verb @ ("CREATE" | "DROP" | "ALTER"), ..] => Err(SqlError::Sql(format!(
                "{verb} is not supported: the schema comes from the database's `migrations`"
            ))),
            [
                verb @ ("PRAGMA" | "ATTACH" | "DETACH" | "VACUUM" | "ANALYZE" | "REINDEX"
                | "EXPLAIN"),
                ..,
            ] => Err(SqlError::Sql(format!("{verb} is not supported"))),
            _ => Self::control(sql)
                .map(Self::Control)
                .ok_or_else(|| SqlError::Sql(format!("near \"{:.40}\": syntax error", sql.trim()))),
        }
    }

    pub(super) fn control(sql: &str) -> Option<Control> {
        let mut words = words::split(sql);
        words.retain(|word| !word.is(";") && !word.is("TRANSACTION"));
        let upper: Vec<_> = words
            .iter()
            .take(5)
            .map(|word| word.text.to_ascii_uppercase())
            .collect();
        let name = || {
            words
                .last()
                .map(Word::name)
                .unwrap_or_default()
                .to_ascii_lowercase()
        };
        Some(
            match upper
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .as_slice()
            {
                ["BEGIN"] | ["BEGIN", "DEFERRED" | "IMMEDIATE" | "EXCLUSIVE"] => Control::Begin,
                ["COMMIT" | "END"] => Control::Commit,
                ["ROLLBACK"] => Control::Rollback,
                ["SAVEPOINT", _] => Control::Savepoint(name()),
                ["RELEASE", _] | ["RELEASE", "SAVEPOINT", _] => Control::Release(name()),
                ["ROLLBACK", "TO", _] | ["ROLLBACK", "TO", "SAVEPOINT", _] => {
                    Control::RollbackTo(name())
                }
                _ => return None,
            },
        )
    }
}

/// A trigger's definition, with its inserts rewritten as a guest's are.
pub(super) fn trigger_with_ids(sql: &str, schema: &Schema) -> String {
    with_ids(sql, &words::split(sql), schema).0
}

/// SQLite would give a new row the next id after the largest that it sees, which another label may
/// use as well. So each INSERT is made to name its rows' ids, from its label's own range.
fn with_ids(sql: &str, words: &[Word<'_>], schema: &Schema) -> (String, Option<String>) {
    let (mut rewritten, mut copied, mut target) = (String::new(), 0, None);
    for statement in words.split(|word| word.is(";")) {
        let after_into = statement
            .iter()
            .position(|word| word.is("INTO") && word.depth == 0)
            .and_then(|at| statement.get(at + 1..));
        let Some(insert) = after_into.and_then(|words| Insert::parse(words, schema)) else {
            continue;
        };
        rewritten += sql.get(copied..insert.start).unwrap_or_default();
        rewritten += &insert.rewritten(sql);
        (copied, target) = (insert.end, Some(insert.table.name.clone()));
    }
    (rewritten + sql.get(copied..).unwrap_or_default(), target)
}

/// The part of an INSERT from its list of columns to the end of its rows.
struct Insert<'a> {
    number: usize,
    table: &'a Table,
    rowid: &'a str,
    columns: Vec<String>,
    /// None for DEFAULT VALUES.
    source: Option<&'a [Word<'a>]>,
    start: usize,
    end: usize,
}

impl<'a> Insert<'a> {
    fn parse(words: &'a [Word<'a>], schema: &'a Schema) -> Option<Self> {
        let (name, rest) = match words {
            [_, dot, name, rest @ ..] if dot.is(".") => (name, rest),
            words => words.split_first()?,
        };
        let rest = match rest {
            [word, _, rest @ ..] if word.is("AS") => rest,
            rest => rest,
        };
        let (number, table) = schema.find(&name.name())?;
        let (columns, source) = match words::list(rest) {
            Some((items, source)) => (
                items
                    .iter()
                    .filter_map(|item| item.first())
                    .map(Word::name)
                    .collect(),
                source,
            ),
            None => (table.columns.clone(), rest),
        };
        let follows_rows = |at: &usize| match source.get(*at..) {
            Some([on, conflict, next, ..]) if on.is("ON") && conflict.is("CONFLICT") => {
                on.depth == 0 && (next.is("(") || next.is("DO"))
            }
            Some([word, ..]) => word.is("RETURNING"),
            _ => true,
        };
        let source = source.get(..(0..).find(follows_rows)?)?;
        let is_default = source.first()?.is("DEFAULT");
        Some(Self {
            number,
            table,
            rowid: table.rowid.as_ref()?,
            columns: if is_default { Vec::new() } else { columns },
            source: (!is_default).then_some(source),
            start: rest.first()?.start,
            end: source.last()?.end(),
        })
    }

    fn rewritten(&self, sql: &str) -> String {
        let is_own = |name: &str| {
            self.table
                .columns
                .iter()
                .any(|column| column.eq_ignore_ascii_case(name))
        };
        let is_rowid = |column: &String| {
            column.eq_ignore_ascii_case(self.rowid)
                || ["rowid", "_rowid_", "oid"]
                    .iter()
                    .any(|alias| column.eq_ignore_ascii_case(alias) && !is_own(alias))
        };
        let (rowid, path) = (quoted(self.rowid), self.table.path());
        let largest = format!(
            "(SELECT max({rowid}) FROM {path} WHERE {rowid} BETWEEN difc_first_id() AND difc_last_id())"
        );
        let id = |given: &str| format!("difc_id({}, {largest}, {given})", self.number);
        let given: Vec<_> = (0..self.columns.len())
            .map(|at| format!("difc_{at}"))
            .collect();
        let pairs = self.columns.iter().zip(&given);
        let mut pairs: Vec<_> = pairs
            .map(|(column, given)| {
                (
                    quoted(column),
                    if is_rowid(column) {
                        id(given)
                    } else {
                        given.clone()
                    },
                )
            })
            .collect();
        if !self.columns.iter().any(is_rowid) {
            pairs.push((rowid.clone(), id("NULL")));
        }
        let (columns, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let (columns, values) = (columns.join(", "), values.join(", "));
        match self.source {
            None => format!(" ({columns}) VALUES ({values}) "),
            Some(source) => format!(
                " ({columns}) WITH difc_source({}) AS ({}) SELECT {values} FROM difc_source WHERE 1 ",
                given.join(", "),
                words::text(sql, source)
            ),
        }
    }
}
