//! A strict or confined guest's cookies, which the host keeps. The browser holds only an id for them.

use std::time::Duration;

use difc_audit::Loss;
use difc_monitor::{Permit, Read, Reply};
use difc_store::{Cookie, StoreError, now};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue, StatusCode};
use sha2::{Digest, Sha256};

use super::Confinement;
use super::guest_page::GuestPage;
use crate::identity::cookies::HostCookie;
use crate::request::Client;
use crate::response;

const MAX_PER_RESPONSE: usize = 16;
pub(crate) const MAX_COOKIE_BYTES: usize = 4096;
const MAX_NAME_AND_PATH_BYTES: usize = 1024;
/// Browsers keep no cookie for longer.
const LONGEST_LIFE: Duration = Duration::from_hours(400 * 24);
/// The host cannot tell when a browser closes.
const SESSION_LIFE: Duration = Duration::from_hours(7 * 24);

impl Confinement<'_> {
    pub(super) async fn add_cookies(
        &self,
        cookie_id: &str,
        permit: Permit<Read>,
        headers: &mut HeaderMap,
    ) -> Result<(), StatusCode> {
        let Some(store) = self.deployment.store() else {
            return Ok(());
        };
        let cookies = store.cookies(permit, stored_jar(cookie_id)).await;
        let kept = cookie_pairs(
            cookies.map_err(|error| self.failed(&error))?,
            self.uri.path(),
        );
        let pairs: Vec<_> = (kept.into_iter().map(String::into_bytes))
            .chain(headers.get(COOKIE).map(|own| own.as_bytes().to_vec()))
            .collect();
        if let Some(line) = HeaderValue::from_bytes(&pairs.join(&b"; "[..]))
            .ok()
            .filter(|line| !line.is_empty())
        {
            headers.insert(COOKIE, line);
        }
        Ok(())
    }

    pub(super) async fn keep_cookies(
        &self,
        reply: &Permit<Reply>,
        cookies: Vec<Cookie>,
        headers: &mut HeaderMap,
    ) -> Result<(), StatusCode> {
        let cookie_id = self.cookie_id.clone().unwrap_or_else(new_browser_id);
        let quota = self
            .route
            .domain()
            .map_or(0, |domain| domain.limits.storage);
        let quota =
            self.deployment
                .monitor()
                .quota_for(self.request.bindings(), reply.label(), quota);
        if let Some(store) = self.deployment.store() {
            let set = store.set_cookies(reply, stored_jar(&cookie_id), cookies, quota);
            set.await.map_err(|error| self.failed(&error))?;
        }
        // Renewing the id would let a higher label decide when a lower one's cookies end.
        if self.cookie_id.is_none() {
            set_browser_id(HostCookie::GuestCookies, self.client, &cookie_id, headers);
        }
        response::keep_out_of_caches(headers);
        Ok(())
    }

    /// Takes the cookies out of a reply. Like a browser, it skips any that is malformed or too long.
    pub(super) fn take_cookies(
        &self,
        headers: &mut HeaderMap,
        page: &GuestPage<'_>,
    ) -> Vec<Cookie> {
        let lines = || headers.get_all(SET_COOKIE).iter();
        let parse = |line: &HeaderValue| parse_cookie(line.as_bytes(), self.uri.path());
        let cookies: Vec<_> = lines().take(MAX_PER_RESPONSE).filter_map(parse).collect();
        if cookies.len() < lines().count() {
            page.report(Loss::Cookie, "");
        }
        headers.remove(SET_COOKIE);
        cookies
    }

    fn failed(&self, error: &StoreError) -> StatusCode {
        self.deployment
            .audit
            .report_unkept_cookies(self.route, &error.to_string());
        StatusCode::SERVICE_UNAVAILABLE
    }
}

/// Reads a `Set-Cookie` line, or what a script has assigned to `document.cookie`.
pub(crate) fn parse_cookie(line: &[u8], request_path: &str) -> Option<Cookie> {
    let fits = HeaderValue::from_bytes(line).is_ok() && line.len() <= MAX_COOKIE_BYTES;
    let asked = cookie::Cookie::parse(str::from_utf8(line).ok().filter(|_| fits)?).ok()?;
    let folder = request_path.rsplit_once('/').map(|(folder, _)| folder);
    let path = asked.path().filter(|path| path.starts_with('/'));
    let path = path
        .or(folder.filter(|folder| !folder.is_empty()))
        .unwrap_or("/");
    let until = (asked.expires_datetime()).map(|end| end.unix_timestamp().saturating_sub(now()));
    let life = asked.max_age().map(|age| age.whole_seconds()).or(until);
    let life = life.unwrap_or(SESSION_LIFE.as_secs() as i64);
    let cookie = Cookie {
        name: asked.name().to_owned(),
        path: path.to_owned(),
        value: (life > 0).then(|| asked.value().to_owned()),
        until: now() + life.clamp(0, LONGEST_LIFE.as_secs() as i64),
        is_for_scripts: asked.http_only() != Some(true),
    };
    (cookie.name.len() + path.len() <= MAX_NAME_AND_PATH_BYTES).then_some(cookie)
}

/// `name=value` for each cookie that a browser would send to `path`, in its order.
pub(crate) fn cookie_pairs(mut cookies: Vec<Cookie>, path: &str) -> Vec<String> {
    cookies.retain(|cookie| path_matches(&cookie.path, path));
    cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
    let pair = |cookie: Cookie| Some(format!("{}={}", cookie.name, cookie.value?));
    cookies.into_iter().filter_map(pair).collect()
}

pub(crate) fn new_browser_id() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

pub(crate) fn set_browser_id(
    cookie: HostCookie,
    client: &Client,
    id: &str,
    headers: &mut HeaderMap,
) {
    cookie.set(client, id, Some(LONGEST_LIFE), headers);
}

pub(crate) fn stored_jar(cookie_id: &str) -> String {
    hex::encode(Sha256::digest(cookie_id))
}

/// RFC 6265, section 5.1.4.
fn path_matches(cookie: &str, request: &str) -> bool {
    request
        .strip_prefix(cookie)
        .is_some_and(|rest| rest.is_empty() || cookie.ends_with('/') || rest.starts_with('/'))
}
