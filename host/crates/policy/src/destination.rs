//! Where an address in a page leads, among the routes of a policy.

use crate::syntax::template::Bindings;
use crate::tables::Route;

/// The host's own pages that a guest's page may lead to.
const ACCOUNT_PAGES: [&str; 3] = ["/_difc/login", "/_difc/logout", "/_difc/signup"];

/// The page on which users see their data, and below which they share it.
pub const OWNERS_PAGE: &str = "/_difc/me";

/// Where an address leads.
pub struct Destination<'a> {
    /// The address as a browser spells it: from its path on, or whole if it is another site's.
    pub address: String,
    pub kind: DestinationKind<'a>,
}

pub enum DestinationKind<'a> {
    Route {
        route: &'a Route,
        /// The client's values, and those in the path.
        bindings: Bindings,
        /// Whether the address is the route's own path or a file of its `dir`, with nothing added.
        is_exact: bool,
        /// The same, except that the route's path may have named segments.
        is_root: bool,
    },
    /// A path under `/_difc/`.
    Host,
    /// A path with no route, which a proxy or an embedding program may answer.
    Unrouted,
    OtherSite,
}

impl Destination<'_> {
    pub fn route(&self) -> Option<(&Route, &Bindings)> {
        match &self.kind {
            DestinationKind::Route {
                route, bindings, ..
            } => Some((route, bindings)),
            _ => None,
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self.kind, DestinationKind::Route { is_exact: true, .. })
    }

    /// Looking at one changes nothing, and tells nobody. An invitation's link is not among them.
    pub fn is_owners_page(&self) -> bool {
        let Some(rest) = self.address.strip_prefix(OWNERS_PAGE) else {
            return false;
        };
        let is_below = ["/documents/", "/consent/"]
            .iter()
            .any(|start| rest.starts_with(start));
        matches!(self.kind, DestinationKind::Host)
            && (rest.is_empty() || (is_below && !rest.contains(['?', '#'])))
    }

    pub fn is_account_page(&self) -> bool {
        matches!(self.kind, DestinationKind::Host) && ACCOUNT_PAGES.contains(&self.address.as_str())
    }
}
