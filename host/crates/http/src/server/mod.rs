//! The host's own listeners: the public one for routes, and the one for health and metrics.

mod admin;
mod connection;
mod listener;
pub(crate) mod room;

use std::net::SocketAddr;
use std::sync::Arc;

use difc_error::Error;
use difc_policy::Policy;
use difc_runtime::Host;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpSocket;
use tokio_util::sync::CancellationToken;

use crate::handler::Handler;
use crate::telemetry::Metrics;
use listener::Listener;

/// Serves a host's routes over HTTP/1.1 and HTTP/2, with TLS if the policy has a certificate.
pub struct Server {
    host: Host,
    public: Listener,
    /// At `frame_addr`.
    frames: Option<Listener>,
    admin: Option<Listener>,
}

/// A server's addresses, bound before its host starts. Otherwise a port in use would end the host
/// in the midst of the stored requests and commands that it had begun.
pub struct Ports {
    public: TcpSocket,
    frames: Option<TcpSocket>,
    admin: Option<TcpSocket>,
}

impl Server {
    /// Listens on `address`, or on the policy's `addr`, and on its `frame_addr` and `admin_addr`. Port 0 picks a free port.
    ///
    /// # Errors
    /// If an address is in use, or is not this machine's.
    pub async fn bind(host: Host, address: Option<SocketAddr>) -> Result<Self, Error> {
        let ports = Ports::take(&host.deployment().policy, address)?;
        Self::on(host, ports)
    }

    #[doc(hidden)]
    pub fn on(host: Host, ports: Ports) -> Result<Self, Error> {
        // Connections must leave descriptors for the store and for guests.
        let affordable = difc_system::machine::max_open_files() / 4 * 3;
        let max_connections = (host.deployment().policy.settings.max_connections).min(affordable);
        let admin = (ports.admin).map(|port| Listener::on(&host, port, admin::MAX_CONNECTIONS));
        let frames = (ports.frames).map(|port| Listener::on(&host, port, max_connections));
        Ok(Self {
            public: Listener::on(&host, ports.public, max_connections)?,
            frames: frames.transpose()?,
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
            frames,
            admin,
        } = self;
        let (connections, stopping) = (GracefulShutdown::new(), CancellationToken::new());
        let metrics = admin
            .as_ref()
            .map(|_| Arc::new(Metrics::new(public.room.clone())));
        let accept = async |listener: Option<&Listener>| {
            let Some(listener) = listener else {
                return std::future::pending().await;
            };
            loop {
                let (stream, peer, place) = listener.accept(&host).await;
                let handler = Handler::new(host.clone(), Some(peer.ip()))
                    .on_own_listener(metrics.clone(), stopping.clone());
                tokio::spawn(connection::serve(
                    handler,
                    stream,
                    connections.watcher(),
                    stopping.clone(),
                    place,
                ));
            }
        };
        let _admin = admin.zip(metrics.clone()).map(|(listener, metrics)| {
            admin::start(listener, host.clone(), metrics, stopping.clone())
        });
        tokio::select! {
            () = accept(Some(&public)) => {}
            () = accept(frames.as_ref()) => {}
            () = stop => stopping.cancel(),
        }
        drop((public, frames));

        // A client that never reads must not hold the process for ever.
        let deployment = host.deployment();
        let timeouts = deployment
            .policy
            .domains
            .iter()
            .map(|domain| domain.limits.timeout);
        let timeout = timeouts.max().unwrap_or_default() + deployment.policy.settings.queue_timeout;
        let _ = tokio::time::timeout(timeout, async {
            connections.shutdown().await;
            host.wait_for_guests().await;
        })
        .await;
        deployment.audit.flush();
    }
}

impl Ports {
    pub fn take(policy: &Policy, address: Option<SocketAddr>) -> Result<Self, Error> {
        Ok(Self {
            public: listener::bind(address.unwrap_or(policy.settings.addr))?,
            frames: policy.settings.frame_addr.map(listener::bind).transpose()?,
            admin: policy.settings.admin_addr.map(listener::bind).transpose()?,
        })
    }
}
