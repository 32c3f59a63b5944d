//! The real sockets behind one `udp-socket`: one for each peer, or else a listener's.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use difc_monitor::{
    Connect, CutOnRelabel, Denied, Event, LabelTracker, Object, Permit, Read, Subject,
};
use difc_policy::Network;
use hashlink::LinkedHashSet;
use parking_lot::Mutex;
use rustix::net::{RecvFlags, SendFlags, recvfrom, sendto};
use tokio::net::UdpSocket;
use wasmtime_wasi::p2::SocketResult;
use wasmtime_wasi::p2::bindings::sockets::network::IpAddressFamily::{Ipv4, Ipv6};

use super::listeners::bind_udp;
use super::unspecified;

pub(super) const MAX_DATAGRAM_BYTES: usize = 65_507;
const MAX_LINKS: usize = 16;
/// How many senders a listener can still answer.
const MAX_HEARD: usize = 4096;

pub(super) struct Datagrams {
    tracker: LabelTracker,
    links: Mutex<Vec<Arc<Link>>>,
}

struct Link {
    peer: Object<Network>,
    socket: Arc<UdpSocket>,
    reaches: Reaches,
}

enum Reaches {
    One(SocketAddr),
    /// A listener answers those whom it has heard from.
    Heard(Mutex<LinkedHashSet<SocketAddr>>),
}

impl Datagrams {
    pub(super) fn new(tracker: &LabelTracker) -> Arc<Self> {
        let datagrams = Arc::new(Self {
            tracker: tracker.clone(),
            links: Mutex::default(),
        });
        tracker.register(Arc::clone(&datagrams), &tracker.now());
        datagrams
    }

    pub(super) fn listen(&self, peer: Object<Network>, socket: Arc<UdpSocket>) {
        self.add(Link {
            peer,
            socket,
            reaches: Reaches::Heard(Mutex::default()),
        });
    }

    /// How it went is the peer's to tell, so the sender is not told. `reach` is asked about an
    /// address that this has no way to yet.
    pub(super) fn send(
        &self,
        bytes: &[u8],
        to: SocketAddr,
        reach: impl FnOnce() -> SocketResult<(Permit<Connect, SocketAddr>, Object<Network>)>,
    ) -> SocketResult<()> {
        let link = match self.links().into_iter().find(|link| link.reaches(to)) {
            Some(link) => link,
            None => {
                let (_allowed, peer) = reach()?;
                let socket =
                    bind_udp((unspecified(if to.is_ipv4() { Ipv4 } else { Ipv6 }), 0).into())?;
                rustix::net::connect(&socket, &to)?;
                self.add(Link {
                    peer,
                    socket: Arc::new(socket),
                    reaches: Reaches::One(to),
                })
            }
        };
        let _allowed = self
            .tracker
            .now()
            .keep_sending(&link.peer)
            .map_err(super::denied)?;
        let send = || sendto(&link.socket, bytes, SendFlags::DONTWAIT, &to);
        // The first try may only fetch the error that an earlier datagram met.
        let _ = send().or_else(|_| send());
        Ok(())
    }

    /// A read of every peer that could have answered, whether or not one has.
    pub(super) fn receive(&self, room: &mut [u8]) -> Result<Option<(Vec<u8>, SocketAddr)>, Denied> {
        let receive = |link: Arc<Link>| {
            let (_, length, from) = recvfrom(&link.socket, &mut *room, RecvFlags::DONTWAIT).ok()?;
            let from = SocketAddr::try_from(from?).ok()?;
            if let Reaches::Heard(heard) = &link.reaches {
                let mut heard = heard.lock();
                heard.insert(from);
                if heard.len() > MAX_HEARD {
                    heard.pop_front();
                }
            }
            Some((room.get(..length)?.to_vec(), from))
        };
        Ok(self.look()?.into_iter().find_map(receive))
    }

    pub(super) fn poll_ready(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut is_ready = |link: &Arc<Link>| link.socket.poll_peek_sender(context).is_ready();
        match self
            .look()
            .map_or(true, |links| links.iter().any(&mut is_ready))
        {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }

    /// The links that are left once the guest has risen to them all.
    fn look(&self) -> Result<Vec<Arc<Link>>, Denied> {
        for link in self.links() {
            let _looked = self.tracker.access::<Read>(&link.peer, "")?;
        }
        Ok(self.links())
    }

    fn links(&self) -> Vec<Arc<Link>> {
        self.links.lock().clone()
    }

    fn add(&self, link: Link) -> Arc<Link> {
        let link = Arc::new(link);
        let mut links = self.links.lock();
        if links.len() == MAX_LINKS {
            let oldest = links
                .iter()
                .position(|link| matches!(link.reaches, Reaches::One(_)));
            links.remove(oldest.unwrap_or_default());
        }
        links.push(link.clone());
        drop(links);
        // A callee may have raised the guest since its permit.
        self.on_relabel(&self.tracker.now());
        link
    }
}

impl Link {
    fn reaches(&self, address: SocketAddr) -> bool {
        match &self.reaches {
            Reaches::One(own) => *own == address,
            Reaches::Heard(heard) => heard.lock().contains(&address),
        }
    }
}

impl CutOnRelabel for Datagrams {
    /// A peer can tell when a port closes, so that happens now.
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let mut links = self.links.lock();
        for cut in links.extract_if(.., |link| !subject.may_reach(&link.peer)) {
            subject.deny(Event::CutSocket(cut.peer.clone()));
        }
    }
}
