//! A strict guest's cookies, which the host keeps. The browser holds only an id for them.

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
use crate::response;

const MAX_PER_RESPONSE: usize = 16;
const MAX_LINE_BYTES: usize = 4096;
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
        let cookies = store.cookies(permit, stored_name(cookie_id)).await;
        let mut cookies = cookies.map_err(|error| self.failed(&error))?;
        cookies.retain(|cookie| path_matches(&cookie.path, self.uri.path()));
        cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        let kept = cookies
            .into_iter()
            .filter_map(|cookie| Some(format!("{}={}", cookie.name, cookie.value?).into_bytes()));
        let pairs: Vec<_> = kept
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
        quota: u64,
        headers: &mut HeaderMap,
    ) -> Result<(), StatusCode> {
        let cookie_id = self
            .cookie_id
            .clone()
            .unwrap_or_else(|| hex::encode(rand::random::<[u8; 32]>()));
        if let Some(store) = self.deployment.store() {
            let set = store.set_cookies(reply, stored_name(&cookie_id), cookies, quota);
            set.await.map_err(|error| self.failed(&error))?;
        }
        // Renewing the id would let a higher label decide when a lower one's cookies end.
        if self.cookie_id.is_none() {
            HostCookie::GuestCookies.set(self.client, &cookie_id, Some(LONGEST_LIFE), headers);
        }
        response::keep_out_of_caches(headers);
        Ok(())
    }

    fn failed(&self, error: &StoreError) -> StatusCode {
        self.deployment
            .audit
            .report_unkept_cookies(self.route, &error.to_string());
        StatusCode::SERVICE_UNAVAILABLE
    }
}

/// Takes the cookies out of a reply. Like a browser, it skips any that is malformed or too long.
pub(super) fn take_from_reply(
    headers: &mut HeaderMap,
    request_path: &str,
    page: &GuestPage<'_>,
) -> Vec<Cookie> {
    let parse = |line: &HeaderValue| {
        let asked = cookie::Cookie::parse(
            str::from_utf8(line.as_bytes())
                .ok()
                .filter(|line| line.len() <= MAX_LINE_BYTES)?,
        )
        .ok()?;
        let folder = request_path
            .rsplit_once('/')
            .map(|(folder, _)| folder)
            .filter(|folder| !folder.is_empty());
        let path = asked
            .path()
            .filter(|path| path.starts_with('/'))
            .or(folder)
            .unwrap_or("/");
        let until = asked
            .expires_datetime()
            .map(|end| end.unix_timestamp().saturating_sub(now()));
        let life = asked
            .max_age()
            .map(|age| age.whole_seconds())
            .or(until)
            .unwrap_or(SESSION_LIFE.as_secs() as i64);
        let cookie = Cookie {
            name: asked.name().to_owned(),
            path: path.to_owned(),
            value: (life > 0).then(|| asked.value().to_owned()),
            until: now() + life.clamp(0, LONGEST_LIFE.as_secs() as i64),
        };
        (cookie.name.len() + path.len() <= MAX_NAME_AND_PATH_BYTES).then_some(cookie)
    };
    let lines = || headers.get_all(SET_COOKIE).iter();
    let cookies: Vec<_> = lines().take(MAX_PER_RESPONSE).filter_map(parse).collect();
    if cookies.len() < lines().count() {
        page.report(Loss::Cookie, "");
    }
    headers.remove(SET_COOKIE);
    cookies
}

fn stored_name(cookie_id: &str) -> String {
    hex::encode(Sha256::digest(cookie_id))
}

/// RFC 6265, section 5.1.4.
fn path_matches(cookie: &str, request: &str) -> bool {
    request
        .strip_prefix(cookie)
        .is_some_and(|rest| rest.is_empty() || cookie.ends_with('/') || rest.starts_with('/'))
}
