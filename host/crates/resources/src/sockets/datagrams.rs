//! The real sockets behind one UDP socket of a guest's: one for each peer, or else a listener's.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use difc_monitor::{CutOnRelabel, Denied, Event, Guarded, LabelTracker, Object, Permit};
use difc_monitor::{ListenPermit, PeerPermit, Read, Registered, SafeOnRelabel, Subject};
use difc_monitor::{Transmit, Unlock};
use difc_policy::Network;
use hashlink::LinkedHashSet;
use parking_lot::Mutex;
use rustix::net::{RecvFlags, SendFlags, recvfrom, sendto};
use tokio::net::UdpSocket;

use super::listeners::bind_udp;
use super::{Family, SocketContext, SocketError};
use crate::network::register;

const MAX_PORTS: usize = 16;
/// How many senders a listener can still answer.
const MAX_SENDERS: usize = 4096;

#[derive(Clone)]
pub(super) struct Datagrams {
    tracker: LabelTracker,
    ports: Registered<Ports>,
}

/// Oldest first.
#[derive(Default)]
struct Ports(Mutex<Vec<Arc<Port>>>);

struct Port {
    socket: Guarded<Socket, Network>,
    reaches: Reaches,
}

enum Reaches {
    One(SocketAddr),
    /// A listener answers those whom it has heard from.
    Senders(Mutex<LinkedHashSet<SocketAddr>>),
}

struct Socket(Arc<UdpSocket>);
struct Sending<'a>(&'a UdpSocket);
struct Receiving<'a>(&'a UdpSocket);

impl Datagrams {
    pub(super) fn new(tracker: &LabelTracker) -> Self {
        Self {
            tracker: tracker.clone(),
            ports: register(tracker, Ports::default()),
        }
    }

    pub(super) fn listen(
        &self,
        context: &SocketContext<'_>,
        permit: &ListenPermit,
    ) -> Result<(), SocketError> {
        let socket = context.networks.listeners.udp(permit)?;
        self.add(permit, socket, Reaches::Senders(Mutex::default()));
        Ok(())
    }

    /// Whether the datagram arrived is for the peer to tell, so the sender does not learn it.
    pub(super) fn send(
        &self,
        context: &SocketContext<'_>,
        bytes: &[u8],
        to: SocketAddr,
    ) -> Result<(), SocketError> {
        let port = match self.ports().into_iter().find(|port| port.reaches(to)) {
            Some(port) => port,
            None => self.open_port(self.tracker.send_to(to, context)?)?,
        };
        port.socket.unlock_to_send(&self.tracker)?.send(bytes, to);
        Ok(())
    }

    /// A read of every peer that could have answered, whether or not one has.
    pub(super) fn receive(
        &self,
        buffer: &mut [u8],
    ) -> Result<Option<(Vec<u8>, SocketAddr)>, Denied> {
        self.read_each(|port, socket| {
            let (datagram, from) = socket.receive(buffer)?;
            port.remember(from);
            Some((datagram, from))
        })
    }

    pub(super) fn poll_ready(&self, context: &mut Context<'_>) -> Poll<()> {
        match self.read_each(|_, socket| socket.has_datagram(context).then_some(())) {
            Ok(None) => Poll::Pending,
            Ok(Some(())) | Err(_) => Poll::Ready(()),
        }
    }

    /// Raises the guest to every port, and then tries each that the rise has left open.
    fn read_each<T>(
        &self,
        mut attempt: impl FnMut(&Port, Receiving<'_>) -> Option<T>,
    ) -> Result<Option<T>, Denied> {
        let (before, mut unlocked) = (self.ports(), Vec::new());
        for port in &before {
            unlocked.push((port, port.socket.unlock::<Read>(&self.tracker, "")?));
        }
        let open = self.ports();
        unlocked.retain(|(port, _)| open.iter().any(|own| Arc::ptr_eq(own, port)));
        Ok((unlocked.into_iter()).find_map(|(port, socket)| attempt(port, socket)))
    }

    fn ports(&self) -> Vec<Arc<Port>> {
        self.ports.0.lock().clone()
    }

    fn open_port(
        &self,
        permit: PeerPermit<Transmit, SocketAddr>,
    ) -> Result<Arc<Port>, SocketError> {
        let to = permit.target().at;
        let socket = bind_udp((Family::of(to).unspecified(), 0).into())?;
        rustix::net::connect(&socket, &to).map_err(SocketError::System)?;
        Ok(self.add(&permit, Arc::new(socket), Reaches::One(to)))
    }

    fn add<E, T>(
        &self,
        permit: &PeerPermit<E, T>,
        socket: Arc<UdpSocket>,
        reaches: Reaches,
    ) -> Arc<Port> {
        let socket = permit.target().peer.clone().guard(Socket(socket));
        let (port, mut ports) = (Arc::new(Port { socket, reaches }), self.ports.0.lock());
        if ports.len() == MAX_PORTS {
            let oldest = (ports.iter()).position(|port| matches!(port.reaches, Reaches::One(_)));
            ports.remove(oldest.unwrap_or_default());
        }
        ports.push(port.clone());
        drop(ports);
        // A callee may have raised the guest since it got its permit.
        self.ports.on_relabel(&self.tracker.now());
        port
    }
}

impl CutOnRelabel for Ports {
    /// A peer can tell when a port closes, so the port closes now.
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let mut ports = self.0.lock();
        for cut in ports.extract_if(.., |port| !subject.may_write_to(port.socket.object())) {
            subject.deny(Event::CutSocket(cut.socket.object().clone()));
        }
    }
}

impl Port {
    fn reaches(&self, address: SocketAddr) -> bool {
        match &self.reaches {
            Reaches::One(own) => *own == address,
            Reaches::Senders(senders) => senders.lock().contains(&address),
        }
    }

    fn remember(&self, sender: SocketAddr) {
        if let Reaches::Senders(senders) = &self.reaches {
            let mut senders = senders.lock();
            senders.insert(sender);
            if senders.len() > MAX_SENDERS {
                senders.pop_front();
            }
        }
    }
}

/// Only [`Ports`], which is registered, keeps a socket open.
impl SafeOnRelabel for Socket {}

impl<'a> Unlock<'a, Transmit, Network> for &'a Socket {
    type Open = Sending<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Transmit>) -> Sending<'a> {
        Sending(&self.0)
    }
}

impl<'a> Unlock<'a, Read, Network> for &'a Socket {
    type Open = Receiving<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Read>) -> Receiving<'a> {
        Receiving(&self.0)
    }
}

impl Sending<'_> {
    fn send(self, bytes: &[u8], to: SocketAddr) {
        let send = || sendto(self.0, bytes, SendFlags::DONTWAIT, &to);
        // The first try may only fetch the error that an earlier datagram met.
        let _ = send().or_else(|_| send());
    }
}

impl Receiving<'_> {
    fn receive(self, buffer: &mut [u8]) -> Option<(Vec<u8>, SocketAddr)> {
        let (_, length, from) = recvfrom(self.0, &mut *buffer, RecvFlags::DONTWAIT).ok()?;
        Some((buffer.get(..length)?.to_vec(), from?.try_into().ok()?))
    }

    fn has_datagram(self, context: &mut Context<'_>) -> bool {
        self.0.poll_peek_sender(context).is_ready()
    }
}
