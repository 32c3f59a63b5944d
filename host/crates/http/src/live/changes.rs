//! `/_difc/changes`: an event for each write that a page may see, so that it need not poll.

use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;
use difc_monitor::ConfinedPage;
use difc_policy::{Limits, Policy};
use difc_store::Watch;
use futures_util::{StreamExt, stream};
use http::header::REFERER;
use http::request::Parts;
use http::{StatusCode, Uri};
use http_body::Frame;
use http_body_util::StreamBody;

use super::Lifetime;
use crate::own_pages::query_field;
use crate::response::{self, Body, BoxError, Response};

pub(crate) const PATH: &str = "/_difc/changes";
/// Makes the head leave at once, and tells the browser how soon to come back.
const START: &[u8] = b"retry: 1000\n\n";

/// The path of the page that asks, outside a frame. Its route gives the label.
pub(crate) fn page_path(head: &Parts) -> String {
    let referrer = || {
        Some(
            Uri::try_from(head.headers.get(REFERER)?.as_bytes())
                .ok()?
                .path()
                .to_owned(),
        )
    };
    (query_field(&head.uri, "page").or_else(referrer)).unwrap_or_else(|| "/".to_owned())
}

pub(crate) fn follow(
    page: &ConfinedPage<'_>,
    hostname: &str,
    lifetime: Lifetime,
) -> Result<Response, StatusCode> {
    let deployment = &lifetime.deployment;
    let store = deployment.store().ok_or(StatusCode::NOT_FOUND)?;
    let watch = store.watch(page.sight(), stores_of(&deployment.policy, page, hostname));
    let next = async |watch: Watch| {
        let tables = watch.next().await.into_iter();
        let events: String = tables.map(|table| format!("data: {table}\n\n")).collect();
        Some((Bytes::from(events), watch))
    };
    let events = stream::iter([Bytes::from_static(START)]).chain(stream::unfold(watch, next));
    let body = StreamBody::new(events.map(|text| Ok::<_, BoxError>(Frame::data(text))));
    let response =
        response::typed(StatusCode::OK, "text/event-stream", "").map(|_| Body::new(body));
    Ok(lifetime.bound(response, Duration::ZERO, Limits::default().stream))
}

/// The buckets and databases behind the routes that could answer the page.
fn stores_of(policy: &Policy, page: &ConfinedPage<'_>, hostname: &str) -> HashSet<String> {
    let routes =
        (policy.routes.iter()).filter(|route| route.serves_host(hostname) && page.could_ask(route));
    let domains = routes
        .filter_map(|route| route.domain())
        .flat_map(|domain| policy.reach(domain));
    let tables = domains.flat_map(|domain| {
        let buckets = domain
            .buckets
            .iter()
            .map(|own| format!("bucket.{}", own.name));
        buckets.chain(
            domain
                .databases
                .iter()
                .map(|own| format!("database.{}", own.name)),
        )
    });
    tables.collect()
}
