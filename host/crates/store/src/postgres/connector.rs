//! Opens a session with the first of the address's servers that takes it.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use deadpool_postgres::ClientWrapper;
use difc_policy::{Encryption, PostgresAddress, PostgresServer};
use rand::seq::SliceRandom;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_postgres::config::{LoadBalanceHosts, SslMode, SslNegotiation};
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config, Connection, NoTls, Notification, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::within;
use super::{password_file, pooler, tls};
use crate::StoreError;

/// For each server, on top of its `connect_timeout`, which covers only TCP's handshake.
const LOGIN_WAIT: Duration = Duration::from_secs(5);

/// It reads the password file and the certificates for each session, so they can be renewed.
pub(super) struct Connector {
    address: PostgresAddress,
    /// Any session's end clears this, since the server may have been replaced.
    is_pooler_ruled_out: Arc<AtomicBool>,
    /// Held while ruling out a pooler, which takes one more connection.
    checking: tokio::sync::Mutex<()>,
}

/// Dropping the client closes the connection.
pub(super) struct Session {
    pub(super) client: ClientWrapper,
    /// It ends when the connection does.
    pub(super) notifications: UnboundedReceiver<Notification>,
}

struct ClearOnDrop(Arc<AtomicBool>);

impl Connector {
    pub(super) fn new(address: &PostgresAddress) -> Arc<Self> {
        Arc::new(Self {
            address: address.clone(),
            is_pooler_ruled_out: Arc::default(),
            checking: tokio::sync::Mutex::default(),
        })
    }

    /// Enough to try each server, and then one of them again.
    pub(super) fn longest_wait(&self) -> Duration {
        let waits = self.address.servers.iter().map(wait_for);
        waits.clone().chain(waits.max()).sum()
    }

    pub(super) async fn connect(&self) -> Result<Session, StoreError> {
        let mut servers: Vec<_> = self.address.servers.iter().collect();
        let is_random = |server: &&PostgresServer| {
            server.config.get_load_balance_hosts() == LoadBalanceHosts::Random
        };
        if servers.iter().any(is_random) {
            servers.shuffle(&mut rand::rng());
        }
        let mut failures = Vec::new();
        for server in &servers {
            match self.connect_to(server).await {
                Ok(session) => return Ok(session),
                Err(cause) if servers.len() == 1 => return Err(cause),
                Err(cause) => failures.push(format!("at {server}, {cause}")),
            }
        }
        Err(StoreError::Unavailable(failures.join("; ")))
    }

    async fn connect_to(&self, server: &PostgresServer) -> Result<Session, StoreError> {
        let log_in = || within(wait_for(server), self.log_in(server));
        let session = log_in().await?;
        let _one_at_a_time = self.checking.lock().await;
        // Other servers of the list may be reached in other ways.
        if !self.is_pooler_ruled_out.load(SeqCst) || self.address.servers.len() > 1 {
            let mut other = log_in().await?;
            pooler::require_own_sessions(&session.client, &other.client).await?;
            // The end of this session clears the flag, as any does, so wait for that.
            drop(other.client);
            while other.notifications.recv().await.is_some() {}
            self.is_pooler_ruled_out.store(true, SeqCst);
        }
        Ok(session)
    }

    async fn log_in(&self, server: &PostgresServer) -> Result<Session, StoreError> {
        let (mut config, mut notes) = (server.config.clone(), String::new());
        if let Some(file) = &self.address.password_file {
            match password_file::find(file, server) {
                Ok(password) => drop(config.password(password)),
                Err(why) => notes += &format!("; the password file {} {why}", file.display()),
            }
        }
        // As in libpq, these faults matter only if the server then refuses the login.
        if let Some(file) = (self.address.tls.certificate.as_ref()).filter(|file| !file.exists()) {
            notes += &format!("; `sslcert`, {}, does not exist", file.display());
        }
        let session = self.negotiate(config, server.encryption).await;
        session.map_err(|cause| match cause.to_string() {
            cause if cause.contains("password") || cause.contains("client certificate") => {
                StoreError::Unavailable(cause + &notes)
            }
            cause => StoreError::Unavailable(cause),
        })
    }

    async fn negotiate(&self, config: Config, when: Encryption) -> Result<Session, StoreError> {
        if when == Encryption::Always {
            return self.encrypted(config).await;
        }
        let mut plain = config.clone();
        (plain.ssl_mode(SslMode::Disable)).ssl_negotiation(SslNegotiation::Postgres);
        let refusal = match plain.connect(NoTls).await {
            Ok((client, link)) => return Ok(self.drive(client, link)),
            Err(refusal) => refusal,
        };
        let may_want_tls = when == Encryption::IfServerInsists
            && refusal.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        let refusal = StoreError::from(refusal);
        if !may_want_tls {
            return Err(refusal);
        }
        (self.encrypted(config).await).map_err(|cause| match cause.to_string() {
            cause if cause.contains("does not support TLS") => refusal,
            cause => StoreError::Unavailable(format!("{refusal}; with TLS, {cause}")),
        })
    }

    async fn encrypted(&self, mut config: Config) -> Result<Session, StoreError> {
        let tls = tls::client(&self.address.tls).map_err(StoreError::Unavailable)?;
        config.ssl_mode(SslMode::Require);
        let (client, link) = config.connect(MakeRustlsConnect::new(tls)).await?;
        Ok(self.drive(client, link))
    }

    fn drive<Tls>(&self, client: Client, mut link: Connection<Socket, Tls>) -> Session
    where
        Tls: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (sender, notifications) = unbounded_channel();
        // A tuple drops its fields in order, so the flag is clear before the notifications end.
        let ends = (ClearOnDrop(self.is_pooler_ruled_out.clone()), sender);
        let task = tokio::spawn(async move {
            let ends = ends;
            while let Some(Ok(message)) = poll_fn(|context| link.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    let _ = ends.1.send(notification);
                }
            }
        });
        Session {
            client: ClientWrapper::new(client, task),
            notifications,
        }
    }
}

impl Drop for ClearOnDrop {
    fn drop(&mut self) {
        self.0.store(false, SeqCst);
    }
}

fn wait_for(server: &PostgresServer) -> Duration {
    LOGIN_WAIT + (server.config.get_connect_timeout().copied()).unwrap_or_default()
}
