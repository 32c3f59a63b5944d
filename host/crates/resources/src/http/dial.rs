//! Opening a connection for a pool. The address that is checked is the address that is dialled.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use difc_monitor::{Connect, Forbidden, Permit};
use difc_policy::{Network, Origin};
use http::Uri;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::network::{OwnAddresses, Resolver};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

tokio::task_local! {
    /// The timeout that the guest asked for, which the pool has no other way to pass on.
    pub(super) static CONNECT_TIMEOUT: Option<Duration>;
}

#[derive(Clone)]
pub(super) struct Dialer {
    network: Weak<Network>,
    own_addresses: OwnAddresses,
    resolver: Resolver,
}

#[derive(Debug)]
pub(super) enum DialError {
    Forbidden(Forbidden),
    UnknownName,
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
        Box::pin((self.clone()).dial(uri, timeout.unwrap_or(DEFAULT_CONNECT_TIMEOUT)))
    }
}

impl Dialer {
    pub(super) fn new(network: &Arc<Network>, own_addresses: OwnAddresses) -> Self {
        Self {
            network: Arc::downgrade(network),
            own_addresses,
            resolver: Resolver::default(),
        }
    }

    async fn dial(self, uri: Uri, timeout: Duration) -> Result<TokioIo<TcpStream>, DialError> {
        let Origin { host, port, .. } = Origin::of(&uri).ok_or(DialError::UnknownName)?;
        let literal = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let addresses = match literal {
            Some(ip) => vec![(ip, port).into()],
            None => self.resolver.look_up(host, port, None).await,
        };
        let network = self.network.upgrade().ok_or(DialError::Refused)?;
        // A dead first address must leave time for the others.
        let each = timeout / addresses.len().clamp(1, 4) as u32;
        let mut outcome = Err(DialError::UnknownName);
        for address in addresses {
            let is_own = self.own_addresses.include(address);
            // One forbidden address condemns the name.
            let permit = difc_monitor::dial(&network, address, literal.is_none(), is_own);
            outcome = connect(permit.map_err(DialError::Forbidden)?, each).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome.map(TokioIo::new)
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
) -> Result<TcpStream, DialError> {
    let connected = tokio::time::timeout(timeout, TcpStream::connect(permit.target())).await;
    let stream = (connected.map_err(|_| DialError::TimedOut)?).map_err(|_| DialError::Refused)?;
    stream.set_nodelay(true).map_err(|_| DialError::Refused)?;
    Ok(stream)
}
