//! Text as HTML in which every character can be seen.

use std::fmt::Write;

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};

use crate::own_pages::layout::escaped;

/// It is a symbol, and draws nothing.
const BLANK_BRAILLE: char = '\u{2800}';
/// More accents than this on one letter would hide each other.
const MAX_STACKED: usize = 2;

pub(super) fn visible(text: &str) -> String {
    let (mut html, mut before, mut characters) = (String::new(), '\n', text.chars().peekable());
    let mut stacked = 0;
    while let Some(character) = characters.next() {
        let category = CodePointMapData::<GeneralCategory>::new().get(character);
        stacked = if GeneralCategoryGroup::Mark.contains(category) {
            stacked + 1
        } else {
            0
        };
        let next = characters.peek().copied().unwrap_or('\n');
        match character {
            ' ' if before.is_whitespace() || next.is_whitespace() => html += "<mark>·</mark>",
            ' ' => html.push(' '),
            // A form ends every line so.
            '\r' if characters.next_if_eq(&'\n').is_some() => html += "<mark>↵</mark>\n",
            '\n' => html += "<mark>LF</mark>\n",
            _ if stacked > MAX_STACKED || is_unseen(character, category) => {
                let _ = write!(html, "<mark>U+{:04X}</mark>", u32::from(character));
            }
            _ => html += &escaped(character.encode_utf8(&mut [0; 4])),
        }
        before = character;
    }
    html
}

fn is_unseen(character: char, category: GeneralCategory) -> bool {
    GeneralCategoryGroup::Other
        .union(GeneralCategoryGroup::Separator)
        .contains(category)
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
        || character == BLANK_BRAILLE
}
