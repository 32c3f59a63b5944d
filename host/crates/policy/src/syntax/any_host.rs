//! An item of `urls` whose host is `*`.

use std::fmt;

use crate::description::Text;
use crate::problem::Problem;

#[derive(Debug)]
pub struct AnyHost {
    pub tls: bool,
    /// None for any port.
    port: Option<u16>,
}

impl AnyHost {
    pub(crate) fn is_meant(url: &Text) -> bool {
        let host = url.split_once("://").map_or(url.as_str(), |(_, rest)| rest);
        host.split([':', '/']).next() == Some("*")
    }

    pub(crate) fn parse(url: &Text) -> Result<Self, Problem> {
        let parse = || {
            let (scheme, port) = url.trim_end_matches('/').split_once("://*")?;
            let tls = ["http", "https"].iter().position(|own| *own == scheme)? == 1;
            let port = match port {
                "" => Some(default_port(tls)),
                ":*" => None,
                port => Some(port.strip_prefix(':')?.parse().ok()?),
            };
            Some(Self { tls, port })
        };
        parse().ok_or_else(|| {
            url.problem(
                "any host is written `https://*` or `http://*`, perhaps with `:PORT` or `:*`",
            )
        })
    }

    pub(crate) fn matches(&self, tls: bool, port: u16) -> bool {
        self.tls == tls && self.port.is_none_or(|own| own == port)
    }
}

impl fmt::Display for AnyHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.tls { "https://*" } else { "http://*" })?;
        match self.port {
            Some(port) if port == default_port(self.tls) => Ok(()),
            Some(port) => write!(f, ":{port}"),
            None => f.write_str(":*"),
        }
    }
}

fn default_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
}
