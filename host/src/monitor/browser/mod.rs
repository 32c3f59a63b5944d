//! The browser runs a guest's page outside the host, and makes requests that the page chose. So
//! each of those is a flow from the page's label to its route's.

mod links;
mod logins;
mod losses;
mod reply_kind;

use std::sync::Arc;

use http::{HeaderMap, StatusCode};

pub(crate) use links::{Destination, Place};
pub(crate) use losses::Loss;
pub(crate) use reply_kind::ReplyKind;

use super::admission::{Admitted, Refusal};
use super::permit::{Permit, Read, Reply};
use super::standing::Standing;
use super::subject::{Audience, Receiver, Subject, Who};
use super::{Monitor, explain};
use crate::label::{Label, Member, TagSet};
use crate::policy::{Bindings, Browser, Domain, Placeholder, Prefix, Route};

/// A longer list would make a header that proxies refuse.
const MAX_PREFIXES: usize = 48;

/// What a browser says of a request. No page can forge it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Provenance {
    /// Whether it said what the request is for, which it does only over HTTPS and to localhost.
    pub(crate) is_told: bool,
    pub(crate) is_cross_site: bool,
    /// Whether the answer becomes part of a page that is already there.
    pub(crate) is_embedded: bool,
    /// Whether the browser opens the answer in a tab, or saves it.
    pub(crate) is_navigation: bool,
    pub(crate) has_side_effects: bool,
    pub(crate) is_service_worker: bool,
}

/// A guest's reply, as the source of further requests.
pub(crate) struct Page<'a> {
    pub(crate) monitor: &'a Monitor,
    pub(crate) route: &'a Route,
    pub(crate) hostname: &'a str,
    pub(crate) provenance: Provenance,
    pub(crate) client: &'a Bindings,
    pub(crate) reply: &'a Permit<Reply>,
}

/// Where a page may send one kind of request.
pub(crate) enum Reach {
    /// It knows nothing secret.
    Anywhere,
    WholeOrigin,
    Only(Vec<Prefix>),
}

impl Monitor {
    pub(super) fn confine(
        &self,
        route: &Route,
        request: &mut Admitted,
        from: Provenance,
    ) -> Result<(), Refusal> {
        if route.browser == Browser::Unconfined {
            return Ok(());
        }
        let is_labelled = request.label != Label::default()
            || route
                .domain()
                .is_some_and(|domain| !domain.secrecy.is_empty());
        let fault = match from {
            Provenance {
                is_cross_site: true,
                has_side_effects: true,
                ..
            } => Some("another site posted to it"),
            Provenance {
                is_cross_site: true,
                is_embedded: true,
                ..
            } if is_labelled => Some("another site embedded it"),
            Provenance {
                is_service_worker: true,
                ..
            } => Some("a service worker would see every later page"),
            _ => None,
        };
        if let Some(fault) = fault {
            self.record(explain::browser_refused(&self.policy, route, fault));
            return Err(Refusal::Forbidden);
        }
        request.audience = match route.browser {
            _ if from.is_embedded && (from.is_cross_site || route.browser == Browser::Strict) => {
                Audience::PartOfPage
            }
            Browser::Strict if from.is_navigation => Audience::Navigation,
            Browser::Strict => Audience::Browser,
            _ => Audience::Any,
        };
        Ok(())
    }

    /// The guest starts with this secrecy, so it may know the cookies that flow to it (rule 12).
    pub(crate) fn cookies_for(&self, request: &Admitted, domain: &Domain) -> Permit<Read> {
        let secrecy = request
            .label
            .secrecy()
            .union(&domain.secrecy.as_allowance(&request.bindings));
        let label = Label::new(secrecy, request.label.integrity().clone());
        Permit::seeing(&label, label.clone())
    }
}

impl Standing {
    /// What a browser may do with a reply is settled with its head, so its label must be too. Only
    /// text is safe to go on with: a browser does nothing with it, even if it breaks off.
    pub(crate) fn settle_reply(&self, status: StatusCode, headers: &HeaderMap) {
        let kind = || ReplyKind::of(status, headers);
        let is_acted_on = match self.now().receiver.who {
            Who::Client(Audience::Browser) => matches!(kind(), ReplyKind::Page | ReplyKind::Media),
            Who::Client(Audience::Navigation) => kind() != ReplyKind::Text,
            _ => false,
        };
        if !is_acted_on {
            return;
        }
        let _never_denied = self.change(|subject| {
            let shown = subject.shown();
            let accepts = Label::new(
                shown
                    .secrecy()
                    .intersection(subject.receiver.accepts.secrecy()),
                shown.integrity().clone(),
            );
            Ok(Subject {
                receiver: Receiver::fixed(Who::Client(Audience::SentPage), accepts),
                ..subject.clone()
            }
            .bounded())
        });
    }
}

