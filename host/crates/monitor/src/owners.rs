//! What a user may decide about the tags that they own, and see of what is stored under them.

use std::sync::Arc;

use difc_label::{Label, Tag, TagSet};
use difc_policy::{Bindings, Route, Share};

use crate::admission::{Admitted, Refusal, Verdict};
use crate::event::{Release, TurnedAway};
use crate::page::{owns_all_dropped, starting_secrecy};
use crate::permit::{Permit, Read};
use crate::state::{Audience, is_reader_of};
use crate::subject::Monitor;

impl Monitor {
    /// Rule 18. Only a tag's owner shares it, consents for it, or erases it.
    pub fn admit_owner(&self, tag: &Tag, client: &Bindings) -> Verdict {
        let owns = (client.rights()).is_some_and(|rights| rights.owned.covers(tag));
        self.require(
            owns,
            TurnedAway::NotOwned(self.known_families(&tag.clone().into())),
        )
    }

    pub fn admit_maker(&self, share: &Share, client: &Bindings) -> Verdict {
        self.require(
            self.may_make(share, client),
            TurnedAway::MayNotMake(&share.location),
        )
    }

    pub fn may_make(&self, share: &Share, client: &Bindings) -> bool {
        let mut roles = share.roles.iter();
        share.roles.is_empty() || roles.any(|role| self.policy.is_in(role, client))
    }

    /// Puts an act on disk, before it takes effect.
    pub fn record_act(&self, user: &str, tag: &Tag, act: &str) -> Verdict {
        (self.recorder.commit(Release::ByOwner(user, tag, act))).or(Err(Refusal::Forbidden))
    }

    /// Whether a form from a page that held `held` may be shown to its user for release. Returns
    /// the secrecy that it would have.
    pub fn admit_question(
        &self,
        held: &TagSet,
        route: &Route,
        client: Bindings,
    ) -> Verdict<TagSet> {
        let request = self.label_request(route, client)?;
        self.require_release(held, route, &request)?;
        Ok(starting_secrecy(route, request.bindings()))
    }

    /// Rule 18. The user has seen all of `request`, and agreed to send it without the tags of `held`
    /// that its route lacks. That is on disk when this returns.
    pub fn release_form(&self, held: &TagSet, route: &Route, request: &Admitted) -> Verdict {
        let dropped = self.require_release(held, route, request)?;
        let user = request.user().ok_or(Refusal::NeedsLogin)?;
        let release = Release::Form(route, user, self.known_families(&dropped));
        (self.recorder.commit(release)).or(Err(Refusal::Forbidden))
    }

    /// For a released request whose answer a confined page waits for. Its guest cannot rise.
    /// Returns whether `page` may have that answer.
    pub fn bind_to_page(&self, page: &Label, route: &Route, request: &mut Admitted) -> bool {
        let own = (route.domain()).map_or(request.label.clone(), |own| request.in_domain(own));
        let may_answer = own.flows_to(page);
        (request.audience, request.page) =
            (Audience::PartOfPage, Some(own.within(&request.accepts)));
        may_answer
    }

    /// Whether a request that began under the rights of `before` may go on under those of `now`.
    pub fn still_holds(&self, before: &Bindings, now: &Bindings) -> bool {
        before
            .rights()
            .zip(now.rights())
            .is_some_and(|(before, now)| {
                let is_kept = |(network, tags): (_, &TagSet)| {
                    (now.consents.get(network)).is_some_and(|own| tags.is_subset(own))
                };
                Arc::ptr_eq(before, now)
                    || (before.documents.is_subset(&now.documents)
                        && (now.read_only.intersection(&before.documents))
                            .is_subset(&before.read_only)
                        && before.consents.iter().all(is_kept))
            })
    }

    /// How much of `quota` a client's cookies or page storage may fill at `label`. A document's readers
    /// leave half, so that they cannot keep its writers from storing theirs.
    pub fn quota_for(&self, client: &Bindings, label: &Label, quota: u64) -> u64 {
        match is_reader_of(client, label) {
            true => quota / 2,
            false => quota,
        }
    }

    /// For the host's listings and exports. They leave out whatever the client does not accept in
    /// whole: a guest can store one user's secret under a tag that another owns.
    pub fn sight_of(&self, client: &Bindings) -> Permit<Read> {
        let accepts = Label::secret(self.policy.accepted_by(client));
        Permit::new(&accepts, ()).seeing(accepts)
    }

    /// Returns the tags that the form would drop.
    fn require_release(&self, held: &TagSet, route: &Route, request: &Admitted) -> Verdict<TagSet> {
        let client = request.bindings();
        let dropped = held.without(&starting_secrecy(route, client));
        let owned = client.rights().map(|rights| rights.owned.clone());
        let unowned = dropped.without(&owned.unwrap_or_default());
        let why = TurnedAway::NotOwned(self.known_families(&unowned));
        self.require(owns_all_dropped(held, route, client), why)?;
        self.require(!request.only_reads(route), TurnedAway::OnlyReads(route))?;
        Ok(dropped)
    }

    /// A guest or a client may have chosen the members.
    pub(crate) fn known_families(&self, tags: &TagSet) -> TagSet {
        let families = tags.families();
        let known = families.iter().filter(|tag| self.policy.tags.allows(tag));
        known.cloned().collect()
    }
}
