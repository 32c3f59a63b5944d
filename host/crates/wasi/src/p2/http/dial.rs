//! Opening a connection to a peer. The address that is checked is the address that is dialled.

use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use difc_monitor::{Connect, Forbidden, Permit};
use difc_policy::{Network, Origin};
use difc_resources::is_among;
use http::Uri;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use crate::OwnAddresses;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A lookup cannot be cancelled, and takes a thread that files and the store need too.
const MAX_LOOKUPS: usize = 8;

tokio::task_local! {
    /// The guest's own, which the pool has no other way to pass on.
    pub(super) static CONNECT_TIMEOUT: Option<Duration>;
}

#[derive(Clone)]
pub(super) struct Dialer {
    network: Weak<Network>,
    listeners: OwnAddresses,
    lookups: Arc<Semaphore>,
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
        let patience = CONNECT_TIMEOUT.try_get().ok().flatten();
        let dialer = self.clone();
        Box::pin(dialer.dial(uri, patience.unwrap_or(DEFAULT_CONNECT_TIMEOUT)))
    }
}

impl Dialer {
    pub(super) fn new(network: &Arc<Network>, listeners: OwnAddresses) -> Self {
        let lookups = Arc::new(Semaphore::new(MAX_LOOKUPS));
        Self {
            network: Arc::downgrade(network),
            listeners,
            lookups,
        }
    }

    async fn look_up(&self, name: String, port: u16) -> Option<Vec<SocketAddr>> {
        let turn = self.lookups.clone().acquire_owned().await;
        let look_up = move || {
            let _turn = turn;
            Some((name, port).to_socket_addrs().ok()?.collect())
        };
        tokio::task::spawn_blocking(look_up).await.ok()?
    }

    async fn dial(self, uri: Uri, patience: Duration) -> Result<TokioIo<TcpStream>, DialError> {
        let Origin { host, port, .. } = Origin::of(&uri).ok_or(DialError::UnknownName)?;
        let literal = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let addresses = match literal {
            Some(ip) => vec![(ip, port).into()],
            None => self
                .look_up(host, port)
                .await
                .ok_or(DialError::UnknownName)?,
        };
        let network = self.network.upgrade().ok_or(DialError::Refused)?;
        // A dead first address must leave time for the others.
        let each = patience / addresses.len().clamp(1, 4) as u32;
        let mut outcome = Err(DialError::UnknownName);
        for address in addresses {
            let is_own = is_among(&self.listeners.read(), address);
            outcome = match difc_monitor::dial(&network, address, literal.is_none(), is_own) {
                Ok(permit) => connect(permit, each).await,
                // One such address condemns the name.
                Err(why) => return Err(DialError::Forbidden(why)),
            };
            if outcome.is_ok() {
                break;
            }
        }
        outcome.map(TokioIo::new)
    }
}

async fn connect(
    permit: Permit<Connect, SocketAddr>,
    patience: Duration,
) -> Result<TcpStream, DialError> {
    let connected = tokio::time::timeout(patience, TcpStream::connect(permit.target())).await;
    let stream = (connected.map_err(|_| DialError::TimedOut)?).map_err(|_| DialError::Refused)?;
    stream.set_nodelay(true).map_err(|_| DialError::Refused)?;
    Ok(stream)
}

impl fmt::Display for DialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for DialError {}
