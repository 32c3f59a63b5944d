//! The states of a UDP socket.

use std::future::poll_fn;
use std::net::SocketAddr;

use difc_monitor::LabelTracker;
use difc_policy::Transport;

use super::address::with_made_up_port;
use super::datagrams::Datagrams;
use super::{Family, SocketContext, SocketError, SocketOptions};

const MAX_DATAGRAM_BYTES: usize = 65_507;

pub struct UdpSocket {
    pub options: SocketOptions,
    local: Option<SocketAddr>,
    /// The stream that was last asked for.
    stream: UdpStream,
}

/// Sends and receives through a bound [`UdpSocket`].
#[derive(Clone)]
pub struct UdpStream {
    family: Family,
    /// If set, the only address that the stream talks with.
    remote: Option<SocketAddr>,
    datagrams: Datagrams,
}

impl UdpSocket {
    pub fn new(tracker: &LabelTracker, family: Family) -> Self {
        Self {
            options: SocketOptions::default(),
            local: None,
            stream: UdpStream {
                family,
                remote: None,
                datagrams: Datagrams::new(tracker),
            },
        }
    }

    pub fn bind(
        &mut self,
        context: &SocketContext<'_>,
        address: SocketAddr,
    ) -> Result<(), SocketError> {
        let address = self.family().local(address)?;
        self.local = Some(match self.local {
            Some(_) => return Err(SocketError::InvalidState),
            None if address.port() == 0 => with_made_up_port(address.ip()),
            None => {
                let permit = context.tracker.now().listen(Transport::Udp, address)?;
                self.stream.datagrams.listen(context, &permit)?;
                permit.target().at.1
            }
        });
        Ok(())
    }

    pub fn bind_if_unbound(&mut self) {
        let any = self.family().unspecified();
        self.local.get_or_insert_with(|| with_made_up_port(any));
    }

    /// From now on it talks only with `remote`.
    pub fn connect(&mut self, remote: SocketAddr) -> Result<(), SocketError> {
        self.stream.remote = Some(self.family().remote(remote)?);
        if remote.ip().is_loopback() {
            let own = self.family().loopback();
            self.local.get_or_insert_with(|| with_made_up_port(own));
        }
        self.bind_if_unbound();
        Ok(())
    }

    pub fn stream(&mut self, remote: Option<SocketAddr>) -> Result<UdpStream, SocketError> {
        self.local_address()?;
        let remote = remote.map(|address| self.family().remote(address));
        self.stream.remote = remote.transpose()?;
        Ok(self.stream.clone())
    }

    pub fn local_address(&self) -> Result<SocketAddr, SocketError> {
        self.local.ok_or(SocketError::InvalidState)
    }

    pub fn remote_address(&self) -> Result<SocketAddr, SocketError> {
        self.stream.remote.ok_or(SocketError::InvalidState)
    }

    pub fn family(&self) -> Family {
        self.stream.family
    }
}

impl UdpStream {
    pub fn send(
        &self,
        context: &SocketContext<'_>,
        bytes: &[u8],
        to: Option<SocketAddr>,
    ) -> Result<(), SocketError> {
        let to = to.map(|to| self.family.remote(to)).transpose()?;
        match to.or(self.remote).filter(|to| self.talks_with(*to)) {
            None => Err(SocketError::InvalidArgument),
            Some(_) if bytes.len() > MAX_DATAGRAM_BYTES => Err(SocketError::DatagramTooLarge),
            Some(to) => self.datagrams.send(context, bytes, to),
        }
    }

    /// Takes up to `most` datagrams that have come, and returns those that are for this stream.
    pub fn receive(&self, most: u64) -> Result<Vec<(Vec<u8>, SocketAddr)>, SocketError> {
        let (mut received, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
        for _ in 0..most {
            let Some(datagram) = self.datagrams.receive(&mut buffer)? else {
                break;
            };
            received.extend(Some(datagram).filter(|(_, from)| self.talks_with(*from)));
        }
        Ok(received)
    }

    pub async fn wait_for_datagram(&self) {
        poll_fn(|context| self.datagrams.poll_ready(context)).await;
    }

    fn talks_with(&self, address: SocketAddr) -> bool {
        self.remote.is_none_or(|only| only == address)
    }
}
