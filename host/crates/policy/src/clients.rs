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
        let listed = self.listed_for(client);
        match client.rights() {
            Some(rights) => listed.union(&rights.documents),
            None => listed,
        }
    }

    /// The integrity tags that a client vouches for.
    pub fn vouched_by(&self, client: &Bindings) -> TagSet {
        self.of_login(client, |auth| &auth.vouches, |role| &role.vouches)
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

    /// What the policy itself lets a client accept, whatever owners have shared.
    pub fn listed_for(&self, client: &Bindings) -> TagSet {
        let of_login = self.of_login(client, |auth| &auth.accepts, |role| &role.accepts);
        of_login.union(&self.settings.anonymous_accepts.as_allowance(client))
    }

    /// One list of the client's login, with the same of each of its roles.
    pub(crate) fn of_login(
        &self,
        client: &Bindings,
        of_auth: fn(&Auth) -> &Tags,
        of_role: fn(&Role) -> &Tags,
    ) -> TagSet {
        let Some(auth) = self.login_of(client) else {
            return TagSet::default();
        };
        let roles = (self.roles.iter()).filter(|role| self.is_in(role, client));
        roles.fold(of_auth(auth).as_allowance(client), |all, role| {
            all.union(&of_role(role).as_allowance(client))
        })
    }
}
