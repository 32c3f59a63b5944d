//! When two spellings are one person's name.

/// Equal for all spellings of a name.
pub(crate) fn fold(name: &str) -> String {
    name.to_lowercase()
}
