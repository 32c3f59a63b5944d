//! One file's text: the statements in it that go forward.
//!
//! Confinement never depends on this, since SQLite itself is asked what each statement does.

use std::ops::Range;

use sha2::{Digest, Sha256};

use super::markers::{self, Marker};
use crate::sql::language::guard::MAX_STATEMENT_BYTES;
use crate::sql::language::words::{self, Splitter, Word};

const MAX_STATEMENTS: usize = 2_000_000;

pub(super) struct Migration {
    pub(super) name: String,
    /// Of the text that runs, and of the comments around it.
    pub(super) digest: String,
    text: String,
    statements: Vec<Range<usize>>,
}

impl Migration {
    /// Leaves out the halves that go back.
    pub(super) fn forward(name: &str, text: String) -> Result<Self, String> {
        let refused =
            |at: usize, why: &str| Err(format!("{name}, line {}: {why}", line(&text, at)));
        if let Some(at) = text.find('\0') {
            return refused(at, "it has a NUL character");
        }
        let is_liquibase = markers::is_liquibase(&text);
        let (mut splitter, mut digest) = (Splitter::default(), Sha256::new());
        let (mut tokens, mut kept_from) = (words::tokens(&text, 0), 0);
        let (mut has_up, mut has_plain_up, mut doubt) = (false, false, None);
        while let Some(token) = tokens.next() {
            if !token.is_comment() {
                if let Some((at, marker)) = doubt.take()
                    && (marker == Marker::UndoHeading
                        || ["ALTER", "DELETE", "DROP"]
                            .iter()
                            .any(|verb| token.is(verb)))
                {
                    return refused(
                        at,
                        "what follows this comment may undo the migration; put it below `-- Up` and `-- Down` if it does, and reword the comment if not",
                    );
                }
                splitter.push(token);
                if splitter.done.len() > MAX_STATEMENTS {
                    return refused(token.start, "a file may have at most 2,000,000 statements");
                }
                continue;
            }
            if token.text.starts_with("--") && token.text.trim_end().contains('\r') {
                return refused(
                    token.start,
                    "a line ends in CR alone, so this comment hides what follows; save the file with LF or CRLF",
                );
            }
            let marker = match token.text.starts_with("/*") {
                true => markers::marker_in_block(token.text),
                false => markers::marker(token.text, is_liquibase, has_plain_up),
            };
            let Some(marker) = marker else {
                continue;
            };
            let before = text.get(..token.start).unwrap_or_default();
            let before = before.trim_end_matches([' ', '\t']);
            let is_heading =
                splitter.open.is_none() && (before.is_empty() || before.ends_with('\n'));
            let goes_back = match marker {
                Marker::Unsupported(what) => {
                    return refused(
                        token.start,
                        &format!("it asks for {what}, which the host does not support"),
                    );
                }
                Marker::Up if !has_up && (splitter.open.is_some() || !splitter.done.is_empty()) => {
                    return refused(token.start, "statements come before this mark");
                }
                Marker::Up | Marker::EndOfStatement => {
                    has_up |= marker == Marker::Up;
                    splitter.end();
                    false
                }
                Marker::Down => true,
                _ if !is_heading => false,
                Marker::PlainUp => {
                    has_plain_up = true;
                    false
                }
                // As the file's title, it may mean that the file has no such half.
                Marker::PlainDown
                    if !has_plain_up
                        && splitter.done.is_empty()
                        && (doubt.is_some()
                            || next_up(&text, token.end(), marker) == text.len()) =>
                {
                    doubt = Some((token.start, Marker::UndoHeading));
                    false
                }
                Marker::PlainDown => true,
                Marker::UndoHeading | Marker::UndoRemark => {
                    let own = (!splitter.done.is_empty()).then_some((token.start, marker));
                    doubt = doubt.or(own);
                    false
                }
            };
            if goes_back {
                splitter.end();
                digest.update(text.get(kept_from..token.start).unwrap_or_default());
                kept_from = next_up(&text, token.end(), marker);
                (tokens, has_up, doubt) = (words::tokens(&text, kept_from), true, None);
            }
        }
        drop(tokens);
        digest.update(text.get(kept_from..).unwrap_or_default());
        Ok(Self {
            name: name.to_owned(),
            digest: hex::encode(digest.finalize()),
            statements: splitter.finish(),
            text,
        })
    }

