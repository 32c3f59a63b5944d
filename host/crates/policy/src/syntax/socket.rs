//! `tcp://` and `udp://` URLs.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use crate::description::Text;
use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transport {
    Tcp,
    Udp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SocketUrl {
    pub transport: Transport,
    /// Lower case ASCII, with no final dot. An IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
}

impl SocketUrl {
    pub fn of(transport: Transport, address: SocketAddr) -> Self {
        Self {
            transport,
            host: match address.ip().to_canonical() {
                IpAddr::V4(ip) => ip.to_string(),
                IpAddr::V6(ip) => format!("[{ip}]"),
            },
            port: address.port(),
        }
    }

    /// A host name in the form that `host` has.
    pub fn spell(name: &str) -> Option<String> {
        let host = url::Host::parse(name).ok()?.to_string();
        Some(host.trim_end_matches('.').to_owned()).filter(|host| !host.contains(['*', '{']))
    }

    /// None if the host is a name.
    pub fn address(&self) -> Option<SocketAddr> {
        let ip: IpAddr = self.host.trim_matches(['[', ']']).parse().ok()?;
        Some((ip.to_canonical(), self.port).into())
    }

    /// None if the URL has another scheme.
    pub(crate) fn parse(value: &Text) -> Result<Option<Self>, Problem> {
        let url: url::Url = value.parsed("a URL, such as https://api.example.com")?;
        let transport = match url.scheme() {
            "tcp" => Transport::Tcp,
            "udp" => Transport::Udp,
            _ => return Ok(None),
        };
        let is_plain = matches!(url.path(), "" | "/")
            && url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none();
        match (url.host_str().and_then(Self::spell), url.port()) {
            (Some(host), Some(port @ 1..)) if is_plain => Ok(Some(Self {
                transport,
                host,
                port,
            })),
            _ => Err(value
                .problem("a socket's URL has a host and a port from 1, and no more")
                .help("for example, \"tcp://db.example.com:5432\"")),
        }
    }

    pub(crate) fn parse_listener(value: &Text) -> Result<(Transport, SocketAddr), Problem> {
        let url = Self::parse(value).ok().flatten();
        url.and_then(|url| Some((url.transport, url.address()?)))
            .ok_or_else(|| {
                value
                    .problem("`listen` takes tcp:// or udp://, an IP address and a port")
                    .help("for example, `listen = [\"tcp://127.0.0.1:11211\"]`")
            })
    }
}

impl fmt::Display for SocketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match self.transport {
            Transport::Tcp => "tcp",
            Transport::Udp => "udp",
        };
        write!(f, "{scheme}://{}:{}", self.host, self.port)
    }
}
