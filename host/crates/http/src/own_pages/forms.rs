//! The forms for logging in and out, and for signing up.

use difc_login::{MAX_NAME_CHARS, MIN_PASSWORD_CHARS, Mistake};
use http::StatusCode;

use super::RESEND_PAGE;
use super::layout::{self, escaped};
use super::login::{LOGIN_PAGE, LOGOUT_PAGE, SIGNUP_PAGE, in_query, login_address};
use crate::response::Response;

pub(super) const EXPIRED: &str =
    "This form has expired, or cookies are off. Allow cookies for this site, and try again.";

/// What each form is given.
pub(super) struct Surroundings<'a> {
    pub(super) token: &'a str,
    pub(super) next: &'a str,
    /// Says in HTML who is logged in, if anyone is.
    pub(super) who: Option<&'a str>,
    pub(super) start_page: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    LogIn,
    SignUp,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    Mistake(Mistake),
    Throttled,
    /// The post lacks the form's token.
    Expired,
}

pub(super) struct PasswordForm<'a> {
    pub(super) purpose: Purpose,
    pub(super) name: &'a str,
    pub(super) fault: Option<Fault>,
    pub(super) allows_signup: bool,
}

pub(super) fn logout(around: &Surroundings<'_>) -> Response {
    let content = format!(
        r#"<p>{}</p>
{}
<nav><a href="{}">Go to the start page</a></nav>"#,
        around.who.unwrap_or("You are not logged in."),
        around.form(LOGOUT_PAGE, "", "Log out"),
        escaped(around.start_page),
    );
    layout::page(StatusCode::OK, "Log out", &content)
}

/// The form that leads to the provider `name`. A `fault` is HTML.
pub(super) fn provider(
    around: &Surroundings<'_>,
    name: &str,
    fault: Option<(StatusCode, &str)>,
) -> Response {
    let button = match around.who {
        Some(_) => "Log in as someone else",
        None => "Continue",
    };
    let content = format!(
        "{}<p>You log in to this site at <b>{}</b>.</p>\n{}{}",
        around.opening(fault.map(|(_, words)| words)),
        escaped(name),
        around.form(LOGIN_PAGE, "", button),
        around.way_back(),
    );
    layout::page(
        fault.map_or(StatusCode::OK, |(status, _)| status),
        "Log in",
        &content,
    )
}

impl PasswordForm<'_> {
    pub(super) fn page(&self, around: &Surroundings<'_>) -> Response {
        let (title, action, other_way) = match self.purpose {
            Purpose::LogIn if self.allows_signup => (
                "Log in",
                LOGIN_PAGE,
                format!("<p>New here? {}</p>", signup_link(around, "Sign up")),
            ),
            Purpose::LogIn => ("Log in", LOGIN_PAGE, String::new()),
            Purpose::SignUp => {
                let login = escaped(&login_address(around.next));
                (
                    "Sign up",
                    SIGNUP_PAGE,
                    format!(r#"<p>Have an account? <a href="{login}">Log in</a></p>"#),
                )
            }
        };
        let advice = self.fault.map(|fault| self.advice(fault, around));
        let content = format!(
            "{}{}\n{other_way}{}",
            around.opening(advice.as_deref()),
            around.form(action, &self.fields(), title),
            around.way_back(),
        );
        let status = match self.fault {
            None => StatusCode::OK,
            Some(Fault::Mistake(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            Some(Fault::Throttled) => StatusCode::TOO_MANY_REQUESTS,
            Some(Fault::Expired) => StatusCode::FORBIDDEN,
        };
        layout::page(status, title, &content)
    }

    /// What is wrong and what to do about it, as HTML.
    fn advice(&self, fault: Fault, around: &Surroundings<'_>) -> String {
        let mistake = match fault {
            Fault::Mistake(mistake) => mistake,
            Fault::Expired => return EXPIRED.to_owned(),
            Fault::Throttled => {
                return "There have been too many tries from your network. Wait a few minutes, or use \
                    a browser that you have logged in with before."
                    .to_owned();
            }
        };
        let step = match mistake {
            Mistake::WrongPassword => {
                let signup = signup_link(around, "sign up");
                let signup = format!(", or {signup} if you have no account");
                format!(
                    "Try again{}. If you have forgotten your password, ask whoever runs this site for a new one.",
                    if self.allows_signup { &signup } else { "" }
                )
            }
            Mistake::NameTaken => {
                let login = format!(
                    "{}&name={}",
                    login_address(around.next),
                    in_query(self.name)
                );
                format!(
                    r#"Choose another, or <a href="{}">log in</a> if it is yours."#,
                    escaped(&login)
                )
            }
            Mistake::UnfitName => "Leave out spaces and other signs, and try again.".to_owned(),
            Mistake::UnfitPassword => {
                "Choose another. A few words in a row make a good one.".to_owned()
            }
        };
        let mistake = mistake.to_string();
        let stop = if mistake.ends_with('+') { "<br>" } else { ". " };
        format!("{}{stop}{step}", escaped(&mistake))
    }

    fn fields(&self) -> String {
        let name = escaped(self.name);
        let (hint, password) = match self.purpose {
            Purpose::SignUp => (
                format!(" <small>at least {MIN_PASSWORD_CHARS} characters</small>"),
                format!(r#"autocomplete="new-password" minlength="{MIN_PASSWORD_CHARS}""#),
            ),
            Purpose::LogIn => (
                String::new(),
                r#"autocomplete="current-password""#.to_owned(),
            ),
        };
        let is_name_wrong = matches!(
            self.fault,
            Some(Fault::Mistake(Mistake::NameTaken | Mistake::UnfitName))
        );
        let (name_focus, password_focus) = match name.is_empty() || is_name_wrong {
            true => (" autofocus", ""),
            false => ("", " autofocus"),
        };
        format!(
            r#"<label for="name">Name</label>
<input id="name" name="name" value="{name}" maxlength="{MAX_NAME_CHARS}" autocomplete="username" autocapitalize="none" spellcheck="false" required{name_focus}>
<label for="password">Password{hint}</label>
<input id="password" name="password" type="password" {password} required{password_focus}>"#
        )
    }
}

impl Surroundings<'_> {
    fn opening(&self, fault: Option<&str>) -> String {
        let kept = "Your login has ended, and what you wrote is kept. Log in again to send it.";
        let state = self
            .who
            .or(self.next.starts_with(RESEND_PAGE).then_some(kept));
        let state = state.map(|state| format!("<p>{state}</p>\n"));
        let fault = fault.map(|fault| format!("<p role=\"alert\">{fault}</p>\n"));
        state.into_iter().chain(fault).collect()
    }

    fn form(&self, action: &str, fields: &str, button: &str) -> String {
        let [token, next] = [self.token, self.next].map(escaped);
        format!(
            r#"<form method="post" action="{action}">
<input type="hidden" name="token" value="{token}">
<input type="hidden" name="next" value="{next}">
{fields}
<button>{button}</button>
</form>"#
        )
    }

    /// Someone who is logged in need not log in again.
    fn way_back(&self) -> String {
        let start = escaped(self.start_page);
        let link = format!(r#"<nav><a href="{start}">Go to the start page</a></nav>"#);
        self.who.map_or_else(String::new, |_| link)
    }
}

fn signup_link(around: &Surroundings<'_>, text: &str) -> String {
    format!(
        r#"<a href="signup?next={}">{text}</a>"#,
        in_query(around.next)
    )
}
