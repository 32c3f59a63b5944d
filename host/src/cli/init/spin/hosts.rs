//! A component's `allowed_outbound_hosts`, as networks and calls.

use url::Url;

use super::manifest::Component;
use super::variables::Variables;
use crate::cli::init::plan::origin;

/// What one component may reach.
#[derive(Default)]
pub(super) struct Hosts {
    pub(super) urls: Vec<Url>,
    /// Other components, by name. `*` is all of them.
    pub(super) components: Vec<String>,
    /// Whether it may send requests to the app's own routes.
    pub(super) has_own_routes: bool,
    pub(super) losses: Vec<String>,
}

/// `scheme://host:port`, in which each part may be a wildcard.
struct Pattern<'a> {
    scheme: &'a str,
    host: &'a str,
    /// Empty for the scheme's own.
    port: &'a str,
}

impl Hosts {
    /// A wildcard stands for those of `trusted` that it matches.
    pub(super) fn of(component: &Component, variables: &Variables, trusted: &[Url]) -> Self {
        let mut hosts = Self::default();
        let older = component.allowed_http_hosts.iter().flat_map(|host| {
            let host = host
                .split_once("://")
                .map_or(host.as_str(), |(_, host)| host);
            let host = host.replace("insecure:allow-all", "*:*");
            ["http", "https"].map(|scheme| format!("{scheme}://{host}"))
        });
        for written in component
            .allowed_outbound_hosts
            .iter()
            .cloned()
            .chain(older)
        {
            let filled = variables.fill(&written);
            if let Err(why) = filled.and_then(|text| hosts.add(&text.to_ascii_lowercase(), trusted))
            {
                hosts
                    .losses
                    .push(format!("the outbound host `{written}`: {why}"));
            }
        }
        hosts
    }

    fn add(&mut self, text: &str, trusted: &[Url]) -> Result<(), String> {
        // Spin lets a variable turn an entry off.
        if ["", "http://", "https://"].contains(&text.trim()) {
            return Ok(());
        }
        let pattern = Pattern::parse(text).ok_or("it has no scheme, such as https://")?;
        if let Some(name) = pattern.host.strip_suffix(".spin.internal") {
            self.components.push(name.to_owned());
        } else if matches!(pattern.host, "self" | "self.alt") {
            self.has_own_routes = true;
        } else if !matches!(pattern.scheme, "*" | "http" | "https" | "tcp" | "udp") {
            return Err(format!("this host has no interface for {}", pattern.scheme));
        } else {
            let (exact, matching) = (
                pattern.exact(),
                trusted.iter().filter(|own| pattern.allows(own)),
            );
            let before = self.urls.len();
            self.urls.extend(exact.into_iter().chain(matching.cloned()));
            if self.urls.len() == before {
                return Err("it names no one address; add each with `--trust-host URL`".to_owned());
            }
            if pattern.port == "*" || pattern.port.contains("..") || pattern.host.contains('*') {
                return Err("all but the addresses that the policy's `urls` name".to_owned());
            }
        }
        Ok(())
    }
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("://")?;
        let rest = rest.trim_end_matches('/');
        let split = rest.rsplit_once(':').filter(|_| !rest.ends_with(']'));
        let (host, port) = split.unwrap_or((rest, ""));
        Some(Self { scheme, host, port })
    }

    /// The addresses that it names. Any port stands for the scheme's own.
    fn exact(&self) -> Vec<Url> {
        let schemes = match (self.scheme, self.port) {
            ("*", "80") => vec!["http"],
            ("*", "443") => vec!["https"],
            ("*", _) => vec!["https", "http"],
            (scheme, _) => vec![scheme],
        };
        let (host, port) = (self.host, self.port.trim_matches('*'));
        let urls = schemes
            .iter()
            .map(|scheme| origin(&format!("{scheme}://{host}:{port}")));
        urls.flatten().collect()
    }

    fn allows(&self, url: &Url) -> bool {
        let (host, port) = (
            url.host_str().unwrap_or_default(),
            url.port_or_known_default(),
        );
        let has_port = match self.port.split_once("..") {
            Some((low, high)) => (low.parse().ok()..high.parse().ok()).contains(&port),
            None if self.port.is_empty() => url.port().is_none(),
            None => self.port == "*" || self.port.parse().ok() == port,
        };
        let has_host = match self.host.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => self.host == host,
        };
        has_port && has_host && (self.scheme == "*" || self.scheme == url.scheme())
    }
}
