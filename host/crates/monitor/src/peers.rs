//! Which peers a guest may send to, which addresses the host may dial for it, and where it may listen.

use std::net::{IpAddr, SocketAddr};

use difc_label::Label;
use difc_policy::{Network, Origin, SocketUrl, Transport, is_private};
use http::{Method, Uri};

use crate::event::{Decision, Event, Forbidden};
use crate::guarded::{Guarded, Unlock};
use crate::link::Activity;
use crate::object::{Endpoint, Object};
use crate::permit::{Close, Connect, Listen, LookUp, Permit, Request, Status, Transmit};
use crate::subject::Subject;
use crate::tracker::LabelTracker;

/// Where a permit leads, and the label of whatever comes back from there.
pub struct Target<T> {
    pub at: T,
    pub peer: Object<Network>,
}

pub type PeerPermit<E, T = SocketAddr> = Permit<E, Target<T>>;
pub type RequestPermit = PeerPermit<Request, (Method, Uri)>;
pub type ListenPermit = PeerPermit<Listen, (Transport, SocketAddr)>;
type Facts<'a> = &'a dyn AddressFacts;

/// What the host knows of addresses.
pub trait AddressFacts {
    /// Whether this instance looked `name` up and got `ip`.
    fn was_resolved(&self, name: &str, ip: IpAddr) -> bool;
    fn is_own_listener(&self, address: SocketAddr) -> bool;
}

impl LabelTracker {
    /// The choice of a name is data, and goes to its network. The guest can time the answer.
    pub fn look_up(&self, name: &str) -> Decision<PeerPermit<LookUp, String>> {
        let names_it = |network: &Network| network.sockets.iter().any(|url| url.host == name);
        let subject = self.now();
        let peer = subject.accepting_network(names_it, name, Event::NoName)?;
        let _risen = self.access::<Status>(&peer, name)?;
        Ok(subject.permit_to(name.to_owned(), peer))
    }

    /// TCP answers every write, so to connect is to rise to the peer's label (rule 8).
    pub fn connect(&self, to: SocketAddr, facts: Facts<'_>) -> Decision<PeerPermit<Connect>> {
        let permit = self.reach(Transport::Tcp, to, facts)?;
        let _risen = self.access::<Status>(&permit.target().peer, "")?;
        (self.now().keep_sending(&permit.target().peer)).map(|_| permit)
    }

    /// A datagram gets no answer, so sending one raises nobody.
    pub fn send_to(&self, to: SocketAddr, facts: Facts<'_>) -> Decision<PeerPermit<Transmit>> {
        self.reach(Transport::Udp, to, facts)
    }

    fn reach<E>(&self, by: Transport, to: SocketAddr, facts: Facts<'_>) -> Decision<PeerPermit<E>> {
        let (subject, ip) = (self.now(), to.ip().to_canonical());
        let at = SocketAddr::new(ip, to.port());
        let has = |network: &Network, is_it: &dyn Fn(&SocketUrl) -> bool| {
            (network.sockets.iter()).any(|url| url.transport == by && is_it(url))
        };
        let spells_it = |network: &Network| has(network, &|url| url.address() == Some(at));
        let leads_to_it =
            |url: &SocketUrl| url.port == at.port() && facts.was_resolved(&url.host, ip);
        let names_it = |network: &Network| spells_it(network) || has(network, &leads_to_it);
        let url = SocketUrl::of(by, at);
        let peer = subject.accepting_network(names_it, &url.to_string(), Event::NoSocket(url))?;
        let (through_name, is_own) = (!spells_it(&peer.grant), facts.is_own_listener(at));
        if let Err(why) = dial(&peer.grant, at, through_name, is_own) {
            return Err(subject.deny(Event::ForbiddenAddress(peer.grant, why)));
        }
        // The host cannot tell what a socket's bytes ask for.
        subject.require_not_only_reading(&peer.label(), &peer.grant.location)?;
        self.note(Activity::Write);
        Ok(subject.permit_to(at, peer))
    }
}

impl Subject {
    pub fn request(
        &self,
        method: &Method,
        uri: &Uri,
        endpoint: Endpoint,
    ) -> Decision<RequestPermit> {
        let (origin, mut refusal) = (Origin::of(uri), None);
        let names_it = |own: &Network| origin.iter().any(|origin| self.leads_to(own, origin));
        for network in self.domain.networks.iter().filter(|own| names_it(own)) {
            let mut peer = self.object(network);
            peer.endpoint = endpoint.clone();
            if !network.allows(method, uri.path()) {
                let unlisted =
                    || Event::RequestNotListed(network.clone(), method.clone(), uri.clone());
                refusal.get_or_insert_with(unlisted);
            } else if !self.may_reach(&peer) {
                refusal = Some(Event::PeerRefuses(peer));
            } else {
                self.require_bound(&peer)?;
                if !method.is_safe() {
                    self.require_not_only_reading(&peer.label(), &network.location)?;
                }
                return Ok(self.permit_to((method.clone(), uri.clone()), peer));
            }
        }
        let refusal = refusal.unwrap_or(Event::NoNetwork(origin));
        Err(self.deny_about(refusal, &format!("{method} {uri}")))
    }

