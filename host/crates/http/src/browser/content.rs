//! Fixing what a strict reply is, so that the browser and the host read it the same way.

use difc_audit::Loss;
use difc_resources::http::ReplyKind;
use http::header::{CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_TYPE, LOCATION};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::guest_page::GuestPage;
use crate::request::{Client, Recipient};
use crate::response;

const PLAIN_TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");

/// Makes a download of whatever a browser would show with addresses that the host has not checked.
/// Its bytes stay, and a picture, a style or a video still works within a page.
pub(super) fn fix_type(
    head: &mut Parts,
    page: &GuestPage<'_>,
    client: &Client,
    path: &str,
) -> ReplyKind {
    let headers = &mut head.headers;
    if head.status == StatusCode::NOT_MODIFIED {
        // A browser would apply them to the copy that it has.
        for name in [CONTENT_TYPE, CONTENT_DISPOSITION, CONTENT_ENCODING] {
            headers.remove(name);
        }
        return ReplyKind::Text;
    }
    let declared = headers.entry(CONTENT_TYPE).or_insert(PLAIN_TEXT).clone();
    let report = || page.report(Loss::Display, &String::from_utf8_lossy(declared.as_bytes()));
    let opens_secret = client.provenance.is_navigation && !page.secrecy().is_empty();
    match ReplyKind::of(head.status, headers) {
        ReplyKind::Json if opens_secret => {
            headers.insert(CONTENT_TYPE, PLAIN_TEXT);
            page.report(Loss::Type, "");
            return ReplyKind::Text;
        }
        ReplyKind::Page if client.wants_bytes => response::keep_out_of_caches(headers),
        ReplyKind::Media if page.secrecy().is_empty() => return ReplyKind::Media,
        ReplyKind::Media | ReplyKind::Document if client.provenance.is_navigation => report(),
        // A part could be a page or set a cookie, even within a picture.
        ReplyKind::Mixed if client.recipient == Recipient::Browser => {
            let bytes = HeaderValue::from_static("application/octet-stream");
            headers.insert(CONTENT_TYPE, bytes);
            response::keep_out_of_caches(headers);
            report();
        }
        ReplyKind::Mixed => response::keep_out_of_caches(headers),
        ReplyKind::Media | ReplyKind::Document | ReplyKind::Download => {}
        shown => return shown,
    }
    save_as_file(headers);
    if opens_secret && may_be_pdf(headers, path) {
        keep_pdf_closed(headers, path);
        page.report(Loss::Type, "");
    }
    ReplyKind::Download
}

/// Whether a browser answers this head by asking again: at once, from its cache, or from a page
/// that says that the site cannot be reached.
pub(super) fn makes_browser_repeat(head: &Parts, kind: ReplyKind) -> bool {
    let headers = &head.headers;
    let is_listed_twice = |name| {
        let mut values = headers.get_all(name).iter();
        values.next().is_some_and(has_bare_comma) || values.next().is_some()
    };
    let is_known =
        |coding: &HeaderValue| ["gzip", "deflate", "identity"].iter().any(|c| coding == c);
    matches!(head.status.as_u16(), 304 | 407 | 408 | 421 | 425)
        || (head.status.as_u16() >= 300
            && kind == ReplyKind::Download
            && !(head.status.is_redirection() && headers.contains_key(LOCATION)))
        || is_listed_twice(CONTENT_DISPOSITION)
        || headers.get_all(LOCATION).iter().nth(1).is_some()
        || !headers.get_all(CONTENT_ENCODING).iter().all(is_known)
}

/// Whether a tab that asked for it keeps showing the page that it had, in some browser.
pub(super) fn leaves_tab_as_it_was(head: &Parts, kind: ReplyKind) -> bool {
    match head.status.as_u16() {
        204 | 205 => true,
        301..=303 | 307 | 308 if head.headers.contains_key(LOCATION) => false,
        _ => kind == ReplyKind::Download,
    }
}

/// Keeps the file's name.
pub(super) fn save_as_file(headers: &mut HeaderMap) {
    let written = headers.get(CONTENT_DISPOSITION).map(HeaderValue::as_bytes);
    let written = written.unwrap_or_default();
    let parameters = match written.iter().position(|byte| b";=".contains(byte)) {
        Some(at) if written.get(at) == Some(&b';') => written.split_at(at).1.to_vec(),
        Some(_) => [b"; ", written].concat(),
        None => Vec::new(),
    };
    let named = HeaderValue::from_bytes(&[b"attachment", &*parameters].concat());
    let nameless = HeaderValue::from_static("attachment");
    headers.insert(CONTENT_DISPOSITION, named.unwrap_or(nameless));
}

/// A browser goes by the type or by the file's name, which has several ways to hide its letters.
fn may_be_pdf(headers: &HeaderMap, path: &str) -> bool {
    let has = |text: &[u8], parts: &[&str]| {
        let text = percent_decode(text)
            .decode_utf8_lossy()
            .to_ascii_lowercase();
        parts.iter().any(|part| text.contains(part))
    };
    let header = |name| headers.get(name).map_or(&[][..], HeaderValue::as_bytes);
    has(path.as_bytes(), &[".pdf"])
        || has(header(CONTENT_TYPE), &["pdf"])
        || has(header(CONTENT_DISPOSITION), &["pdf", "=?", "*0", "\\"])
}

/// Firefox opens a PDF that it has saved, with its links, unless it came as text.
fn keep_pdf_closed(headers: &mut HeaderMap, path: &str) {
    let was_pdf = headers.insert(CONTENT_TYPE, PLAIN_TEXT);
    let was_pdf = was_pdf.is_some_and(|kind| kind.as_bytes().starts_with(b"application/pdf"));
    if was_pdf
        && headers
            .get(CONTENT_DISPOSITION)
            .is_some_and(|own| own == "attachment")
    {
        let name = path
            .rsplit('/')
            .find(|name| !name.is_empty())
            .unwrap_or("download");
        let name: Vec<_> =
            percent_decode(name.strip_suffix(".pdf").unwrap_or(name).as_bytes()).collect();
        let named = format!(
            "attachment; filename*=UTF-8''{}.pdf",
            percent_encode(&name, NON_ALPHANUMERIC)
        );
        HeaderValue::try_from(named)
            .into_iter()
            .for_each(|named| drop(headers.insert(CONTENT_DISPOSITION, named)));
    }
}

fn has_bare_comma(value: &HeaderValue) -> bool {
    let bytes = value.as_bytes();
    let mut outside_quotes = bytes.split(|byte| *byte == b'"').step_by(2);
    bytes.contains(&b',')
        && (bytes.contains(&b'\\') || outside_quotes.any(|part| part.contains(&b',')))
}
