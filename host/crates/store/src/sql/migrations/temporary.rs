//! A migration's temporary tables, views and triggers. They may hold rows of every label, so the
//! host makes them ordinary ones, and drops them at the end.

use std::borrow::Cow;

use rusqlite::Connection;

use crate::sql::SqlError;
use crate::sql::language::words::{self, Word, quoted};

#[derive(Default)]
pub(super) struct Temporaries(Vec<Temporary>);

struct Temporary {
    kind: String,
    written: String,
    /// It differs if the schema already has that name.
    name: String,
}

impl Temporaries {
    pub(super) fn rewrite<'a>(
        &mut self,
        database: &Connection,
        sql: &'a str,
    ) -> Result<Cow<'a, str>, SqlError> {
        let mut tokens = words::tokens(sql, 0).filter(|token| !token.is_comment());
        let creates = tokens.next().is_some_and(|verb| verb.is("CREATE"));
        if self.0.is_empty() && !creates {
            return Ok(sql.into());
        }
        let mut existing = Vec::new();
        for own in self.0.drain(..) {
            existing.extend(exists(database, &own.name)?.then_some(own));
        }
        self.0 = existing;
        let (all, mut edits) = (words::split(sql), Vec::new());
        if creates {
            edits.extend(
                self.note_created(database, &all)?
                    .map(|word| (word, String::new())),
            );
        }
        for (at, word) in all.iter().enumerate() {
            let is_it = |own: &&Temporary| {
                !word.text.starts_with('\'') && own.written.eq_ignore_ascii_case(&word.name())
            };
            let Some(own) = self.0.iter().find(is_it) else {
                continue;
            };
            let schema = match all.get(at.saturating_sub(2)..at) {
                Some([schema, dot]) if dot.is(".") => Some(*schema),
                _ => None,
            };
            let is_temp = |schema: &Word<'_>| schema.name().eq_ignore_ascii_case("temp");
            edits.extend(
                schema
                    .filter(is_temp)
                    .map(|schema| (schema, "main".to_owned())),
            );
            if own.name != own.written && schema.as_ref().is_none_or(is_temp) {
                edits.push((*word, quoted(&own.name)));
            }
        }
        let (mut rewritten, mut copied) = (String::new(), 0);
        for (word, text) in edits {
            rewritten += sql.get(copied..word.start).unwrap_or_default();
            rewritten += &text;
            copied = word.end();
        }
        Ok((rewritten + sql.get(copied..).unwrap_or_default()).into())
    }

    pub(super) fn drop_statements(self) -> impl Iterator<Item = String> {
        let all = self.0.into_iter().rev();
        all.map(|own| format!("DROP {} IF EXISTS {}", own.kind, quoted(&own.name)))
    }

    /// Returns the word TEMP, if the statement has it.
    fn note_created<'a>(
        &mut self,
        database: &Connection,
        all: &[Word<'a>],
    ) -> Result<Option<Word<'a>>, SqlError> {
        let temp = all
            .get(1)
            .filter(|word| word.is_any(&["TEMP", "TEMPORARY"]));
        let at = (all.iter().take(4))
            .position(|word| word.is_any(&["TABLE", "VIEW", "TRIGGER", "INDEX"]));
        let Some((kind, rest)) = at.and_then(|at| all.get(at..)?.split_first()) else {
            return Ok(None);
        };
        let rest = match rest {
            [first, _, _, rest @ ..] if first.is("IF") => rest,
            rest => rest,
        };
        let written = match rest {
            [schema, dot, name, ..]
                if dot.is(".") && schema.name().eq_ignore_ascii_case("temp") =>
            {
                name.name()
            }
            [name, ..] if temp.is_some() => name.name(),
            _ => return Ok(None),
        };
        if !(self.0.iter()).any(|own| own.written.eq_ignore_ascii_case(&written)) {
            let suffix = if exists(database, &written)? {
                " (temporary)"
            } else {
                ""
            };
            self.0.push(Temporary {
                kind: kind.text.to_owned(),
                name: format!("{written}{suffix}"),
                written,
            });
        }
        Ok(temp.copied())
    }
}

fn exists(database: &Connection, name: &str) -> rusqlite::Result<bool> {
    (database.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE")?)
        .exists([name])
}
