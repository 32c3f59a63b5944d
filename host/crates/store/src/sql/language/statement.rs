//! What a guest's statement asks for.

use super::words::{self, Word};
use crate::sql::SqlError;
use crate::sql::schema::Schema;

/// They describe the schema, or check the rows that the guest sees.
pub(crate) const PRAGMAS: [&str; 8] = [
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "table_info",
    "table_list",
    "table_xinfo",
];

pub(crate) enum Statement {
    /// It reads or changes rows.
    Rows(String),
    Control(Control),
    /// It asks for what is already so.
    Nothing,
}

pub(crate) enum Control {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

impl Statement {
    /// Several statements are taken together only if none of them does anything.
    pub(crate) fn of(sql: &str, schema: &Schema) -> Result<Self, SqlError> {
        let all = words::statements(sql).into_iter();
        let all: Vec<_> = all.filter_map(|range| sql.get(range)).collect();
        if let [one] = all.as_slice() {
            return Self::of_one(one, schema);
        }
        for one in all {
            if !matches!(Self::of_one(one, schema)?, Self::Nothing) {
                return Err(SqlError::sql(
                    "several statements in one call are not supported",
                ));
            }
        }
        Ok(Self::Nothing)
    }

    /// False only if it surely reads.
    pub(crate) fn may_write(sql: &str) -> bool {
        let mut words = words::tokens(sql, 0).filter(|token| !token.is_comment());
        match words.next() {
            Some(first) if first.is("WITH") => {
                words.any(|word| word.is_any(&["INTO", "UPDATE", "DELETE"]))
            }
            first => {
                !first.is_none_or(|first| first.is_any(&["SELECT", "VALUES", "PRAGMA", "CREATE"]))
            }
        }
    }

    fn of_one(sql: &str, schema: &Schema) -> Result<Self, SqlError> {
        let words = words::split(sql);
        let upper = words
            .iter()
            .take(8)
            .map(|word| word.text.to_ascii_uppercase());
        let upper: Vec<_> = upper.collect();
        let upper: Vec<_> = upper.iter().map(String::as_str).collect();
        let exists = |at: usize| match words.get(at..).unwrap_or_default() {
            [main, dot, name, ..] if dot.is(".") => {
                main.name().eq_ignore_ascii_case("main") && schema.object(&name.name()).is_some()
            }
            name => (name.first()).is_some_and(|name| schema.object(&name.name()).is_some()),
        };
        match upper.as_slice() {
            [
                "SELECT" | "VALUES" | "WITH" | "INSERT" | "REPLACE" | "UPDATE" | "DELETE",
                ..,
            ] => Ok(Self::Rows(sql.to_owned())),
            ["PRAGMA", ..] => Self::pragma(sql, &words),
            ["CREATE", _, "IF", "NOT", "EXISTS", ..] if exists(5) => Ok(Self::Nothing),
            ["CREATE", "UNIQUE" | "VIRTUAL", _, "IF", "NOT", "EXISTS", ..] if exists(6) => {
                Ok(Self::Nothing)
            }
            [verb @ ("CREATE" | "DROP" | "ALTER"), ..] => Err(SqlError::Sql(format!(
                "{verb} is not supported: the schema comes from the database's `migrations`"
            ))),
            [
                verb @ ("ATTACH" | "DETACH" | "VACUUM" | "ANALYZE" | "REINDEX" | "EXPLAIN"),
                ..,
            ] => Err(SqlError::Sql(format!("{verb} is not supported"))),
            _ => Self::control(sql)
                .map(Self::Control)
                .ok_or_else(|| SqlError::Sql(format!("near \"{:.40}\": syntax error", sql.trim()))),
        }
    }

    fn pragma(sql: &str, words: &[Word<'_>]) -> Result<Self, SqlError> {
        let (name, value) = match words {
            [_, _, dot, name, value @ ..] if dot.is(".") => (name.name(), value),
            [_, name, value @ ..] => (name.name(), value),
            _ => (String::new(), words),
        };
        let is_on = |word: &Word<'_>| {
            ["1", "on", "true", "yes"].contains(&&*word.name().to_ascii_lowercase())
        };
        let rows = |sql: &str| Ok(Self::Rows(sql.to_owned()));
        match (&*name.to_ascii_lowercase(), value) {
            ("foreign_keys", []) => rows("SELECT 1 AS foreign_keys"),
            ("foreign_keys", [_, value, ..]) if is_on(value) => Ok(Self::Nothing),
            ("database_list", []) => rows("SELECT 0 AS seq, 'main' AS name, '' AS file"),
            ("table_list", []) => rows("SELECT * FROM pragma_table_list"),
            (name, _) if PRAGMAS.contains(&name) => rows(sql),
            (name, _) => Err(SqlError::Sql(format!("PRAGMA {name:.40} is not supported"))),
        }
    }

    pub(crate) fn control(sql: &str) -> Option<Control> {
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
