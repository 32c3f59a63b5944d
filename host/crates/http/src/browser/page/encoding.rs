//! How a page's bytes spell its text. The host states that in the header, so that the browser
//! reads the page as the host did.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use encoding_rs::{Decoder, Encoding, UTF_8};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::BodyExt;
use tower_http::decompression::Decompression;
use tower_service::Service;

use crate::response::{Body, Response};

/// As far as a browser looks for `<meta charset>`, and for a byte-order mark.
const META_BYTES: usize = 1024;
const MARK_BYTES: usize = 3;
/// How long a page's head waits for those bytes.
const WAIT_FOR_START: Duration = Duration::from_millis(200);

pub(super) struct ChosenEncoding {
    /// The bytes that were read from the body to find the encoding.
    pub(super) start: Bytes,
    /// The encoding of the page as it is sent.
    pub(super) encoding: &'static Encoding,
    pub(super) to_utf8: Option<Decoder>,
}

/// A page that declares no encoding is UTF-8.
pub(super) async fn choose(
    headers: &mut HeaderMap,
    body: &mut Body,
    is_scanned: bool,
) -> Result<ChosenEncoding, StatusCode> {
    let in_header = (headers.get(CONTENT_TYPE)).and_then(|kind| charset_in(kind.as_bytes()));
    let is_left_alone = in_header.is_some() || headers.contains_key(CONTENT_ENCODING);
    if !is_scanned && is_left_alone {
        return Ok(ChosenEncoding {
            start: Bytes::new(),
            encoding: UTF_8,
            to_utf8: None,
        });
    }
    let wanted = in_header.as_ref().map_or(META_BYTES, |_| MARK_BYTES);
    let start = read_start(body, wanted).await?;
    let marked = Encoding::for_bom(&start).map(|(encoding, _)| (encoding, encoding.name().into()));
    let declared = marked.or(in_header).or_else(|| charset_in_meta(&start));
    let utf8 = || (UTF_8, "utf-8".to_owned());
    let (mut encoding, mut name) = declared.unwrap_or_else(utf8);
    let to_utf8 = (is_scanned && !encoding.is_ascii_compatible()).then(|| encoding.new_decoder());
    if to_utf8.is_some() {
        (encoding, name) = utf8();
    }
    let kind = HeaderValue::try_from(format!("text/html; charset={name}"));
    headers.insert(CONTENT_TYPE, kind.map_err(|_| StatusCode::BAD_GATEWAY)?);
    Ok(ChosenEncoding {
        start,
        encoding,
        to_utf8,
    })
}

/// None if its `Content-Encoding` is not one that the host knows.
pub(super) async fn decompress(mut response: Response) -> Option<Response> {
    let mut codings = response.headers().get_all(CONTENT_ENCODING).iter();
    let coding = codings.next().filter(|_| codings.next().is_none())?;
    let coding = HeaderValue::from_bytes(&coding.as_bytes().to_ascii_lowercase()).ok()?;
    match coding == "identity" || http_body::Body::is_end_stream(response.body()) {
        true => response.headers_mut().remove(CONTENT_ENCODING),
        false => response.headers_mut().insert(CONTENT_ENCODING, coding),
    };
    let plain = Decompression::new(ReadyResponse(Some(response))).call(Request::new(()));
    let plain = plain.await.ok()?;
    (!plain.headers().contains_key(CONTENT_ENCODING)).then(|| plain.map(Body::new))
}

async fn read_start(body: &mut Body, wanted: usize) -> Result<Bytes, StatusCode> {
    let mut start = Bytes::new();
    let read = async {
        while start.len() < wanted {
            let frame = body.frame().await.transpose()?;
            match frame.and_then(|frame| frame.into_data().ok()) {
                Some(chunk) if start.is_empty() => start = chunk,
                Some(chunk) => start = [&*start, &chunk].concat().into(),
                None => break,
            }
        }
        Ok::<_, crate::response::BoxError>(())
    };
    match tokio::time::timeout(WAIT_FOR_START, read).await {
        Ok(Err(_)) => Err(StatusCode::INTERNAL_SERVER_ERROR),
        _ => Ok(start),
    }
}

fn charset_in_meta(start: &[u8]) -> Option<(&'static Encoding, String)> {
    let start = start
        .get(..META_BYTES)
        .unwrap_or(start)
        .to_ascii_lowercase();
    let tags = start.split(|byte| *byte == b'<').skip(1);
    let mut metas = tags.filter_map(|tag| {
        tag.strip_prefix(b"meta")?
            .split(|byte| *byte == b'>')
            .next()
    });
    // A page in which this can be read is not in UTF-16, whatever it says.
    let is_possible =
        |(encoding, _): &(&'static Encoding, _)| encoding.output_encoding() == *encoding;
    metas.find_map(charset_in).filter(is_possible)
}

/// The encoding that `text` declares, and its name as it was written.
pub(super) fn charset_in(text: &[u8]) -> Option<(&'static Encoding, String)> {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase();
    let value = text
        .split_once("charset")?
        .1
        .trim_start()
        .strip_prefix('=')?;
    let name = (value.trim_start_matches([' ', '"', '\'']))
        .split([' ', '"', '\'', ';', '/', ','])
        .next()?
        .trim();
    let encoding = Encoding::for_label_no_replacement(name.as_bytes())?;
    Some((encoding, name.to_owned()))
}

/// Gives a response that is already here to a layer that wraps a service.
struct ReadyResponse(Option<Response>);

impl Service<Request<()>> for ReadyResponse {
    type Response = Response;
    type Error = Infallible;
    type Future = Ready<Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<()>) -> Self::Future {
        let spent = || crate::response::own(StatusCode::INTERNAL_SERVER_ERROR);
        ready(Ok(self.0.take().unwrap_or_else(spent)))
    }
}
