//! `[network.*]`: peers that a domain may reach, or be reached by.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use http::{Method, Uri};

use super::context::{Context, Use};
use super::credential::Credential;
use crate::description::{self, Text, each, in_order};
use crate::problem::{Location, Problem};
use crate::syntax::any_host::AnyHost;
use crate::syntax::pattern::{Pattern, RequestPath};
use crate::syntax::socket::{SocketUrl, Transport};
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct Network {
    pub name: String,
    pub location: Location,
    pub origins: Vec<Origin>,
    pub any_hosts: Vec<AnyHost>,
    pub sockets: Vec<SocketUrl>,
    pub listen: Vec<(Transport, SocketAddr)>,
    pub accepts: Tags,
    pub requires: Tags,
    /// The purpose that owners are shown. None unless the network needs their consent.
    pub consent: Option<String>,
    /// None allows every method and path.
    pub allow: Option<Vec<Allowed>>,
    pub credentials: Vec<Credential>,
    pub response_secrecy: Tags,
    /// An empty `response_secrecy` that is written out is no oversight.
    pub(crate) is_response_secrecy_written: bool,
    pub response_integrity: Tags,
    /// Whether a name in `urls` may resolve to a private address.
    pub private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub tls: bool,
    /// Lower case; an IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
}

/// One item of `allow`: a method and a path.
#[derive(Debug)]
pub struct Allowed {
    pub written: String,
    /// None for `*`.
    method: Option<Method>,
    path: Pattern,
}

impl Network {
    /// Whether `allow` lists the request.
    pub fn allows(&self, method: &Method, path: &str) -> bool {
        let listed = |allow: &[Allowed]| allow.iter().any(|rule| rule.matches(method, path));
        !self.never_allows(method) && self.allow.as_deref().is_none_or(listed)
    }

    /// Whether `origin` is one of the hosts that `urls` gives as `*`.
    pub fn is_open_to(&self, origin: &Origin) -> bool {
        (self.any_hosts.iter()).any(|any| any.matches(origin.tls, origin.port))
    }

    /// The hosts that `urls` spells out, with no final dot.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let hosts = self.origins.iter().map(|origin| &origin.host);
        (hosts.chain(self.sockets.iter().map(|url| &url.host))).map(|own| own.trim_end_matches('.'))
    }

    /// Whether it asks more of a request, or gives its answer a higher label, than an open network would.
    pub(crate) fn has_terms(&self) -> bool {
        !(self.requires.is_empty() && self.response_secrecy.is_empty()) || self.allow.is_some()
    }

    /// A tunnel would escape every other check, and an echo would show the guest its credentials.
    pub fn never_allows(&self, method: &Method) -> bool {
        let is = |name: &str| method.as_str().eq_ignore_ascii_case(name);
        is("CONNECT") || (!self.credentials.is_empty() && (is("TRACE") || is("TRACK")))
    }

    /// Where its data goes, as the policy writes that.
    pub fn peers(&self) -> Vec<String> {
        let listening = self.listen.iter().map(|(_, address)| address);
        (self.origins.iter().map(ToString::to_string))
            .chain(self.any_hosts.iter().map(ToString::to_string))
            .chain(self.sockets.iter().map(ToString::to_string))
            .chain(listening.map(|address| format!("listening on {address}")))
            .collect()
    }

    /// The address in `listen` that `wanted` stands for.
    pub fn listener_for(&self, transport: Transport, wanted: SocketAddr) -> Option<SocketAddr> {
        let on_port = (self.listen.iter())
            .filter(|(own, at)| *own == transport && at.port() == wanted.port());
        on_port.map(|(_, address)| *address).find(|at| {
            at.ip() == wanted.ip() || wanted.ip().is_unspecified() || at.ip().is_unspecified()
        })
    }

    pub(crate) fn check(
        table: &description::Network,
        context: Context<'_>,
    ) -> Result<Self, Problem> {
        let listen = each(&table.listen, SocketUrl::parse_listener)?;
        if listen.is_empty() {
            context.required("urls", &table.urls)?;
        }
        let urls = table.urls.iter().flatten().cloned();
        let (any_hosts, named): (Vec<_>, Vec<_>) = urls.partition(AnyHost::is_meant);
        if let Some(any) = any_hosts.first() {
            refuse_trust_in_any_host(table, any)?;
        }
        let (any_hosts, named) = (each(&Some(any_hosts), AnyHost::parse)?, Some(named));
        let sockets: Vec<_> = each(&named, SocketUrl::parse)?
            .into_iter()
            .flatten()
            .collect();
        let (allow, headers) = (table.allow.as_ref(), table.headers.as_ref());
        if let Some(for_http) = (allow.map(|key| key.with(()))).or(headers.map(|key| key.with(())))
            && sockets.len() + listen.len() > 0
        {
            let (key, location) = (&for_http.key, &context.location);
            return Err(for_http
                .problem(format!(
                    "`{key}` applies to HTTP alone, and {location} has sockets"
                ))
                .help("give the sockets a network of their own"));
        }
        let headers = headers.into_iter().flat_map(|headers| in_order(headers));
        Ok(Self {
            name: context.name.to_owned(),
            origins: each(&named, Origin::parse)?.into_iter().flatten().collect(),
            any_hosts,
            sockets,
            listen,
            accepts: context.tags(&table.accepts, Use::Grant)?,
            requires: context.tags(&table.requires, Use::Label)?,
            consent: purpose(table, &context)?,
            allow: (allow.map(|rules| rules.iter().map(Allowed::parse).collect())).transpose()?,
            credentials: headers.map(Credential::check).collect::<Result<_, _>>()?,
            response_secrecy: context.tags(&table.response_secrecy, Use::Label)?,
            is_response_secrecy_written: table.response_secrecy.is_some(),
            response_integrity: context.tags(&table.response_integrity, Use::Label)?,
            private: table.private.unwrap_or(false),
            location: context.location,
        })
    }
}

