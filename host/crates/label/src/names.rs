//! When two spellings are one person's name.

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use unicode_normalization::UnicodeNormalization;

/// It is drawn as nothing, though Unicode does not count it as ignorable.
const BRAILLE_BLANK: char = '\u{2800}';

/// Equal for all spellings of a name, whatever their case, Unicode form and invisible characters.
pub fn fold(name: &str) -> String {
    let plain: String = visible(name).nfkc().collect();
    // Which sigma a capital becomes depends on the characters around it.
    plain.to_lowercase().replace('ς', "σ").nfkc().collect()
}

/// How a new account's name is spelt: with nothing invisible, and in Unicode's form C, which most
/// keyboards type.
pub fn tidied(name: &str) -> String {
    visible(name).nfc().collect()
}

pub fn composed(name: &str) -> String {
    name.nfc().collect()
}

fn visible(name: &str) -> impl Iterator<Item = char> {
    let ignorable = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    (name.chars()).filter(move |c| !ignorable.contains(*c) && *c != BRAILLE_BLANK)
}
