//! Who may try a password now. Guessing is slow, but nobody's guesses lock the real user out: no
//! limit applies to a name alone, and a browser that has logged in before has tries of its own.

use std::net::IpAddr;
use std::time::Duration;

use difc_label::names;
use difc_store::{AccountRecords, StoreError, now};

use crate::accounts::{Account, FORMAT, Login, digest};
use crate::throttle::Throttle;

/// How long a browser stays known after it has logged in.
pub const REMEMBERED_FOR: Duration = Duration::from_hours(90 * 24);

pub(crate) struct Guesses {
    by_address: Throttle,
    by_name_and_address: Throttle,
    /// Once this runs out, many addresses are guessing at one name, and `under_attack` applies.
    by_name: Throttle,
    under_attack: Throttle,
    by_known_browser: Throttle,
}

/// A browser, and a name that it may have logged in under.
#[derive(Clone, Hash)]
pub(crate) struct KnownBrowser(String);

impl Guesses {
    pub(crate) fn new() -> Self {
        Self {
            by_address: Throttle::new(60, Duration::from_secs(2)),
            by_name_and_address: Throttle::new(10, Duration::from_secs(30)),
            by_name: Throttle::new(30, Duration::from_secs(15)),
            under_attack: Throttle::new(3, Duration::from_mins(10)),
            by_known_browser: Throttle::new(10, Duration::from_secs(30)),
        }
    }

    pub(crate) fn allow_sign_up(&self, from: Option<IpAddr>) -> bool {
        self.by_address.allows(from)
    }

    pub(crate) fn allow_known(&self, browser: &KnownBrowser) -> bool {
        self.by_known_browser.allows(browser)
    }

    pub(crate) fn allow_stranger(&self, name: &str, from: Option<IpAddr>) -> bool {
        let name = names::fold(name);
        self.by_address.allows(from)
            && self.by_name_and_address.allows((&name, from))
            && (self.by_name.allows(&name) || self.under_attack.allows((&name, from)))
    }

    /// Gives back a stranger's try that was right.
    pub(crate) fn refund(&self, name: &str, from: Option<IpAddr>) {
        let name = names::fold(name);
        self.by_name_and_address.refund((&name, from));
        self.by_name.refund(&name);
        self.under_attack.refund((&name, from));
    }
}

impl KnownBrowser {
    /// The name is not folded, since an earlier release may have made two accounts that fold alike.
    pub(crate) fn new(browser: &str, name: &str) -> Self {
        let pair = format!("{} {}", digest(browser), name.to_lowercase());
        Self(format!("browser:{}", digest(&pair)))
    }

    /// Whether the browser has given the password that the account has now.
    pub(crate) fn is_known(&self, records: &AccountRecords<'_>) -> Result<bool, StoreError> {
        let last = records.login::<Login>(&self.0)?;
        let Some(last) = last.filter(|last| last.version == FORMAT) else {
            return Ok(false);
        };
        let account = Account::exactly(records, &last.name)?;
        Ok(account.is_some_and(|account| Some(account.epoch) == last.epoch))
    }

    pub(crate) fn remember(
        &self,
        records: &AccountRecords<'_>,
        login: &Login,
    ) -> Result<(), StoreError> {
        records.set_login(&self.0, login, now() + REMEMBERED_FOR.as_secs() as i64)
    }
}
