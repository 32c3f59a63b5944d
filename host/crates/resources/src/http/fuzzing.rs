//! A fuzz target for the head that a CGI command prints.

use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use super::cgi::parse_head;

/// The head ends at the same byte however much has been printed, and has no forbidden header.
pub fn cgi(input: &[u8]) -> bool {
    let Ok(Some((head, length))) = parse_head(input) else {
        return false;
    };
    let length_in = |end: usize| Some(parse_head(input.get(..end)?).ok()??.1);
    assert_eq!(length_in(length), Some(length));
    assert_eq!(length_in(length - 1), None);
    let has = |name| head.headers().contains_key(name);
    assert!(!DEFAULT_FORBIDDEN_HEADERS.iter().any(has));
    true
}
