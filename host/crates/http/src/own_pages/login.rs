//! What the login's pages share, whether the host or a provider checks the password.

use std::time::Duration;

use difc_policy::{Auth, AuthKind, Policy, RequestPath};
use difc_runtime::Deployment;
use http::header::{ACCEPT, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use url::form_urlencoded;

use super::forms::{self, Surroundings};
use super::{Fields, accounts, errors, form_token, is_own_path, provider, see_other, start_page};
use crate::identity;
use crate::identity::cookies::HostCookie;
use crate::request::Client;
use crate::response::{self, Response};

pub(super) const LOGIN_PAGE: &str = "/_difc/login";
pub(super) const LOGOUT_PAGE: &str = "/_difc/logout";
pub(super) const SIGNUP_PAGE: &str = "/_difc/signup";

pub(super) struct LoginRequest<'a> {
    pub(super) deployment: &'a Deployment,
    pub(super) client: &'a Client,
    pub(super) head: &'a Parts,
    fields: Fields,
}

pub(super) async fn answer(
    deployment: &Deployment,
    client: &Client,
    head: &Parts,
    fields: Fields,
) -> Result<Response, StatusCode> {
    let request = LoginRequest {
        deployment,
        client,
        head,
        fields,
    };
    match deployment.policy.auth.as_ref().map(|auth| &auth.kind) {
        Some(&AuthKind::Accounts {
            allows_signup,
            expiry,
        }) => accounts::answer(&request, allows_signup, expiry).await,
        Some(AuthKind::Oidc(_)) => provider::answer(&request).await,
        _ => Err(StatusCode::NOT_FOUND),
    }
}

/// Sends a person to the login page, and tells a program what it lacks. `mark` ties the
/// return address to the present login.
pub(crate) fn ask_for_login(
    policy: &Policy,
    head: &Parts,
    mark: impl FnOnce(String) -> String,
) -> Response {
    let wants_page = head.method == Method::GET
        && (head.headers.get(ACCEPT))
            .is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    if wants_page && policy.auth.as_ref().is_some_and(Auth::has_login_page) {
        let here = head.uri.path_and_query();
        let here = mark(here.map_or("/", |target| target.as_str()).to_owned());
        return see_other(&login_address(&here));
    }
    let mut response = response::own(StatusCode::UNAUTHORIZED);
    let takes_tokens = policy.auth.as_ref().is_some_and(|auth| match &auth.kind {
        AuthKind::Accounts { .. } => true,
        AuthKind::Jwt(jwt) => jwt.header.is_none(),
        AuthKind::Oidc(oidc) => !oidc.terms.audiences.is_empty(),
        AuthKind::Header(_) | AuthKind::Embedded => false,
    });
    if takes_tokens {
        let scheme = HeaderValue::from_static("Bearer");
        response.headers_mut().insert(WWW_AUTHENTICATE, scheme);
    }
    response
}

/// The login page that leads on to `next`.
pub(crate) fn login_address(next: &str) -> String {
    format!("{LOGIN_PAGE}?next={}", in_query(next))
}

pub(super) fn in_query(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

impl LoginRequest<'_> {
    pub(super) fn field(&self, name: &str) -> &str {
        self.fields.get(name)
    }

    pub(super) fn cookie(&self, cookie: HostCookie) -> Option<&str> {
        cookie.read(self.client, &self.head.headers)
    }

    /// Whether the request is a post, and not a look at the page.
    pub(super) fn is_post(&self) -> Result<bool, StatusCode> {
        match self.head.method {
            Method::GET | Method::HEAD => Ok(false),
            Method::POST => Ok(true),
            _ => Err(StatusCode::METHOD_NOT_ALLOWED),
        }
    }

    pub(super) fn has_token(&self) -> bool {
        form_token::is_valid(self.client, &self.head.headers, self.field("token"))
    }

    /// Whether a guest's page may have sent this post, in place of the host's own form.
    pub(super) fn may_be_guests(&self) -> bool {
        self.client.is_browser && !self.has_token()
    }

    /// Where the user has asked to go afterwards. A guest's form may name only a route's own path,
    /// as its links may.
    pub(super) fn asked_next(&self) -> Option<String> {
        let query = self.head.uri.query().unwrap_or_default();
        let in_action = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "next");
        let next = match self.field("next") {
            "" => in_action?.1.into_owned(),
            next => next.to_owned(),
        };
        let is_free = self.head.method != Method::POST || !self.may_be_guests();
        (is_own_path(&next) && (is_free || self.is_routes_own(&next))).then_some(next)
    }

    pub(super) fn next(&self) -> String {
        self.asked_next()
            .unwrap_or_else(|| self.start_page().to_owned())
    }

    pub(super) fn start_page(&self) -> &str {
        start_page::find(&self.deployment.policy, self.client.authority.host(), "").unwrap_or("/")
    }

    /// One of the host's forms, which leads on to `next`.
    pub(super) async fn form(
        &self,
        next: &str,
        draw: impl FnOnce(&Surroundings<'_>) -> Response,
    ) -> Response {
        let user = identity::user(self.deployment, None, self.client, self.head).await;
        let who = errors::who(&self.deployment.policy, self.client, user.as_deref());
        form_token::page_with_token(self.client, &self.head.headers, |token| {
            draw(&Surroundings {
                token,
                next,
                who: user.is_some().then_some(&who),
                start_page: self.start_page(),
            })
        })
    }

    pub(super) async fn logout_form(&self) -> Response {
        self.form(&self.asked_next().unwrap_or_default(), forms::logout)
            .await
    }

    pub(super) fn set_login(&self, secret: &str, expiry: Duration, response: &mut Response) {
        HostCookie::Login.set(self.client, secret, Some(expiry), response.headers_mut());
    }

    /// Forgets the login and guests' cookies, and goes to `location`.
    pub(super) fn logged_out(&self, location: &str) -> Response {
        let mut response = see_other(location);
        for cookie in [HostCookie::Login, HostCookie::GuestCookies] {
            cookie.remove(self.client, response.headers_mut());
        }
        response
    }

    pub(super) fn login_address_after_logout(&self) -> String {
        (self.asked_next()).map_or_else(|| LOGIN_PAGE.to_owned(), |next| login_address(&next))
    }

    fn is_routes_own(&self, address: &str) -> bool {
        let path = RequestPath::parse(address).filter(|path| path.is_spelt(address));
        path.is_some_and(|path| {
            let route = (self.deployment.policy).route_for(self.client.authority.host(), &path);
            route.is_some_and(|route| route.pattern.is_exactly(&path))
        })
    }
}
