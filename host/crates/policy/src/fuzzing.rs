//! Fuzz targets: the policy file, the values of placeholders, paths, and links in text.
#![allow(
    clippy::indexing_slicing,
    clippy::unwrap_used,
    reason = "a fuzz target fails by panicking"
)]

use difc_label::{Tag, TagSet};

use crate::policy::Policy;
use crate::source::{Source, decode_text};
use crate::syntax::field::links_in;
use crate::syntax::host_path::{directory_name, directory_value};
use crate::syntax::pattern::{Pattern, RequestPath};

/// A policy is refused with a message, or else has its warnings and its report.
pub fn policy(input: &[u8]) -> bool {
    let Ok(text) = decode_text(input) else {
        return false;
    };
    let source = Source::new("policy.toml".into(), text, "/nowhere".into(), None);
    match Policy::from_source(source) {
        Ok(policy) => {
            policy.warnings();
            serde_json::to_string(&policy.flows()).unwrap();
            let _ = policy.hold_assertions();
            true
        }
        Err(refusal) => {
            assert!(!refusal.to_string().is_empty());
            false
        }
    }
}

/// Two values, a line each. Neither gets the other's tag or folder, nor leaves its own.
pub fn placeholders(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    if let Ok(tag) = text.parse::<Tag>() {
        assert_eq!(tag.to_string().parse(), Ok(tag));
    }
    let Some(values) = text.split_once('\n').map(<[_; 2]>::from) else {
        return false;
    };
    let [Ok(first), Ok(second)] = values.map(|value| Tag::member("user", value)) else {
        return false;
    };
    let (are_same, folders) = (values[0] == values[1], values.map(directory_name));
    assert_eq!(first.to_string().parse().as_ref(), Ok(&first));
    assert_eq!(TagSet::from(first).covers(&second), are_same);
    assert_eq!(folders[0].eq_ignore_ascii_case(&folders[1]), are_same);
    assert!(!folders[0].starts_with('.') && !folders[0].contains(['/', '\0']));
    assert!(directory_value(&folders[0]).is_none_or(|value| value == values[0]));
    true
}

/// A pattern and a path, a line each. A match splits the path, and loses no segment.
pub fn routes(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let (pattern, raw) = text.split_once('\n').unwrap_or_default();
    let (Ok(pattern), Some(path)) = (Pattern::parse(pattern), RequestPath::parse(raw)) else {
        return false;
    };
    path.hides_dots();
    for prefix in pattern.prefixes(|name| vec![name.clone()]) {
        pattern.covers(&prefix);
    }
    if !pattern.matches(&path) {
        return false;
    }
    assert_eq!(pattern.captured(&path).count(), pattern.captures().count());
    for (_, value) in pattern.captured(&path) {
        assert!(!matches!(value, b"" | b"." | b".."));
    }
    let rest = pattern.remainder(raw);
    assert!(raw.ends_with(rest) && (rest.is_empty() || RequestPath::parse(rest).is_some()));
    assert!(pattern.is_open_ended() || rest.trim_matches('/').is_empty());
    true
}

/// Each link that is found in an agent's argument stands in it, and each word that a browser would
/// take for a web address has one.
pub fn links(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let found = links_in(&(*text).into());
    assert!(found.iter().all(|link| text.contains(link)));
    let is_address = |word: &str| {
        let host = word.strip_prefix("https://").unwrap_or_default();
        host.starts_with(char::is_alphanumeric)
    };
    assert!(!found.is_empty() || !text.split_whitespace().any(is_address));
    !found.is_empty()
}
