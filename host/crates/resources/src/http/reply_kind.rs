//! What a browser does with a reply, as far as its head says.

use difc_monitor::Audience;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use http::{HeaderMap, Response, StatusCode};
use mime::Mime;

const PICTURES: [&str; 8] = [
    "avif",
    "bmp",
    "gif",
    "jpeg",
    "png",
    "vnd.microsoft.icon",
    "webp",
    "x-icon",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyKind {
    /// HTML.
    Page,
    /// Audio or video. Whatever its type says, it may be a playlist that names further addresses.
    Media,
    /// Shown as it comes, with nothing in it to load or to click.
    Text,
    /// Firefox shows it with a link for each address in it.
    Json,
    Picture,
    /// SVG, XML or PDF, which a browser would show with links that the host has not checked.
    Document,
    /// Its type is unclear, or its parts have types of their own.
    Mixed,
    Download,
}

impl ReplyKind {
    pub fn of(status: StatusCode, headers: &HeaderMap) -> Self {
        let mut types = headers.get_all(CONTENT_TYPE).iter();
        let kind = match (types.next().map(|value| value.as_bytes()), types.next()) {
            (None, _) | (Some(b"text/plain"), None) => Self::Text,
            (Some(b"application/json"), None) => Self::Json,
            (Some(declared), None) => Self::of_type(declared),
            _ => Self::Mixed,
        };
        match kind {
            Self::Mixed => kind,
            // Nobody can check the markup of a part.
            Self::Page if status == StatusCode::PARTIAL_CONTENT => Self::Download,
            _ if Self::is_attachment(headers) => Self::Download,
            _ => kind,
        }
    }

    /// Only text is safe to go on with after a rise: a browser does nothing with it, even if it breaks off.
    pub(crate) fn is_acted_on<B>(reply: &Response<B>, audience: Audience) -> bool {
        let kind = || Self::of(reply.status(), reply.headers());
        match audience {
            Audience::Browser => matches!(kind(), Self::Page | Self::Media),
            Audience::Navigation => kind() != Self::Text,
            _ => false,
        }
    }

    /// A browser saves whatever is not plainly `inline`.
    fn is_attachment(headers: &HeaderMap) -> bool {
        headers.get_all(CONTENT_DISPOSITION).iter().any(|value| {
            let first = value.as_bytes().split(|byte| *byte == b';').next();
            let first = first.unwrap_or_default().trim_ascii();
            !(first.is_empty()
                || first.eq_ignore_ascii_case(b"inline")
                || first.starts_with(b"filename="))
        })
    }

    fn of_type(declared: &[u8]) -> Self {
        let essence = declared.split(|byte| *byte == b';').next();
        let essence = str::from_utf8(essence.unwrap_or_default().trim_ascii());
        let Some(mime) = essence.ok().and_then(|text| text.parse::<Mime>().ok()) else {
            return Self::Mixed;
        };
        let suffix = mime.suffix().map(|suffix| suffix.as_str());
        match (mime.type_().as_str(), mime.subtype().as_str(), suffix) {
            ("multipart", ..) => Self::Mixed,
            // Only `codecs` has a use for a comma.
            ("audio" | "video", _, None) if !lists_a_type(declared) => Self::Media,
            _ if declared.contains(&b',') => Self::Mixed,
            ("text", "html", None) => Self::Page,
            (_, "xml" | "xsl" | "pdf", _) | (_, _, Some("xml")) => Self::Document,
            ("text", "plain" | "css", None) => Self::Text,
            ("application", "json", None) | ("application", _, Some("json")) => Self::Json,
            ("image", subtype, None) if PICTURES.contains(&subtype) => Self::Picture,
            _ => Self::Download,
        }
    }
}

/// Whether a reply is a stream of server-sent events.
pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let declared = headers.get(CONTENT_TYPE).map(|value| value.as_bytes());
    let essence = declared.and_then(|declared| declared.split(|byte| *byte == b';').next());
    essence.is_some_and(|own| own.trim_ascii().eq_ignore_ascii_case(b"text/event-stream"))
}

/// Of several types with commas between them, a browser believes the last.
fn lists_a_type(declared: &[u8]) -> bool {
    let mut later = declared.split(|byte| *byte == b',').skip(1);
    later.any(|part| part.contains(&b'/'))
}
