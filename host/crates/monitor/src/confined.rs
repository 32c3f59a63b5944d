//! A page whose scripts run, in a frame that can reach only the host. It keeps one label, which
//! goes with each of its requests and bounds each answer.

use difc_label::{Label, TagSet};
use difc_policy::{Bindings, Browser, Destination, Placeholder, Route};

use crate::admission::{Admitted, Verdict};
use crate::event::TurnedAway;
use crate::page::{Provenance, starting_secrecy};
use crate::permit::{Permit, Read, Reply};
use crate::start::starting_label;
use crate::state::Audience;
use crate::subject::Monitor;

/// A page whose label its user accepts.
pub struct ConfinedPage<'a> {
    monitor: &'a Monitor,
    label: Label,
    client: Bindings,
}

/// What becomes of an address that a confined page wants to go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    /// It opens in the page's frame, and becomes the tab's address.
    Stays,
    /// The tab goes there.
    Opens,
    /// The reader must agree first.
    Asks,
}

impl Monitor {
    /// The page that `request` would get from its route, which has the label that its guest starts with.
    pub fn page_of(&self, route: &Route, request: &Admitted) -> ConfinedPage<'_> {
        ConfinedPage {
            monitor: self,
            label: page_label(route, &request.label, request.bindings(), &request.accepts),
            client: request.bindings().lasting(),
        }
    }

    /// For each request from the frame of a page that was opened with `label`.
    pub fn admit_frame(
        &self,
        label: Label,
        mut client: Bindings,
        from: Provenance,
    ) -> Verdict<ConfinedPage<'_>> {
        self.policy.bind_defaults(&mut client);
        let is_framed = from.is_told && !from.is_service_worker;
        self.require(is_framed, TurnedAway::OutsideFrame)?;
        let lost = label.secrecy().without(&self.policy.accepted_by(&client));
        self.require(lost.is_empty(), TurnedAway::StalePage(lost.families()))?;
        Ok(ConfinedPage {
            monitor: self,
            label,
            client,
        })
    }

    /// Only the shell may say whose page a frame holds. The page itself could offer another user's ticket.
    pub fn admit_ticket(&self, is_from_shell: bool) -> Verdict {
        self.require(is_from_shell, TurnedAway::OutsideFrame)
    }
}

impl ConfinedPage<'_> {
    pub fn label(&self) -> &Label {
        &self.label
    }

    /// The values that are the same in each of the page's requests.
    pub fn client(&self) -> &Bindings {
        &self.client
    }

    /// Rule 16. The request gains the page's secrecy, and its answer must flow back to the page.
    pub fn admit(&self, route: &Route, bindings: Bindings) -> Verdict<Admitted> {
        let mut request = self.monitor.label_request(route, bindings)?;
        let unvouched = request.label.integrity().without(self.label.integrity());
        let in_the_way = match route.one_way {
            true => unvouched,
            false => request.label.tags_in_the_way(&self.label).union(&unvouched),
        };
        let why = TurnedAway::AbovePage(route, in_the_way.families());
        self.monitor.require(in_the_way.is_empty(), why)?;
        request.label = request.label.adding(self.label.secrecy());
        (request.audience, request.page) = (Audience::PartOfPage, Some(self.label.clone()));
        Ok(request)
    }

    /// Whether a request with side effects waits for the user, to run without some of the page's tags.
    pub fn asks_before(&self, route: &Route, bindings: &Bindings) -> bool {
        route.releases && !(self.label.secrecy()).is_subset(&starting_secrecy(route, bindings))
    }

    /// The tab repeats its address on a reload, so it takes only one that has exactly the page's label.
    /// A lower address that the policy lists needs a click, or a script could go there by itself.
    pub fn passage(&self, from: Option<&Route>, to: &Destination<'_>, is_clicked: bool) -> Passage {
        if to
            .route()
            .is_some_and(|(route, values)| self.stays_at(route, values))
        {
            return Passage::Stays;
        }
        let user = self.client.get(&Placeholder::User).map(|user| &**user);
        let mut links = (from.into_iter().chain(to.route().map(|(route, _)| route)))
            .flat_map(|route| &route.links);
        let is_listed = to.is_account_page()
            || to.is_owners_page()
            || links.any(|link| link.matches(&to.address, user));
        let reached = (to.route()).map(|(route, values)| starting_secrecy(route, values));
        match self.label.secrecy().is_subset(&reached.unwrap_or_default()) {
            true => Passage::Opens,
            false if is_listed && is_clicked => Passage::Opens,
            false => Passage::Asks,
        }
    }

    pub fn stays_at(&self, route: &Route, bindings: &Bindings) -> bool {
        let accepts = self.monitor.policy.accepted_by(&self.client);
        let is_own = |sent| page_label(route, &sent, bindings, &accepts) == self.label;
        route.browser == Browser::Confined && route.label(bindings).is_some_and(is_own)
    }

    /// For what the host keeps for the page, and for word of writes: all that flows to its label (rule 12).
    pub fn sight(&self) -> Permit<Read> {
        Permit::new(&self.label, ()).seeing(self.label.clone())
    }

    /// For what the page asks the host to keep, which gets its label.
    pub fn output(&self) -> Permit<Reply> {
        let mut permit = Permit::new(&self.label, ());
        permit.since = self.monitor.erasures.heard();
        permit
    }

    /// Whether the page's client could be answered by `route`. It records nothing.
    pub fn could_ask(&self, route: &Route) -> bool {
        let (policy, client) = (&self.monitor.policy, &self.client);
        let mut roles = route.roles.iter();
        !route.one_way
            && (!route.needs_login || policy.login_of(client).is_some())
            && (route.roles.is_empty() || roles.any(|role| policy.is_in(role, client)))
            && (route.secrecy.as_allowance(client)).is_subset(self.label.secrecy())
    }
}

fn page_label(route: &Route, sent: &Label, bindings: &Bindings, accepts: &TagSet) -> Label {
    let of_guest = |domain| starting_label(domain, sent, bindings).within(accepts);
    route
        .domain()
        .map_or_else(|| sent.clone(), |domain| of_guest(domain))
}
