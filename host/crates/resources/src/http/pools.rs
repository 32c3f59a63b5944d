//! Pools of connections to each network, with the headers that the host adds.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use difc_error::Error;
use difc_label::Label;
use difc_monitor::{Event, RequestPermit, Subject};
use difc_policy::{Network, Policy};
use difc_system::proxy::Proxies;
use hashlink::LinkedHashMap;
use http::header::CONTENT_LENGTH;
use http::request::Parts;
use http::{HeaderMap, Method, Request, Response};
use http_body::Body;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::{Mutex, RwLock};
use rustls::{ClientConfig, RootCertStore};
use wasmtime_wasi_http::Error as HttpError;

use super::RequestContext;
use super::dial::{CONNECT_TIMEOUT, DialError, Dialer, TENANT};
use crate::network::OwnAddresses;
use crate::streams::PipeReader;

const MAX_IDLE_CONNECTIONS: usize = 64;
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(30);
/// How long a request's head waits to learn whether a body of unknown length is empty. A guest may
/// want the response's head before it writes.
const WAIT_FOR_BODY: Duration = Duration::from_millis(100);

/// The key is where a [`Network`] is in memory. An instance that began under an earlier policy has
/// that policy's network, and so gets its credentials.
#[derive(Default)]
pub(crate) struct Pools(RwLock<HashMap<usize, NetworkPools>>);

struct NetworkPools {
    /// This also keeps the key from being used again.
    network: Weak<Network>,
    connector: HttpsConnector<Dialer>,
    credentials: HeaderMap,
    /// A guest can tell whether a connection was waiting, so each label has its own pool (rule 14).
    /// The least recently used comes first.
    by_label: Mutex<LinkedHashMap<Label, (Pool, Instant)>>,
}

type Pool = legacy::Client<HttpsConnector<Dialer>, PipeReader>;

impl Pools {
    pub(crate) fn add(&self, policy: &Policy, own: &OwnAddresses) -> Result<(), Error> {
        let (tls, mut new) = (tls_config(policy)?, Vec::new());
        let proxies = Arc::new(Proxies::from_environment());
        for network in &policy.networks {
            for origin in &network.origins {
                (proxies.route(origin.tls, &origin.host)).map_err(Error::invalid)?;
            }
            let credentials = (network.credentials.iter())
                .map(|credential| Ok((credential.header.clone(), credential.value()?)))
                .collect::<Result<_, _>>()
                .map_err(|problem| policy.refusal(&problem))?;
            let connector = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http()
                .enable_http1()
                .wrap_connector(Dialer::new(network, own.clone(), proxies.clone()));
            let pools = NetworkPools {
                network: Arc::downgrade(network),
                connector,
                credentials,
                by_label: Mutex::default(),
            };
            new.push((Arc::as_ptr(network).addr(), pools));
        }
        let mut all = self.0.write();
        all.retain(|_, pools| pools.network.strong_count() > 0);
        all.extend(new);
        Ok(())
    }

    /// The method, the address, the credentials and the pool are all the permit's.
    pub(super) fn send(
        &self,
        context: &RequestContext<'_>,
        permit: RequestPermit,
        headers: HeaderMap,
        body: PipeReader,
    ) -> impl Future<Output = Result<Response<Incoming>, HttpError>> + use<> {
        let (mut head, ()) = Request::new(()).into_parts();
        ((head.method, head.uri), head.headers) = (permit.target().at.clone(), headers);
        let (network, sender) = (permit.target().peer.grant().clone(), context.tracker.now());
        let pool = (self.0.read().get(&Arc::as_ptr(&network).addr())).map(|pools| {
            head.headers.extend(pools.credentials.clone());
            pools.pool(permit.label())
        });
        CONNECT_TIMEOUT.scope(context.options.connect_timeout, async move {
            let pool = pool.ok_or(HttpError::ConfigurationError)?;
            declare_if_empty(&mut head, &body).await;
            let sent = pool.request(Request::from_parts(head, body));
            let sent = TENANT.scope(sender.tenant(), sent).await;
            sent.map_err(|error| classify(&error, network, &sender))
        })
    }
}

impl NetworkPools {
    fn pool(&self, label: &Label) -> Pool {
        let mut pools = self.by_label.lock();
        while (pools.front()).is_some_and(|(_, (_, used))| used.elapsed() > IDLE_CONNECTION_LIFE) {
            pools.pop_front();
        }
        let pool = match pools.remove(label) {
            Some((pool, _)) => pool,
            None => legacy::Builder::new(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_CONNECTION_LIFE)
                .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
                .build(self.connector.clone()),
        };
        pools.insert(label.clone(), (pool.clone(), Instant::now()));
        pool
    }
}

/// Many servers answer 411 to a POST with no length, even if it has no body.
async fn declare_if_empty(head: &mut Parts, body: &PipeReader) {
    if head.headers.contains_key(CONTENT_LENGTH)
        || [Method::GET, Method::HEAD].contains(&head.method)
    {
        return;
    }
    let _ = tokio::time::timeout(WAIT_FOR_BODY, body.begun()).await;
    if body.is_end_stream() && !head.method.is_safe() && head.method != Method::DELETE {
        let _ = head.headers.try_insert(CONTENT_LENGTH, 0.into());
    }
}

fn tls_config(policy: &Policy) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    let mut origins = policy.networks.iter().flat_map(|network| &network.origins);
    let mut any_hosts = policy.networks.iter().flat_map(|own| &own.any_hosts);
    let secure = (origins.find(|origin| origin.tls).map(ToString::to_string))
        .or_else(|| any_hosts.find(|any| any.tls).map(ToString::to_string));
    if let Some(origin) = secure {
        roots = difc_system::tls::system_roots();
        if roots.is_empty() {
            return Err(Error::failed(format!(
                "found no root certificates to check {origin} with; \
                 install the system's, or name a file of them in SSL_CERT_FILE"
            )));
        }
    }
    difc_system::tls::client(roots).map_err(Error::failed)
}

/// The error that the guest gets. A forbidden address is also recorded as a denial.
fn classify(error: &legacy::Error, network: Arc<Network>, sender: &Subject) -> HttpError {
    let mut cause = error.source();
    while let Some(error) = cause {
        return match (error.downcast_ref(), error.downcast_ref()) {
            (Some(DialError::Forbidden(why)), _) => {
                sender.deny(Event::ForbiddenAddress(network, *why));
                HttpError::HttpRequestDenied
            }
            (Some(DialError::UnknownName), _) => HttpError::DnsError {
                rcode: None,
                info_code: None,
            },
            (Some(DialError::Proxy(why)), _) => {
                sender.warn(&format!("could not reach {} {why}", network.location), "");
                HttpError::ConnectionRefused
            }
            (Some(DialError::Refused), _) => HttpError::ConnectionRefused,
            (Some(DialError::TimedOut), _) => HttpError::ConnectionTimeout,
            (_, Some(rustls::Error::InvalidCertificate(_))) => HttpError::TlsCertificateError,
            (_, Some(_)) => HttpError::TlsProtocolError,
            (None, None) => {
                // An `io::Error` skips what it wraps when asked for its source.
                let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref);
                cause = wrapped.map_or_else(|| error.source(), |wrapped| Some(wrapped));
                continue;
            }
        };
    }
    HttpError::HttpProtocolError
}
