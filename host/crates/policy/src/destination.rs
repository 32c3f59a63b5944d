//! Where an address in a page leads, among the routes of a policy.

use crate::syntax::template::Bindings;
use crate::tables::Route;

/// The host's own pages that a guest's page may lead to.
const ACCOUNT_PAGES: [&str; 3] = ["/_difc/login", "/_difc/logout", "/_difc/signup"];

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

    pub fn is_account_page(&self) -> bool {
        matches!(self.kind, DestinationKind::Host) && ACCOUNT_PAGES.contains(&self.address.as_str())
    }
}
