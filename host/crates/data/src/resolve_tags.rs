//! Whom the operator means by a tag such as `user:Alice`.
//!
//! An account has one name, however it is typed. Other logins' names are exact, since their issuer
//! may hold `Alice` and `alice` to be two people.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use difc_audit::log as audit;
use difc_error::Error;
use difc_label::names::fold;
use difc_label::{Label, Member, Tag, TagSet};
use difc_login::Account;
use difc_policy::{AuthKind, Bindings, FileLabels, Placeholder, Policy};
use difc_store::Store;

use crate::{StoredData, database_error, mounts, path_error};

/// The tags that the operator typed, resolved against the accounts and the stored data.
#[derive(Default)]
pub struct ResolvedTags {
    /// The typed tags, and every other spelling of an account's name.
    pub tags: TagSet,
    /// Tags in use that are not among `tags`, and may be the same person's.
    pub(crate) similar: BTreeSet<Tag>,
    /// The accounts that the tags name, except removed ones.
    pub accounts: BTreeSet<String>,
    /// Why a typed tag is more likely a typo than somebody who has no data.
    pub likely_mistake: Option<String>,
}

impl ResolvedTags {
    /// `in_use` are the tags that hold data. `store` is asked only for an account's name.
    pub fn resolve(
        policy: &Policy,
        typed: &TagSet,
        in_use: &HashSet<Tag>,
        store: impl Fn() -> Result<Arc<Store>, Error>,
    ) -> Result<Self, Error> {
        let personal = personal_families(policy);
        let kind = policy.auth.as_ref().map(|auth| &auth.kind);
        let has_accounts = matches!(kind, Some(AuthKind::Accounts { .. }));
        let mut resolved = Self {
            tags: typed.clone(),
            ..Self::default()
        };
        for tag in typed.iter().filter(|tag| !tag.is_family()) {
            let names_account = has_accounts && personal.contains(tag.name());
            let account_of = |tag: &Tag| match member(tag).filter(|_| names_account) {
                Some(name) => Ok::<_, Error>(Account::named(&*store()?, name)?),
                None => Ok(None),
            };
            let (account, folded) = (account_of(tag)?, member(tag).map(fold));
            let open = account.as_ref().filter(|account| !account.is_removed());
            resolved
                .accounts
                .extend(open.map(|account| account.name.clone()));
            let account = account.map(|account| account.name);
            if let Some(name) = &account {
                resolved.tags.insert(&Tag::filled(tag.name().clone(), name));
            }
            let (mut has_data, mut lookalike) = (in_use.contains(tag), None);
            let is_spelt_alike = |other: &&Tag| {
                *other != tag && folded.is_some() && member(other).map(fold) == folded
            };
            for other in in_use.iter().filter(is_spelt_alike) {
                let is_in_family = other.name() == tag.name();
                if is_in_family
                    && account.is_some()
                    && account_of(other)?.map(|own| own.name) == account
                {
                    resolved.tags.insert(other);
                    has_data = true;
                } else if is_in_family {
                    lookalike = Some(other);
                    resolved.similar.insert(other.clone());
                } else if personal.contains(tag.name()) && personal.contains(other.name()) {
                    resolved.similar.insert(other.clone());
                }
            }
            let likely_mistake = match lookalike {
                _ if has_data => None,
                Some(other) => Some(format!("`{other}` has some; give that if you mean it")),
                None if !policy.tags.allows(tag) => Some("[tags] does not declare it".to_owned()),
                None if names_account && account.is_none() => {
                    Some("there is no such user; `difc-host user list` shows them".to_owned())
                }
                None => None,
            };
            let likely_mistake =
                likely_mistake.map(|why| format!("`{tag}` has no data, and {why}"));
            resolved.likely_mistake = resolved.likely_mistake.or(likely_mistake);
        }
        resolved.similar.retain(|tag| !resolved.tags.covers(tag));
        Ok(resolved)
    }
}

impl StoredData<'_> {
    pub(crate) fn tags_in_use(&self) -> Result<HashSet<Tag>, Error> {
        let mut tags = HashSet::new();
        let mut add = |label: &Label| tags.extend(label.tags().cloned());
        for partition in self.store.with_snapshot(|store| store.partitions())? {
            add(&partition.label);
        }
        for (name, database) in &self.databases {
            let shares = database.shares().map_err(database_error(name))?;
            shares.iter().for_each(|share| add(&share.label));
        }
        self.quoted_labels()?.iter().for_each(&mut add);
        let mut folders = mounts::folders(self.policy, &self.tags)?;
        folders.iter().for_each(|folder| add(&folder.label));
        folders.retain(|folder| folder.mount.files == FileLabels::Stored);
        mounts::walk(&folders, &TagSet::everything(), |item| {
            add(&item.label);
            Ok(())
        })?;
        Ok(tags)
    }

    pub(crate) fn quoted_labels(&self) -> Result<Vec<Label>, Error> {
        let log = &self.policy.settings.audit;
        audit::quoted_labels(log).map_err(|cause| path_error(log, &cause))
    }
}

fn member(tag: &Tag) -> Option<&str> {
    match tag.which_member() {
        Member::One(value) => Some(value),
        Member::None | Member::Every => None,
    }
}

/// The families that have `{auth.user}` for a member.
fn personal_families(policy: &Policy) -> HashSet<Arc<str>> {
    // No policy spells this name.
    let (anyone, mut login) = ("\0", Bindings::default());
    login.bind(Placeholder::User, anyone.into());
    let auth = policy
        .auth
        .iter()
        .flat_map(|auth| [&auth.accepts, &auth.vouches]);
    let roles = policy
        .roles
        .iter()
        .flat_map(|role| [&role.accepts, &role.vouches]);
    let routes = policy.routes.iter().map(|route| &route.secrecy);
    let mounts = policy.mounts.iter().map(|mount| &mount.secrecy);
    let mut families = HashSet::new();
    for list in auth.chain(roles).chain(routes).chain(mounts) {
        let tags = list.as_allowance(&login);
        let own = tags.iter().filter(|tag| member(tag) == Some(anyone));
        families.extend(own.map(|tag| tag.name().clone()));
    }
    families
}
