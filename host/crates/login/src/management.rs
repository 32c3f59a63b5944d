//! Making and changing accounts.

use difc_label::names;
use difc_store::{AccountRecords, StoreError};

use crate::accounts::{Account, Accounts, FORMAT, digest, new_secret};
use crate::{LoginError, Mistake};

pub const MAX_NAME_CHARS: usize = 64;

pub enum AccountChange {
    Remove,
    Password(String),
    Groups(Vec<String>),
    RevokeToken(String),
}

impl Accounts {
    pub async fn add(
        &self,
        name: &str,
        password: String,
        groups: Vec<String>,
    ) -> Result<Account, LoginError> {
        let name = names::tidied(name);
        (groups.iter().chain([&name])).try_for_each(|name| check_name(name))?;
        let password = Some(self.hasher.hash(password).await?);
        let account = Account {
            version: FORMAT,
            name,
            password,
            groups,
            epoch: 0,
            tokens: Default::default(),
        };
        let add = move |records: &AccountRecords<'_>| match Account::find(records, &account.name)? {
            Some(_) => Ok(None),
            None => account.save(records).map(|()| Some(account)),
        };
        let added = self.store.write_accounts(add).await?;
        Ok(added.ok_or(Mistake::NameTaken)?)
    }

    pub async fn list(&self) -> Result<Vec<Account>, LoginError> {
        let all = self.store.read_accounts(|records| records.accounts());
        Ok(all.await?)
    }

    pub async fn change(&self, name: &str, mut change: AccountChange) -> Result<(), LoginError> {
        match &mut change {
            AccountChange::Password(password) => {
                *password = self.hasher.hash(std::mem::take(password)).await?
            }
            AccountChange::Groups(groups) => {
                groups.iter().try_for_each(|group| check_name(group))?
            }
            AccountChange::Remove | AccountChange::RevokeToken(_) => {}
        }
        self.edit(name, |account, _| {
            match change {
                AccountChange::Remove => {
                    (account.password, account.groups, account.tokens) = Default::default()
                }
                AccountChange::Password(hash) => {
                    (account.password, account.epoch) = (Some(hash), account.epoch + 1)
                }
                AccountChange::Groups(groups) => account.groups = groups,
                AccountChange::RevokeToken(token) => {
                    account.tokens.remove(&token).ok_or_else(|| {
                        StoreError::Refused("the user has no token of that name".to_owned())
                    })?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Returns the token's secret, which is not stored.
    pub async fn make_token(&self, name: &str, token: &str) -> Result<String, LoginError> {
        check_name(token)?;
        let (secret, token) = (new_secret(), token.to_owned());
        let key = digest(&secret);
        let add = move |account: &mut Account, records: &AccountRecords<'_>| {
            if account.tokens.insert(token, key.clone()).is_some() {
                let why = "the user has a token of that name; revoke it first";
                return Err(StoreError::Refused(why.to_owned()));
            }
            records.set_login(&key, &account.login(None), i64::MAX)
        };
        self.edit(name, add).await.map(|()| secret)
    }

    async fn edit(
        &self,
        name: &str,
        edit: impl FnOnce(&mut Account, &AccountRecords<'_>) -> Result<(), StoreError> + Send + 'static,
    ) -> Result<(), LoginError> {
        let name = name.to_owned();
        let write = move |records: &AccountRecords<'_>| {
            let account = Account::find(records, &name)?.filter(|account| !account.is_removed());
            let mut account =
                account.ok_or_else(|| StoreError::Refused("there is no such user".to_owned()))?;
            edit(&mut account, records)?;
            account.save(records)
        };
        Ok(self.store.write_accounts(write).await?)
    }
}

/// Many scripts write with combining marks, which are not letters.
fn check_name(name: &str) -> Result<(), LoginError> {
    let is_invisible = |c| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}');
    let fits = |c: char| {
        c.is_ascii_alphanumeric()
            || "._-@+".contains(c)
            || !(c.is_ascii() || c.is_whitespace() || c.is_control() || is_invisible(c))
    };
    match (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && name.chars().all(fits) {
        true => Ok(()),
        false => Err(Mistake::UnfitName.into()),
    }
}
