//! The host's own requests to an issuer. No guest's data is in any of them.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use difc_policy::is_protected;
use difc_system::proxy::Proxies;
use difc_system::tls;
use http::header::{ACCEPT, LOCATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use url::Url;

const WAIT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
/// Some issuers' firewalls refuse a request that has none.
const AGENT: &str = concat!("difc-host/", env!("CARGO_PKG_VERSION"));

/// Follows redirects, but never to where the answer would be less protected.
pub(crate) async fn document(url: &Uri) -> Result<Vec<u8>, String> {
    let follow = async {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = Request::new(Vec::new());
            *request.uri_mut() = url.clone();
            let response = send(request).await?;
            match (response.status(), response.headers().get(LOCATION)) {
                (StatusCode::OK, _) => return Ok(response.into_body()),
                (status, Some(to)) if status.is_redirection() => {
                    url = redirected(&url, to)
                        .ok_or("it redirects to what is not an https:// URL")?;
                }
                (status, _) => return Err(format!("it answered {status}")),
            }
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    };
    in_time(follow).await
}

/// Follows no redirect, since the request may hold a secret.
pub(crate) async fn send(mut request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, String> {
    let headers = request.headers_mut();
    headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
    let any_json = HeaderValue::from_static("application/json, */*;q=0.5");
    headers.entry(ACCEPT).or_insert(any_json);
    in_time(async { exchange(request).await.map_err(|cause| causes(&*cause)) }).await
}

/// Whether an issuer at `from` may send the host on to `to`. One elsewhere may not name a port of
/// this machine that has no certificate.
pub(crate) fn may_lead(from: &Uri, to: &Uri) -> bool {
    is_protected(to) && (to.scheme_str() == Some("https") || to.scheme() == from.scheme())
}

fn redirected(from: &Uri, location: &HeaderValue) -> Option<Uri> {
    let base = Url::parse(&from.to_string()).ok()?;
    let to = base.join(location.to_str().ok()?).ok()?;
    to.as_str().parse().ok().filter(|to| may_lead(from, to))
}

async fn in_time<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let done = tokio::time::timeout(WAIT, work).await;
    done.unwrap_or_else(|_| Err("it did not answer".to_owned()))
}

async fn exchange(
    request: Request<Vec<u8>>,
) -> Result<Response<Vec<u8>>, Box<dyn Error + Send + Sync>> {
    let tls = tls::client(tokio::task::spawn_blocking(tls::system_roots).await?)?;
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1();
    let is_secure = request.uri().scheme_str() == Some("https");
    let host = request.uri().host().unwrap_or_default();
    let proxy = Proxies::from_environment().route(is_secure, host)?;
    let request = request.map(Full::<Bytes>::from);
    let client = Client::builder(TokioExecutor::new());
    let sent = match proxy {
        Some(proxy) => (client.build(connector.wrap_connector(proxy.connector()))).request(request),
        None => client.build(connector.build()).request(request),
    };
    let (head, body) = sent.await?.into_parts();
    let body = Limited::new(body, MAX_BYTES).collect().await?;
    Ok(Response::from_parts(head, body.to_bytes().into()))
}

fn causes(error: &dyn Error) -> String {
    error.source().map_or_else(
        || error.to_string(),
        |cause| format!("{error}: {}", causes(cause)),
    )
}
