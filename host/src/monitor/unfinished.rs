//! What a host leaves unfinished: running its one-way requests again, and recording what is lost.

use std::sync::Arc;

use super::audit::{Kind, Record};
use super::permit::{Permit, Post};
use super::{Monitor, Subject};
use crate::label::{Label, TagSet};
use crate::policy::{Bindings, Domain, Route};

impl Subject {
    /// For keeping the request that it is about to handle.
    pub(crate) fn store_request(&self) -> Permit<Post> {
        Permit::at(&self.label).held_since(self.cause.since)
    }
}

impl Monitor {
    /// Admits a stored request as it would a new one, and starts it at the label that it had
    /// `reached`, since that it did not finish may be a secret. None if this policy would not let
    /// it get there.
    pub(crate) fn resume(
        self: &Arc<Self>,
        route: &Route,
        domain: &Arc<Domain>,
        mut bindings: Bindings,
        reached: &Label,
    ) -> Option<Arc<Subject>> {
        self.policy.bind_defaults(&mut bindings);
        let as_new = self.admit(route, bindings.clone()).ok()?;
        let as_new = self.activate(route, domain, &as_new).ok()?;
        if reached.flows_to(&as_new.label) {
            return Some(as_new);
        }
        // No policy names a tag that was made at run time.
        let made: TagSet = reached
            .tags()
            .filter(|tag| tag.is_made())
            .cloned()
            .collect();
        let named = reached.waiving(&made, &TagSet::default());
        named.flows_to(&as_new.ceiling).then_some(())?;
        let mut request = self.admit(route, bindings).ok()?;
        request.label = request.label.join(reached);
        self.activate(route, domain, &request).ok()
    }

    /// A guest may have chosen the members of `label` that are not in `given`.
    pub(crate) fn report_unfinished(
        &self,
        domain: &str,
        summary: &str,
        label: &Label,
        given: &Label,
    ) {
        let record = Record::new(Kind::Failure, domain, summary).labelled(label);
        self.record(record.widening(|tag| {
            tag.family().is_some()
                && !given.tags().any(|own| own == tag)
                && !self.policy.glossary.spells(tag)
        }));
    }
}
