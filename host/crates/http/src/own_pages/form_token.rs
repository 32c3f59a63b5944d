//! Ties the host's forms to the browser that it gave them to. A guest's page is of this origin too,
//! and cannot read the token.

use std::time::Duration;

use http::HeaderMap;

use crate::identity::cookies::HostCookie;
use crate::request::Client;
use crate::response::Response;

const LIFE: Duration = Duration::from_hours(24);

/// The page that `draw` makes with the browser's token, or with a new one.
pub(crate) fn page_with_token(
    client: &Client,
    request: &HeaderMap,
    draw: impl FnOnce(&str) -> Response,
) -> Response {
    let new = || hex::encode(rand::random::<[u8; 16]>());
    let token = held(client, request).map_or_else(new, str::to_owned);
    let mut response = draw(&token);
    HostCookie::Form.set(client, &token, Some(LIFE), response.headers_mut());
    response
}

pub(crate) fn is_valid(client: &Client, request: &HeaderMap, token: &str) -> bool {
    held(client, request) == Some(token)
}

fn held<'a>(client: &Client, request: &'a HeaderMap) -> Option<&'a str> {
    (HostCookie::Form.read(client, request)).filter(|token| !token.is_empty())
}
