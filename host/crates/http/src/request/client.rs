//! Where a request came from, and what it was addressed to.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use difc_monitor::Provenance;
use difc_policy::{AuthKind, Policy};
use http::header::{ACCEPT, ACCEPT_LANGUAGE, FORWARDED, HOST, ORIGIN, USER_AGENT, VIA};
use http::request::Parts;
use http::uri::{Authority, Scheme};
use http::{HeaderName, HeaderValue, StatusCode, Uri, Version};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
const FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");
const FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
const SERVICE_WORKER: HeaderName = HeaderName::from_static("service-worker");

#[derive(Clone)]
pub(crate) struct Client {
    /// None if the embedding program has not said.
    pub(crate) address: Option<IpAddr>,
    pub(crate) authority: Authority,
    /// Whether the client used HTTPS, to the host or to a proxy.
    pub(crate) is_secure: bool,
    pub(crate) provenance: Provenance,
    /// Whether the client sent any header that only browsers do.
    pub(crate) is_browser: bool,
    pub(crate) recipient: Recipient,
    /// Whether a page of this origin made the request, or may have.
    pub(crate) is_from_own_page: bool,
    /// Whether the answer is a page or a stylesheet, whose address is the `Referer` of more requests.
    pub(crate) is_page_or_stylesheet: bool,
    /// Whether the answer becomes the page of an `<iframe>`.
    pub(crate) opens_frame: bool,
    /// Whether a script or a link's `download` asked, so that the answer is never shown as a page.
    pub(crate) wants_bytes: bool,
    /// Whether the request came through a proxy, which may send other clients down the same connection.
    pub(crate) is_proxied: bool,
}

/// Who acts on the answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recipient {
    Browser,
    /// A page's script, through the browser.
    Script,
    Program,
}

impl Client {
    pub(crate) fn of(
        policy: &Policy,
        peer: Option<IpAddr>,
        has_tls: bool,
        head: &Parts,
    ) -> Result<Self, StatusCode> {
        let authority = authority(head).ok_or(StatusCode::BAD_REQUEST)?;
        let header = |name| head.headers.get(name).map(HeaderValue::as_bytes);
        let (site, purpose, origin) = (header(FETCH_SITE), header(FETCH_DEST), header(ORIGIN));
        let is_cross_site = match (site, origin) {
            (Some(site), _) => !matches!(site, b"same-origin" | b"none"),
            (None, Some(origin)) => {
                !Uri::try_from(origin).is_ok_and(|origin| origin.authority() == Some(&authority))
            }
            (None, None) => false,
        };
        let is_navigation = header(FETCH_MODE) == Some(b"navigate");
        let recipient = match purpose {
            Some(b"empty") if !is_navigation => Recipient::Script,
            None if site.is_none() && !names_a_browser(head) => Recipient::Program,
            _ => Recipient::Browser,
        };
        // Over plain HTTP, only what a browser asks for says what the request is for.
        let is_for = |kind: &[u8], accepted: &[u8]| match purpose {
            Some(purpose) => purpose == kind,
            None => {
                recipient == Recipient::Browser
                    && header(ACCEPT).is_some_and(|all| all.starts_with(accepted))
            }
        };
        let is_page = is_for(b"document", b"text/html");
        let provenance = Provenance {
            is_navigation: is_page || (is_navigation && purpose == Some(b"empty")),
            is_told: purpose.is_some(),
            is_cross_site,
            // Only a script makes a request with no purpose, and this origin's scripts are an exit already.
            is_embedded: purpose.is_some_and(|purpose| {
                purpose != b"document" && (purpose != b"empty" || is_cross_site)
            }),
            has_side_effects: !head.method.is_safe(),
            is_service_worker: header(SERVICE_WORKER).is_some(),
        };
        Ok(Self {
            address: peer.map(|peer| behind_proxies(policy, peer.to_canonical(), head)),
            // A client that lies here only gets cookies that it will not send back.
            is_secure: has_tls || header(FORWARDED_PROTO) == Some(b"https"),
            is_browser: site.or(origin).is_some(),
            is_from_own_page: match site {
                Some(site) => site == b"same-origin",
                // Some programs name a browser too, but a script cannot keep a browser from sending this.
                None => {
                    !is_cross_site
                        && (origin.is_some()
                            || (recipient == Recipient::Browser
                                && header(ACCEPT_LANGUAGE).is_some()))
                }
            },
            is_page_or_stylesheet: is_page || is_for(b"style", b"text/css"),
            opens_frame: purpose == Some(b"iframe"),
            wants_bytes: purpose == Some(b"empty"),
            is_proxied: peer.is_some_and(|peer| is_proxy(policy, peer.to_canonical()))
                || [FORWARDED_FOR, FORWARDED_PROTO, FORWARDED, VIA]
                    .into_iter()
                    .any(|name| header(name).is_some()),
            recipient,
            authority,
            provenance,
        })
    }

