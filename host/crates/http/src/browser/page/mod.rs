//! A strict page on its way to the browser. A public one keeps its bytes. A labelled one loses what
//! would make a browser connect before it asks the page's policy, and its links are checked.

mod additions;
mod addresses;
mod encoding;
#[cfg(feature = "internals")]
mod fuzzing;
mod rules;
mod scanner;
mod tag;

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use encoding_rs::Decoder;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderName, StatusCode};
use http_body::Frame;

#[cfg(feature = "internals")]
pub use fuzzing::pages;

use difc_audit::Loss;
use difc_monitor::{Permit, Reply};

use super::Confinement;
use crate::response::{Body, BoxError, Response};
pub(super) use additions::{with_end, with_start};
use addresses::Addresses;
use rules::AddressChecker;
use scanner::Scanner;

/// Headers that describe the body as its guest wrote it, and are wrong once it is rewritten.
const BODY_DESCRIPTIONS: [HeaderName; 3] = [
    CONTENT_LENGTH,
    HeaderName::from_static("content-digest"),
    HeaderName::from_static("repr-digest"),
];

struct PageBody {
    /// What was read to find the encoding.
    start: Option<Bytes>,
    /// None once the body has ended.
    rest: Option<Body>,
    addresses: Addresses,
    /// None for a public page.
    scanner: Option<Scanner>,
    /// For an encoding in which a byte that looks like `<` need not be one.
    to_utf8: Option<Decoder>,
    /// Whether other tasks have had a turn since the scanner's last step.
    has_yielded: bool,
}

impl Confinement<'_> {
    pub(super) async fn send_page(
        &self,
        reply: Permit<Reply>,
        release: Option<String>,
        mut response: Response,
    ) -> Result<Response, StatusCode> {
        let is_labelled = !self.page(&reply).secrecy().is_empty();
        if is_labelled && response.headers().contains_key(CONTENT_ENCODING) {
            response = encoding::decompress(response).await.ok_or_else(|| {
                self.page(&reply).report(Loss::Encoding, "");
                StatusCode::BAD_GATEWAY
            })?;
        }
        let (mut head, mut body) = response.into_parts();
        let chosen = encoding::choose(&mut head.headers, &mut body, is_labelled).await?;
        if is_labelled {
            BODY_DESCRIPTIONS
                .iter()
                .for_each(|name| drop(head.headers.remove(name)));
        }
        let body = PageBody {
            start: Some(chosen.start).filter(|start| !start.is_empty()),
            rest: Some(body),
            addresses: Addresses::of(self, reply, release, chosen.encoding)
                .ok_or(StatusCode::BAD_REQUEST)?,
            scanner: is_labelled.then(Scanner::default),
            to_utf8: chosen.to_utf8,
            has_yielded: false,
        };
        Ok(Response::from_parts(head, Body::new(body)))
    }
}

impl PageBody {
    fn has_unscanned(&self) -> bool {
        self.scanner
            .as_ref()
            .is_some_and(|scanner| scanner.has_more)
    }

    fn pass(&mut self, mut chunk: Bytes, is_last: bool) -> Result<Bytes, BoxError> {
        let Some(scanner) = &mut self.scanner else {
            if scanner::has_script(&chunk) {
                self.addresses.report(Loss::Script, b"");
            }
            return Ok(chunk);
        };
        if let Some(decoder) = self.to_utf8.as_mut().filter(|_| !scanner.has_more) {
            let room = decoder.max_utf8_buffer_length(chunk.len());
            let mut text = String::with_capacity(room.ok_or("a chunk is too long")?);
            let _all_read = decoder.decode_to_string(&chunk, &mut text, is_last);
            chunk = text.into();
        }
        let text = scanner.scan(&chunk, is_last, &mut self.addresses);
        Ok(text.ok_or("a tag is too long")?.into())
    }
}

impl http_body::Body for PageBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self.has_unscanned() {
            self.has_yielded = !self.has_yielded;
            if self.has_yielded {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            let is_last = self.rest.is_none();
            return Poll::Ready(Some(self.pass(Bytes::new(), is_last).map(Frame::data)));
        }
        let Self { start, rest, .. } = &mut *self;
        let Some(body) = rest else {
            return Poll::Ready(None);
        };
        let chunk = match start.take() {
            Some(start) => Some(start),
            None => ready!(Pin::new(&mut *body).poll_frame(context))
                .transpose()?
                .and_then(|frame| frame.into_data().ok()),
        };
        let is_last = chunk.is_none() || body.is_end_stream();
        if is_last {
            *rest = None;
        }
        Poll::Ready(Some(
            self.pass(chunk.unwrap_or_default(), is_last)
                .map(Frame::data),
        ))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_none() && !self.has_unscanned()
    }
}
