//! What is wrong with a policy, and where.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use difc_error::Error;

use crate::lookalikes::Lookalike;
use crate::source::Source;

/// Enough for the keys of any table.
const MAX_CHOICES: usize = 40;

/// Bytes of the policy file.
pub(crate) type Span = Range<usize>;

/// One table of the policy, for messages that point to it. It is displayed as its header.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The header as it is written: `[domain.notes]`.
    pub table: String,
    /// None if no file has the table.
    pub line: Option<usize>,
    pub span: Span,
    /// For a `[[route]]`, how many routes are written before it.
    pub(crate) index: usize,
}

/// An error or a warning, before it is put into words with its lines of the file.
#[derive(Debug)]
pub struct Problem(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    span: Span,
    message: String,
    related: Vec<(Span, String)>,
    help: Option<String>,
    /// A policy that has no file has no line to show, so its message names these two.
    table: Option<String>,
    key: Option<String>,
}

impl Location {
    /// For something that no file has a table for.
    pub fn titled(title: impl Into<String>) -> Self {
        Self {
            table: title.into(),
            ..Self::default()
        }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.span.clone(), message)
    }

    /// The header without its brackets, as assertions and the flow report name the table.
    pub fn path(&self) -> &str {
        self.table.trim_matches(['[', ']'])
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table)
    }
}

impl Problem {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            span,
            message: message.into(),
            ..Details::default()
        }))
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub(crate) fn missing_key(span: Span, table: &str, key: &str) -> Self {
        Self::new(span, format!("{table} needs the key `{key}`"))
    }

    /// Shows a second place that has a part in the problem.
    pub(crate) fn related(mut self, span: &Span, note: impl Into<String>) -> Self {
        self.0.related.push((span.clone(), note.into()));
        self
    }

    pub(crate) fn in_table(mut self, table: &str) -> Self {
        self.0.table = Some(table.to_owned());
        self
    }

    pub(crate) fn in_key(mut self, key: &str) -> Self {
        self.0.key = Some(key.to_owned());
        self
    }

    /// Suggests the candidate that `wrong` is probably a misspelling of, or else lists them.
    pub fn suggest<'a>(self, wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let candidates: Vec<_> = candidates.into_iter().collect();
        match closest(wrong, candidates.iter().copied()) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if (1..=MAX_CHOICES).contains(&candidates.len()) => {
                self.help(format!("the choices are `{}`", candidates.join("`, `")))
            }
            None => self,
        }
    }

    pub(crate) fn into_message(self) -> String {
        self.0.message
    }

    pub(crate) fn as_error(&self, source: &Source) -> Error {
        Error::rendered(self.0.render(Level::ERROR, source))
    }

    pub(crate) fn as_warning(&self, source: &Source) -> String {
        self.0.render(Level::WARNING, source)
    }
}

impl Details {
    fn render(&self, level: Level<'_>, source: &Source) -> String {
        let related = self.related.iter().filter(|(span, _)| *span != self.span);
        let snippet = Snippet::source(&source.text)
            .path(&source.name)
            .annotation(AnnotationKind::Primary.span(self.span.clone()))
            .annotations(
                related.map(|(span, note)| AnnotationKind::Context.span(span.clone()).label(note)),
            );
        let place = match (&self.table, &self.key) {
            _ if source.file.is_some() || source.is_standalone => None,
            (Some(table), Some(key)) => Some(format!("in `{key}` of {table}")),
            (Some(table), None) if !self.message.contains(table) => Some(format!("in {table}")),
            _ => None,
        };
        // Such a character is valid in a string, and is then the likely cause of what is wrong with it.
        let marked = (source.text.get(self.span.clone())).filter(|text| !text.contains('\n'));
        let lookalike = (marked.and_then(|text| text.chars().find_map(Lookalike::of)))
            .filter(|found| !self.message.contains(&found.to_string()))
            .map(|found| format!("this has {found}"));
        let report = Group::with_title(level.primary_title(&self.message))
            .elements(source.file.is_some().then_some(snippet))
            .elements(place.map(|place| Level::NOTE.message(place)))
            .elements(lookalike.map(|note| Level::NOTE.message(note)))
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[report])
    }
}

pub(crate) fn closest<'a>(
    wrong: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    candidates
        .map(|name| (strsim::osa_distance(&wrong, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min()
        .map(|(_, name)| name)
}
