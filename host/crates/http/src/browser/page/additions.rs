//! Putting the host's own markup into a page. The promise depends on none of it.

use bytes::Bytes;
use encoding_rs::Encoding;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, StreamBody};

use super::{BODY_DESCRIPTIONS, encoding};
use crate::response::{Body, Response};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// A doctype that comes later than this is not looked for.
const MAX_PROLOGUE_BYTES: usize = 16 << 10;

/// Puts `markup` before all but the doctype, which must stay first.
pub(crate) async fn with_start(
    response: Response,
    markup: &'static str,
) -> Result<Response, StatusCode> {
    let (head, mut body) = editable(response).await?.into_parts();
    let mut start = Vec::new();
    let at = loop {
        if let Some(at) = end_of_prologue(&start) {
            break at;
        }
        match body
            .frame()
            .await
            .transpose()
            .or(Err(StatusCode::INTERNAL_SERVER_ERROR))?
        {
            Some(frame) if start.len() < MAX_PROLOGUE_BYTES => {
                start.extend(frame.into_data().unwrap_or_default())
            }
            last => {
                start.extend(
                    last.and_then(|frame| frame.into_data().ok())
                        .unwrap_or_default(),
                );
                break 0;
            }
        }
    };
    if !start.is_empty() && is_ascii_compatible(&head.headers, &start) {
        start.splice(at..at, markup.bytes());
    }
    let frames = stream::iter([Ok(Frame::data(start.into()))]).chain(BodyStream::new(body));
    Ok(Response::from_parts(
        head,
        Body::new(StreamBody::new(frames)),
    ))
}

/// The page's `Content-Type` must name its encoding.
pub(crate) async fn with_end(response: Response, markup: String) -> Result<Response, StatusCode> {
    if !is_ascii_compatible(response.headers(), b"") {
        return Ok(response);
    }
    let end = stream::iter([Ok(Frame::data(Bytes::from(markup)))]);
    let extend = |body| Body::new(StreamBody::new(BodyStream::new(body).chain(end)));
    Ok(editable(response).await?.map(extend))
}

async fn editable(mut response: Response) -> Result<Response, StatusCode> {
    if response.headers().contains_key(CONTENT_ENCODING) {
        response = (encoding::decompress(response).await).ok_or(StatusCode::BAD_GATEWAY)?;
    }
    for name in BODY_DESCRIPTIONS {
        response.headers_mut().remove(name);
    }
    Ok(response)
}

fn is_ascii_compatible(headers: &http::HeaderMap, start: &[u8]) -> bool {
    let declared =
        || encoding::charset_in(headers.get(CONTENT_TYPE)?.as_bytes()).map(|(own, _)| own);
    let marked = Encoding::for_bom(start).map(|(own, _)| own);
    marked
        .or_else(declared)
        .is_none_or(Encoding::is_ascii_compatible)
}

/// Where the comments and the doctype that open a page end. None if more of the page must be read.
fn end_of_prologue(start: &[u8]) -> Option<usize> {
    let mut rest = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start);
    loop {
        let next = rest.trim_ascii_start();
        let end = match next.get(..4)? {
            b"<!--" => memchr::memmem::find(next, b"-->")? + 3,
            [b'<', b'!' | b'?', ..] => memchr::memchr(b'>', next)? + 1,
            _ => break,
        };
        let (item, after) = next.split_at(end);
        rest = after;
        if item
            .get(..9)
            .is_some_and(|name| name.eq_ignore_ascii_case(b"<!doctype"))
        {
            break;
        }
    }
    Some(start.len() - rest.len())
}
