//! The addresses that a labelled page writes: links, forms' actions and what it loads.

use super::Page;
use crate::policy::{Bindings, Placeholder, Route};

/// The host's own pages that a guest's page may lead to.
const ACCOUNT_PAGES: [&str; 3] = ["/_difc/login", "/_difc/logout", "/_difc/signup"];

/// Where an address leads.
pub(crate) struct Destination<'a> {
    /// As a browser spells it: from its path on, or whole if it is another site's.
    pub(crate) address: String,
    pub(crate) place: Place<'a>,
}

pub(crate) enum Place<'a> {
    Route {
        route: &'a Route,
        /// The client's values, and those in the path.
        bindings: Bindings,
        /// Whether the address is the route's own path or a file of its `dir`, with nothing added.
        is_exact: bool,
    },
    /// Under `/_difc/`.
    Host,
    /// A path with no route, which a proxy or an embedding program may answer.
    Unrouted,
    OtherSite,
}

impl Page<'_> {
    /// Whether a click may go there without a question. A lower address must be one that the
    /// policy spells out, so that the page can tell it nothing but its reader's choice.
    pub(crate) fn may_link_to(&self, to: &Destination<'_>) -> bool {
        let user = self.client.get(&Placeholder::User).map(|user| &**user);
        let is_named_by =
            |route: &Route| (route.links.iter()).any(|link| link.matches(&to.address, user));
        is_named_by(self.route)
            || match &to.place {
                Place::Route {
                    route,
                    bindings,
                    is_exact,
                } => *is_exact || self.is_secret_enough(route, bindings) || is_named_by(route),
                Place::Host => ACCOUNT_PAGES.contains(&to.address.as_str()),
                Place::Unrouted | Place::OtherSite => false,
            }
    }

    pub(crate) fn may_send_form_to(&self, to: &Destination<'_>) -> bool {
        match &to.place {
            Place::Route {
                route, bindings, ..
            } => self.may_send_to(route, bindings),
            Place::Host => ACCOUNT_PAGES.contains(&to.address.as_str()),
            Place::Unrouted | Place::OtherSite => false,
        }
    }

    pub(crate) fn may_load(&self, to: &Destination<'_>) -> bool {
        matches!(&to.place, Place::Route { route, bindings, .. } if self.may_embed(route, bindings))
    }
}
