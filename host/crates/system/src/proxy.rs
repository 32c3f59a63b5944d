//! The proxies that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` name.
//!
//! Even plain HTTP goes through a `CONNECT` tunnel. A proxy that forwarded requests would share its
//! cache and its connections between labels.

use std::error::Error;
use std::net::IpAddr;

use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

/// A value that [`Matcher`] takes for a proxy.
const ANY_PROXY: &str = "http://proxy";

pub struct Proxies {
    https: Setting,
    http: Setting,
    /// Matches all that `NO_PROXY` does not list.
    unlisted: Matcher,
}

#[derive(Clone)]
pub struct Proxy(Intercept);

/// A variable that is wrong is an error only where it is needed.
type Setting = Result<Option<Proxy>, String>;

impl Proxies {
    pub fn from_environment() -> Self {
        Self::new(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// The proxy for an origin, if it has one.
    pub fn route(&self, tls: bool, host: &str) -> Result<Option<Proxy>, String> {
        let uri = format!("http://{host}/").parse();
        if !uri.is_ok_and(|uri| self.unlisted.intercept(&uri).is_some()) {
            return Ok(None);
        }
        let proxy = if tls { &self.https } else { &self.http };
        let leads_there = |proxy: &Proxy| proxy.is_local() || !is_loopback(host);
        Ok(proxy.clone()?.filter(leads_there))
    }

    fn new(read: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| {
            let is_set = |name: String| {
                let value = read(&name)?.trim().to_owned();
                (!value.is_empty()).then_some((name, value))
            };
            is_set(name.to_lowercase()).or_else(|| is_set(name.to_owned()))
        };
        let setting = |name| {
            variable(name)
                .map(|(name, value)| Proxy::parse(&name, &value))
                .transpose()
        };
        let (_, listed) = variable("NO_PROXY").unwrap_or_default();
        let listed = (listed.split([',', ' '])).map(|entry| match entry {
            // To `Matcher`, `*` is every name and no address.
            "*" => "*,0.0.0.0/0,::/0",
            _ => entry.trim_start_matches("*.").trim_matches(['[', ']']),
        });
        let listed = listed.collect::<Vec<_>>().join(",");
        Self {
            https: setting("HTTPS_PROXY"),
            http: setting("HTTP_PROXY"),
            unlisted: Matcher::builder().all(ANY_PROXY).no(listed).build(),
        }
    }
}

impl Proxy {
    /// To a proxy on another machine, a loopback address means that machine.
    pub fn reaches(&self, address: IpAddr) -> bool {
        self.is_local() || !is_loopback(&address.to_string())
    }

    pub fn uri(&self) -> &Uri {
        self.0.uri()
    }

    /// The value of `Proxy-Authorization`.
    pub fn login(&self) -> Option<&HeaderValue> {
        self.0.basic_auth()
    }

    /// A connector that asks the proxy for the host and port of each URI.
    pub fn connector(&self) -> Tunnel<HttpConnector> {
        let mut direct = HttpConnector::new();
        direct.set_nodelay(true);
        let tunnel = Tunnel::new(self.0.uri().clone(), direct);
        match self.0.basic_auth() {
            Some(login) => tunnel.with_auth(login.clone()),
            None => tunnel,
        }
    }

    /// Opens a tunnel to `to`, which is a host and a port. The error starts with "through the proxy".
    pub async fn open(&self, to: &str) -> Result<TokioIo<TcpStream>, String> {
        let failed = |error: &dyn Error| {
            let causes = std::iter::successors(Some(error), |error| (*error).source());
            let cause = causes.last().unwrap_or(error).to_string();
            let cause = match cause.trim_start_matches("tunnel error: ") {
                "unsuccessful" => "it did not open the tunnel",
                cause => cause,
            };
            format!("through the proxy {}: {cause}", self.0.uri())
        };
        let to: Uri = format!("http://{to}/")
            .parse()
            .map_err(|cause| failed(&cause))?;
        (self.connector().call(to).await).map_err(|cause| failed(&cause))
    }

    /// The message leaves the value out, since that may hold a password.
    fn parse(variable: &str, value: &str) -> Result<Self, String> {
        let matcher = Matcher::builder().all(value).build();
        let is_plain = |proxy: &Intercept| {
            let uri = proxy.uri();
            let has_port = uri
                .authority()
                .is_some_and(|own| own.as_str() != own.host());
            uri.scheme_str() == Some("http") && has_port == uri.port().is_some()
        };
        let proxy = matcher.intercept(&Uri::from_static(ANY_PROXY));
        proxy.filter(is_plain).map(Self).ok_or_else(|| {
            format!(
                "{variable} is not of the form http://[USER:PASSWORD@]HOST[:PORT]; \
                 the host speaks neither SOCKS nor TLS to a proxy"
            )
        })
    }

    fn is_local(&self) -> bool {
        self.0.uri().host().is_some_and(is_loopback)
    }
}

fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => (host.trim_end_matches('.').rsplit('.').next())
            .is_some_and(|last| last.eq_ignore_ascii_case("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::Proxies;

    fn is_proxied(proxy: &str, no_proxy: &str, host: &str) -> bool {
        let proxies = Proxies::new(|name| match name {
            "HTTPS_PROXY" => Some(proxy.to_owned()),
            "no_proxy" => Some(no_proxy.to_owned()),
            _ => None,
        });
        matches!(proxies.route(true, host), Ok(Some(_)))
    }

    #[test]
    fn only_a_proxy_on_this_machine_is_asked_for_loopback() {
        for host in [
            "localhost",
            "app.localhost",
            "127.0.0.2",
            "[::1]",
            "0.0.0.0",
        ] {
            assert!(!is_proxied("proxy.example:3128", "", host), "{host}");
            assert!(is_proxied("127.0.0.1:3128", "", host), "{host}");
        }
        assert!(is_proxied("proxy.example:3128", "", "localhost.example"));
    }

    #[test]
    fn no_proxy_takes_names_addresses_ranges_and_a_star() {
        for (listed, direct) in [
            ("a.example", "a.example"),
            ("other, .A.example", "b.a.example"),
            ("other *.a.example", "b.a.example"),
            ("192.0.2.0/24", "192.0.2.7"),
            ("[2001:db8::1]", "[2001:db8::1]"),
        ] {
            assert!(!is_proxied("proxy.example", listed, direct), "{listed}");
            assert!(!is_proxied("proxy.example", "*", direct), "{direct}");
            assert!(is_proxied("proxy.example", "", direct), "{direct}");
            assert!(
                is_proxied("proxy.example", listed, "ba.example"),
                "{listed}"
            );
        }
    }
}
