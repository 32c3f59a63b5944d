//! What is wrong with a policy, and where.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use difc_error::Error;

use crate::source::Source;

/// Enough for the keys of any table.
const MAX_CHOICES: usize = 40;

pub(crate) type Span = Range<usize>;

/// Where a table stands in the policy, for messages that point to it.
#[derive(Clone, Debug)]
pub struct Site {
    /// As its header is written: `[domain.notes]`.
    pub table: String,
    /// None if the file does not have the table.
    pub line: Option<usize>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Problem {
    span: Span,
    message: String,
    related: Vec<(Span, String)>,
    help: Option<String>,
}

impl Site {
    /// For something that no table describes.
    pub fn titled(title: &str) -> Self {
        Self {
            table: title.to_owned(),
            line: None,
            span: 0..0,
        }
    }
}

impl Problem {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self {
            span,
            message: message.into(),
            related: Vec::new(),
            help: None,
        }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Shows a second place that has a part in the problem.
    pub(crate) fn related(mut self, span: &Span, note: impl Into<String>) -> Self {
        self.related.push((span.clone(), note.into()));
        self
    }

    /// Suggests the candidate that `wrong` is probably a misspelling of, or else lists them.
    pub(crate) fn suggest<'a>(
        self,
        wrong: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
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
        self.message
    }

    pub(crate) fn as_error(&self, source: &Source) -> Error {
        Error::rendered(self.render(Level::ERROR, source))
    }

    pub(crate) fn as_warning(&self, source: &Source) -> String {
        self.render(Level::WARNING, source)
    }

    fn render(&self, level: Level<'_>, source: &Source) -> String {
        let related = self.related.iter().filter(|(span, _)| *span != self.span);
        let snippet = Snippet::source(&*source.text)
            .path(&source.name)
            .annotation(AnnotationKind::Primary.span(self.span.clone()))
            .annotations(
                related.map(|(span, note)| AnnotationKind::Context.span(span.clone()).label(note)),
            );
        let report = annotate_snippets::Group::with_title(level.primary_title(&self.message))
            .elements(source.file.is_some().then_some(snippet))
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[report])
    }
}

impl Site {
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.span.clone(), message)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table)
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