    /// The permit is for the granted address that `wanted` stands for.
    pub fn listen(&self, transport: Transport, wanted: SocketAddr) -> Decision<ListenPermit> {
        let granted = |network: &Network| network.listener_for(transport, wanted);
        let names_it = |network: &Network| granted(network).is_some();
        let url = SocketUrl::of(transport, wanted);
        let peers = self.accepting_network(names_it, &url.to_string(), Event::NoListener(url))?;
        match granted(&peers.grant) {
            Some(at) if self.cause.is_command => Ok(self.permit_to((transport, at), peers)),
            _ => Err(self.deny(Event::NotACommand(peers.grant))),
        }
    }

    /// Whether `peer` accepts all that the guest now knows, and the guest has what `peer` requires.
    pub fn may_reach(&self, peer: &Object<Network>) -> bool {
        self.refused_by(peer).is_empty() && self.lacking_for(peer).is_empty()
    }

    /// As `may_reach`, for a socket or a request that may change what the peer keeps (rule 17).
    pub fn may_write_to(&self, peer: &Object<Network>) -> bool {
        self.may_reach(peer) && !self.only_reads(&peer.label())
    }

    /// Whether a peer that needs consent would take this label under `before`, and no longer does.
    pub(crate) fn has_lost_consent_since(&self, before: &Self) -> bool {
        let mut asking = self
            .domain
            .networks
            .iter()
            .filter(|own| own.consent.is_some());
        asking.any(|network| {
            let held = self.label.secrecy();
            !held
                .intersection(&before.accepted_by(network))
                .is_subset(&self.accepted_by(network))
        })
    }

    /// As `may_reach`, once the guest has read what `peer` answers.
    pub fn may_reach_after_reading(&self, peer: &Object<Network>) -> bool {
        self.may_observe(peer) || self.at(self.label.join(&peer.label())).may_reach(peer)
    }

    /// For each use of a socket that was opened at an earlier label.
    pub fn keep_sending(&self, peer: &Object<Network>) -> Decision<PeerPermit<Transmit, ()>> {
        self.require(self.may_reach(peer), || Event::PeerRefuses(peer.clone()))?;
        self.require_not_only_reading(&peer.label(), &peer.grant.location)?;
        Ok(self.permit_to((), peer.clone()))
    }

    /// A network that is open to any host is no way round the terms of one that names the host.
    fn leads_to(&self, network: &Network, origin: &Origin) -> bool {
        let is_named = || {
            let mut granted = self.domain.networks.iter();
            granted.any(|own| own.origins.contains(origin)) || self.policy.guards_host(&origin.host)
        };
        network.origins.contains(origin) || (network.is_open_to(origin) && !is_named())
    }

    fn permit_to<E, T>(&self, at: T, peer: Object<Network>) -> PeerPermit<E, T> {
        self.permit(&peer.endpoint.apply(&self.label), Target { at, peer })
    }

    fn accepting_network(
        &self,
        names_it: impl Fn(&Network) -> bool,
        text: &str,
        mut refusal: Event,
    ) -> Decision<Object<Network>> {
        for network in self.domain.networks.iter().filter(|own| names_it(own)) {
            match self.object(network) {
                peer if self.may_reach(&peer) => return self.require_bound(&peer).map(|()| peer),
                peer => refusal = Event::PeerRefuses(peer),
            }
        }
        Err(self.deny_about(refusal, text))
    }
}

impl<R> Guarded<R, Network> {
    pub fn unlock_to_send<'a, U>(&'a self, tracker: &LabelTracker) -> Decision<U>
    where
        &'a R: Unlock<'a, Transmit, Network, Open = U>,
    {
        let permit = Permit::new(tracker.now().keep_sending(&self.object)?.label(), ());
        Ok(Unlock::unlock(&self.resource, &self.object, permit))
    }

    /// Never refused: a peer that may not learn of the close has been cut off already (rule 5).
    pub fn unlock_to_close<'a, U>(&'a self) -> U
    where
        &'a R: Unlock<'a, Close, Network, Open = U>,
    {
        let permit = Permit::new(&Label::default(), ());
        Unlock::unlock(&self.resource, &self.object, permit)
    }
}

/// Whether the host may dial `address` for `network`. Even `private = true` does not open the host's
/// own listeners: from there, a guest could pose as the login proxy. `through_name` is false only if
/// the policy spells the address out.
pub fn dial(
    network: &Network,
    address: SocketAddr,
    through_name: bool,
    is_own_listener: bool,
) -> Result<Permit<Connect, SocketAddr>, Forbidden> {
    if is_own_listener {
        Err(Forbidden::OwnListener)
    } else if through_name && !network.private && is_private(address.ip()) {
        Err(match network.any_hosts.is_empty() {
            true => Forbidden::PrivateThroughName,
            false => Forbidden::NotPublic,
        })
    } else {
        Ok(Permit::new(&Label::default(), address))
    }
}

/// Whether a proxy may resolve `name` for the host, which then never sees the address. It may only if
/// [`dial`] would allow every address at that port. The permit is for `name:port`.
pub fn dial_by_name(
    network: &Network,
    name: &str,
    port: u16,
    is_own_port: bool,
) -> Result<Permit<Connect, String>, Forbidden> {
    if is_own_port {
        Err(Forbidden::UnresolvedOnOwnPort)
    } else if !network.private {
        Err(Forbidden::Unresolved)
    } else {
        Ok(Permit::new(&Label::default(), format!("{name}:{port}")))
    }
}
