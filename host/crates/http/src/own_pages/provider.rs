//! Logging in and out at an OpenID provider.
//!
//! The browser goes there only from a button of the host's. A guest may redirect to the login page,
//! so going on at once would let it signal to the provider, and to the route that the login leads to.

use std::sync::Arc;
use std::time::Duration;

use difc_login::{Attempt, Callback, LoginError, Provider};
use difc_store::Store;
use http::header::{REFERRER_POLICY, REFRESH};
use http::{HeaderValue, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::layout::{self, escaped};
use super::login::{LOGIN_PAGE, LOGOUT_PAGE, LoginRequest};
use super::{forms, is_own_path, see_other};
use crate::identity;
use crate::identity::cookies::HostCookie;
use crate::response::Response;

const CALLBACK: &str = "/_difc/callback";
/// How long a user may stay at the provider.
const AWAY_FOR: Duration = Duration::from_mins(30);
/// A browser keeps no cookie of more than 4 KiB.
const MAX_NEXT_BYTES: usize = 3000;
/// The first field of the cookies that this module sets.
const FORMAT: &str = "1";

struct ProviderPage<'a> {
    request: &'a LoginRequest<'a>,
    provider: &'a Provider,
    store: &'a Arc<Store>,
}

pub(super) async fn answer(request: &LoginRequest<'_>) -> Result<Response, StatusCode> {
    let deployment = request.deployment;
    let found = deployment
        .credentials
        .provider
        .as_ref()
        .zip(deployment.store());
    let (provider, store) = found.ok_or(StatusCode::NOT_FOUND)?;
    let page = ProviderPage {
        request,
        provider,
        store,
    };
    match (request.head.uri.path(), request.is_post()?) {
        (LOGIN_PAGE, false) => Ok(page.offer().await),
        (LOGIN_PAGE, true) if request.may_be_guests() => Ok(page
            .form(
                &request.next(),
                Some((StatusCode::FORBIDDEN, forms::EXPIRED)),
            )
            .await),
        (LOGIN_PAGE, true) => page.begin().await,
        (CALLBACK, false) => page.finish().await,
        (LOGOUT_PAGE, true) if !request.may_be_guests() => page.log_out().await,
        (LOGOUT_PAGE, _) => Ok(request.logout_form().await),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

impl ProviderPage<'_> {
    async fn offer(&self) -> Response {
        let request = self.request;
        let remembered = || {
            next_in(
                request
                    .cookie(HostCookie::Next)?
                    .strip_prefix(FORMAT)?
                    .strip_prefix('.')?,
            )
        };
        let next = request.asked_next().or_else(remembered);
        self.form(next.as_deref().unwrap_or(request.start_page()), None)
            .await
    }

    async fn begin(&self) -> Result<Response, StatusCode> {
        let LoginRequest {
            deployment,
            client,
            head,
            ..
        } = *self.request;
        let is_logged_in = identity::user(deployment, None, client, head)
            .await
            .is_some();
        let next = self.request.next();
        let (attempt, there) = match self
            .provider
            .begin(&self.own(CALLBACK)?, is_logged_in)
            .await
        {
            Ok(begun) => begun,
            Err(error) => return Ok(self.failed(&next, &error).await),
        };
        let cookie = cookie_for(&attempt.state()).ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
        let value = format!("{FORMAT}.{}.{}", attempt.secret, for_cookie(&next));
        let mut response = see_other(there.as_str());
        cookie.set(client, &value, Some(AWAY_FOR), response.headers_mut());
        HostCookie::Next.remove(client, response.headers_mut());
        Ok(response)
    }

    async fn finish(&self) -> Result<Response, StatusCode> {
        let request = self.request;
        let Some((cookie, attempt, next)) = self.attempt() else {
            let why = "This login was begun in another browser, has been used, or took too long. Start it again.";
            return Ok(self
                .form(request.start_page(), Some((StatusCode::BAD_REQUEST, why)))
                .await);
        };
        let callback = Callback {
            address: &self.own(CALLBACK)?,
            code: request.field("code"),
            error: request.field("error"),
            issuer: request.field("iss"),
        };
        let old = request.cookie(HostCookie::Login);
        let mut response = match self
            .provider
            .finish(self.store, &attempt, &callback, old)
            .await
        {
            Ok(secret) => {
                let mut response = lead_on(&next);
                request.set_login(&secret, self.provider.expiry(), &mut response);
                response
            }
            Err(error) => self.failed(&next, &error).await,
        };
        cookie.remove(request.client, response.headers_mut());
        Ok(response)
    }

    /// This browser's attempt that the provider is answering, and where it leads.
    fn attempt(&self) -> Option<(HostCookie, Attempt, String)> {
        let state = self.request.field("state");
        let cookie = cookie_for(state)?;
        let fields: Vec<_> = self.request.cookie(cookie)?.split('.').collect();
        let [FORMAT, secret, next] = *fields else {
            return None;
        };
        let attempt = Attempt {
            secret: secret.to_owned(),
        };
        let next = next_in(next).unwrap_or_else(|| self.request.start_page().to_owned());
        (attempt.state() == state).then_some((cookie, attempt, next))
    }

    async fn log_out(&self) -> Result<Response, StatusCode> {
        let (request, back) = (self.request, self.own(LOGIN_PAGE)?);
        let ended = self
            .provider
            .log_out(self.store, request.cookie(HostCookie::Login), &back);
        let there =
            (ended.await).map_err(|error| identity::unavailable(request.deployment, &error))?;
        let Some(there) = there else {
            return Ok(request.logged_out(&request.login_address_after_logout()));
        };
        let mut response = request.logged_out(there.as_str());
        // The provider takes only the exact address that it knows, and must not see this one.
        if let Some(next) = request.asked_next() {
            let value = format!("{FORMAT}.{}", for_cookie(&next));
            HostCookie::Next.set(
                request.client,
                &value,
                Some(AWAY_FOR),
                response.headers_mut(),
            );
        }
        Ok(response)
    }

    async fn failed(&self, next: &str, error: &LoginError) -> Response {
        let deployment = self.request.deployment;
        let (status, words) = match error {
            LoginError::Refused(why) => {
                deployment.audit.report_bad_login(why);
                let words = format!(
                    "The login did not succeed: {}. Try again, or ask whoever runs this site.",
                    escaped(why)
                );
                (StatusCode::FORBIDDEN, words)
            }
            error => {
                let words = "Logging in does not work at the moment. Try again in a minute, or tell whoever runs this site.";
                (identity::unavailable(deployment, error), words.to_owned())
            }
        };
        self.form(next, Some((status, &words))).await
    }

    async fn form(&self, next: &str, fault: Option<(StatusCode, &str)>) -> Response {
        let name = self.provider.name();
        self.request
            .form(next, |around| forms::provider(around, &name, fault))
            .await
    }

    /// A client can lie about the host's name, but the provider returns only to addresses that it knows.
    fn own(&self, path: &str) -> Result<Url, StatusCode> {
        let client = self.request.client;
        let scheme = if client.is_secure { "https" } else { "http" };
        Url::parse(&format!("{scheme}://{}{path}", client.authority))
            .map_err(|_| StatusCode::BAD_REQUEST)
    }
}

/// After a redirect, the request for `next` would count as the provider's link. It may be the choice
/// of an earlier user's page, so it has to start from this origin and be judged as such.
fn lead_on(next: &str) -> Response {
    let content = format!(r#"<a class="button" href="{}">Continue</a>"#, escaped(next));
    let mut response = layout::page(StatusCode::OK, "Logged in", &content);
    let refresh = HeaderValue::try_from(format!("0; url={next}"));
    response
        .headers_mut()
        .extend(refresh.map(|refresh| (REFRESH, refresh)));
    (response.headers_mut()).insert(REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response
}

fn cookie_for(state: &str) -> Option<HostCookie> {
    u32::from_str_radix(state.get(..8)?, 16)
        .ok()
        .map(HostCookie::Attempt)
}

/// Empty if `next` is too long.
fn for_cookie(next: &str) -> String {
    let encoded = utf8_percent_encode(next, NON_ALPHANUMERIC).to_string();
    Some(encoded)
        .filter(|encoded| encoded.len() <= MAX_NEXT_BYTES)
        .unwrap_or_default()
}

fn next_in(field: &str) -> Option<String> {
    let next = percent_decode_str(field).decode_utf8().ok()?;
    is_own_path(&next).then(|| next.into_owned())
}
