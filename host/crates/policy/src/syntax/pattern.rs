//! Path patterns, as routes and a network's `allow` write them: `/teams/{team}/...`.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use super::is_name;

const MAX_PREFIXES: usize = 16;
/// What a browser escapes in a segment of a path, and what a segment cannot hold unescaped.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'`')
    .add(b'{')
    .add(b'}');

#[derive(Clone, Debug)]
pub struct Pattern {
    parts: Vec<Part>,
    /// Whether the pattern ends in `/...`.
    open_ended: bool,
}

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Capture(Arc<str>),
}

/// A path cut into decoded segments. Empty ones are left out.
pub struct RequestPath<'a>(Vec<Cow<'a, [u8]>>);

/// One path, or all that start with it.
#[derive(Clone, PartialEq, Eq)]
pub struct Prefix {
    pub segments: Vec<Arc<str>>,
    pub is_open: bool,
}

/// Sorts the most specific pattern first. Two patterns of one rank match the same paths.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank<'a> {
    Literal(&'a str),
    Capture,
    End,
    Rest,
}

impl<'a> RequestPath<'a> {
    /// None if the path has a `.` or `..` segment, with which two readers could disagree on
    /// where it leads.
    pub fn parse(path: &'a str) -> Option<Self> {
        let segments = path.strip_prefix('/')?.split('/');
        let segments = segments.filter(|segment| !segment.is_empty());
        let decoded: Vec<Cow<'_, [u8]>> = segments.map(|s| percent_decode_str(s).into()).collect();
        (!decoded.iter().any(|segment| is_dots(segment))).then_some(Self(decoded))
    }

    /// Whether `written` is its one plain spelling, with or without a final slash. Spare slashes
    /// and needless escapes could carry a secret past a check of the segments.
    pub fn is_spelt(&self, written: &str) -> bool {
        let plain: String = (self.0.iter())
            .map(|segment| format!("/{}", percent_encode(segment, ESCAPED)))
            .collect();
        written.strip_suffix('/').unwrap_or(written) == plain
    }

    pub fn starts_with(&self, segment: &str) -> bool {
        self.0
            .first()
            .is_some_and(|first| **first == *segment.as_bytes())
    }

    /// Whether a server that splits on an encoded slash, a backslash or `;`, or that decodes
    /// twice, would find a `..` in it.
    pub fn hides_dots(&self) -> bool {
        self.0.iter().any(|segment| {
            let decoded: Vec<u8> = percent_encoding::percent_decode(segment).collect();
            decoded.split(|byte| b"/\\;".contains(byte)).any(is_dots)
        })
    }
}

/// Why `path` cannot be a route's, if it cannot.
pub fn route_fault(path: &str) -> Option<&'static str> {
    Pattern::parse(path).err()
}

fn is_dots(segment: &[u8]) -> bool {
    matches!(segment, b"." | b"..")
}

