//! Text as HTML in which every character can be seen.

use std::fmt::Write;

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};

use crate::own_pages::layout::escaped;

/// It is a symbol, and draws nothing.
const BLANK_BRAILLE: char = '\u{2800}';

pub(super) fn visible(text: &str) -> String {
    let (mut html, mut before, mut characters) = (String::new(), '\n', text.chars().peekable());
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or('\n');
        match character {
            ' ' if before.is_whitespace() || next.is_whitespace() => html += "<mark>·</mark>",
            ' ' => html.push(' '),
            // A form ends every line so.
            '\r' if characters.next_if_eq(&'\n').is_some() => html += "<mark>↵</mark>\n",
            '\n' => html += "<mark>LF</mark>\n",
            _ if is_unseen(character) => {
                let _ = write!(html, "<mark>U+{:04X}</mark>", u32::from(character));
            }
            _ => html += &escaped(character.encode_utf8(&mut [0; 4])),
        }
        before = character;
    }
    html
}

fn is_unseen(character: char) -> bool {
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    GeneralCategoryGroup::Other
        .union(GeneralCategoryGroup::Separator)
        .contains(category)
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
        || character == BLANK_BRAILLE
}