    pub(crate) fn network(&self) -> Option<IpAddr> {
        self.address.map(network_of)
    }

    /// A hash of the user, or else of the address. None if the host knows neither.
    pub(crate) fn id(&self, user: Option<&str>) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        match user {
            Some(user) => user.hash(&mut hasher),
            None => self.network()?.hash(&mut hasher),
        }
        Some(hasher.finish())
    }

    /// Makes the request read the same to a guest over either version of HTTP.
    pub(crate) fn address_to_guest(&self, head: &mut Parts) {
        if let (false, Ok(host)) = (
            head.headers.contains_key(HOST),
            HeaderValue::from_str(self.authority.as_str()),
        ) {
            head.headers.insert(HOST, host);
        }
        if self.is_secure {
            let mut parts = head.uri.clone().into_parts();
            (parts.scheme, parts.authority) = (Some(Scheme::HTTPS), Some(self.authority.clone()));
            head.uri = Uri::from_parts(parts).unwrap_or_else(|_| head.uri.clone());
        }
    }
}

/// The address, or its /64 for IPv6, where one machine can have a whole network.
pub(crate) fn network_of(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

/// Over plain HTTP a browser's GET has no header of its own but this one, which a page without
/// scripts cannot change.
fn names_a_browser(head: &Parts) -> bool {
    head.headers
        .get(USER_AGENT)
        .is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla/"))
}

fn is_proxy(policy: &Policy, peer: IpAddr) -> bool {
    let of_login = match policy.auth.as_ref().map(|auth| &auth.kind) {
        Some(AuthKind::Header(login)) => &*login.proxies,
        _ => &[],
    };
    let mut ranges = policy.settings.proxies.iter().chain(of_login);
    ranges.any(|range| range.contains(&peer))
}

/// Each proxy adds the address that it saw, so the last that is not a proxy's is the client's.
fn behind_proxies(policy: &Policy, peer: IpAddr, head: &Parts) -> IpAddr {
    let is_proxy = |address: &IpAddr| {
        policy
            .settings
            .proxies
            .iter()
            .any(|range| range.contains(address))
    };
    if !is_proxy(&peer) {
        return peer;
    }
    let hops = head
        .headers
        .get_all(FORWARDED_FOR)
        .iter()
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    let mut hops = hops
        .rev()
        .map_while(|hop| address_of_hop(str::from_utf8(hop).ok()?.trim()))
        .map(|hop| hop.to_canonical());
    hops.find(|hop| !is_proxy(hop)).unwrap_or(peer)
}

/// Some proxies add the client's port, or put an IPv6 address in brackets.
fn address_of_hop(hop: &str) -> Option<IpAddr> {
    let bracketed = || hop.strip_prefix('[')?.strip_suffix(']')?.parse().ok();
    let with_port = || hop.parse().ok().map(|address: SocketAddr| address.ip());
    hop.parse().ok().or_else(with_port).or_else(bracketed)
}

/// None unless the request names exactly one valid host, as RFC 9112 requires. HTTP/1.0 need name
/// none, and some load balancers' health checks do not.
fn authority(head: &Parts) -> Option<Authority> {
    let mut hosts = head.headers.get_all(HOST).iter();
    match (head.uri.authority(), hosts.next(), hosts.next()) {
        (Some(authority), _, None) => Some(authority.clone()),
        (None, Some(host), None) => host.as_bytes().try_into().ok(),
        (None, None, _) if head.version == Version::HTTP_10 => {
            Some(Authority::from_static("localhost"))
        }
        _ => None,
    }
}
