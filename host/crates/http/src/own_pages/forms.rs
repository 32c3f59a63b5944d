//! The forms for logging in and out, and for signing up.

use difc_login::{MAX_NAME_CHARS, MIN_PASSWORD_CHARS};
use http::StatusCode;
use url::form_urlencoded;

use super::layout::{self, escaped};
use crate::response::Response;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    LogIn,
    SignUp,
    LogOut,
}

pub(super) struct Form<'a> {
    pub(super) purpose: Purpose,
    pub(super) token: &'a str,
    pub(super) name: &'a str,
    pub(super) next: &'a str,
    pub(super) fault: Option<&'a str>,
    pub(super) allows_signup: bool,
}

impl Form<'_> {
    pub(super) fn page(&self, status: StatusCode) -> Response {
        let next: String = form_urlencoded::byte_serialize(self.next.as_bytes()).collect();
        let (title, action, other_way) = match self.purpose {
            Purpose::LogIn if self.allows_signup => (
                "Log in",
                "login",
                format!(r#"<p>New here? <a href="signup?next={next}">Sign up</a></p>"#),
            ),
            Purpose::LogIn => ("Log in", "login", String::new()),
            Purpose::SignUp => (
                "Sign up",
                "signup",
                format!(r#"<p>Have an account? <a href="login?next={next}">Log in</a></p>"#),
            ),
            Purpose::LogOut => ("Log out", "logout", String::new()),
        };
        let fault = self
            .fault
            .map(|fault| format!(r#"<p role="alert">{}.</p>"#, escaped(fault)))
            .unwrap_or_default();
        let fields = if self.purpose == Purpose::LogOut {
            String::new()
        } else {
            self.fields()
        };
        let content = format!(
            r#"{fault}
<form method="post" action="/_difc/{action}">
{fields}
<button>{title}</button>
</form>
{other_way}"#
        );
        layout::page(status, title, &content)
    }

    fn fields(&self) -> String {
        let [token, name, next] = [self.token, self.name, self.next].map(escaped);
        let (hint, password) = match self.purpose {
            Purpose::SignUp => (
                format!(" <small>at least {MIN_PASSWORD_CHARS} characters</small>"),
                format!(r#"autocomplete="new-password" minlength="{MIN_PASSWORD_CHARS}""#),
            ),
            _ => (
                String::new(),
                r#"autocomplete="current-password""#.to_owned(),
            ),
        };
        format!(
            r#"<input type="hidden" name="token" value="{token}">
<input type="hidden" name="next" value="{next}">
<label for="name">Name</label>
<input id="name" name="name" value="{name}" maxlength="{MAX_NAME_CHARS}" autocomplete="username" autocapitalize="none" spellcheck="false" required autofocus>
<label for="password">Password{hint}</label>
<input id="password" name="password" type="password" {password} required>"#
        )
    }
}
