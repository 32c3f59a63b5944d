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

use crate::password::Hasher;
use crate::throttle::Throttle;
use crate::{Identity, LoginError};

pub(crate) const FORMAT: u32 = 1;

pub struct Accounts {
    pub(crate) store: Arc<Store>,
    pub(crate) hasher: Hasher,
    by_name: Throttle,
    by_address: Throttle,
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
    version: u32,
    name: String,
    /// The account's epoch when the login began. None for an API token.
    epoch: Option<u64>,
}

impl Accounts {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            hasher: Hasher::new(),
            by_name: Throttle::new(10, Duration::from_secs(30)),
            by_address: Throttle::new(60, Duration::from_secs(2)),
        }
    }

    /// Returns the login's secret.
    pub async fn log_in(
        &self,
        name: &str,
        password: String,
        from: Option<IpAddr>,
        expiry: Duration,
    ) -> Result<String, LoginError> {
        let key = names::fold(name);
        if !(self.by_address.allows(from) && self.by_name.allows(&key)) {
            return Err(LoginError::Throttled);
        }
        let wanted = name.to_owned();
        let find = move |records: &AccountRecords<'_>| Account::find(records, &wanted);
        let account = self.store.read_accounts(find).await?;
        let hash = account.as_ref().and_then(|found| found.password.clone());
        let is_right = self.hasher.verify(password, hash).await?;
        let account = account
            .filter(|_| is_right)
            .ok_or_else(|| LoginError::refused("the name or the password is wrong"))?;
        self.by_name.refund(&key);
        self.begin_login(account, expiry).await
    }

    /// Returns the new user's login's secret.
    pub async fn sign_up(
        &self,
        policy: &Policy,
        name: &str,
        password: String,
        from: Option<IpAddr>,
        expiry: Duration,
    ) -> Result<String, LoginError> {
        if !self.by_address.allows(from) {
            return Err(LoginError::Throttled);
        }
        let listed = policy.roles.iter().flat_map(|role| &role.users);
        if (listed.map(String::as_str))
            .chain(policy.tags.members())
            .any(|listed| names::fold(listed) == names::fold(name))
        {
            return Err(LoginError::refused(super::management::TAKEN));
        }
        self.begin_login(self.add(name, password, Vec::new()).await?, expiry)
            .await
    }

    pub async fn log_out(&self, secret: &str) -> Result<(), LoginError> {
        let key = digest(secret);
        let end = move |records: &AccountRecords<'_>| {
            records
                .login::<Login>(&key)?
                .map_or(Ok(()), |login| records.set_login(&key, &login, 0))
        };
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
            Ok(Account::find(records, &login.name)?
                .filter(|account| !account.is_removed() && is_valid(account)))
        };
        let group = |name: String| (Placeholder::Groups, name.into());
        let account = self.store.read_accounts(find).await?;
        Ok(account.map(|account| Identity {
            user: account.name.into(),
            others: account.groups.into_iter().map(group).collect(),
        }))
    }

    async fn begin_login(&self, account: Account, expiry: Duration) -> Result<String, LoginError> {
        let (secret, login) = (new_secret(), account.login(Some(account.epoch)));
        let (key, until) = (digest(&secret), now() + expiry.as_secs().max(1) as i64);
        self.store
            .write_accounts(move |records| records.set_login(&key, &login, until))
            .await?;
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

    pub(crate) fn find(
        records: &AccountRecords<'_>,
        name: &str,
    ) -> Result<Option<Self>, StoreError> {
        let keys = names::account_keys(name);
        let found = keys
            .iter()
            .find_map(|key| records.account::<Self>(key).transpose());
        match found.transpose()? {
            Some(account) if account.version != FORMAT => Err(StoreError::Unavailable(
                "an account is from a newer difc-host".to_owned(),
            )),
            account => Ok(account),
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

pub(crate) fn new_secret() -> String {
    format!("difc_{}", hex::encode(rand::random::<[u8; 32]>()))
}

pub(crate) fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
