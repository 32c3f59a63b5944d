//! What the policy says of owners: which tags can have one, and what follows from their decisions.

use std::sync::Arc;

use difc_label::{Member, Tag, TagSet};

use crate::policy::Policy;
use crate::syntax::rights::{Right, Rights};
use crate::syntax::template::{Bindings, Placeholder, TagTemplate, Tags};
use crate::tables::{Network, Route, Share};

#[doc(hidden)]
impl Policy {
    /// Whether a client's [`Rights`] count for anything.
    pub fn uses_rights(&self) -> bool {
        self.has_ownable_tags() || self.routes.iter().any(|route| route.is_overview)
    }

    pub fn has_ownable_tags(&self) -> bool {
        !self.shares.is_empty() || self.owner_lists().any(|owns| !owns.is_empty())
    }

    /// The table of the family that `tag` is one document of.
    pub fn share_of(&self, tag: &Tag) -> Option<&Arc<Share>> {
        let mut shares = self.shares.iter();
        (tag.family()).and_then(|_| shares.find(|share| *share.name == **tag.name()))
    }

    pub fn consent_networks(&self) -> impl Iterator<Item = &Arc<Network>> {
        (self.networks.iter()).filter(|network| network.consent.is_some())
    }

    /// A client's rights, given its share of each document. They have no consent yet.
    pub fn rights_of(&self, client: &Bindings, shared: &[(Tag, Right)]) -> Rights {
        let with = |is_wanted: fn(Right) -> bool| -> TagSet {
            let wanted =
                |(tag, right): &&(Tag, _)| is_wanted(*right) && self.share_of(tag).is_some();
            shared
                .iter()
                .filter(wanted)
                .map(|(tag, _)| tag.clone())
                .collect()
        };
        let (listed, documents) = (self.listed_for(client), with(|_| true));
        let owns = self.of_login(client, |auth| &auth.owns, |role| &role.owns);
        let accepts = listed.union(&documents);
        let members = |family: &Arc<str>| {
            let own = accepts
                .iter()
                .filter(|tag| tag.name() == family && is_of_family(tag));
            let whole = format!("{family}:*")
                .parse()
                .ok()
                .filter(|_| accepts.is_everything());
            (family.clone(), own.cloned().chain(whole).collect())
        };
        let gathered = |route: &'_ Route| {
            Vec::from_iter(
                route
                    .secrecy
                    .families_of(&Placeholder::Readable)
                    .map(members),
            )
        };
        Rights {
            read_only: with(|right| right == Right::Reader).without(&listed),
            owned: (owns.intersection(&accepts)).union(&with(|right| right == Right::Owner)),
            readable: self.routes.iter().flat_map(gathered).collect(),
            consents: Default::default(),
            documents,
        }
    }

    /// The tags that a client owns and that carry its own name. They end with its account.
    pub fn personal_tags(&self, client: &Bindings) -> TagSet {
        let owned = self.of_login(client, |auth| &auth.owns, |role| &role.owns);
        let families = (self.owner_lists()).flat_map(|owns| owns.families_of(&Placeholder::User));
        let own = families.flat_map(|family| {
            (client.get(&Placeholder::User)).map(|user| Tag::filled(family.clone(), user))
        });
        own.filter(|tag| owned.covers(tag)).collect()
    }

    /// The path at which `document` opens, if a route has one. Of several, the plainest.
    pub fn root_of(&self, document: &Tag) -> Option<String> {
        let Member::One(id) = document.which_member() else {
            return None;
        };
        let root = |route: &Route| {
            let name = route.pattern.captures().next()?;
            let mut values = Bindings::default();
            values.bind(Placeholder::Path(name.clone()), id.clone());
            (route.picked_by(&values)?.names(document) && !route.one_way).then_some(())?;
            let path = (route.path.trim_end_matches("...")).replace(&format!("{{{name}}}"), id);
            Some((route.secrecy.iter().count(), path.len(), path))
        };
        let (.., path) = self.routes.iter().filter_map(root).min()?;
        Some(path)
    }

    /// Who accepts `tag` because the policy says so, in words.
    pub fn readers_of(&self, tag: &Tag) -> Vec<String> {
        let member = match tag.which_member() {
            Member::One(value) => value.as_ref(),
            _ => "",
        };
        let lists = [(&self.settings.anonymous_accepts, "anyone".to_owned())].into_iter();
        let logins = (self.auth.iter()).map(|auth| (&auth.accepts, "every user".to_owned()));
        let roles = (self.roles.iter())
            .map(|role| (&role.accepts, format!("members of the role {}", role.name)));
        let mut readers = Vec::new();
        for (accepts, everyone) in lists.chain(logins).chain(roles) {
            for (own, _) in accepts.iter().filter(|(own, _)| own.overlaps(tag)) {
                readers.push(match own {
                    TagTemplate::Filled(_, Placeholder::User) => format!("the user {member}"),
                    TagTemplate::Filled(_, Placeholder::Groups) => {
                        format!("members of the group {member}")
                    }
                    TagTemplate::Filled(_, Placeholder::Claim(claim)) => {
                        format!("users whose {claim} is {member}")
                    }
                    _ => everyone.clone(),
                });
            }
        }
        readers.sort();
        readers.dedup();
        readers
    }

    /// Whether some user can own `tag`, or if that is a family, a member of it.
    pub(crate) fn may_be_owned(&self, tag: &Tag) -> bool {
        let shared = self.shares.iter().map(|share| &share.tags);
        (self.owner_lists().chain(shared)).any(|tags| tags.may_hold(tag))
    }

    pub(crate) fn owner_lists(&self) -> impl Iterator<Item = &Tags> {
        let roles = self.roles.iter().map(|role| &role.owns);
        roles.chain(self.auth.iter().map(|auth| &auth.owns))
    }
}

fn is_of_family(tag: &Tag) -> bool {
    *tag.which_member() != Member::None
}
