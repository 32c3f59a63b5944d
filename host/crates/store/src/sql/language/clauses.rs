//! Keeping a statement to some of the rows of its table.

use super::words::{self, Word, quoted};

const VERBS: [&str; 6] = ["SELECT", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE"];
/// What may follow a table in a SELECT, other than its alias.
const AFTER_TABLE: [&str; 20] = [
    ",",
    "CROSS",
    "EXCEPT",
    "FULL",
    "GROUP",
    "HAVING",
    "INDEXED",
    "INNER",
    "INTERSECT",
    "JOIN",
    "LEFT",
    "LIMIT",
    "NATURAL",
    "NOT",
    "ORDER",
    "RIGHT",
    "UNION",
    "WHERE",
    "WINDOW",
    ";",
];

/// The table that an UPDATE or a DELETE changes, or the first that a SELECT reads.
pub(crate) struct Target<'a> {
    sql: &'a str,
    pub(crate) table: String,
    alias: Option<String>,
    /// The offsets of its name, with any schema.
    name: (usize, usize),
    /// The words that follow, outside parentheses.
    pub(crate) rest: Vec<Word<'a>>,
}

/// The word that says what a statement does, after any WITH.
pub(crate) fn verb<'a>(words: &[Word<'a>]) -> Option<(usize, Word<'a>)> {
    let mut all = words.iter().copied().enumerate();
    all.find(|(_, word)| word.depth == 0 && word.is_any(&VERBS))
}

impl<'a> Target<'a> {
    pub(crate) fn of(sql: &'a str) -> Option<Self> {
        let mut all = words::split(sql);
        all.retain(|word| word.depth == 0);
        let (at, verb) = verb(&all)?;
        let from_name = match all.get(at + 1..)? {
            [or, _, rest @ ..] if verb.is("UPDATE") && or.is("OR") => rest,
            rest if verb.is("UPDATE") => rest,
            [_, rest @ ..] if verb.is("DELETE") => rest,
            rest if verb.is("SELECT") => {
                let is_from = |pair: &[Word<'_>]| matches!(pair, [before, from] if from.is("FROM") && !before.is("DISTINCT"));
                rest.get(rest.windows(2).position(is_from)? + 2..)?
            }
            _ => return None,
        };
        let (name, rest) = match from_name {
            [_, dot, name, rest @ ..] if dot.is(".") => (name, rest),
            rest => rest.split_first()?,
        };
        let alias = match rest {
            [open, ..] if open.is("(") || name.is("(") => return None,
            [word, alias, ..] if word.is("AS") => Some(alias.name()),
            [alias, ..] if verb.is("SELECT") && !alias.is_any(&AFTER_TABLE) => Some(alias.name()),
            _ => None,
        };
        Some(Self {
            sql,
            table: name.name(),
            alias,
            name: (from_name.first()?.start, name.end()),
            rest: rest.to_vec(),
        })
    }

    /// What goes before one of its columns.
    pub(crate) fn prefix(&self) -> String {
        quoted(self.alias.as_ref().unwrap_or(&self.table)) + "."
    }

    /// The statement with `path` as its table, and with only the rows that meet `condition`.
    pub(crate) fn kept_to(&self, path: &str, condition: &str) -> String {
        let text = |start: usize, end: usize| self.sql.get(start..end).unwrap_or_default();
        let find = |keywords: &[&str]| self.rest.iter().find(|word| word.is_any(keywords));
        let last = self.rest.last().map_or(self.name.1, Word::end);
        let end = find(&["RETURNING", "ORDER", "LIMIT", ";"]).map_or(last, |word| word.start);
        let (start, own) = match find(&["WHERE"]) {
            Some(word) => (word.start, text(word.end(), end)),
            None => (end, "1"),
        };
        let alias = match self.alias {
            Some(_) => String::new(),
            None => format!(" AS {} ", quoted(&self.table)),
        };
        format!(
            "{}{path}{alias}{} WHERE {condition} AND ({own}\n) {}",
            text(0, self.name.0),
            text(self.name.1, start),
            text(end, self.sql.len())
        )
    }
}
