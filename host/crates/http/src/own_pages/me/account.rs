//! Changing one's password, and erasing one's account.

use std::time::Duration;

use difc_error::Error;
use difc_login::{AccountChange, Accounts, LoginError, MIN_PASSWORD_CHARS, PasswordAttempt};
use difc_owners::OwnerError;
use difc_policy::{AuthKind, OWNERS_PAGE};
use http::StatusCode;
use serde_json::json;

use super::forms::{BACK, button, input, name};
use super::{Answer, Me, as_json};
use crate::identity::cookies::HostCookie;
use crate::own_pages::accounts::known_browser;
use crate::own_pages::layout::{self, escaped, list};
use crate::own_pages::see_other;

const CURRENT: &str = r#"type="password" autocomplete="current-password" required"#;

pub(super) fn password_page(me: &Me<'_>) -> Answer {
    accounts(me).ok_or(OwnerError::NotYours)?;
    let new = format!(
        r#"type="password" autocomplete="new-password" minlength="{MIN_PASSWORD_CHARS}" required"#
    );
    Ok(me.page("Change your password", &(), |forms| {
        let fields =
            input("Your password", "password", CURRENT) + &input("The new one", "new", &new);
        let form = forms.form("password", &[], &(fields + &button("", "Change it")));
        format!("<p>This logs you out of every other browser.</p>\n{form}{BACK}")
    }))
}

pub(super) async fn change_password(me: &Me<'_>) -> Answer {
    let (accounts, expiry) = accounts(me).ok_or(OwnerError::NotYours)?;
    let new = me.fields.get("new");
    check_password(me, accounts).await?;
    accounts
        .change(&me.user, AccountChange::Password(new.to_owned()))
        .await
        .map_err(failure)?;
    if me.is_program {
        return Ok(as_json(StatusCode::OK, &json!({})));
    }
    let (browser, mut response) = (
        known_browser(me.client, &me.head.headers),
        see_other(OWNERS_PAGE),
    );
    let secret = accounts
        .log_in(&attempt(me, new, &browser, expiry))
        .await
        .map_err(failure)?;
    HostCookie::Login.set(me.client, &secret, Some(expiry), response.headers_mut());
    Ok(response)
}

pub(super) async fn erasure_page(me: &Me<'_>) -> Answer {
    let tags = personal_tags(me)?;
    let documents = me
        .with_owner(|owner| owner.tags_of_account().and_then(|_| owner.owned_alone()))
        .await?;
    let documents: Vec<_> = documents
        .into_iter()
        .map(|(document, _)| document)
        .collect();
    Ok(me.page("Erase your account?", &json!({ "tags": tags, "documents": documents }), |forms| {
        let own = tags.iter().map(|tag| format!("all that is stored under {}", name(tag)));
        let lost = list(own.chain(documents.iter().map(|own| format!("the document {}", name(&own.name)))));
        let password = accounts(me).map(|_| input("Your password", "password", CURRENT));
        let title = format!("Type your name, {}", escaped(&me.user));
        let fields = input(&title, "name", r#"autocomplete="off" required"#) + &password.unwrap_or_default();
        format!(
            "<p>This erases for good:</p>\n{lost}<p>What you have released, or put in documents that others own, stays.</p>\n{}{BACK}",
            forms.form("erase", &[], &(fields + &button("danger", "Erase it all")))
        )
    }))
}

pub(super) async fn erase(me: &Me<'_>) -> Answer {
    personal_tags(me)?;
    if *me.fields.get("name").trim() != *me.user {
        return Err(OwnerError::Mistake(
            "to erase your account, give its name".to_owned(),
        ));
    }
    let has_account = match accounts(me) {
        Some((accounts, _)) => check_password(me, accounts).await.map(|()| true)?,
        None => false,
    };
    let (deployment, user) = (me.deployment.clone(), me.user.clone());
    let end_account = move || match deployment.accounts().filter(|_| has_account) {
        Some(accounts) => (tokio::runtime::Handle::current()
            .block_on(accounts.change(&user, AccountChange::Remove)))
        .map_err(|error| Error::failed(failure(error))),
        None => Ok(()),
    };
    me.at_length(|owner| difc_data::erase_account(owner, end_account))
        .await?;
    let mut response = match me.is_program {
        true => as_json(StatusCode::OK, &json!({})),
        false => layout::page(
            StatusCode::OK,
            "Erased",
            "<p>Your data is gone from this site.</p>",
        ),
    };
    for cookie in [HostCookie::Login, HostCookie::GuestCookies] {
        cookie.remove(me.client, response.headers_mut());
    }
    Ok(response)
}

/// With none, the policy does not say which data is the user's own.
fn personal_tags(me: &Me<'_>) -> Result<Vec<String>, OwnerError> {
    let tags = Vec::from_iter(me.deployment.policy.personal_tags(&me.login).texts());
    Some(tags)
        .filter(|tags| !tags.is_empty())
        .ok_or(OwnerError::NotYours)
}

/// The host's own accounts, and how long a login lasts.
fn accounts<'a>(me: &Me<'a>) -> Option<(&'a Accounts, Duration)> {
    match me.deployment.policy.auth.as_ref()?.kind {
        AuthKind::Accounts { expiry, .. } => Some((me.deployment.accounts()?, expiry)),
        _ => None,
    }
}

/// A wrong one counts as a guess, as on the login page.
async fn check_password(me: &Me<'_>, accounts: &Accounts) -> Result<(), OwnerError> {
    let browser = known_browser(me.client, &me.head.headers);
    let attempt = attempt(me, me.fields.get("password"), &browser, Duration::ZERO);
    accounts.verify(&attempt).await.map(drop).map_err(failure)
}

fn attempt<'a>(
    me: &'a Me<'_>,
    password: &'a str,
    browser: &'a str,
    expiry: Duration,
) -> PasswordAttempt<'a> {
    PasswordAttempt {
        name: &me.user,
        from: me.client.network(),
        replaces: None,
        password,
        browser,
        expiry,
    }
}

fn failure(error: LoginError) -> OwnerError {
    match error {
        LoginError::Mistake(mistake) => OwnerError::Mistake(mistake.to_string()),
        LoginError::Refused(why) => OwnerError::Mistake(why),
        LoginError::Throttled => {
            OwnerError::Mistake("there have been too many tries; wait a minute".to_owned())
        }
        LoginError::Unavailable(why) => OwnerError::Unavailable(why),
    }
}
