//! The page that gives a kept form back to its user.

use http::StatusCode;

use super::errors;
use super::layout::{self, escaped};
use super::login_address;
use crate::response::Response;

pub(crate) use super::errors::is_for_tab;

pub(crate) const RESEND_PAGE: &str = "/_difc/resend";

/// It has the form's data, so it links to nothing that the form's own page could not.
pub(crate) fn offer(action: &str, fields: &[(String, String)]) -> Response {
    let (mut shown, mut hidden) = (String::new(), String::new());
    for (name, value) in fields {
        let [name, value] = [name, value].map(|text| escaped(text));
        hidden += &format!("<input type=\"hidden\" name=\"{name}\" value=\"{value}\">\n");
        if !value.is_empty() {
            shown += &format!("<dt>{name}</dt><dd dir=\"auto\">{value}</dd>\n");
        }
    }
    let content = format!(
        r#"<p>Your login had ended when you sent this form, so nothing was saved.</p>
<dl>{shown}</dl>
<form method="post" action="{}">
{hidden}<button class="late once">Send it now</button>
</form>
<p><small>To leave it unsent, close this tab.</small></p>"#,
        escaped(action)
    );
    layout::page(StatusCode::OK, "Send what you wrote?", &content)
}

/// `here` is this page's address.
pub(crate) fn of_other_user(here: &str) -> Response {
    let why = format!(
        r#"<p>The form that was kept is from a page that was opened under another login. It was not sent,
and only that user can see it.</p>
<a class="button" href="{}">Log in as that user</a>"#,
        escaped(&login_address(here))
    );
    errors::page(StatusCode::FORBIDDEN, "The login has changed", &why)
}

pub(crate) fn gone() -> Response {
    let why = "<p>A form is kept for an hour, and only until the browser closes or someone else uses it. \
        Going back to the form's page may show what you wrote.</p>";
    errors::page(StatusCode::NOT_FOUND, "The form is no longer kept", why)
}
