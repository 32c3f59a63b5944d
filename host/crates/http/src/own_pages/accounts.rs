//! Logging in and out, and signing up.

use std::time::Duration;

use difc_login::{Accounts, LoginError};
use difc_policy::{AuthKind, Policy};
use difc_runtime::Deployment;
use http::header::{ACCEPT, RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use url::form_urlencoded;

use super::forms::{Form, Purpose};
use super::{Fields, form_token, is_own_path, see_other};
use crate::identity;
use crate::identity::cookies::HostCookie;
use crate::request::Client;
use crate::response::{self, Response};

struct AccountRequest<'a> {
    deployment: &'a Deployment,
    accounts: &'a Accounts,
    client: &'a Client,
    head: &'a Parts,
    allows_signup: bool,
    expiry: Duration,
    fields: Fields,
}

pub(super) async fn answer(
    deployment: &Deployment,
    client: &Client,
    head: &Parts,
    fields: Fields,
) -> Result<Response, StatusCode> {
    let name = head.uri.path().strip_prefix("/_difc/").unwrap_or_default();
    let (
        Some(&AuthKind::Accounts {
            allows_signup,
            expiry,
        }),
        Some(accounts),
    ) = (kind(&deployment.policy), deployment.accounts())
    else {
        return Err(StatusCode::NOT_FOUND);
    };
    let request = AccountRequest {
        deployment,
        accounts,
        client,
        head,
        allows_signup,
        expiry,
        fields,
    };
    let purpose = match name {
        "login" => Purpose::LogIn,
        "signup" if allows_signup => Purpose::SignUp,
        "logout" => Purpose::LogOut,
        _ => return Err(StatusCode::NOT_FOUND),
    };
    match (head.method.clone(), purpose) {
        (Method::GET | Method::HEAD, _) => Ok(request.form(purpose, StatusCode::OK, None)),
        (Method::POST, Purpose::LogOut) => request.log_out().await,
        (Method::POST, _) => request.log_in(purpose).await,
        _ => Err(StatusCode::METHOD_NOT_ALLOWED),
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
        && head
            .headers
            .get(ACCEPT)
            .is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    let mut response = response::own(StatusCode::UNAUTHORIZED);
    match kind(policy) {
        Some(AuthKind::Accounts { .. }) if wants_page => {
            let here = head.uri.path_and_query();
            let here = mark(here.map_or("/", |target| target.as_str()).to_owned());
            let next: String = form_urlencoded::byte_serialize(here.as_bytes()).collect();
            return see_other(&format!("/_difc/login?next={next}"));
        }
        Some(AuthKind::Accounts { .. } | AuthKind::Jwt(_)) => {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(WWW_AUTHENTICATE, scheme);
        }
        _ => {}
    }
    response
}

impl AccountRequest<'_> {
    async fn log_in(&self, purpose: Purpose) -> Result<Response, StatusCode> {
        // A guest's page could spell a secret in a new account's name.
        let is_ours = form_token::is_valid(self.client, &self.head.headers, self.field("token"));
        if self.client.is_browser && !is_ours {
            let why = "this form has expired, or cookies are off; please try again";
            return Ok(self.form(purpose, StatusCode::FORBIDDEN, Some(why)));
        }
        let (name, password, from) = (
            self.field("name").trim(),
            self.field("password").to_owned(),
            self.client.network(),
        );
        let outcome = match purpose {
            Purpose::SignUp => {
                self.accounts
                    .sign_up(&self.deployment.policy, name, password, from, self.expiry)
                    .await
            }
            _ => {
                self.accounts
                    .log_in(name, password, from, self.expiry)
                    .await
            }
        };
        match outcome {
            Ok(secret) => {
                let mut response = see_other(self.next());
                HostCookie::Login.set(
                    self.client,
                    &secret,
                    Some(self.expiry),
                    response.headers_mut(),
                );
                Ok(response)
            }
            Err(LoginError::Refused(why)) => {
                Ok(self.form(purpose, StatusCode::UNPROCESSABLE_ENTITY, Some(&why)))
            }
            Err(LoginError::Throttled) => {
                self.deployment
                    .audit
                    .report_bad_login("its name or its address has tried too often");
                let why = "there have been too many tries; please wait a minute";
                let mut response = self.form(purpose, StatusCode::TOO_MANY_REQUESTS, Some(why));
                response
                    .headers_mut()
                    .insert(RETRY_AFTER, HeaderValue::from_static("30"));
                Ok(response)
            }
            Err(error) => Err(identity::unavailable(self.deployment, &error)),
        }
    }

    /// A guest's page may have a button for this, so nothing that it sends is used.
    async fn log_out(&self) -> Result<Response, StatusCode> {
        if let Some(secret) = HostCookie::Login.read(self.client, &self.head.headers) {
            self.accounts
                .log_out(secret)
                .await
                .map_err(|error| identity::unavailable(self.deployment, &error))?;
        }
        let mut response = see_other("/_difc/login");
        [HostCookie::Login, HostCookie::GuestCookies]
            .into_iter()
            .for_each(|cookie| {
                cookie.set(
                    self.client,
                    "",
                    Some(Duration::ZERO),
                    response.headers_mut(),
                )
            });
        Ok(response)
    }

    fn form(&self, purpose: Purpose, status: StatusCode, fault: Option<&str>) -> Response {
        // What a guest's form has sent is not shown, or one more click would submit it.
        let (name, next) = if status == StatusCode::FORBIDDEN {
            ("", "/")
        } else {
            (self.field("name"), self.next())
        };
        let name = if fault.is_some() { name } else { "" };
        form_token::page_with_token(self.client, &self.head.headers, |token| {
            Form {
                purpose,
                token,
                name,
                next,
                fault,
                allows_signup: self.allows_signup,
            }
            .page(status)
        })
    }

    fn field(&self, name: &str) -> &str {
        self.fields.get(name)
    }

    fn next(&self) -> &str {
        Some(self.field("next"))
            .filter(|next| is_own_path(next))
            .unwrap_or("/")
    }
}

fn kind(policy: &Policy) -> Option<&AuthKind> {
    policy.auth.as_ref().map(|auth| &auth.kind)
}
