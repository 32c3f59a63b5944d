//! The comments by which migration tools divide a file.

use super::names::UNDO_WORDS;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Marker {
    /// A tool's own mark, which no other comment looks like.
    Up,
    Down,
    /// `-- Up` or `-- Down`, which is a mark only on a line of its own between statements.
    PlainUp,
    PlainDown,
    /// Such as `-- Rollback`, which reads like a mark and is no tool's.
    UndoHeading,
    /// It has such a word, but may be a plain remark.
    UndoRemark,
    EndOfStatement,
    /// It asks for what the host does not do, which it names.
    Unsupported(&'static str),
}

/// Takes one line, and whether an `-- Up` has come before it.
pub(super) fn marker(line: &str, is_liquibase: bool, has_up: bool) -> Option<Marker> {
    let text = line.trim().strip_prefix("--")?.trim().to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(6).collect();
    if is_liquibase {
        return liquibase(&text, &words);
    }
    let is_tools = text.starts_with('+') || text.starts_with("migrate:");
    Some(match words.as_slice() {
        ["goose" | "migrate", "up", ..] if is_tools => Marker::Up,
        ["goose" | "migrate", "down", ..] if is_tools => Marker::Down,
        ["goose" | "migrate", "statementend"] if is_tools => Marker::EndOfStatement,
        ["goose", "envsubst", "on"] if is_tools => Marker::Unsupported("environment variables"),
        ["goose" | "migrate", "statementbegin"]
        | ["goose", "no", "transaction"]
        | ["goose", "envsubst", "off"] => return None,
        ["goose" | "migrate", ..] if text.starts_with('+') => {
            Marker::Unsupported("a mark that is not known")
        }
        ["statement", "breakpoint"] => Marker::EndOfStatement,
        ["undo", ..] if text.starts_with("//") && text.contains("@undo") => Marker::Down,
        ["create", "above", "drop", "below"] => Marker::Down,
        ["ups"] if text.starts_with('!') => Marker::Up,
        ["downs"] if text.starts_with('!') => Marker::Down,
        ["up"] | ["up", "migration", ..] => Marker::PlainUp,
        ["down"] | ["down", "sql" | "migration"] => Marker::PlainDown,
        ["down", "migration", ..] if has_up => Marker::PlainDown,
        ["down", ..] if has_up => Marker::UndoHeading,
        ["rollback" | "undo"] | ["migrate" | "migration", "down"] => Marker::UndoHeading,
        [_, "down"] => Marker::UndoRemark,
        [first, ..] if UNDO_WORDS.contains(first) => Marker::UndoRemark,
        _ => return None,
    })
}

/// Takes a whole `/* */` comment. No tool has one for a mark.
pub(super) fn marker_in_block(comment: &str) -> Option<Marker> {
    let is_down = |line| marker(line, false, false) == Some(Marker::Down);
    if comment.lines().any(is_down) {
        return Some(Marker::Unsupported("a mark inside another comment"));
    }
    let word = comment.trim_matches(|c: char| !c.is_alphanumeric());
    (UNDO_WORDS
        .iter()
        .any(|undo| undo.eq_ignore_ascii_case(word)))
    .then_some(Marker::UndoHeading)
}

pub(super) fn is_liquibase(text: &str) -> bool {
    let first = text.trim_start().lines().next().unwrap_or_default();
    first.starts_with("--") && first.to_lowercase().contains("liquibase formatted")
}

/// The names in yoyo's `-- depends:` lines, which come before the first statement.
pub(super) fn dependencies(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .take_while(|line| line.starts_with("--") || line.trim().is_empty())
        .filter_map(|line| line.strip_prefix("--")?.trim().strip_prefix("depends:"))
        .flat_map(str::split_whitespace)
}

/// Its rollbacks are comments already.
fn liquibase(text: &str, words: &[&str]) -> Option<Marker> {
    const CONDITIONS: [&str; 8] = [
        "context",
        "contextfilter",
        "dbms",
        "failonerror",
        "ignore",
        "labels",
        "runalways",
        "runonchange",
    ];
    let is_condition = |attribute: &str| {
        attribute.split_once(':').is_some_and(|(key, value)| {
            let is_usual = value
                == if key == "failonerror" {
                    "true"
                } else {
                    "false"
                };
            CONDITIONS.contains(&key) && !is_usual && (key, value) != ("dbms", "sqlite")
        })
    };
    match *words.first()? {
        "changeset" if text.split_whitespace().skip(2).any(is_condition) => {
            Some(Marker::Unsupported("a changeset with conditions"))
        }
        "changeset" => Some(Marker::EndOfStatement),
        "precondition" | "preconditions" => Some(Marker::Unsupported("a precondition")),
        "ignorelines" => Some(Marker::Unsupported("lines to be ignored")),
        "property" if text.contains("name:") => Some(Marker::Unsupported("a property")),
        "include" | "includeall" if text.contains("file:") || text.contains("path:") => {
            Some(Marker::Unsupported("other files"))
        }
        _ => None,
    }
}
