//! The page that shows an address, and goes there only if its reader agrees. It holds no link to
//! the address, since a browser looks up and connects to those before any click.

use difc_audit::terminal::printable;
use difc_label::TagSet;
use difc_policy::is_followable;
use difc_runtime::Deployment;
use http::request::Parts;
use http::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use url::{Url, form_urlencoded};

use super::layout::{self, escaped};
use super::{Fields, form_token, is_own_path, see_other};
use crate::request::Client;
use crate::response::Response;

pub(crate) const LEAVING_PAGE: &str = "/_difc/leave";
pub(crate) const MAX_ADDRESS_BYTES: usize = 8 << 10;
/// Each link repeats the tags, so a longer list is cut down to its families.
const MAX_TAGS_BYTES: usize = 256;

/// Where a link to `address` leads instead, on a page that holds `secrecy`.
pub(crate) fn address_for_link(address: &str, secrecy: &TagSet) -> String {
    let tags = Some(secrecy.to_string()).filter(|tags| tags.len() <= MAX_TAGS_BYTES);
    let tags = tags.unwrap_or_else(|| secrecy.families().to_string());
    address_with(&[("to", address), ("held", &tags)])
}

pub(crate) fn address_for_other_login(address: &str) -> String {
    address_with(&[("to", address)])
}

/// In place of a labelled download that another site has linked to.
pub(crate) fn offer_download(uri: &Uri) -> Response {
    let content = format!(
        r#"<p>Another site sent you to a file of this one. It is not told what the file is.</p>
<p class="address">{}</p>
<a class="button" href="">Get the file</a>"#,
        escaped(uri.path())
    );
    layout::page(StatusCode::OK, "Get this file?", &content)
}

pub(super) fn answer(
    deployment: &Deployment,
    client: &Client,
    head: &Parts,
    fields: &Fields,
) -> Result<Response, StatusCode> {
    // Another site could make it say anything, in this one's name.
    if client.provenance.is_cross_site {
        return Err(StatusCode::FORBIDDEN);
    }
    let (to, held) = (fields.get("to"), fields.get("held"));
    let secrecy: TagSet = held.parse().map_err(|_| StatusCode::BAD_REQUEST)?;
    let (to, site) = match Url::parse(to) {
        Ok(url) if is_followable(&url) => (url.to_string(), Some(url)),
        _ if is_own_path(to) => (to.to_owned(), None),
        _ => return Err(StatusCode::BAD_REQUEST),
    };
    if head.method == Method::POST
        && form_token::is_valid(client, &head.headers, fields.get("token"))
    {
        if !secrecy.is_empty() {
            (deployment.monitor().release_link(&secrecy))
                .map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        }
        return Ok(see_other(&to));
    }
    let (title, words) = words(deployment, &secrecy, site.as_ref());
    let readable = percent_decode_str(&to).decode_utf8_lossy();
    let decoded = match readable == to {
        true => String::new(),
        false => format!(
            r#"<p><small>It reads:</small></p><p class="address">{}</p>"#,
            escaped(&printable(&readable))
        ),
    };
    Ok(form_token::page_with_token(
        client,
        &head.headers,
        |token| {
            let [to, held, token] = [&to, held, token].map(escaped);
            let content = format!(
                r#"{words}
<p class="address">{to}</p>
{decoded}
<p>If you are unsure of it, go back or close this tab. Nothing has been sent.</p>
<form method="post" action="{LEAVING_PAGE}">
<input type="hidden" name="token" value="{token}">
<input type="hidden" name="to" value="{to}">
<input type="hidden" name="held" value="{held}">
<button class="late">Go there</button>
</form>"#
            );
            layout::page(StatusCode::OK, title, &content)
        },
    ))
}

fn address_with(fields: &[(&str, &str)]) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    format!("{LEAVING_PAGE}?{}", query.extend_pairs(fields).finish())
}

fn words(deployment: &Deployment, secrecy: &TagSet, site: Option<&Url>) -> (&'static str, String) {
    if secrecy.is_empty() {
        let words = "<p>The host has stopped a link or a form, since its page may have been opened \
            under another login. Whatever its address holds would become yours.</p>";
        return ("The login has changed", words.to_owned());
    }
    let (title, reader) = match site {
        Some(url) => {
            let name = url.host_str().unwrap_or("Another program");
            ("Leave this site?", format!("<b>{}</b>", escaped(name)))
        }
        None => (
            "Leave this private page?",
            "A less private part of this site".to_owned(),
        ),
    };
    let tags = layout::list(
        secrecy
            .iter()
            .map(|tag| layout::tag_with_meaning(&deployment.policy, tag)),
    );
    let words = format!(
        "<p>The page that you were on held this data:</p>\n{tags}\
         <p>It chose the address below, and could have put that data in it. {reader} will see all of the address.</p>"
    );
    (title, words)
}
