//! Opening a connection for a pool. The address that is checked is the address that is dialled,
//! or that a proxy is asked for.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use difc_monitor::{Connect, Forbidden, Permit};
use difc_policy::{Network, Origin};
use difc_system::proxy::{Proxies, Proxy};
use http::Uri;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::network::{OwnAddresses, Resolver};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

tokio::task_local! {
    /// The timeout that the guest asked for, which the pool has no other way to pass on.
    pub(super) static CONNECT_TIMEOUT: Option<Duration>;
    /// Whose part of the resolver it uses.
    pub(super) static TENANT: u64;
}

#[derive(Clone)]
pub(super) struct Dialer {
    network: Weak<Network>,
    own_addresses: OwnAddresses,
    resolver: Resolver,
    proxies: Arc<Proxies>,
}

#[derive(Debug)]
pub(super) enum DialError {
    Forbidden(Forbidden),
    UnknownName,
    /// What went wrong at the proxy, for the operator.
    Proxy(String),
    Refused,
    TimedOut,
}

impl tower_service::Service<Uri> for Dialer {
    type Response = TokioIo<TcpStream>;
    type Error = DialError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, DialError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), DialError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let timeout = CONNECT_TIMEOUT.try_get().ok().flatten();
        Box::pin((self.clone()).dial(
            uri,
            TENANT.try_get().ok(),
            timeout.unwrap_or(DEFAULT_CONNECT_TIMEOUT),
        ))
    }
}

impl Dialer {
    pub(super) fn new(
        network: &Arc<Network>,
        own_addresses: OwnAddresses,
        proxies: Arc<Proxies>,
    ) -> Self {
        Self {
            network: Arc::downgrade(network),
            own_addresses,
            resolver: Resolver::default(),
            proxies,
        }
    }

    async fn dial(
        self,
        uri: Uri,
        client: Option<u64>,
        timeout: Duration,
    ) -> Result<TokioIo<TcpStream>, DialError> {
        let origin = Origin::of(&uri).ok_or(DialError::UnknownName)?;
        let network = self.network.upgrade().ok_or(DialError::Refused)?;
        let is_spelt_out = network.origins.contains(&origin);
        let Origin { tls, host, port } = origin;
        let proxy = self.proxies.route(tls, &host).map_err(DialError::Proxy)?;
        let (addresses, through_name) =
            match (host.trim_matches(['[', ']']).parse::<IpAddr>(), &proxy) {
                (Ok(ip), _) => (vec![(ip, port).into()], !is_spelt_out),
                (Err(_), None) => (self.resolver.look_up(client, host, port, None).await, true),
                (Err(_), Some(proxy)) => {
                    let is_own_port = self.own_addresses.include_port(port);
                    match difc_monitor::dial_by_name(&network, &host, port, is_own_port) {
                        Ok(permit) => return tunnel(proxy, permit.target(), timeout).await,
                        Err(why) => match self.resolver.look_up(client, host, port, None).await {
                            none if none.is_empty() => return Err(DialError::Forbidden(why)),
                            found => (found, true),
                        },
                    }
                }
            };
        // A dead first address must leave time for the others.
        let each = timeout / addresses.len().clamp(1, 4) as u32;
        let mut outcome = Err(DialError::UnknownName);
        for address in addresses {
            let is_own = self.own_addresses.include(address);
            // One forbidden address condemns the name.
            let permit = difc_monitor::dial(&network, address, through_name, is_own);
            let permit = permit.map_err(DialError::Forbidden)?;
            outcome = match proxy.as_ref().filter(|proxy| proxy.reaches(address.ip())) {
                Some(proxy) => tunnel(proxy, &permit.target().to_string(), each).await,
                None => connect(permit, each).await,
            };
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

impl fmt::Display for DialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for DialError {}

async fn connect(
    permit: Permit<Connect, SocketAddr>,
    timeout: Duration,
) -> Result<TokioIo<TcpStream>, DialError> {
    let connected = tokio::time::timeout(timeout, TcpStream::connect(permit.target())).await;
    let stream = (connected.map_err(|_| DialError::TimedOut)?).map_err(|_| DialError::Refused)?;
    stream.set_nodelay(true).map_err(|_| DialError::Refused)?;
    Ok(TokioIo::new(stream))
}

/// `to` is a permit's.
async fn tunnel(
    proxy: &Proxy,
    to: &str,
    timeout: Duration,
) -> Result<TokioIo<TcpStream>, DialError> {
    let opened = tokio::time::timeout(timeout, proxy.open(to)).await;
    (opened.map_err(|_| DialError::TimedOut)?).map_err(DialError::Proxy)
}
