//! Text as HTML in which every character can be seen.

use std::fmt::Write;

use difc_system::unseen;

use super::layout::escaped;

pub(crate) fn visible(text: &str) -> String {
    let (mut html, mut before) = (String::new(), '\n');
    let mut characters = unseen::characters(text).peekable();
    while let Some((character, is_unseen)) = characters.next() {
        let next = characters.peek().map_or('\n', |(next, _)| *next);
        match character {
            ' ' if before.is_whitespace() || next.is_whitespace() => html += "<mark>·</mark>",
            ' ' => html.push(' '),
            // A form ends every line so.
            '\r' if characters.next_if(|(next, _)| *next == '\n').is_some() => {
                html += "<mark>↵</mark>\n"
            }
            '\n' => html += "<mark>LF</mark>\n",
            _ if is_unseen => {
                let _ = write!(html, "<mark>U+{:04X}</mark>", u32::from(character));
            }
            _ => html += &escaped(character.encode_utf8(&mut [0; 4])),
        }
        before = character;
    }
    html
}
