//! HTTP: connections, routes, identity and the browser. It reaches guests only through [`Host`].

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod access_log;
mod admin;
mod browser;
mod client;
mod conversation;
mod cookies;
mod identity;
mod login;
mod metrics;
mod own_pages;
mod proxy_tokens;
mod request_body;
mod response;
mod routing;
mod service;
mod session;
mod static_files;
mod visitors;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use difc_error::Error;
use difc_policy::Policy;
use difc_runtime::Host;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

#[cfg(feature = "internals")]
pub use browser::pages;
pub use login::Login;
use metrics::Metrics;
pub use response::Body;
pub use service::Service;
use session::Session;

const BACKLOG: u32 = 4096;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Serves a host's routes over HTTP/1.1 and HTTP/2, with TLS if the policy has a certificate.
pub struct Server {
    host: Host,
    public: Listener,
    admin: Option<Listener>,
}

/// A server's addresses, held before its host starts. A host that could not listen would end in the
/// midst of the stored requests and commands that it had begun.
pub struct Ports {
    public: TcpSocket,
    admin: Option<TcpSocket>,
}

struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    room: Arc<Semaphore>,
}

impl Server {
    /// Listens on `address`, or on the policy's `addr`, and on its `admin_addr`. Port 0 picks a free port.
    ///
    /// # Errors
    /// If an address is in use, or is not this machine's.
    pub async fn bind(host: Host, address: Option<SocketAddr>) -> Result<Self, Error> {
        let ports = Ports::take(&host.generation().policy, address)?;
        Self::on(host, ports)
    }

    pub fn on(host: Host, ports: Ports) -> Result<Self, Error> {
        let max_connections = host.generation().policy.settings.front.max_connections;
        let admin = (ports.admin).map(|port| Listener::on(&host, port, admin::MAX_CONNECTIONS));
        Ok(Self {
            public: Listener::on(&host, ports.public, max_connections)?,
            admin: admin.transpose()?,
            host,
        })
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.public.address
    }

    /// Where it serves health, readiness and metrics, if the policy has `admin_addr`.
    pub fn admin_addr(&self) -> Option<SocketAddr> {
        self.admin.as_ref().map(|admin| admin.address)
    }

    /// Serves until `stop` completes, then lets the requests in progress finish.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self {
            host,
            public,
            admin,
        } = self;
        let (connections, stopping) = (GracefulShutdown::new(), CancellationToken::new());
        let metrics = admin
            .as_ref()
            .map(|_| Arc::new(Metrics::new(public.room.clone())));
        let accept = async {
            loop {
                let (stream, peer, room) = public.accept(&host).await;
                let session = Session::new(host.clone(), Some(peer.ip())).served(metrics.clone());
                tokio::spawn(conversation::hold(
                    session,
                    stream,
                    connections.watcher(),
                    stopping.clone(),
                    room,
                ));
            }
        };
        let _admin = admin.zip(metrics.clone()).map(|(listener, metrics)| {
            admin::start(listener, host.clone(), metrics, stopping.clone())
        });
        tokio::select! {
            () = accept => {}
            () = stop => stopping.cancel(),
        }
        drop(public);

        // A client that never reads must not hold the process for ever.
        let generation = host.generation();
        let timeouts = generation
            .policy
            .domains
            .iter()
            .map(|domain| domain.limits.timeout);
        let patience =
            timeouts.max().unwrap_or_default() + generation.policy.settings.queue_timeout;
        let _ = tokio::time::timeout(patience, async {
            connections.shutdown().await;
            host.settle().await;
        })
        .await;
        generation.audit.flush();
    }
}

impl Ports {
    pub fn take(policy: &Policy, address: Option<SocketAddr>) -> Result<Self, Error> {
        let take = |wanted: SocketAddr| {
            let bind = || {
                let socket = if wanted.is_ipv4() {
                    TcpSocket::new_v4()?
                } else {
                    TcpSocket::new_v6()?
                };
                socket.set_reuseaddr(true)?;
                socket.bind(wanted).map(|()| socket)
            };
            bind().map_err(|cause| cannot_listen(wanted, &cause))
        };
        Ok(Self {
            public: take(address.unwrap_or(policy.settings.addr))?,
            admin: policy.settings.front.admin_addr.map(take).transpose()?,
        })
    }
}

impl Listener {
    fn on(host: &Host, port: TcpSocket, max_connections: usize) -> Result<Self, Error> {
        let address = port.local_addr().map_err(Error::failed)?;
        let socket = (port.listen(BACKLOG)).map_err(|cause| cannot_listen(address, &cause))?;
        host.listens_on(address);
        Ok(Self {
            address,
            socket,
            room: Arc::new(Semaphore::new(max_connections)),
        })
    }

    /// With no room, connections wait in the system's backlog.
    async fn accept(&self, host: &Host) -> (TcpStream, SocketAddr, Option<OwnedSemaphorePermit>) {
        let (room, mut was_failing) = (self.room.clone().acquire_owned().await.ok(), false);
        loop {
            match self.socket.accept().await {
                Ok((stream, peer)) => return (stream, peer, room),
                Err(_) if std::mem::replace(&mut was_failing, true) => {}
                Err(cause) => host
                    .generation()
                    .audit
                    .terminal()
                    .say(&format!("warning: cannot accept a connection: {cause}")),
            }
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
        }
    }
}

fn cannot_listen(address: SocketAddr, cause: &std::io::Error) -> Error {
    Error::failed(match cause.kind() {
        std::io::ErrorKind::AddrInUse => format!(
            "cannot listen on {address}: the port is in use; stop the other program, or choose another port"
        ),
        _ => format!("cannot listen on {address}: {cause}"),
    })
}
