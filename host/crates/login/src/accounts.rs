//! Logging in to an account, and knowing a client by its login or its API token.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use difc_label::names;
use difc_policy::{Placeholder, Policy};
use difc_store::{AccountRecords, Store, StoreError, now};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::guesses::{Guesses, KnownBrowser};
use crate::password::Hasher;
use crate::{Identity, LoginError, Mistake};

pub(crate) const FORMAT: u32 = 1;

pub struct Accounts {
    pub(crate) store: Arc<Store>,
    pub(crate) hasher: Hasher,
    guesses: Guesses,
}

/// A name and a password, and who sent them.
pub struct PasswordAttempt<'a> {
    pub name: &'a str,
    pub password: &'a str,
    pub from: Option<IpAddr>,
    /// A secret that the browser keeps across its logins.
    pub browser: &'a str,
    /// The secret of the login that the browser has now, which a new one ends.
    pub replaces: Option<&'a str>,
    pub expiry: Duration,
}

/// An account is stored under its name in lower case. A removed one stays, since its name is a tag
/// that nobody else may get.
#[derive(Serialize, Deserialize)]
pub struct Account {
    pub(crate) version: u32,
    pub name: String,
    /// A PHC string. None once the account has been removed.
    pub(crate) password: Option<String>,
    pub groups: Vec<String>,
    /// Goes up when the password changes, which ends the logins that began before.
    pub(crate) epoch: u64,
    /// The digest of each API token, by its name.
    pub tokens: BTreeMap<String, String>,
}

/// A login is stored under its secret's digest, so the store holds nothing that logs anyone in.
#[derive(Serialize, Deserialize)]
pub(crate) struct Login {
    pub(crate) version: u32,
    pub(crate) name: String,
    /// The account's epoch when the login began. None for an API token.
    pub(crate) epoch: Option<u64>,
}

impl Accounts {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            hasher: Hasher::new(),
            guesses: Guesses::new(),
        }
    }

    /// Returns the login's secret.
    pub async fn log_in(&self, attempt: &PasswordAttempt<'_>) -> Result<String, LoginError> {
        self.begin_login(self.verify(attempt).await?, attempt).await
    }

    /// The account whose password it is.
    pub async fn verify(&self, attempt: &PasswordAttempt<'_>) -> Result<Account, LoginError> {
        let &PasswordAttempt { name, from, .. } = attempt;
        let browser = KnownBrowser::new(attempt.browser, name);
        let asked = browser.clone();
        let is_known = self.store.read_accounts(move |all| asked.is_known(all));
        let is_stranger = !(is_known.await? && self.guesses.allow_known(&browser));
        if is_stranger && !self.guesses.allow_stranger(name, from) {
            return Err(LoginError::Throttled);
        }
        let wanted = name.to_owned();
        let find = move |records: &AccountRecords<'_>| Account::find(records, &wanted);
        let account = self.store.read_accounts(find).await?;
        let hash = account.as_ref().and_then(|found| found.password.clone());
        let is_right = self
            .hasher
            .verify(attempt.password.into(), hash, from)
            .await?;
        let account = account.filter(|_| is_right).ok_or(Mistake::WrongPassword)?;
        if is_stranger {
            self.guesses.refund(name, from);
        }
        Ok(account)
    }

    /// Returns the new user's login's secret.
    pub async fn sign_up(
        &self,
        policy: &Policy,
        attempt: &PasswordAttempt<'_>,
    ) -> Result<String, LoginError> {
        if !self.guesses.allow_sign_up(attempt.from) {
            return Err(LoginError::Throttled);
        }
        let wanted = names::fold(attempt.name);
        let listed = policy.roles.iter().flat_map(|role| &role.users);
        if (listed.map(String::as_str))
            .chain(policy.tags.members())
            .any(|listed| names::fold(listed) == wanted)
        {
            return Err(Mistake::NameTaken.into());
        }
        let account = self.add(attempt.name, attempt.password.into(), Vec::new());
        self.begin_login(account.await?, attempt).await
    }

    pub async fn log_out(&self, secret: &str) -> Result<(), LoginError> {
        let key = digest(secret);
        let end = move |records: &AccountRecords<'_>| end_login(records, &key);
        Ok(self.store.write_accounts(end).await?)
    }

    /// Asks the store each time, so a login ends on every host at once.
    pub async fn identify(&self, secret: &str) -> Result<Option<Identity>, LoginError> {
        let key = digest(secret);
        let find = move |records: &AccountRecords<'_>| {
            let login = records.login::<Login>(&key)?;
            let Some(login) = login.filter(|login| login.version == FORMAT) else {
                return Ok(None);
            };
            let is_valid = |account: &Account| match login.epoch {
                Some(epoch) => epoch == account.epoch,
                None => account.tokens.values().any(|token| *token == key),
            };
            Ok(Account::exactly(records, &login.name)?
                .filter(|account| !account.is_removed() && is_valid(account)))
        };
        Ok(self
            .store
            .read_accounts(find)
            .await?
            .map(Account::into_identity))
    }

    /// The user as they are now. `name` is the account's own.
    pub async fn identity_of(&self, name: &str) -> Result<Option<Identity>, LoginError> {
        let name = name.to_owned();
        let account = self
            .store
            .read_accounts(move |all| Account::exactly(all, &name));
        Ok((account.await?.filter(|own| !own.is_removed())).map(Account::into_identity))
    }

    async fn begin_login(
        &self,
        account: Account,
        attempt: &PasswordAttempt<'_>,
    ) -> Result<String, LoginError> {
        let (secret, login) = (new_secret(), account.login(Some(account.epoch)));
        let (key, old) = (digest(&secret), attempt.replaces.map(digest));
        let until = now() + attempt.expiry.as_secs().max(1) as i64;
        let browser = KnownBrowser::new(attempt.browser, attempt.name);
        let begin = move |records: &AccountRecords<'_>| {
            old.map_or(Ok(()), |old| end_login(records, &old))?;
            browser.remember(records, &login)?;
            records.set_login(&key, &login, until)
        };
        self.store.write_accounts(begin).await?;
        Ok(secret)
    }
}

