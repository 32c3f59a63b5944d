//! Which peers a guest may send to, which addresses the host may dial for it, and where it may listen.

use std::net::{IpAddr, SocketAddr};

use difc_label::Label;
use difc_policy::{Network, Origin, SocketUrl, Transport, is_private};
use http::{Method, Uri};

use crate::event::{Denied, Event, Forbidden};
use crate::object::{Endpoint, Object};
use crate::permit::{Connect, Listen, LookUp, Permit, Request};
use crate::subject::Subject;

/// A permit for one target, and the label of whatever comes back from there.
pub type ToPeer<E, T> = Result<(Permit<E, T>, Object<Network>), Denied>;

impl Subject {
    pub fn request(
        &self,
        method: &Method,
        uri: &Uri,
        endpoint: Endpoint,
    ) -> ToPeer<Request, (Method, Uri)> {
        let (origin, mut refusal) = (Origin::of(uri), None);
        let names_it = |network: &Network| {
            network
                .origins
                .iter()
                .any(|own| Some(own) == origin.as_ref())
        };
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
                let target = (method.clone(), uri.clone());
                return Ok((self.permit(&endpoint.apply(&self.label), target), peer));
            }
        }
        let refusal = refusal.unwrap_or(Event::NoNetwork(origin));
        Err(self.deny_about(refusal, &format!("{method} {uri}")))
    }

    /// The choice of a name is data, and goes to its network.
    pub fn look_up(&self, name: &str) -> ToPeer<LookUp, String> {
        let names_it = |network: &Network| network.sockets.iter().any(|url| url.host == name);
        let peer = self.accepting_network(names_it, name, Event::NoName)?;
        Ok((self.permit(&self.label, name.to_owned()), peer))
    }

    /// `resolves_to` says whether this instance looked a name up and got that address.
    pub fn reach(
        &self,
        transport: Transport,
        address: SocketAddr,
        resolves_to: impl Fn(&str, IpAddr) -> bool,
        is_own_listener: impl FnOnce(SocketAddr) -> bool,
    ) -> ToPeer<Connect, SocketAddr> {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let has = |network: &Network, is_it: &dyn Fn(&SocketUrl) -> bool| {
            (network.sockets.iter()).any(|url| url.transport == transport && is_it(url))
        };
        let spells_it = |network: &Network| has(network, &|url| url.address() == Some(address));
        let leads_to_it =
            |url: &SocketUrl| url.port == address.port() && resolves_to(&url.host, address.ip());
        let names_it = |network: &Network| spells_it(network) || has(network, &leads_to_it);
        let url = SocketUrl::of(transport, address);
        let peer = self.accepting_network(names_it, &url.to_string(), Event::NoSocket(url))?;
        match dial(
            &peer.grant,
            address,
            !spells_it(&peer.grant),
            is_own_listener(address),
        ) {
            Ok(permit) => Ok((permit, peer)),
            Err(why) => Err(self.deny(Event::ForbiddenAddress(peer.grant, why))),
        }
    }

    /// The permit is for the granted address that `wanted` stands for.
    pub fn listen(&self, transport: Transport, wanted: SocketAddr) -> ToPeer<Listen, SocketAddr> {
        let granted = |network: &Network| network.listener_for(transport, wanted);
        let url = SocketUrl::of(transport, wanted);
        let peers = self.accepting_network(
            |own| granted(own).is_some(),
            &url.to_string(),
            Event::NoListener(url),
        )?;
        match granted(&peers.grant) {
            Some(address) if self.cause.is_command => {
                Ok((self.permit(&self.label, address), peers))
            }
            _ => Err(self.deny(Event::NotACommand(peers.grant))),
        }
    }

    /// Whether `peer` accepts all that the guest now knows.
    pub fn may_reach(&self, peer: &Object<Network>) -> bool {
        self.refused_by(peer).is_empty()
    }

    /// For each use of a socket that was opened at an earlier label.
    pub fn keep_sending(&self, peer: &Object<Network>) -> Result<Permit<Connect>, Denied> {
        self.require(self.may_reach(peer), || Event::PeerRefuses(peer.clone()))?;
        Ok(self.permit(&self.label, ()))
    }

    fn accepting_network(
        &self,
        names_it: impl Fn(&Network) -> bool,
        text: &str,
        mut refusal: Event,
    ) -> Result<Object<Network>, Denied> {
        for network in self.domain.networks.iter().filter(|own| names_it(own)) {
            match self.object(network) {
                peer if self.may_reach(&peer) => return self.require_bound(&peer).map(|()| peer),
                peer => refusal = Event::PeerRefuses(peer),
            }
        }
        Err(self.deny_about(refusal, text))
    }
}

/// Whether the host may dial `address` for `network`. Even `private = true` does not open the host's
/// own listeners: from there, a guest could pose as the login proxy.
pub fn dial(
    network: &Network,
    address: SocketAddr,
    through_name: bool,
    is_own_listener: bool,
) -> Result<Permit<Connect, SocketAddr>, Forbidden> {
    if is_own_listener {
        Err(Forbidden::OwnListener)
    } else if through_name && !network.private && is_private(address.ip()) {
        Err(Forbidden::PrivateThroughName)
    } else {
        Ok(Permit::new(&Label::default(), address))
    }
}
