//! A browser runs a guest's page outside the host, and makes the requests that the page chose.

use difc_label::{Label, Member, Tag, TagSet};
use difc_policy::{Bindings, Browser, Destination, DestinationKind, Placeholder, Route};
use http::StatusCode;

use crate::event::TurnedAway;
use crate::permit::{Permit, Reply};
use crate::subject::Monitor;

/// A guest's reply, as the source of further requests.
pub struct Page<'a> {
    pub monitor: &'a Monitor,
    pub route: &'a Route,
    /// The mode that the reply is sent in, which for a confined route depends on who asked.
    pub mode: Browser,
    pub hostname: &'a str,
    pub provenance: Provenance,
    pub client: &'a Bindings,
    pub reply: &'a Permit<Reply>,
}

/// What a browser says of a request. No page can forge it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Provenance {
    /// Whether the browser said what the request is for, as it does over HTTPS and to localhost.
    pub is_told: bool,
    pub is_cross_site: bool,
    /// Whether the answer becomes part of a page that is already there.
    pub is_embedded: bool,
    /// Whether the browser opens the answer in a tab, or saves it.
    pub is_navigation: bool,
    pub has_side_effects: bool,
    pub is_service_worker: bool,
}

impl Page<'_> {
    pub fn label(&self) -> &Label {
        self.reply.view()
    }

    pub fn secrecy(&self) -> &TagSet {
        self.label().secrecy()
    }

    /// Whether the page knows nothing secret, so that it may lead to any other site.
    pub fn may_lead_anywhere(&self) -> bool {
        self.secrecy().is_empty()
    }

    /// Rule 16. A request that a page makes is a flow from the page's label to its route's.
    pub fn may_send_to(&self, route: &Route, bindings: &Bindings) -> bool {
        let is_vouched = |needed: TagSet| needed.is_subset(self.label().integrity());
        self.is_secret_enough(route, bindings)
            && route.integrity.as_label(bindings).is_some_and(is_vouched)
    }

    /// A guest sees the request, and the page then acts on the answer, so data flows both ways.
    /// That holds only if the guest cannot rise, for which the host must know what the request is for.
    pub fn may_embed(&self, route: &Route, bindings: &Bindings) -> bool {
        let Some(domain) = route.domain() else {
            return (route.secrecy.as_label(bindings))
                .is_some_and(|own| own.is_subset(self.secrecy()));
        };
        let start = route.label(bindings).zip(domain.secrecy.as_label(bindings));
        self.provenance.is_told
            && start.is_some_and(|(sent, own)| sent.adding(&own) == *self.label())
    }

    /// Whether a click may go there without a question. A lower address must be one that the
    /// policy spells out, so that the page can tell it nothing but its reader's choice.
    pub fn may_link_to(&self, to: &Destination<'_>) -> bool {
        let user = self.client.get(&Placeholder::User).map(|user| &**user);
        let is_named_by =
            |route: &Route| (route.links.iter()).any(|link| link.matches(&to.address, user));
        let is_open = |(route, values)| self.is_secret_enough(route, values) || is_named_by(route);
        is_named_by(self.route)
            || to.is_exact()
            || to.is_account_page()
            || to.is_owners_page()
            || self.is_root_of_part(to)
            || to.route().is_some_and(is_open)
    }

    /// Whether the page is an overview, and `to` is the root of one team or document in it. The
    /// host has chosen those, so the address tells no more than an exact one.
    fn is_root_of_part(&self, to: &Destination<'_>) -> bool {
        let DestinationKind::Route {
            route,
            bindings,
            is_root: true,
            ..
        } = &to.kind
        else {
            return false;
        };
        let Some(picked) = route.picked_by(bindings).filter(|_| self.route.is_overview) else {
            return false;
        };
        let parts = self.route.secrecy.as_allowance(self.client);
        picked.iter().all(|tag| parts.names(tag))
    }

    /// Whether the page holds a tag that its reader owns, and some route takes its forms.
    pub fn may_ask_to_send(&self) -> bool {
        (self.client.rights()).is_some_and(|rights| self.label().is_under(&rights.owned))
            && self
                .monitor
                .policy
                .routes
                .iter()
                .any(|route| route.releases)
    }

    /// Whether the reader may be asked to send a form there, as the owner of what it would drop.
    pub fn may_ask_to_send_to(&self, to: &Destination<'_>) -> bool {
        let may_ask = |(route, values)| owns_all_dropped(self.secrecy(), route, values);
        to.route().is_some_and(may_ask)
    }

    pub fn may_send_form_to(&self, to: &Destination<'_>) -> bool {
        to.is_account_page()
            || (to.route()).is_some_and(|(route, values)| self.may_send_to(route, values))
    }

    pub fn may_load(&self, to: &Destination<'_>) -> bool {
        (to.route()).is_some_and(|(route, values)| self.may_embed(route, values))
    }

    /// `written` is the address as the guest wrote it.
    pub fn may_redirect_to(&self, to: &Destination<'_>, status: StatusCode, written: &str) -> bool {
        // Any other address of the host's could carry a secret, and a repeated post could log out,
        // which every label would notice.
        let is_plain =
            (to.is_account_page() || to.is_owners_page()) && !matches!(status.as_u16(), 307 | 308);
        let is_allowed = match to.route() {
            None => self.may_lead_anywhere() || is_plain,
            Some(_) if self.mode != Browser::Strict => true,
            Some((route, values)) if self.provenance.is_embedded => self.may_embed(route, values),
            Some((route, values)) => self.may_send_to(route, values),
        };
        let target = to.route().map(|(route, _)| route);
        let why = TurnedAway::Redirect(self.route, self.label(), target, written);
        self.monitor.require(is_allowed, why).is_ok()
    }

    /// Whether the page holds more than its route's guest starts with. That guest must not see what
    /// the browser does next, even a repeat of the request.
    pub fn has_risen(&self) -> bool {
        self.mode != Browser::Confined && !self.is_secret_enough(self.route, self.client)
    }

    /// A guest can spell a secret in a member's name, so this has only the family of a member that
    /// the host did not name itself.
    pub fn secrecy_to_show(&self) -> TagSet {
        let shown = |tag: &Tag| match tag.which_member() {
            Member::One(value) if !self.client.holds(value) => tag.family(),
            _ => Some(tag.clone()),
        };
        self.secrecy().iter().filter_map(shown).collect()
    }

    fn is_secret_enough(&self, route: &Route, bindings: &Bindings) -> bool {
        self.secrecy().is_subset(&starting_secrecy(route, bindings))
    }
}

/// Whether `route` releases, and the client owns each tag of `held` that the route lacks.
pub(crate) fn owns_all_dropped(held: &TagSet, route: &Route, client: &Bindings) -> bool {
    let dropped = || held.without(&starting_secrecy(route, client));
    route.releases && (client.rights()).is_some_and(|rights| dropped().is_subset(&rights.owned))
}

/// The least that a route's guest starts with. A placeholder that has no value yet can only add to it.
pub(crate) fn starting_secrecy(route: &Route, bindings: &Bindings) -> TagSet {
    let own = (route.domain()).map(|domain| domain.secrecy.as_allowance(bindings));
    let start = route.secrecy.as_allowance(bindings);
    start.union(&own.unwrap_or_default())
}