impl Pattern {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let rest = text.strip_prefix('/').ok_or("a path starts with `/`")?;
        let mut segments: Vec<_> = rest.split('/').filter(|s| !s.is_empty()).collect();
        let open_ended = segments.pop_if(|last| *last == "...").is_some();
        let pattern = Self {
            parts: (segments.into_iter().map(Part::parse)).collect::<Result<_, _>>()?,
            open_ended,
        };
        let mut names: Vec<_> = pattern.captures().collect();
        names.sort();
        match names.array_windows().any(|[a, b]| a == b) {
            true => Err("two segments have the same name"),
            false => Ok(pattern),
        }
    }

    pub fn matches(&self, path: &RequestPath<'_>) -> bool {
        let length_fits = match self.open_ended {
            true => path.0.len() >= self.parts.len(),
            false => path.0.len() == self.parts.len(),
        };
        length_fits
            && (self.parts.iter().zip(&path.0)).all(|(part, segment)| match part {
                Part::Literal(literal) => literal.as_bytes() == &**segment,
                Part::Capture(_) => true,
            })
    }

    /// Whether a `path` that matches is the pattern's own, with nothing chosen or added.
    pub fn is_exactly(&self, path: &RequestPath<'_>) -> bool {
        self.ends_at(path) && !self.has_captures()
    }

    /// Whether a `path` that matches has nothing after the pattern's own segments.
    pub fn ends_at(&self, path: &RequestPath<'_>) -> bool {
        path.0.len() == self.parts.len()
    }

    pub fn has_captures(&self) -> bool {
        self.captures().next().is_some()
    }

    /// Each named segment of a `path` that matches.
    pub fn captured<'a>(
        &'a self,
        path: &'a RequestPath<'_>,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a [u8])> {
        (self.parts.iter().zip(&path.0)).filter_map(|(part, segment)| match part {
            Part::Capture(name) => Some((name, &**segment)),
            Part::Literal(_) => None,
        })
    }

    /// What follows the pattern's own segments in a raw `path` that matches.
    pub fn remainder<'a>(&self, path: &'a str) -> &'a str {
        self.parts.iter().fold(path, |rest, _| {
            (rest.trim_start_matches('/')).trim_start_matches(|c| c != '/')
        })
    }

    /// The prefixes that hold the pattern's paths, with each of `values` in each named segment. A
    /// prefix ends at a segment for which `values` gives nothing.
    pub fn prefixes(&self, values: impl Fn(&Arc<str>) -> Vec<Arc<str>>) -> Vec<Prefix> {
        let (mut all, mut is_open) = (vec![Vec::new()], self.open_ended);
        for part in &self.parts {
            let choices = match part {
                Part::Literal(literal) => vec![literal.as_str().into()],
                Part::Capture(name) => values(name),
            };
            if choices.is_empty() {
                is_open = true;
                break;
            }
            let longer = all.iter().flat_map(|start: &Vec<_>| {
                choices
                    .iter()
                    .map(|next| [start.as_slice(), std::slice::from_ref(next)].concat())
            });
            all = longer.take(MAX_PREFIXES).collect();
        }
        all.into_iter()
            .map(|segments| Prefix { segments, is_open })
            .collect()
    }

    /// None if the pattern matches no path of `prefix`, and otherwise whether it matches all of them.
    pub fn covers(&self, prefix: &Prefix) -> Option<bool> {
        let mut pairs = self.parts.iter().zip(&prefix.segments);
        if pairs.any(|(part, segment)| matches!(part, Part::Literal(own) if **own != **segment)) {
            return None;
        }
        match self.parts.len().cmp(&prefix.segments.len()) {
            Ordering::Less => self.open_ended.then_some(true),
            Ordering::Equal => Some(self.open_ended || !prefix.is_open),
            Ordering::Greater => prefix.is_open.then_some(false),
        }
    }

    /// Each named segment that `prefix` fixes.
    pub fn fixed_by<'a>(
        &'a self,
        prefix: &'a Prefix,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a Arc<str>)> {
        (self.parts.iter().zip(&prefix.segments)).filter_map(|(part, segment)| match part {
            Part::Capture(name) => Some((name, segment)),
            Part::Literal(_) => None,
        })
    }

    pub(crate) fn captures(&self) -> impl Iterator<Item = &Arc<str>> {
        self.parts.iter().filter_map(|part| match part {
            Part::Capture(name) => Some(name),
            Part::Literal(_) => None,
        })
    }

    pub(crate) fn is_open_ended(&self) -> bool {
        self.open_ended
    }

    pub(crate) fn rank(&self) -> Vec<Rank<'_>> {
        let parts = self.parts.iter().map(|part| match part {
            Part::Literal(literal) => Rank::Literal(literal),
            Part::Capture(_) => Rank::Capture,
        });
        let end = self.open_ended.then_some(Rank::Rest);
        parts.chain([end.unwrap_or(Rank::End)]).collect()
    }
}

impl Part {
    fn parse(segment: &str) -> Result<Self, &'static str> {
        let name = segment.strip_prefix('{').and_then(|s| s.strip_suffix('}'));
        match name {
            Some(name) if is_name(name) => Ok(Self::Capture(name.into())),
            _ if segment.contains(['{', '}']) => {
                Err("a name in braces, such as `{team}`, must be a whole segment")
            }
            _ if segment.contains('*') || segment.contains("...") => {
                Err("to match all that lies below a prefix, end the path with `/...`")
            }
            _ if segment.contains(['?', '#']) => Err("a path has no query or fragment"),
            _ if is_dots(segment.as_bytes()) => Err("no request has a `.` or `..` segment"),
            _ => Ok(Self::Literal(
                percent_decode_str(segment).decode_utf8_lossy().into(),
            )),
        }
    }
}