impl Account {
    pub fn is_removed(&self) -> bool {
        self.password.is_none()
    }

    /// Blocks. The account that `typed` would log in to, even if it has been removed.
    pub fn named(store: &Store, typed: &str) -> Result<Option<Self>, StoreError> {
        store.read_accounts_now(|records| Self::find(records, typed))
    }

    /// An earlier release took each spelling for a name of its own, so several accounts may fold
    /// alike. The closest spelling wins, which lets each of their users log in. The work is the same
    /// whether or not there is an account.
    pub(crate) fn find(
        records: &AccountRecords<'_>,
        typed: &str,
    ) -> Result<Option<Self>, StoreError> {
        let (lower, folded) = (typed.to_lowercase(), names::fold(typed));
        let mut alike = records.unicode_keys()?;
        alike.retain(|key| names::fold(key) == folded);
        let composed = names::composed(&lower);
        ([lower, composed, folded].iter().chain(&alike))
            .find_map(|key| Self::under(records, key).transpose())
            .transpose()
    }

    /// `name` is the account's own.
    pub(crate) fn exactly(
        records: &AccountRecords<'_>,
        name: &str,
    ) -> Result<Option<Self>, StoreError> {
        Self::under(records, &name.to_lowercase())
    }

    fn under(records: &AccountRecords<'_>, key: &str) -> Result<Option<Self>, StoreError> {
        match records.account::<Self>(key)? {
            Some(account) if account.version != FORMAT => Err(StoreError::Unavailable(
                "an account is from a newer difc-host".to_owned(),
            )),
            account => Ok(account),
        }
    }

    fn into_identity(self) -> Identity {
        let group = |name: String| (Placeholder::Groups, name.into());
        Identity {
            user: self.name.into(),
            others: self.groups.into_iter().map(group).collect(),
        }
    }

    pub(crate) fn login(&self, epoch: Option<u64>) -> Login {
        Login {
            version: FORMAT,
            name: self.name.clone(),
            epoch,
        }
    }

    pub(crate) fn save(&self, records: &AccountRecords<'_>) -> Result<(), StoreError> {
        records.set_account(&self.name.to_lowercase(), self)
    }
}

fn end_login(records: &AccountRecords<'_>, key: &str) -> Result<(), StoreError> {
    let login = records.login::<Login>(key)?;
    login.map_or(Ok(()), |login| records.set_login(key, &login, 0))
}

pub(crate) fn new_secret() -> String {
    format!("difc_{}", hex::encode(rand::random::<[u8; 32]>()))
}

pub(crate) fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
