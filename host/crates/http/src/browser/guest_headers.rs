//! Which of a reply's own headers are sent.

use difc_audit::Loss;
use difc_policy::Browser;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::guest_page::GuestPage;
use crate::request::Recipient;
use crate::response;

/// Headers that only describe the reply.
const HARMLESS: [&str; 31] = [
    "content-type",
    "content-length",
    "cache-control",
    "accept-patch",
    "accept-post",
    "accept-ranges",
    "age",
    "allow",
    "content-digest",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-location",
    "content-range",
    "date",
    "deprecation",
    "etag",
    "expires",
    "last-modified",
    "location",
    "pragma",
    "preference-applied",
    "ratelimit",
    "ratelimit-policy",
    "repr-digest",
    "retry-after",
    "server",
    "server-timing",
    "sunset",
    "vary",
    "x-content-type-options",
];
/// Prefixes of the headers that make a browser send, store or permit something.
const BROWSER_COMMANDS: [&str; 39] = [
    "accept-ch",
    "access-control-",
    "activate-storage-access",
    "ad-auction-",
    "alt-svc",
    "attribution-reporting-",
    "clear-site-data",
    "connection-allowlist",
    "content-security-policy",
    "critical-ch",
    "cross-origin-",
    "document-",
    "expect-ct",
    "feature-policy",
    "integrity-policy",
    "nel",
    "no-vary-search",
    "origin-",
    "permissions-policy",
    "proxy-",
    "public-key-pins",
    "referrer-policy",
    "refresh",
    "report-to",
    "reporting-endpoints",
    "sec-",
    "secure-session-",
    "service-worker-",
    "set-",
    "sourcemap",
    "speculation-rules",
    "strict-transport-security",
    "timing-allow-origin",
    "use-as-dictionary",
    "x-chrome-",
    "x-content-security-policy",
    "x-dns-prefetch-control",
    "x-sourcemap",
    "x-webkit-csp",
];
/// Prefixes of the headers that command a page's scripts, which a strict guest may not steer.
const SCRIPT_COMMANDS: [&str; 4] = ["hx-", "turbo-", "x-inertia", "x-up-"];
/// Link relations for which a browser loads nothing.
const HARMLESS_RELATIONS: [&str; 20] = [
    "alternate",
    "author",
    "canonical",
    "collection",
    "deprecation",
    "describedby",
    "edit",
    "first",
    "help",
    "item",
    "last",
    "license",
    "next",
    "prev",
    "previous",
    "profile",
    "related",
    "self",
    "sunset",
    "up",
];

/// Removes the headers that could make the browser act, and reports each.
pub(super) fn filter(headers: &mut HeaderMap, page: &GuestPage<'_>, recipient: Recipient) {
    let has_risen = || page.has_risen();
    let loss = |name: &HeaderName| {
        let values = || headers.get_all(name).iter();
        let is_kept = match name.as_str() {
            "etag" | "last-modified" => return has_risen().then_some(Loss::Validator),
            // With any other scheme the browser asks again by itself.
            "www-authenticate" => {
                let is_safe =
                    recipient != Recipient::Browser || values().all(is_bearer) || !has_risen();
                // A browser would remember such a password for every label's frames.
                let is_kept = page.mode != Browser::Confined || values().all(is_bearer);
                return (!is_safe)
                    .then_some(Loss::Validator)
                    .or((!is_kept).then_some(Loss::Header));
            }
            name if HARMLESS.contains(&name) => true,
            "link" => values().all(only_describes),
            "set-cookie" => page.mode == Browser::Scripts,
            "x-xss-protection" => values().all(|value| !value.as_bytes().contains(&b'/')),
            name if starts_with_any(name, &SCRIPT_COMMANDS) => page.mode != Browser::Strict,
            name if starts_with_any(name, &BROWSER_COMMANDS)
                || response::is_proxy_command(name) =>
            {
                false
            }
            // A browser may come to act on a new name, but standards give none this start.
            name => recipient != Recipient::Browser || name.starts_with("x-"),
        };
        (!is_kept).then_some(Loss::Header)
    };
    let dropped: Vec<_> = (headers.keys())
        .filter_map(|name| Some((loss(name)?, name.clone())))
        .collect();
    for (loss, name) in dropped {
        headers.remove(&name);
        page.report(loss, name.as_str());
    }
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

fn is_bearer(challenge: &HeaderValue) -> bool {
    let text = challenge.as_bytes().to_ascii_lowercase();
    let mut later = text.split(|byte| *byte == b',').skip(1);
    let is_parameter = |part: &[u8]| {
        let mut words = part.trim_ascii().split(u8::is_ascii_whitespace);
        words.next().is_some_and(|word| word.contains(&b'='))
    };
    text.starts_with(b"bearer") && later.all(is_parameter)
}

/// Whether a `Link` header has only harmless relations. It refuses any that browsers might cut
/// into other links or parameters than it does.
fn only_describes(links: &HeaderValue) -> bool {
    let is_harmless = |parameter: &str| {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let (name, value) = (name.trim(), value.trim());
        let unquoted = value
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'));
        let value = unquoted.unwrap_or(value);
        let mut relations = value.split_ascii_whitespace();
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-*".contains(c))
            && !value.contains(['"', '<', '>', '\\'])
            && (!name.contains("rel")
                || relations
                    .all(|own| HARMLESS_RELATIONS.contains(&own) || own.starts_with("https://")))
    };
    let text = links.to_str().unwrap_or("?").to_ascii_lowercase();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let Some((address, after)) = rest.strip_prefix('<').and_then(|link| link.split_once('>'))
        else {
            return false;
        };
        let (parameters, others) = after.split_once(',').unwrap_or((after, ""));
        let mut parameters = parameters.split(';');
        let is_plain = !address.contains(['"', '<'])
            && parameters.next().is_some_and(|gap| gap.trim().is_empty());
        if !is_plain || !parameters.all(is_harmless) {
            return false;
        }
        rest = others.trim_start();
    }
    true
}
