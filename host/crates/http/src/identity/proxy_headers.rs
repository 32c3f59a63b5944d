//! The request headers in which a login proxy passes on its tokens, and who the client is.

use http::{HeaderName, HeaderValue};

/// Prefixes of the headers that proxies use for nothing else.
const PROXY_PREFIXES: [&str; 31] = [
    "cf-access-",
    "mellon-",
    "ngrok-auth-",
    "oidc-",
    "proxy-authorization",
    "remote-",
    "sf-context-",
    "shib-",
    "tailscale-",
    "teleport-",
    "x-amzn-ava-",
    "x-amzn-oidc-",
    "x-apigateway-api-userinfo",
    "x-auth-request-",
    "x-authenticated-",
    "x-authentik-",
    "x-consumer-",
    "x-credential-",
    "x-endpoint-api-userinfo",
    "x-forwarded-",
    "x-goog-authenticated-",
    "x-goog-iap-",
    "x-ms-client-principal",
    "x-ms-token-",
    "x-pomerium-",
    "x-remote-",
    "x-serverless-authorization",
    "x-userinfo",
    "x-vouch-",
    "x-webauth-",
    "x-zumo-auth",
];
/// What follows `x-forwarded-` in the headers that only describe the request.
const FORWARDED_REQUEST_FACTS: [&str; 10] = [
    "for", "host", "method", "port", "prefix", "proto", "scheme", "server", "ssl", "uri",
];
/// Most proxies let their operator choose a name, which then has one of these in it.
const CREDENTIAL_WORDS: [&str; 11] = [
    "apikey",
    "api-key",
    "assertion",
    "bearer",
    "cookie",
    "credential",
    "jwt",
    "proxy-secret",
    "saml",
    "session",
    "token",
];
/// A header with one of these words is the app's own, even if it has a credential's word too.
const APP_WORDS: [&str; 4] = ["csrf", "xsrf", "verificationtoken", "mcp-session-id"];

/// CGI-style frameworks read `x_user` and `x-user` as one header.
pub(crate) fn with_hyphens(name: &HeaderName) -> std::borrow::Cow<'_, str> {
    match name.as_str().contains('_') {
        true => name.as_str().replace('_', "-").into(),
        false => name.as_str().into(),
    }
}

/// `name` must come from `with_hyphens`.
pub(crate) fn is_of_known_proxy(name: &str) -> bool {
    let forwarded = name.strip_prefix("x-forwarded-");
    PROXY_PREFIXES.iter().any(|start| name.starts_with(start))
        && !forwarded.is_some_and(|rest| FORWARDED_REQUEST_FACTS.contains(&rest))
}

/// `name` must come from `with_hyphens`.
pub(crate) fn looks_like_credential(name: &str, value: &HeaderValue) -> bool {
    if matches!(
        name,
        "host" | "cookie" | "referer" | "accept" | "content-length"
    ) {
        return false;
    }
    let is_auth = |word: &str| {
        word.ends_with("auth") || word.starts_with("authori") || word.starts_with("authenti")
    };
    let has_word =
        CREDENTIAL_WORDS.iter().any(|word| name.contains(word)) || name.split('-').any(is_auth);
    (has_word && !APP_WORDS.iter().any(|own| name.contains(own))) || holds_token(value.as_bytes())
}

/// A JWT starts with `{"` in base64, and has at least three parts.
fn holds_token(value: &[u8]) -> bool {
    let is_jwt =
        |word: &[u8]| word.starts_with(b"eyJ") && memchr::memchr_iter(b'.', word).nth(1).is_some();
    let scheme = value.get(..7).unwrap_or_default();
    scheme.eq_ignore_ascii_case(b"bearer ")
        || value.split(|byte| b" ,;=:\"".contains(byte)).any(is_jwt)
}
