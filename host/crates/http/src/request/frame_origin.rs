//! The second origin, in which confined pages run.

use difc_policy::Policy;
use url::Url;

use super::Client;

/// Browsers send every name under `localhost` to this machine, and trust it as they do HTTPS.
const LOCAL_NAME: &str = "difc-frame.localhost";

impl Client {
    /// The origin that the client asked, as a browser spells it.
    pub(crate) fn origin(&self) -> Option<String> {
        self.origin_at(self.authority.host())
    }

    /// Where this client's confined pages run. None if the policy would have to say.
    pub(crate) fn frame_origin(&self, policy: &Policy) -> Option<String> {
        if let Some(url) = &policy.settings.frame_origin {
            return Some(url.origin().ascii_serialization());
        }
        let host = self.authority.host();
        let is_local =
            ["localhost", "127.0.0.1", "[::1]"].contains(&host) || host.ends_with(".localhost");
        self.origin_at(LOCAL_NAME).filter(|_| is_local)
    }

    /// A page may still be open after its route has gone, so this holds whatever the routes are.
    pub(crate) fn asks_frame_origin(&self, policy: &Policy) -> bool {
        let (host, port) = (self.authority.host(), self.authority.port_u16());
        let is_it = |url: &Url| {
            url.host_str()
                .is_some_and(|own| own.eq_ignore_ascii_case(host))
                && (port == url.port() || port == url.port_or_known_default())
        };
        host.eq_ignore_ascii_case(LOCAL_NAME)
            || policy.settings.frame_origin.as_ref().is_some_and(is_it)
    }

    fn origin_at(&self, host: &str) -> Option<String> {
        let scheme = if self.is_secure { "https" } else { "http" };
        let port = self.authority.port().map(|port| format!(":{port}"));
        let url = Url::parse(&format!("{scheme}://{host}{}", port.unwrap_or_default())).ok()?;
        // An origin goes into headers in which other signs have a meaning.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/[]".contains(c);
        Some(url.origin().ascii_serialization()).filter(|origin| origin.chars().all(is_plain))
    }
}
