//! A fuzz target for a guest's cookies.

use http::HeaderValue;

use super::{cookie_pairs, parse_cookie};

/// One `Set-Cookie` line comes back as at most one cookie, in a valid header.
pub fn cookies(input: &[u8]) -> bool {
    let Some(cookie) = parse_cookie(input.trim_ascii_end(), "/folder/page") else {
        return false;
    };
    let path = cookie.path.clone();
    assert!(path.starts_with('/'));
    let header = cookie_pairs(vec![cookie], &path).concat();
    assert!(!header.contains(';') && HeaderValue::from_bytes(header.as_bytes()).is_ok());
    true
}