impl Page<'_> {
    pub(crate) fn secrecy(&self) -> &TagSet {
        self.label().secrecy()
    }

    pub(crate) fn resources(&self) -> Reach {
        self.reach(Self::may_embed)
    }

    pub(crate) fn forms(&self) -> Reach {
        match self.reach(Self::may_send_to) {
            Reach::WholeOrigin if self.secrecy().is_empty() => Reach::Anywhere,
            reach => reach,
        }
    }

    /// `target` is a route of this origin with the values in its path, or None for anywhere else.
    pub(crate) fn may_redirect_to(
        &self,
        target: Option<(&Route, Bindings)>,
        location: &str,
    ) -> bool {
        let is_allowed = match (&target, self.route.browser) {
            (None, _) => self.secrecy().is_empty(),
            (Some((route, path)), Browser::Strict) if self.provenance.is_embedded => {
                self.may_embed(route, path)
            }
            (Some((route, path)), Browser::Strict) => self.may_send_to(route, path),
            (Some(_), _) => true,
        };
        if !is_allowed {
            let record = explain::redirect_refused(
                &self.monitor.policy,
                self.route,
                self.label(),
                target.map(|(route, _)| route),
            );
            self.monitor.record(record.with_text(location));
        }
        is_allowed
    }

    /// Whether it holds more than its route's guest starts with. That guest must not see what the
    /// browser does next, even a repeat of the request.
    pub(crate) fn has_risen(&self) -> bool {
        !self.is_secret_enough(self.route, self.client)
    }

    /// Its client's values, to which those in a path are added.
    pub(crate) fn client(&self) -> Bindings {
        self.client.lasting()
    }

    pub(super) fn label(&self) -> &Label {
        self.reply.view()
    }

    /// A tag whose placeholder has no value yet can only make the route's secrecy higher.
    fn is_secret_enough(&self, route: &Route, bindings: &Bindings) -> bool {
        let own = route
            .domain()
            .map(|domain| domain.secrecy.as_allowance(bindings))
            .unwrap_or_default();
        self.secrecy()
            .is_subset(&route.secrecy.as_allowance(bindings).union(&own))
    }

    fn may_send_to(&self, route: &Route, bindings: &Bindings) -> bool {
        self.is_secret_enough(route, bindings)
            && route
                .integrity
                .as_label(bindings)
                .is_some_and(|needed| needed.is_subset(self.label().integrity()))
    }

    /// A guest sees the request, and the page then acts on the answer, so data flows both ways.
    /// That holds only if the guest cannot rise, for which the host must know what the request is for.
    fn may_embed(&self, route: &Route, bindings: &Bindings) -> bool {
        let Some(secrecy) = route.secrecy.as_label(bindings) else {
            return false;
        };
        let Some(domain) = route.domain() else {
            return secrecy.is_subset(self.secrecy());
        };
        let start = domain
            .secrecy
            .as_label(bindings)
            .zip(route.integrity.as_label(bindings));
        self.provenance.is_told
            && start.is_some_and(|(own, integrity)| {
                Label::new(secrecy.union(&own), integrity) == *self.label()
            })
    }

    fn reach(&self, test: fn(&Self, &Route, &Bindings) -> bool) -> Reach {
        let routes = || {
            self.monitor
                .policy
                .routes
                .iter()
                .filter(|route| route.serves_host(self.hostname))
        };
        let client = self.client();
        if routes().all(|route| test(self, route, &client)) {
            return Reach::WholeOrigin;
        }
        let passes = |route: &Route, prefix: &Prefix| {
            let mut bindings = client.clone();
            route.pattern.fixed_by(prefix).for_each(|(name, value)| {
                bindings.bind(Placeholder::Path(name.clone()), value.clone())
            });
            test(self, route, &bindings)
        };
        let all_below_pass = |prefix: &Prefix| {
            let mut met = routes()
                .filter_map(|route| Some((route.pattern.covers(prefix)?, passes(route, prefix))));
            met.find(|(covers, passes)| *covers || !passes)
                .is_none_or(|(_, passes)| passes)
        };
        let candidates = routes().flat_map(|route| {
            let prefixes = route.pattern.prefixes(|name| self.values_for(route, name));
            prefixes
                .into_iter()
                .filter(move |prefix| passes(route, prefix))
        });
        Reach::Only(
            candidates
                .take(MAX_PREFIXES)
                .filter(all_below_pass)
                .collect(),
        )
    }

    /// The members in this page's label that the segment `name` can pick.
    fn values_for(&self, route: &Route, name: &Arc<str>) -> Vec<Arc<str>> {
        let placeholder = Placeholder::Path(name.clone());
        let families: Vec<_> = route
            .secrecy
            .families_of(&placeholder)
            .chain(route.integrity.families_of(&placeholder))
            .collect();
        let picked = self
            .label()
            .tags()
            .filter(|tag| families.contains(&tag.name()));
        let value = |tag: &crate::label::Tag| match tag.which_member() {
            Member::One(value) => Some(value.clone()),
            _ => None,
        };
        picked.filter_map(value).take(MAX_PREFIXES).collect()
    }
}
