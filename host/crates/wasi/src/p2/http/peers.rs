//! Pools of connections to each network, with the headers that the host adds.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use difc_error::Error;
use difc_label::Label;
use difc_monitor::{Permit, Subject};
use difc_policy::{Network, Policy};
use hashlink::LinkedHashMap;
use http::{HeaderMap, Request, Response};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, Error as ClientError};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::{Mutex, RwLock};
use rustls::{ClientConfig, RootCertStore};
use wasmtime_wasi_http::RequestOptions;
use wasmtime_wasi_http::p2::bindings::http::types::{DnsErrorPayload, ErrorCode};

use super::dial::{CONNECT_TIMEOUT, DialError, Dialer};
use crate::OwnAddresses;
use difc_resources::streams::PipeReader;

const MAX_IDLE_CONNECTIONS: usize = 64;
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(30);

/// By the address of the network's table. An instance that began under an earlier policy has that
/// one's table, and so its credentials.
#[derive(Default)]
pub struct Peers(RwLock<HashMap<usize, Peer>>);

struct Peer {
    /// It also keeps the address from being used again.
    network: Weak<Network>,
    connector: HttpsConnector<Dialer>,
    credentials: HeaderMap,
    /// A guest can tell whether a connection was waiting, so each label has its own. The least
    /// recently used comes first.
    pools: Mutex<LinkedHashMap<Label, (Pool, Instant)>>,
}

type Pool = Client<HttpsConnector<Dialer>, PipeReader>;

impl Peers {
    pub fn add(&self, policy: &Policy, listeners: &OwnAddresses) -> Result<(), Error> {
        let tls = tls_config(policy)?;
        let peer = |network: &Arc<Network>| {
            let credentials = (network.credentials.iter())
                .map(|credential| Ok((credential.header.clone(), credential.value()?)))
                .collect::<Result<_, _>>()
                .map_err(|problem| policy.refusal(&problem))?;
            let connector = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http()
                .enable_http1()
                .wrap_connector(Dialer::new(network, listeners.clone()));
            let peer = Peer {
                network: Arc::downgrade(network),
                connector,
                credentials,
                pools: Mutex::default(),
            };
            Ok((Arc::as_ptr(network).addr(), peer))
        };
        let new: Vec<_> = policy
            .networks
            .iter()
            .map(peer)
            .collect::<Result<_, Error>>()?;
        let mut all = self.0.write();
        all.retain(|_, peer| peer.network.strong_count() > 0);
        all.extend(new);
        Ok(())
    }

    pub(super) fn send(
        &self,
        permit: Permit<difc_monitor::Request, (http::Method, http::Uri)>,
        network: &Arc<Network>,
        mut request: Request<PipeReader>,
        options: RequestOptions,
        subject: Arc<Subject>,
    ) -> impl Future<Output = Result<Response<Incoming>, ErrorCode>> + use<> {
        let sending = self.0.read().get(&Arc::as_ptr(network).addr()).map(|peer| {
            request.headers_mut().extend(peer.credentials.clone());
            peer.pool(permit.label()).request(request)
        });
        let network = network.clone();
        CONNECT_TIMEOUT.scope(options.connect_timeout, async move {
            let sent = sending.ok_or(ErrorCode::ConfigurationError)?.await;
            sent.map_err(|error| error_code(&error, &network, &subject))
        })
    }
}

impl Peer {
    fn pool(&self, label: &Label) -> Pool {
        let mut pools = self.pools.lock();
        while pools
            .front()
            .is_some_and(|(_, (_, used))| used.elapsed() > IDLE_CONNECTION_LIFE)
        {
            pools.pop_front();
        }
        let pool = pools
            .remove(label)
            .map(|(pool, _)| pool)
            .unwrap_or_else(|| {
                Client::builder(TokioExecutor::new())
                    .pool_timer(TokioTimer::new())
                    .pool_idle_timeout(IDLE_CONNECTION_LIFE)
                    .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
                    .build(self.connector.clone())
            });
        pools.insert(label.clone(), (pool.clone(), Instant::now()));
        pool
    }
}

fn tls_config(policy: &Policy) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    let mut origins = policy.networks.iter().flat_map(|network| &network.origins);
    if let Some(origin) = origins.find(|origin| origin.tls) {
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

fn error_code(error: &ClientError, network: &Arc<Network>, subject: &Subject) -> ErrorCode {
    let mut cause = error.source();
    while let Some(error) = cause {
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(DialError::Forbidden(why)), _) => {
                subject.deny(difc_monitor::Event::ForbiddenAddress(network.clone(), *why));
                return ErrorCode::HttpRequestDenied;
            }
            (Some(DialError::UnknownName), _) => {
                return ErrorCode::DnsError(DnsErrorPayload {
                    rcode: None,
                    info_code: None,
                });
            }
            (Some(DialError::Refused), _) => return ErrorCode::ConnectionRefused,
            (Some(DialError::TimedOut), _) => return ErrorCode::ConnectionTimeout,
            (_, Some(rustls::Error::InvalidCertificate(_))) => {
                return ErrorCode::TlsCertificateError;
            }
            (_, Some(_)) => return ErrorCode::TlsProtocolError,
            (None, None) => {}
        }
        // An `io::Error` skips what it wraps when asked for its source.
        let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref);
        cause = wrapped.map_or_else(|| error.source(), |wrapped| Some(wrapped));
    }
    ErrorCode::HttpProtocolError
}
