//! Characters that come with text pasted from a web page, and that look like others or like nothing.

use std::fmt;
use std::ops::RangeInclusive;

use crate::problem::Span;

#[derive(Clone, Copy)]
pub(crate) struct Lookalike {
    character: char,
    name: &'static str,
    /// What the writer probably meant.
    plain: &'static str,
}

impl Lookalike {
    pub(crate) fn of(character: char) -> Option<Self> {
        let (name, plain) = match character {
            '\u{a0}' => ("a no-break space", " "),
            '\u{202f}' => ("a narrow no-break space", " "),
            '\u{2028}' | '\u{2029}' | '\u{85}' => ("a Unicode line break", "\n"),
            _ if character.is_whitespace() && !character.is_ascii() => ("a Unicode space", " "),
            '\u{200b}' => ("a zero-width space", ""),
            '\u{feff}' => ("a byte order mark", ""),
            '\u{ad}' => ("a soft hyphen", ""),
            '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => {
                ("an invisible character", "")
            }
            '\u{2018}' | '\u{2019}' => ("a curly quote", "'"),
            '\u{201c}'..='\u{201e}' => ("a curly quote", "\""),
            '\u{2010}'..='\u{2014}' | '\u{2212}' => ("a typographic dash", "-"),
            '\u{2026}' => ("an ellipsis", "..."),
            _ => return None,
        };
        Some(Self {
            character,
            name,
            plain,
        })
    }

    /// The one nearest to `at` on that line, with its place, if `is_cured` takes the text once that line
    /// has none. `is_cured` is also given where the line then is.
    pub(crate) fn to_blame(
        text: &str,
        at: usize,
        is_cured: impl Fn(&str, RangeInclusive<usize>) -> bool,
    ) -> Option<(Self, Span)> {
        let (before, after) = text.split_at_checked(at)?;
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let end = after.find('\n').map_or(text.len(), |newline| at + newline);
        let line = text.get(start..end)?;
        let found = line
            .char_indices()
            .filter_map(|(offset, c)| Some((Self::of(c)?, start + offset)));
        let (nearest, place) = found.min_by_key(|(_, place)| place.abs_diff(at))?;
        let mut plain = text.get(..start)?.to_owned();
        for c in line.chars() {
            match Self::of(c) {
                Some(lookalike) => plain.push_str(lookalike.plain),
                None => plain.push(c),
            }
        }
        let line_end = plain.len();
        plain.push_str(text.get(end..)?);
        is_cured(&plain, start..=line_end)
            .then(|| (nearest, place..place + nearest.character.len_utf8()))
    }

    pub(crate) fn remedy(&self) -> String {
        match self.plain {
            "" => "delete it".to_owned(),
            " " => "type a plain space in its place".to_owned(),
            "\n" => "type a plain line break in its place".to_owned(),
            plain => format!("type `{plain}` in its place"),
        }
    }
}

impl fmt::Display for Lookalike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (U+{:04X})", self.name, u32::from(self.character))
    }
}
