//! A fuzz target for the forms that the host shows to their owner.
#![allow(clippy::unwrap_used, reason = "a fuzz target fails by panicking")]

use bytes::Bytes;
use futures_util::FutureExt;
use http::Method;

use super::form::{Form, Written};

/// The input is an address, a type and a body, each on a line of its own. What is sent has the
/// fields that were shown, also after it was stored.
pub fn forms(input: &[u8]) -> bool {
    let Some(shown) = read(input) else {
        return false;
    };
    let stored = Written::from_stored(shown.write().to_stored().unwrap()).unwrap();
    let sent = stored.into_form().now_or_never().unwrap().unwrap();
    assert!((sent.path, sent.query, sent.fields) == (shown.path, shown.query, shown.fields));
    true
}

fn read(input: &[u8]) -> Option<Form> {
    let mut lines = input.splitn(3, |byte| *byte == b'\n');
    let mut text = || str::from_utf8(lines.next()?).ok();
    let (address, kind) = (text()?, text()?);
    let body = Bytes::copy_from_slice(lines.next()?);
    Form::read(Method::POST, address, kind, body)
        .now_or_never()?
        .ok()
}
