//! The host's own cookies and the login's, which no guest may read or set.

use std::collections::HashSet;
use std::time::Duration;

use difc_policy::{Auth, Browser, Policy};
use http::header::{COOKIE, Entry, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};

use crate::request::Client;

/// How the name starts of a cookie that shows that a guest's reply set another.
const RECEIPT: &str = "difc-set-";

#[derive(Clone, Copy)]
pub(crate) enum HostCookie {
    Login,
    /// Ties the host's forms to the browser that it gave them to.
    Form,
    /// Outlasts a login, so that others' wrong passwords do not keep this browser out.
    KnownBrowser,
    /// Where to go after the next login, while the browser logs out at a provider.
    Next,
    /// A login that is under way at a provider. Each has a number, since each tab may have one.
    Attempt(u32),
    /// The id under which the host keeps guests' cookies.
    GuestCookies,
    /// The id under which the host keeps confined pages' `localStorage`. It outlasts a login.
    PageStorage,
    /// Who was last served a page in this browser.
    LastUser,
    /// Why this browser gets confined routes' pages without their scripts.
    Scriptless,
}

impl HostCookie {
    pub(crate) fn read<'a>(self, client: &Client, headers: &'a HeaderMap) -> Option<&'a str> {
        value(headers, &self.name(client))
    }

    /// With no `lifetime` the cookie lasts until the browser closes, and one of zero removes it.
    pub(crate) fn set(
        self,
        client: &Client,
        value: &str,
        lifetime: Option<Duration>,
        headers: &mut HeaderMap,
    ) {
        let lifetime =
            lifetime.map_or_else(String::new, |life| format!("; Max-Age={}", life.as_secs()));
        let secure = if client.is_secure { "; Secure" } else { "" };
        let line = format!(
            "{}={value}; Path=/{lifetime}; HttpOnly; SameSite=Lax{secure}",
            self.name(client),
        );
        headers.extend(HeaderValue::try_from(line).map(|line| (SET_COOKIE, line)));
    }

    pub(crate) fn remove(self, client: &Client, headers: &mut HeaderMap) {
        self.set(client, "", Some(Duration::ZERO), headers);
    }

    /// The prefix `__Host-` keeps another subdomain from planting the cookie.
    pub(crate) fn name(self, client: &Client) -> String {
        let prefix = if client.is_secure { "__Host-" } else { "" };
        let name = match self {
            Self::Login => "login",
            Self::Form => "form",
            Self::KnownBrowser => "browser",
            Self::Next => "next",
            Self::Attempt(number) => return format!("{prefix}difc-attempt-{number}"),
            Self::GuestCookies => "jar",
            Self::PageStorage => "storage",
            Self::LastUser => "seen",
            Self::Scriptless => "scriptless",
        };
        format!("{prefix}difc-{name}")
    }
}

/// A repeated cookie may have been planted, so it counts as absent.
pub(crate) fn value<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values =
        pairs(headers).filter_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    str::from_utf8(values.next().filter(|_| values.next().is_none())?).ok()
}

/// Where something else logs clients in, any cookie may be its own, unless a guest's reply set it or
/// the policy names it. This also joins the lines into which HTTP/2 splits them.
pub(crate) fn hide_logins(policy: &Policy, headers: &mut HeaderMap) {
    if headers.contains_key(COOKIE) {
        let is_receipt = |pair: &&[u8]| pair.starts_with(RECEIPT.as_bytes());
        let receipts: HashSet<_> = pairs(headers).filter(is_receipt).collect();
        let is_app_cookie = |pair: &[u8]| {
            external_login(policy).is_none_or(|auth| {
                auth.passes_cookie(name_of(pair)) || receipts.contains(receipt_for(pair).as_bytes())
            })
        };
        let kept: Vec<_> = pairs(headers)
            .filter(|pair| !is_guarded(policy, pair) && is_app_cookie(pair))
            .collect();
        match HeaderValue::from_bytes(&kept.join(&b"; "[..]))
            .ok()
            .filter(|line| !line.is_empty())
        {
            Some(line) => headers.insert(COOKIE, line),
            None => headers.remove(COOKIE),
        };
    }
}

/// A guest that could set the login cookie could log its victim in as someone else. Returns whether
/// it tried.
pub(crate) fn protect_logins(policy: &Policy, headers: &mut HeaderMap) -> bool {
    let Entry::Occupied(entry) = headers.entry(SET_COOKIE) else {
        return false;
    };
    let (kept, dropped): (Vec<_>, Vec<_>) = (entry.remove_entry_mult().1).partition(|line| {
        // A browser sends a cookie with no name back as its value alone.
        let pair = line.as_bytes().trim_ascii_start();
        !is_guarded(policy, pair.strip_prefix(b"=").unwrap_or(pair))
    });
    headers.extend(kept.into_iter().map(|line| (SET_COOKIE, line)));
    !dropped.is_empty()
}

/// Sets a receipt beside each cookie that goes to the browser, with the same scope and life.
pub(crate) fn add_receipts(policy: &Policy, mode: Browser, headers: &mut HeaderMap) {
    let Some(auth) = external_login(policy).filter(|_| mode.is_trusted()) else {
        return;
    };
    let receipt = |line: &HeaderValue| {
        let line = line.as_bytes();
        let (pair, attributes) = line.split_at(memchr::memchr(b';', line).unwrap_or(line.len()));
        let receipt = (!auth.passes_cookie(name_of(pair))).then(|| receipt_for(pair))?;
        HeaderValue::from_bytes(&[receipt.as_bytes(), attributes, b"; HttpOnly"].concat()).ok()
    };
    let receipts: Vec<_> = headers
        .get_all(SET_COOKIE)
        .iter()
        .filter_map(receipt)
        .collect();
    headers.extend(receipts.into_iter().map(|line| (SET_COOKIE, line)));
}

fn external_login(policy: &Policy) -> Option<&Auth> {
    policy.auth.as_ref().filter(|auth| auth.is_external())
}

/// A receipt covers the value, so a guest that sets the name of the proxy's cookie gains no sight of that.
fn receipt_for(pair: &[u8]) -> String {
    let value = pair.splitn(2, |byte| *byte == b'=').nth(1);
    let [name, value] = [name_of(pair), value.unwrap_or_default().trim_ascii()].map(Sha256::digest);
    let (name, value) = (name.split_at(8).0, value.split_at(16).0);
    format!("{RECEIPT}{}={}", hex::encode(name), hex::encode(value))
}

fn name_of(pair: &[u8]) -> &[u8] {
    let name = pair.split(|byte| *byte == b'=').next();
    name.unwrap_or(pair).trim_ascii()
}

fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let pairs = headers
        .get_all(COOKIE)
        .into_iter()
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs
        .map(<[u8]>::trim_ascii)
        .filter(|pair| !pair.is_empty())
}

fn is_guarded(policy: &Policy, pair: &[u8]) -> bool {
    let name = name_of(pair);
    name.strip_prefix(b"__Host-")
        .unwrap_or(name)
        .starts_with(b"difc-")
        || policy
            .auth
            .as_ref()
            .is_some_and(|auth| auth.is_login_cookie(name))
}
