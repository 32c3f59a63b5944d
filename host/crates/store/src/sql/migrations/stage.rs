//! What a migration's statement means for the rows that guests have written.

use std::collections::BTreeSet;

use super::sandbox::{Sandbox, Uses};
use super::script::only_adds;
use crate::sql::SqlError;
use crate::sql::language::clauses::{self, Target};
use crate::sql::language::inserts::Insert;
use crate::sql::language::words::{self, Word, quoted};

/// A migration's number, and an offset in its file.
pub(super) type Place = (usize, usize);

/// Statements that each label goes through together.
pub(super) struct Stage {
    pub(super) step: Step,
    pub(super) statements: Vec<(Place, String)>,
    pub(super) uses: Uses,
    /// The part of the schema that it uses, before and after.
    pub(super) schemas: [Vec<String>; 2],
    pub(super) has_recursive_triggers: bool,
    pub(super) last_rowid: i64,
}

pub(super) enum Step {
    Rename {
        from: String,
        to: String,
    },
    Drop(String),
    /// The table, and the column's place among those that are stored.
    DropColumn(String, usize),
    /// A change of the schema that keeps every row as it is, but may fail on one.
    Check,
    /// Inserts that read no guest's row. Their rows are seeds, which matter to a label only if they
    /// clash with its own.
    Seed,
    /// An UPDATE or a DELETE. A local one looks at nothing but the row that it changes.
    Change {
        is_local: bool,
        moves_keys: bool,
        reaches_children: bool,
    },
    /// A SELECT, and what is done with its rows.
    Copy(Copy),
}

pub(super) struct Copy {
    pub(super) source: String,
    /// None for a SELECT alone.
    pub(super) into: Option<Destination>,
    /// If each of its rows comes from one row of its first table, the names that follow that table,
    /// in lower case.
    pub(super) joined: Option<BTreeSet<String>>,
}

pub(super) struct Destination {
    pub(super) table: String,
    pub(super) columns: Option<Vec<String>>,
    /// The INSERT's text before its columns, and after its rows.
    pub(super) around: [String; 2],
}

impl Step {
    /// None if it concerns no table in `occupied`, which are those where a guest's row may be.
    pub(super) fn of(
        sandbox: &Sandbox,
        sql: &str,
        uses: &Uses,
        occupied: &BTreeSet<String>,
    ) -> Result<Option<Self>, SqlError> {
        let reads = !uses.reads.is_disjoint(occupied);
        let defined = (uses.defines.as_ref()).filter(|table| occupied.contains(*table));
        if !reads && defined.is_none() {
            return Ok((!uses.writes.is_disjoint(occupied))
                .then(|| Self::unread(sql))
                .flatten());
        }
        let all = words::split(sql);
        let rest = |word: &Word<'_>| sql.get(word.start..).unwrap_or_default();
        Ok(match (all.as_slice(), defined, &uses.defines) {
            ([verb, ..], Some(table), _) if verb.is("ALTER") => {
                Self::alter(sandbox, sql, &all, table)?
            }
            ([verb, ..], Some(table), _) if verb.is("DROP") => Some(Self::Drop(table.clone())),
            ([verb, kind, ..], Some(_), _)
                if verb.is("CREATE") && kind.is_any(&["UNIQUE", "INDEX"]) =>
            {
                (!only_adds(sql)).then_some(Self::Check)
            }
            ([verb, kind, ..], None, Some(table)) if verb.is("CREATE") && kind.is("TABLE") => {
                let mut from_select = all
                    .iter()
                    .skip_while(|word| word.depth > 0 || !word.is("AS"));
                let into = Destination {
                    table: table.clone(),
                    columns: None,
                    around: [format!("INSERT INTO {}", quoted(table)), String::new()],
                };
                (from_select.nth(1)).map(|first| Self::copy("", rest(first), Some(into)))
            }
            ([first, ..], ..)
                if first.is_any(&[
                    "WITH", "SELECT", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE",
                ]) =>
            {
                Self::of_rows(sandbox, sql, &all, uses, occupied)?
            }
            _ => None,
        })
    }

    pub(super) fn changes_schema(&self) -> bool {
        matches!(
            self,
            Self::Rename { .. } | Self::Drop(_) | Self::DropColumn(..)
        )
    }