    /// All of it, marks or no marks, which is how format 1 applied a file.
    pub(super) fn whole(name: &str, text: String) -> Self {
        Self {
            name: name.to_owned(),
            digest: digest_of(&text),
            statements: words::statements(&text),
            text,
        }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Each with its offset in the file.
    pub(super) fn statements(&self) -> impl Iterator<Item = (usize, &str)> {
        let statements = self.statements.iter();
        statements.filter_map(|range| Some((range.start, self.text.get(range.clone())?)))
    }

    pub(super) fn place(&self, offset: usize) -> String {
        format!("{}, line {}", self.name, line(&self.text, offset))
    }

    /// Whether it can neither change a stored row nor fail on one.
    pub(super) fn only_adds(&self) -> bool {
        self.statements().all(|(_, sql)| only_adds(sql))
    }
}

pub(super) fn digest_of(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// By lines, since a half that never runs need not be SQL, and may leave a quote open.
fn next_up(text: &str, from: usize, down: Marker) -> usize {
    let up = match down {
        Marker::Down => Marker::Up,
        _ => Marker::PlainUp,
    };
    let lines = text.get(from..).unwrap_or_default().split_inclusive('\n');
    let skipped = lines.take_while(|line| markers::marker(line, false, false) != Some(up));
    from + skipped.map(str::len).sum::<usize>()
}

pub(super) fn only_adds(sql: &str) -> bool {
    if sql.len() > MAX_STATEMENT_BYTES {
        return false;
    }
    let statement = &*words::split(sql);
    let has = |keyword| statement.iter().any(|word| word.is(keyword));
    match statement {
        [create, kind, ..] if create.is("CREATE") && kind.is("INDEX") => {
            let from_list = statement.iter().position(|word| word.is("("));
            let list = from_list.and_then(|at| words::list(statement.get(at..)?));
            // An expression or a condition can fail on a row.
            list.is_some_and(|(columns, after)| {
                after.is_empty() && columns.into_iter().all(is_plain_column)
            })
        }
        [create, kind, ..] if create.is("CREATE") => {
            let copies = |word: &Word<'_>| word.depth == 0 && word.is("AS");
            kind.is("VIEW") || (kind.is("TABLE") && !statement.iter().any(copies))
        }
        [alter, _, _, add, definition @ ..] if alter.is("ALTER") && add.is("ADD") => {
            let mut from_default = definition.iter().skip_while(|word| !word.is("DEFAULT"));
            // SQLite checks a default against the rows, and against the type in a STRICT table.
            !["CHECK", "AS", "REFERENCES", "CONSTRAINT"]
                .into_iter()
                .any(has)
                && match from_default.nth(1) {
                    None => !has("NULL"),
                    Some(value) => {
                        fits_its_type(value, definition)
                            && from_default.all(|word| word.is("NOT") || word.is("NULL"))
                    }
                }
        }
        _ => false,
    }
}

fn is_plain_column(column: &[Word<'_>]) -> bool {
    match column {
        [_] => true,
        [_, order] => order.is("ASC") || order.is("DESC"),
        _ => false,
    }
}

/// Whether `value` is a constant that is not null, and that the column takes in any table.
fn fits_its_type(value: &Word<'_>, definition: &[Word<'_>]) -> bool {
    let is_of = |types: &[&str]| {
        let mut names = definition
            .iter()
            .map(|word| word.name().to_ascii_uppercase());
        names.any(|name| types.contains(&name.as_str()))
    };
    match value.text.parse::<i32>().is_ok() || value.is("TRUE") || value.is("FALSE") {
        true => !is_of(&["BLOB"]),
        false => value.text.starts_with('\'') && !is_of(&["BLOB", "INT", "INTEGER", "REAL"]),
    }
}

fn line(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
}
