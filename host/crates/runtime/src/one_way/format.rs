//! A one-way request in the store: one line of JSON, and then its body.

use bytes::Bytes;
use difc_label::Label;
use difc_monitor::Admitted;
use difc_policy::{Bindings, Route};
use http::Request;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// A header's value need not be UTF-8.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    version: u32,
    /// The request's own label. Its entry in the store has the label that its guest has reached.
    pub(crate) label: Label,
    route: String,
    hostname: Option<String>,
    pub(crate) bindings: Bindings,
    method: String,
    uri: String,
    headers: Vec<(String, String)>,
}

impl Head {
    pub(crate) fn came_by(&self, route: &Route) -> bool {
        (&self.route, &self.hostname) == (&route.path, &route.hostname)
    }
}

pub(crate) fn encode(
    route: &Route,
    admitted: &Admitted,
    request: &Request<Bytes>,
) -> serde_json::Result<Vec<u8>> {
    let headers = request.headers().iter().map(|(name, value)| {
        let value = percent_encode(value.as_bytes(), ESCAPED);
        (name.to_string(), value.to_string())
    });
    let head = serde_json::to_vec(&Head {
        version: FORMAT,
        label: admitted.label().clone(),
        route: route.path.clone(),
        hostname: route.hostname.clone(),
        bindings: admitted.bindings().clone(),
        method: request.method().to_string(),
        uri: request.uri().to_string(),
        headers: headers.collect(),
    })?;
    Ok([head.as_slice(), b"\n", request.body()].concat())
}

/// None if it is damaged, or from a newer release.
pub(crate) fn decode(stored: Vec<u8>) -> Option<(Head, Request<Bytes>)> {
    let mut line = Bytes::from(stored);
    let body = line.split_off(memchr::memchr(b'\n', &line)? + 1);
    let head: Head = serde_json::from_slice(&line).ok()?;
    let mut request = Request::builder().method(&*head.method).uri(&head.uri);
    for (name, value) in &head.headers {
        request = request.header(name, percent_decode_str(value).collect::<Vec<_>>());
    }
    let request = request.body(body).ok()?;
    (head.version == FORMAT).then_some((head, request))
}
