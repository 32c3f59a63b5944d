//! What the host's own pages share.

use difc_label::Tag;
use difc_policy::Policy;
use http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use http::{HeaderValue, StatusCode};

use crate::response::{self, Response};

pub(crate) const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'";

/// `title` and `content` are HTML.
pub(crate) fn page(status: StatusCode, title: &str, content: &str) -> Response {
    let page = format!(
        r#"<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{STYLE}</style>
<main>
<h1>{title}</h1>
{content}
</main>
</html>
"#
    );
    let mut response = response::typed(status, "text/html; charset=utf-8", page);
    let headers = response.headers_mut();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    response
}

pub(crate) fn escaped(text: &str) -> String {
    htmlize::escape_attribute(text).into_owned()
}

/// A list of `items`, which are HTML.
pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    let items: String = items
        .into_iter()
        .map(|item| format!("<li>{item}</li>\n"))
        .collect();
    format!("<ul>\n{items}</ul>\n")
}

/// A tag, and what the policy says that it protects.
pub(crate) fn tag_with_meaning(policy: &Policy, tag: &Tag) -> String {
    let meaning = policy
        .tags
        .meaning(tag)
        .filter(|meaning| !meaning.is_empty());
    let meaning = meaning.map(|meaning| format!(": {}", escaped(meaning)));
    format!(
        "<b>{}</b>{}",
        escaped(&tag.to_string()),
        meaning.unwrap_or_default()
    )
}
