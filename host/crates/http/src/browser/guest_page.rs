//! A guest's page, and the parts of this origin that the monitor lets it reach, as prefixes of paths.

use std::ops::Deref;
use std::sync::Arc;

use difc_audit::Loss;
use difc_label::Member;
use difc_monitor::Page;
use difc_policy::{Bindings, Placeholder, Prefix, Route};
use difc_runtime::Deployment;

/// A longer list would make a header that proxies refuse.
const MAX_PREFIXES: usize = 48;

pub(crate) struct GuestPage<'a> {
    pub(super) page: Page<'a>,
    pub(super) deployment: &'a Deployment,
}

/// Where a page may send one kind of request.
pub(crate) enum AllowedTargets {
    /// The page holds nothing secret.
    Anywhere,
    WholeOrigin,
    Only(Vec<Prefix>),
}

impl<'a> GuestPage<'a> {
    /// `what` is the reply's own text.
    pub(crate) fn report(&self, loss: Loss, what: &str) {
        (self.deployment.audit).report_loss(self.route, self.secrecy_to_show(), loss, what);
    }

    pub(crate) fn resources(&self) -> AllowedTargets {
        self.allowed(Page::may_embed)
    }

    pub(crate) fn forms(&self) -> AllowedTargets {
        match self.allowed(Page::may_send_to) {
            AllowedTargets::WholeOrigin if self.may_lead_anywhere() => AllowedTargets::Anywhere,
            allowed => allowed,
        }
    }

    /// The client's placeholder values, to which those in a path are added.
    pub(crate) fn client(&self) -> Bindings {
        self.client.lasting()
    }

    fn allowed(&self, test: fn(&Page<'a>, &Route, &Bindings) -> bool) -> AllowedTargets {
        let client = self.client();
        let served =
            (self.deployment.policy.routes.iter()).filter(|route| route.serves_host(self.hostname));
        let routes = Vec::from_iter(served.map(|route| (route, test(self, route, &client))));
        if routes.iter().all(|(_, passes)| *passes) {
            return AllowedTargets::WholeOrigin;
        }
        let passes = |&(route, passes_as_it_is): &(&Route, bool), prefix: &Prefix| {
            let mut fixed = route.pattern.fixed_by(prefix).peekable();
            if fixed.peek().is_none() {
                return passes_as_it_is;
            }
            let mut bindings = client.clone();
            fixed.for_each(|(name, value)| {
                bindings.bind(Placeholder::Path(name.clone()), value.clone())
            });
            test(self, route, &bindings)
        };
        let all_below_pass = |prefix: &Prefix| {
            let mut met = routes
                .iter()
                .filter_map(|own| Some((own.0.pattern.covers(prefix)?, passes(own, prefix))));
            met.find(|(covers, passes)| *covers || !passes)
                .is_none_or(|(_, passes)| passes)
        };
        let candidates = routes.iter().flat_map(|own @ (route, _)| {
            let prefixes = route.pattern.prefixes(|name| self.values_for(route, name));
            prefixes
                .into_iter()
                .filter(move |prefix| passes(own, prefix))
        });
        AllowedTargets::Only(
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
        let value = |tag: &difc_label::Tag| match tag.which_member() {
            Member::One(value) => Some(value.clone()),
            _ => None,
        };
        picked.filter_map(value).take(MAX_PREFIXES).collect()
    }
}

impl<'a> Deref for GuestPage<'a> {
    type Target = Page<'a>;

    fn deref(&self) -> &Page<'a> {
        &self.page
    }
}
