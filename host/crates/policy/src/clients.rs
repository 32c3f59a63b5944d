//! What the policy says of one client. The monitor decides from these answers.

use std::sync::Arc;

use difc_label::{TagSet, names};

use crate::policy::Policy;
use crate::syntax::template::{Bindings, Placeholder, Tags};
use crate::tables::{Auth, AuthKind, Role};

#[doc(hidden)]
impl Policy {
    /// The secrecy tags that a client accepts.
    pub fn accepted_by(&self, client: &Bindings) -> TagSet {
        let of_anyone = self.settings.anonymous_accepts.as_allowance(client);
        (self.lists_of(client)).fold(of_anyone, |all, (own, _)| {
            all.union(&own.as_allowance(client))
        })
    }

    /// The integrity tags that a client vouches for.
    pub fn vouched_by(&self, client: &Bindings) -> TagSet {
        let add = |all: TagSet, (_, own): (_, &Tags)| all.union(&own.as_allowance(client));
        self.lists_of(client).fold(TagSet::default(), add)
    }

    /// None unless the client has logged in.
    pub fn login_of(&self, client: &Bindings) -> Option<&Auth> {
        client.get(&Placeholder::User).and(self.auth.as_ref())
    }

    /// Whether `role` lists the client, or one of its groups.
    pub fn is_in(&self, role: &Role, client: &Bindings) -> bool {
        let listed = |names: &[String], placeholder| {
            (client.all(placeholder)).any(|held| names.iter().any(|name| **name == **held))
        };
        let kind = self.auth.as_ref().map(|auth| &auth.kind);
        let has_accounts = matches!(kind, Some(AuthKind::Accounts { .. }));
        // No two accounts have one key, so a name in any case can only mean this one. Folding it
        // further could join two accounts that an earlier release made.
        let lists_account = |user: &Arc<str>| {
            let key = user.to_lowercase();
            (role.users.iter()).any(|name| names::composed(&name.to_lowercase()) == key)
        };
        listed(&role.users, &Placeholder::User)
            || listed(&role.groups, &Placeholder::Groups)
            || (has_accounts && client.get(&Placeholder::User).is_some_and(lists_account))
    }

    /// The `accepts` and `vouches` of the client's login and of each of its roles.
    fn lists_of(&self, client: &Bindings) -> impl Iterator<Item = (&Tags, &Tags)> {
        self.login_of(client).into_iter().flat_map(move |auth| {
            let roles = (self.roles.iter()).filter(move |role| self.is_in(role, client));
            (roles.map(|role| (&role.accepts, &role.vouches)))
                .chain([(&auth.accepts, &auth.vouches)])
        })
    }
}