    /// For a statement that writes a guest's table and reads none. It may be very long.
    fn unread(sql: &str) -> Option<Self> {
        let mut all = words::tokens(sql, 0).filter(|word| word.depth == 0 && !word.is_comment());
        let verb =
            all.find(|word| word.is_any(&["INTO", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER"]))?;
        match verb.is("INTO") {
            true => Some(Self::Seed),
            false => verb.is_any(&["UPDATE", "DELETE"]).then_some(Self::Change {
                is_local: false,
                moves_keys: false,
                reaches_children: false,
            }),
        }
    }

    fn of_rows(
        sandbox: &Sandbox,
        sql: &str,
        all: &[Word<'_>],
        uses: &Uses,
        occupied: &BTreeSet<String>,
    ) -> Result<Option<Self>, SqlError> {
        let Some((_, verb)) = clauses::verb(all) else {
            return Ok(None);
        };
        let text = |start: usize, end: usize| sql.get(start..end).unwrap_or_default();
        let with = text(0, verb.start);
        if verb.is_any(&["SELECT", "VALUES"]) {
            return Ok(Some(Self::copy(with, text(verb.start, sql.len()), None)));
        } else if verb.is_any(&["UPDATE", "DELETE"]) {
            return Ok(Self::unread(sql));
        }
        let Some((insert, source)) =
            Insert::of(all).and_then(|own| own.source.map(|source| (own, source)))
        else {
            return Ok(Some(Self::Seed));
        };
        let into = Destination {
            around: [text(0, insert.start), text(insert.end, sql.len())].map(str::to_owned),
            table: insert.table,
            columns: insert.columns,
        };
        let copy = Self::copy(with, words::text(sql, source), Some(into));
        Ok(match &copy {
            Self::Copy(own) if !sandbox.uses_of(&own.source)?.reads.is_disjoint(occupied) => {
                Some(copy)
            }
            _ => (!uses.writes.is_disjoint(occupied)).then_some(Self::Seed),
        })
    }

    fn copy(with: &str, select: &str, into: Option<Destination>) -> Self {
        let all = words::split(select);
        let mixes_rows = |word: &Word<'_>| {
            let outermost = [
                "WITH",
                "DISTINCT",
                "GROUP",
                "HAVING",
                "LIMIT",
                "UNION",
                "EXCEPT",
                "INTERSECT",
                "RIGHT",
                "FULL",
            ];
            word.is("OVER") || (word.depth == 0 && word.is_any(&outermost))
        };
        let first =
            Target::of(select).filter(|_| with.trim().is_empty() && !all.iter().any(mixes_rows));
        let joined = first.map(|first| {
            let start = first.rest.first().map_or(usize::MAX, |word| word.start);
            let later = all.iter().zip(all.iter().skip(1).map(Some).chain([None]));
            let later = later.filter(|(word, next)| {
                word.start >= start && !next.is_some_and(|next| next.is("."))
            });
            later
                .map(|(word, _)| word.name().to_ascii_lowercase())
                .collect()
        });
        let source = match with.trim().is_empty() {
            true => select.to_owned(),
            false => format!("{with} SELECT * FROM ({select})"),
        };
        Self::Copy(Copy {
            source,
            into,
            joined,
        })
    }

    fn alter(
        sandbox: &Sandbox,
        sql: &str,
        all: &[Word<'_>],
        table: &str,
    ) -> Result<Option<Self>, SqlError> {
        let action = match all {
            [_, _, _, dot, _, action @ ..] if dot.is(".") => action,
            [_, _, _, action @ ..] => action,
            _ => all,
        };
        Ok(match action {
            [rename, to, name] if rename.is("RENAME") && to.is("TO") => Some(Self::Rename {
                from: table.to_owned(),
                to: name.name(),
            }),
            [rename, ..] if rename.is("RENAME") => None,
            [drop, constraint, _] if drop.is("DROP") && constraint.is("CONSTRAINT") => None,
            [drop, .., column] if drop.is("DROP") => {
                let mut select = sandbox
                    .database
                    .prepare("SELECT name FROM pragma_table_info(?)")?;
                let stored = select.query_map([table], |row| row.get::<_, String>(0))?;
                let stored: Vec<_> = stored.collect::<Result<_, _>>()?;
                let place = stored
                    .iter()
                    .position(|name| name.eq_ignore_ascii_case(&column.name()));
                place.map(|place| Self::DropColumn(table.to_owned(), place))
            }
            _ => (!only_adds(sql)).then_some(Self::Check),
        })
    }
}

impl Stage {
    /// Takes in the next statement, if running the two together at each label is the same.
    pub(super) fn absorb(
        &mut self,
        step: Option<&Step>,
        uses: &Uses,
        statement: (Place, &str),
    ) -> bool {
        let is_plain = |step: &Step| {
            matches!(
                step,
                Step::Change {
                    is_local: true,
                    moves_keys: false,
                    ..
                }
            )
        };
        let fits = match (&self.step, step) {
            (Step::Seed, Some(Step::Seed)) => true,
            // It may use the id of a seed before it, which differs if that has to be made again.
            (Step::Seed, None) => matches!(Step::unread(statement.1), Some(Step::Seed)),
            (own, Some(step)) => is_plain(own) && is_plain(step) && self.uses.writes == uses.writes,
            _ => false,
        };
        if fits && self.uses.follows_keys == uses.follows_keys {
            self.uses.reads.extend(uses.reads.iter().cloned());
            self.uses.writes.extend(uses.writes.iter().cloned());
            self.statements.push((statement.0, statement.1.to_owned()));
            return true;
        }
        false
    }

    pub(super) fn tables(&self) -> BTreeSet<&String> {
        let uses = &self.uses;
        uses.reads
            .iter()
            .chain(&uses.writes)
            .chain(&uses.defines)
            .collect()
    }
}
