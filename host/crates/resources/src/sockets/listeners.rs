//! The sockets that commands listen on. The host opens them at its start and keeps them, so whether
//! a port is open never depends on a guest.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use difc_error::Error;
use difc_monitor::{CutOnRelabel, Guarded, LabelTracker, ListenPermit, Object, PeerPermit};
use difc_monitor::{Permit, Read, Registered, Subject, Transmit, Unlock};
use difc_policy::{Network, Policy, SocketUrl, Transport};
use parking_lot::Mutex;
use tokio::net::{TcpStream, UdpSocket};

use super::{SocketContext, SocketError};
use crate::network::{OwnAddresses, register};

#[derive(Default)]
pub(crate) struct Listeners(Mutex<HashMap<(Transport, SocketAddr), Listener>>);

enum Listener {
    Tcp(Arc<tokio::net::TcpListener>),
    Udp(Arc<UdpSocket>),
}

/// One guest's use of a TCP listener.
pub(super) struct TcpListener {
    tracker: LabelTracker,
    backlog: Guarded<Registered<Backlog>, Network>,
}

struct Backlog {
    listener: Arc<tokio::net::TcpListener>,
    clients: Object<Network>,
    /// A connection that was taken while the guest waited, and that the guest has yet to accept.
    taken: Mutex<Option<io::Result<(TcpStream, SocketAddr)>>>,
}

struct Accepting<'a>(&'a Backlog);

/// A client's connection and address, with the permit to answer it.
type Accepted = (PeerPermit<Transmit, ()>, TcpStream, SocketAddr);

impl Listeners {
    pub(crate) fn open(&self, policy: &Policy, own: &OwnAddresses) -> Result<(), Error> {
        for (network, (transport, address)) in granted(policy) {
            if let Entry::Vacant(place) = self.0.lock().entry((transport, address)) {
                place.insert(bind(transport, address).map_err(|cause| {
                    let (url, location) = (SocketUrl::of(transport, address), &network.location);
                    Error::failed(format!("cannot listen on {url} for {location}: {cause}"))
                })?);
            }
            own.add(address);
        }
        Ok(())
    }

    pub(crate) fn close_all_but(&self, policy: &Policy) {
        (self.0.lock()).retain(|open, _| granted(policy).any(|(_, wanted)| wanted == *open));
    }

    pub(super) fn udp(&self, permit: &ListenPermit) -> Result<Arc<UdpSocket>, SocketError> {
        match self.0.lock().get(&permit.target().at) {
            Some(Listener::Udp(socket)) => Ok(socket.clone()),
            _ => Err(SocketError::NotBindable),
        }
    }
}

impl TcpListener {
    pub(super) fn open(
        context: &SocketContext<'_>,
        permit: ListenPermit,
    ) -> Result<Self, SocketError> {
        let target = permit.target();
        let listener = match context.networks.listeners.0.lock().get(&target.at) {
            Some(Listener::Tcp(listener)) => listener.clone(),
            _ => return Err(SocketError::NotBindable),
        };
        let backlog = Backlog {
            listener,
            clients: target.peer.clone(),
            taken: Mutex::new(None),
        };
        Ok(Self {
            tracker: context.tracker.clone(),
            backlog: (target.peer.clone()).guard(register(context.tracker, backlog)),
        })
    }

    /// None if no client is waiting.
    pub(super) fn accept(&self) -> Result<Option<Accepted>, SocketError> {
        let backlog = self.backlog.unlock::<Read>(&self.tracker, "")?;
        let subject = self.tracker.now();
        let permit = subject.keep_sending(self.backlog.object())?;
        let taken = backlog.take(&subject).transpose()?;
        Ok(taken.map(|(stream, address)| (permit, stream, address)))
    }

    pub(super) fn poll_ready(&self, context: &mut Context<'_>) -> Poll<()> {
        match self.backlog.unlock::<Read>(&self.tracker, "") {
            Ok(backlog) => backlog.poll_ready(&self.tracker.now(), context),
            Err(_) => Poll::Ready(()),
        }
    }
}

impl CutOnRelabel for Backlog {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        (self.taken.lock()).take_if(|_| !subject.may_reach(&self.clients));
    }
}

impl<'a> Unlock<'a, Read, Network> for &'a Backlog {
    type Open = Accepting<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Read>) -> Accepting<'a> {
        Accepting(self)
    }
}

impl Accepting<'_> {
    /// A client can tell that its connection was taken, so only a guest that may answer takes one.
    fn poll_ready(&self, subject: &Subject, context: &mut Context<'_>) -> Poll<()> {
        let Self(backlog) = self;
        if subject.may_reach(&backlog.clients) && backlog.taken.lock().is_none() {
            *backlog.taken.lock() = Some(ready!(backlog.listener.poll_accept(context)));
        }
        Poll::Ready(())
    }

    fn take(&self, subject: &Subject) -> Option<io::Result<(TcpStream, SocketAddr)>> {
        let _ = self.poll_ready(subject, &mut Context::from_waker(Waker::noop()));
        self.0.taken.lock().take()
    }
}

pub(super) fn bind_udp(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}

fn bind(transport: Transport, address: SocketAddr) -> io::Result<Listener> {
    Ok(match transport {
        Transport::Tcp => {
            let listener = std::net::TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            Listener::Tcp(Arc::new(listener.try_into()?))
        }
        Transport::Udp => Listener::Udp(Arc::new(bind_udp(address)?)),
    })
}

fn granted(policy: &Policy) -> impl Iterator<Item = (&Network, (Transport, SocketAddr))> {
    let networks = policy.commands().flat_map(|domain| &domain.networks);
    networks.flat_map(|network| network.listen.iter().map(|at| (&**network, *at)))
}
