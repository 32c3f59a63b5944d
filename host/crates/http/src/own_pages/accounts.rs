//! Logging in and out, and signing up, with the host's own accounts.

use std::time::Duration;

use difc_login::{Accounts, LoginError, Mistake, PasswordAttempt, REMEMBERED_FOR};
use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::forms::{Fault, PasswordForm, Purpose};
use super::login::{LOGIN_PAGE, LOGOUT_PAGE, LoginRequest, SIGNUP_PAGE};
use super::see_other;
use crate::identity;
use crate::identity::cookies::HostCookie;
use crate::request::Client;
use crate::response::Response;

struct AccountPage<'a> {
    request: &'a LoginRequest<'a>,
    accounts: &'a Accounts,
    purpose: Purpose,
    allows_signup: bool,
    expiry: Duration,
}

pub(super) async fn answer(
    request: &LoginRequest<'_>,
    allows_signup: bool,
    expiry: Duration,
) -> Result<Response, StatusCode> {
    let accounts = request.deployment.accounts().ok_or(StatusCode::NOT_FOUND)?;
    let purpose = match request.head.uri.path() {
        LOGIN_PAGE => Purpose::LogIn,
        SIGNUP_PAGE if allows_signup => Purpose::SignUp,
        LOGOUT_PAGE => return log_out(request, accounts).await,
        _ => return Err(StatusCode::NOT_FOUND),
    };
    let page = AccountPage {
        request,
        accounts,
        purpose,
        allows_signup,
        expiry,
    };
    match request.is_post()? {
        // A guest's page could spell a secret in a new account's name.
        true if request.may_be_guests() => Ok(page.form(Some(Fault::Expired)).await),
        true => page.submit().await,
        false => Ok(page.form(None).await),
    }
}

/// The secret that the browser keeps across its logins, or a new one.
pub(super) fn known_browser(client: &Client, headers: &HeaderMap) -> String {
    let held = HostCookie::KnownBrowser
        .read(client, headers)
        .filter(|held| !held.is_empty());
    held.map_or_else(|| hex::encode(rand::random::<[u8; 32]>()), str::to_owned)
}

/// A guest's page may have a button for this, so it needs no token.
async fn log_out(request: &LoginRequest<'_>, accounts: &Accounts) -> Result<Response, StatusCode> {
    if !request.is_post()? {
        return Ok(request.logout_form().await);
    }
    if let Some(secret) = request.cookie(HostCookie::Login) {
        let ended = accounts.log_out(secret).await;
        ended.map_err(|error| identity::unavailable(request.deployment, &error))?;
    }
    Ok(request.logged_out(&request.login_address_after_logout()))
}

impl AccountPage<'_> {
    async fn submit(&self) -> Result<Response, StatusCode> {
        let request = self.request;
        let browser = known_browser(request.client, &request.head.headers);
        let attempt = PasswordAttempt {
            name: request.field("name").trim(),
            password: request.field("password"),
            from: request.client.network(),
            browser: &browser,
            replaces: request.cookie(HostCookie::Login),
            expiry: self.expiry,
        };
        let outcome = match self.purpose {
            Purpose::SignUp => self.sign_up(&attempt).await,
            Purpose::LogIn => self.accounts.log_in(&attempt).await,
        };
        match outcome {
            Ok(secret) => {
                let mut response = see_other(&request.next());
                request.set_login(&secret, self.expiry, &mut response);
                let headers = response.headers_mut();
                HostCookie::KnownBrowser.set(
                    request.client,
                    &browser,
                    Some(REMEMBERED_FOR),
                    headers,
                );
                Ok(response)
            }
            Err(LoginError::Mistake(mistake)) => Ok(self.form(Some(Fault::Mistake(mistake))).await),
            Err(LoginError::Throttled) => {
                (request.deployment.audit).report_bad_login("its address has tried too often");
                let mut response = self.form(Some(Fault::Throttled)).await;
                (response.headers_mut()).insert(RETRY_AFTER, HeaderValue::from_static("30"));
                Ok(response)
            }
            Err(error) => Err(identity::unavailable(request.deployment, &error)),
        }
    }

    /// On a double click the browser drops the first answer, and its second post finds the name
    /// taken. That post has the account's password, so it counts as a try at logging in.
    async fn sign_up(&self, attempt: &PasswordAttempt<'_>) -> Result<String, LoginError> {
        let policy = &self.request.deployment.policy;
        match self.accounts.sign_up(policy, attempt).await {
            Err(taken @ LoginError::Mistake(Mistake::NameTaken)) if self.request.has_token() => {
                self.accounts.log_in(attempt).await.or(Err(taken))
            }
            outcome => outcome,
        }
    }

    async fn form(&self, fault: Option<Fault>) -> Response {
        // A name that a guest's page may have chosen is not offered for a new account, or one more
        // click would make it.
        let name = match (fault, self.purpose) {
            (Some(Fault::Expired), _) | (None, Purpose::SignUp) => "",
            _ => self.request.field("name"),
        };
        let form = PasswordForm {
            purpose: self.purpose,
            name,
            fault,
            allows_signup: self.allows_signup,
        };
        self.request
            .form(&self.request.next(), |around| form.page(around))
            .await
    }
}