fn refuse_trust_in_any_host(table: &description::Network, any: &Text) -> Result<(), Problem> {
    let is_vouched = table.response_integrity.iter().any(|tags| !tags.is_empty());
    let harm = if table.headers.is_some() {
        "a guest could send the `headers` to anyone"
    } else if table.consent.as_ref().is_some_and(|consent| consent.value) {
        "an owner could not be told who gets the data"
    } else if is_vouched {
        "anyone's answer would have the `response_integrity`"
    } else {
        return Ok(());
    };
    let problem = any.problem(format!("`{}` is any host, so {harm}", any.value));
    Err(problem.help("give it a network of its own"))
}

fn purpose(table: &description::Network, context: &Context<'_>) -> Result<Option<String>, Problem> {
    let purpose = table.purpose.as_ref();
    match table.consent.as_ref().filter(|consent| consent.value) {
        Some(consent) if table.listen.is_some() => Err(consent
            .problem(
                "anyone may connect to a listener, so an owner could not be told who gets the data",
            )
            .help("give `listen` a network of its own")),
        Some(consent) => match purpose.filter(|text| !text.trim().is_empty()) {
            Some(purpose) => Ok(Some(purpose.value.clone())),
            None => Err(consent
                .problem(format!(
                    "{} asks for consent, and has no `purpose`",
                    context.location
                ))
                .help("owners are shown it: `purpose = \"To translate your notes\"`")),
        },
        None => purpose.map_or(Ok(None), |purpose| {
            Err(purpose
                .problem("nobody is shown a `purpose` unless they are asked")
                .help("add `consent = true`"))
        }),
    }
}

impl Origin {
    /// None unless `uri` is HTTP or HTTPS with a host, a valid port and no user.
    pub fn of(uri: &Uri) -> Option<Self> {
        let (tls, default_port) = match uri.scheme_str()? {
            "https" => (true, 443),
            "http" => (false, 80),
            _ => return None,
        };
        let authority = uri.authority()?;
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => default_port,
            port => port.strip_prefix(':')?.parse().ok()?,
        };
        Some(Self {
            tls,
            host: authority.host().to_ascii_lowercase(),
            port,
        })
    }

    /// None for a socket.
    fn parse(value: &Text) -> Result<Option<Self>, Problem> {
        let url: url::Url = value.parsed("a URL, such as https://api.example.com")?;
        if matches!(url.scheme(), "tcp" | "udp") {
            return Ok(None);
        }
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(value
                .problem("`urls` takes a scheme, a host and a port, and no more")
                .help("limit paths with `allow = [\"GET /v1/...\"]`"));
        }
        let uri = url.as_str().parse().ok();
        let origin = uri.as_ref().and_then(Self::of);
        let origin = origin.filter(|origin| !origin.host.contains(['*', '{']));
        origin.map(Some).ok_or_else(|| {
            value
                .problem("a URL here is http://, https://, tcp:// or udp://, with no user, wildcard or placeholder")
                .help("`https://*` is any public host")
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.tls, self.port) {
            (true, 443) => write!(f, "https://{}", self.host),
            (false, 80) => write!(f, "http://{}", self.host),
            (true, port) => write!(f, "https://{}:{port}", self.host),
            (false, port) => write!(f, "http://{}:{port}", self.host),
        }
    }
}

impl Allowed {
    pub fn matches(&self, method: &Method, path: &str) -> bool {
        self.method.as_ref().is_none_or(|allowed| allowed == method)
            && RequestPath::parse(path)
                .is_some_and(|path| !path.hides_dots() && self.path.matches(&path))
    }

    fn parse(value: &Text) -> Result<Self, Problem> {
        let malformed = || value.problem("write a method or `*`, then a path: \"GET /v1/...\"");
        let (method, path) = value.trim().split_once(' ').ok_or_else(malformed)?;
        let method = (method != "*").then(|| method.to_ascii_uppercase().parse());
        Ok(Self {
            written: value.value.clone(),
            method: method.transpose().map_err(|_| malformed())?,
            path: Pattern::parse(path.trim()).map_err(|cause| value.problem(cause))?,
        })
    }
}

/// Whether a name that resolves to `ip` needs `private = true`.
pub fn is_private(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            // This network, carrier-grade NAT, protocol assignments, benchmarking, and multicast on.
            let is_reserved = matches!(
                ip.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            is_reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local()
        }
        IpAddr::V6(ip) => match ip.octets() {
            // NAT64 and 6to4 addresses carry an IPv4 one.
            [0, 0x64, 0xff, 0x9b, 0, 0, .., a, b, c, d] | [0x20, 0x02, a, b, c, d, ..] => {
                is_private(Ipv4Addr::new(a, b, c, d).into())
            }
            [first, ..] => first & 0xe0 != 0x20,
        },
    }
}
