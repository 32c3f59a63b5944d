//! When two spellings are one person's name.

use unicode_normalization::UnicodeNormalization;

/// Equal for all spellings of a name, whatever their case and however their accents are encoded.
pub fn fold(name: &str) -> String {
    composed(&name.to_lowercase())
}

/// In Unicode's form C, which most keyboards type.
pub fn composed(name: &str) -> String {
    name.nfc().collect()
}

/// The keys that the account of this name may have, the exact one first. An account that an
/// earlier release made has its name as that was typed, so there may be one under each.
pub fn account_keys(name: &str) -> Vec<String> {
    let lower = name.to_lowercase();
    let mut keys = vec![lower.clone(), fold(name), lower.nfd().collect()];
    keys.dedup();
    keys
}
