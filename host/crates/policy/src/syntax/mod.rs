//! The small languages inside a policy's strings, each with the code that matches or fills it in.

pub(crate) mod any_host;
pub(crate) mod field;
pub(crate) mod host_path;
pub(crate) mod link;
pub(crate) mod pattern;
pub(crate) mod rights;
pub(crate) mod socket;
pub(crate) mod template;

/// Whether `text` may name a table, a var or a segment of a route's path.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_name_char)
}

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || "-_".contains(c)
        || !(c.is_ascii() || c.is_whitespace() || c.is_control())
}
