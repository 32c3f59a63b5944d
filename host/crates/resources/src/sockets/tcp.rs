//! The states of a TCP socket.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use difc_policy::Transport;

use super::address::with_made_up_port;
use super::listeners::TcpListener;
use super::{Connection, Family, SocketContext, SocketError, SocketOptions};

pub struct TcpSocket {
    pub options: SocketOptions,
    family: Family,
    local: Option<SocketAddr>,
    state: State,
}

enum State {
    Idle,
    Listening(TcpListener),
    Connected(Connection, SocketAddr),
    Closed,
}

impl TcpSocket {
    pub fn new(family: Family) -> Self {
        Self {
            options: SocketOptions::default(),
            family,
            local: None,
            state: State::Idle,
        }
    }

    pub fn bind(
        &mut self,
        context: &SocketContext<'_>,
        address: SocketAddr,
    ) -> Result<(), SocketError> {
        self.require_idle()?;
        let address = self.family.local(address)?;
        self.local = Some(match self.local {
            Some(_) => return Err(SocketError::InvalidState),
            None if address.port() == 0 => with_made_up_port(address.ip()),
            None => {
                let permit = context.tracker.now().listen(Transport::Tcp, address)?;
                permit.target().at.1
            }
        });
        Ok(())
    }

    pub fn listen(&mut self, context: &SocketContext<'_>) -> Result<(), SocketError> {
        self.require_idle()?;
        let permit = (context.tracker.now()).listen(Transport::Tcp, self.local_address()?)?;
        self.state = State::Listening(TcpListener::open(context, permit)?);
        Ok(())
    }

    /// Starts to connect. [`Self::finish_connecting`] says how that went.
    pub fn connect(
        &mut self,
        context: &mut SocketContext<'_>,
        address: SocketAddr,
    ) -> Result<(), SocketError> {
        self.require_idle()?;
        let address = self.family.remote(address)?;
        let permit = context.tracker.connect(address, context)?;
        self.state = State::Connected(Connection::open(context, permit)?, address);
        (self.local).get_or_insert(with_made_up_port(self.family.unspecified()));
        Ok(())
    }

    /// None while the connection is being made. A failure closes the socket.
    pub fn finish_connecting(&mut self) -> Option<Result<Connection, SocketError>> {
        let State::Connected(connection, _) = &self.state else {
            return Some(Err(SocketError::InvalidState));
        };
        let outcome = connection.outcome()?.map(|()| connection.clone());
        Some(outcome.inspect_err(|_| self.state = State::Closed))
    }

    /// None if no client is waiting.
    pub fn accept(&self, context: &mut SocketContext<'_>) -> Result<Option<Self>, SocketError> {
        let State::Listening(listener) = &self.state else {
            return Err(SocketError::InvalidState);
        };
        let Some((permit, stream, remote)) = listener.accept()? else {
            return Ok(None);
        };
        Ok(Some(Self {
            local: stream.local_addr().ok(),
            state: State::Connected(Connection::accepted(context, permit, stream)?, remote),
            ..*self
        }))
    }

    /// Waits until `finish_connecting` or `accept` has something to say.
    pub async fn ready(&self) {
        match &self.state {
            State::Connected(connection, _) => connection.wait_for_outcome().await,
            _ => poll_fn(|context| self.poll_client(context)).await,
        }
    }

    /// Ready once `accept` has something to say.
    pub fn poll_client(&self, context: &mut Context<'_>) -> Poll<()> {
        match &self.state {
            State::Listening(listener) => listener.poll_ready(context),
            _ => Poll::Ready(()),
        }
    }

    pub fn connection(&self) -> Result<&Connection, SocketError> {
        self.connected().map(|(connection, _)| connection)
    }

    pub fn local_address(&self) -> Result<SocketAddr, SocketError> {
        self.local.ok_or(SocketError::InvalidState)
    }

    pub fn remote_address(&self) -> Result<SocketAddr, SocketError> {
        self.connected().map(|(_, address)| address)
    }

    pub fn family(&self) -> Family {
        self.family
    }

    pub fn is_listening(&self) -> bool {
        matches!(self.state, State::Listening(_))
    }

    fn connected(&self) -> Result<(&Connection, SocketAddr), SocketError> {
        match &self.state {
            State::Connected(connection, address) => Ok((connection, *address)),
            _ => Err(SocketError::InvalidState),
        }
    }

    fn require_idle(&self) -> Result<(), SocketError> {
        match self.state {
            State::Idle => Ok(()),
            _ => Err(SocketError::InvalidState),
        }
    }
}
