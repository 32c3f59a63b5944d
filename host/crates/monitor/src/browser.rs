//! Which requests from a browser are admitted, and when a reply's head fixes the guest's label.

use difc_label::{Label, TagSet};
use difc_policy::{Bindings, Browser, Destination, Route, WebOrigin};

use crate::admission::{Admitted, Refusal, Verdict};
use crate::event::{Release, TurnedAway};
use crate::page::Provenance;
use crate::state::{Audience, Receiver, Who};
use crate::subject::Monitor;
use crate::tracker::LabelTracker;

impl Monitor {
    /// Fixes a request's label, and what its client will do with the reply.
    pub fn admit(&self, route: &Route, bindings: Bindings, from: Provenance) -> Verdict<Admitted> {
        let mut request = self.label_request(route, bindings)?;
        if route.browser == Browser::Unconfined {
            return Ok(request);
        }
        if from.is_cross_site {
            let is_labelled = request.label != Label::default()
                || (route.domain()).is_some_and(|domain| !domain.secrecy.is_empty());
            self.require(!from.has_side_effects, TurnedAway::CrossSitePost(route))?;
            let is_embedded = from.is_embedded && is_labelled;
            self.require(!is_embedded, TurnedAway::CrossSiteEmbed(route))?;
        }
        self.require(!from.is_service_worker, TurnedAway::ServiceWorker(route))?;
        let is_strict = !route.browser.is_trusted();
        request.audience = match is_strict {
            _ if from.is_embedded && (from.is_cross_site || is_strict) => Audience::PartOfPage,
            true if from.is_navigation => Audience::Navigation,
            true => Audience::Browser,
            false => Audience::Any,
        };
        Ok(request)
    }

    /// For a script of a site that `route` lists. That site is an exit, and vouches for nothing.
    pub fn admit_from(
        &self,
        origin: &WebOrigin,
        route: &Route,
        bindings: Bindings,
    ) -> Verdict<Admitted> {
        let mut request = self.label_request(route, bindings)?;
        let (label, client) = (&request.label, request.bindings());
        let why = TurnedAway::OriginVouches(route, origin, label.integrity().families());
        self.require(label.integrity().is_empty(), why)?;
        let accepts = origin.accepts.as_allowance(client);
        let refused = label.secrecy().without(&accepts);
        self.require(
            refused.is_empty(),
            TurnedAway::OriginRefuses(route, origin, refused, client),
        )?;
        (request.accepts, request.audience) =
            (request.accepts.intersection(&accepts), Audience::OtherSite);
        Ok(request)
    }

    /// For a preflight from a site that `route` does not list.
    pub fn admit_unlisted_origin(&self, route: &Route) -> Verdict {
        self.require(
            route.browser == Browser::Unconfined,
            TurnedAway::UnlistedOrigin(route),
        )
    }

    /// A page holds the data of the user that it was served to, so its requests run as no other.
    /// `link` is the request's address, if it is only a link that was followed.
    pub fn admit_from_other_login(&self, route: &Route, link: Option<&Destination<'_>>) -> Verdict {
        let is_harmless = !route.needs_login || link.is_some_and(Destination::is_exact);
        self.require(is_harmless, TurnedAway::OtherLogin(route))
    }

    /// A page's script can send any token, and can leave the cookie out. So where a cookie logs
    /// browsers in, a browser's token counts only if it names the same user.
    pub fn admit_token_beside_cookie(
        &self,
        of_token: Option<&str>,
        of_cookie: Option<&str>,
        is_from_own_page: bool,
    ) -> Verdict {
        let agrees = of_token == of_cookie || (of_cookie.is_none() && !is_from_own_page);
        self.require(agrees, TurnedAway::TokenFromPage)
    }

    /// Puts on disk that a user chose to follow a link out of a page that held `secrecy`.
    pub fn release_link(&self, secrecy: &TagSet) -> Verdict {
        let release = Release::Link(self.known_families(secrecy));
        (self.recorder.commit(release)).map_err(|_| Refusal::Forbidden)
    }
}

impl LabelTracker {
    /// What a browser may do with a reply is settled with its head, so the reply's label must be too.
    /// `is_acted_on` says whether such a client would do more than show the body as text.
    pub fn settle_reply(&self, is_acted_on: impl FnOnce(Audience) -> bool) {
        if matches!(self.now().receiver.who, Who::Client(audience) if is_acted_on(audience)) {
            let _never_denied = self.change(|subject| {
                let accepts = (subject.reply_label()).within(subject.receiver.accepts.secrecy());
                let receiver = Receiver::fixed(Who::Client(Audience::SentPage), accepts);
                Ok(subject.changed(|state| state.receiver = receiver))
            });
        }
    }
}
