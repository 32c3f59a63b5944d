//! The characters that a person who is asked to agree to a text would not see in it.

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};

/// It is a symbol, and draws nothing.
const BLANK_BRAILLE: char = '\u{2800}';
/// More accents than this on one letter would hide each other.
const MAX_STACKED: usize = 2;

/// Each character, and whether it is one of those. Every kind of space is.
pub fn characters(text: &str) -> impl Iterator<Item = (char, bool)> {
    let blank = GeneralCategoryGroup::Other.union(GeneralCategoryGroup::Separator);
    let mut stacked = 0;
    text.chars().map(move |character| {
        let category = CodePointMapData::<GeneralCategory>::new().get(character);
        stacked = match GeneralCategoryGroup::Mark.contains(category) {
            true => stacked + 1,
            false => 0,
        };
        let is_unseen = stacked > MAX_STACKED
            || blank.contains(category)
            || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
            || character == BLANK_BRAILLE;
        (character, is_unseen)
    })
}
