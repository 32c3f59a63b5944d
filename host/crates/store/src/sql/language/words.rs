//! Splitting SQL into statements and words.
//!
//! What a guest can see never depends on this: its database holds no hidden row.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    pub(crate) text: &'a str,
    pub(crate) start: usize,
    /// How many parentheses are open around it.
    pub(crate) depth: usize,
}

impl Word<'_> {
    pub(crate) fn is(&self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }

    pub(crate) fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    pub(crate) fn is_comment(&self) -> bool {
        self.text.starts_with("--") || self.text.starts_with("/*")
    }

    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// As a name, without its quotes.
    pub(crate) fn name(&self) -> String {
        let inner = self
            .text
            .get(1..self.text.len().saturating_sub(1))
            .unwrap_or_default();
        match self.text.chars().next() {
            Some('[') => inner.to_owned(),
            Some(quote @ ('"' | '`' | '\'')) => {
                inner.replace(&format!("{quote}{quote}"), &quote.to_string())
            }
            _ => self.text.to_owned(),
        }
    }
}

/// Finds where statements end, as SQLite's shell does.
#[derive(Default)]
pub(crate) struct Splitter<'a> {
    pub(crate) done: Vec<Range<usize>>,
    pub(crate) open: Option<Range<usize>>,
    /// The open statement's first three words, and its last two.
    first: Vec<Word<'a>>,
    last: [Option<Word<'a>>; 2],
}

impl<'a> Splitter<'a> {
    pub(crate) fn push(&mut self, word: Word<'a>) {
        let is_in_trigger = || match (self.first.as_slice(), self.last) {
            (_, [Some(semicolon), Some(end)]) if semicolon.is(";") && end.is("END") => false,
            ([create, kind, name], _) if create.is("CREATE") => {
                kind.is("TRIGGER")
                    || (kind.is("TEMP") || kind.is("TEMPORARY")) && name.is("TRIGGER")
            }
            _ => false,
        };
        if word.is(";") && !is_in_trigger() {
            return self.end();
        }
        self.open.get_or_insert(word.start..0).end = word.end();
        if self.first.len() < 3 {
            self.first.push(word);
        }
        let [_, previous] = self.last;
        self.last = [previous, Some(word)];
    }

    pub(crate) fn end(&mut self) {
        self.done.extend(self.open.take());
        self.first.clear();
        self.last = [None; 2];
    }

    pub(crate) fn finish(mut self) -> Vec<Range<usize>> {
        self.end();
        self.done
    }
}

pub(crate) fn statements(sql: &str) -> Vec<Range<usize>> {
    let mut splitter = Splitter::default();
    let words = tokens(sql, 0).filter(|token| !token.is_comment());
    words.for_each(|word| splitter.push(word));
    splitter.finish()
}

pub(crate) fn split(sql: &str) -> Vec<Word<'_>> {
    tokens(sql, 0).filter(|token| !token.is_comment()).collect()
}

/// The words and the comments, from the offset `start` on.
pub(crate) fn tokens(sql: &str, start: usize) -> impl Iterator<Item = Word<'_>> {
    let (mut rest, mut depth) = (sql.get(start..).unwrap_or_default(), 0_usize);
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            let until = |skipped: usize, closing: &str| {
                let found = rest.get(skipped..).and_then(|after| after.find(closing));
                found.map_or(rest.len(), |at| skipped + at + closing.len())
            };
            let (length, is_token) = match first {
                '-' if rest.starts_with("--") => (until(2, "\n"), true),
                '/' if rest.starts_with("/*") => (until(2, "*/"), true),
                '[' => (until(1, "]"), true),
                '"' | '`' | '\'' => {
                    let quote = first.to_string();
                    let mut length = until(1, &quote);
                    while rest
                        .get(length..)
                        .is_some_and(|after| after.starts_with(first))
                    {
                        length = until(length + 1, &quote);
                    }
                    (length, true)
                }
                _ if first.is_ascii_whitespace() || first == '\u{feff}' => {
                    (first.len_utf8(), false)
                }
                _ if is_letter(first) || ":@?".contains(first) => {
                    let end = rest
                        .char_indices()
                        .skip(1)
                        .find(|(_, next)| !is_letter(*next));
                    (end.map_or(rest.len(), |(at, _)| at), true)
                }
                _ => (1, true),
            };
            let (text, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
            depth = depth.saturating_sub(usize::from(text == ")"));
            let token = Word {
                text,
                start: sql.len() - rest.len(),
                depth,
            };
            depth += usize::from(text == "(");
            rest = after;
            if is_token {
                return Some(token);
            }
        }
    })
}

/// The items of the list whose `(` is the first of `words`, and the words after its `)`.
pub(crate) fn list<'a, 'b>(words: &'b [Word<'a>]) -> Option<(Vec<&'b [Word<'a>]>, &'b [Word<'a>])> {
    let (open, rest) = words.split_first().filter(|(open, _)| open.is("("))?;
    let (inside, after) = rest.split_at(rest.iter().position(|word| word.depth == open.depth)?);
    let items = inside.split(|word| word.is(",") && word.depth == open.depth + 1);
    Some((items.collect(), after.get(1..)?))
}

/// The text from the first of `words` to the last.
pub(crate) fn text<'a>(sql: &'a str, words: &[Word<'_>]) -> &'a str {
    let range = words
        .first()
        .zip(words.last())
        .map(|(first, last)| first.start..last.end());
    range.and_then(|range| sql.get(range)).unwrap_or_default()
}

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}
