//! Who a client is, and keeping its credentials from the guest.

pub(crate) mod cookies;
mod embedded;
mod proxy_headers;

use std::net::IpAddr;
use std::sync::Arc;

use difc_login::{Identity, LoginError};
use difc_monitor::Admitted;
use difc_policy::{Auth, AuthKind, Bindings, Placeholder, ProxyLogin, Route};
use difc_runtime::Deployment;
use http::header::{AUTHORIZATION, REFERER};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

pub use embedded::Login;

use crate::request::Client;
use embedded::is_name;

const DIFC_USER: HeaderName = HeaderName::from_static("difc-user");
const DIFC_ACCESS: HeaderName = HeaderName::from_static("difc-access");

#[derive(Clone, Copy)]
enum Credential<'a> {
    Cookie(&'a str),
    Token(&'a str),
}

/// Adds the login to `bindings`, if the request has a valid one. It changes and prolongs no login, so
/// asking again tells whether one has ended.
pub(crate) async fn read(
    deployment: &Deployment,
    peer: Option<IpAddr>,
    client: &Client,
    head: &Parts,
    bindings: &mut Bindings,
) -> Result<(), StatusCode> {
    let (monitor, headers) = (deployment.monitor(), &head.headers);
    let Some(auth) = &deployment.policy.auth else {
        return Ok(());
    };
    match &auth.kind {
        AuthKind::Embedded => head
            .extensions
            .get::<Login>()
            .into_iter()
            .for_each(|login| login.bind(bindings)),
        AuthKind::Header(login) => {
            let user = only_value(headers, &login.user).filter(is_name);
            if let Some(user) =
                user.filter(|_| peer.is_some_and(|peer| monitor.believes(auth, login, peer)))
            {
                bind_headers(login, user, headers, bindings);
            }
        }
        // Boxed, or every request's future would carry room for it.
        kind => Box::pin(check(deployment, kind, client, headers))
            .await?
            .into_iter()
            .for_each(|identity| Login::of(identity).bind(bindings)),
    }
    attach_rights(deployment, bindings).await
}

pub(crate) async fn attach_rights(
    deployment: &Deployment,
    client: &mut Bindings,
) -> Result<(), StatusCode> {
    let attached = deployment.attach_rights(client).await;
    attached.map_err(|error| unavailable(deployment, &error.into()))
}

/// Whom a page of the host's is for. None also if the login cannot be checked now.
pub(crate) async fn user(
    deployment: &Deployment,
    peer: Option<IpAddr>,
    client: &Client,
    head: &Parts,
) -> Option<Arc<str>> {
    let mut bindings = Bindings::default();
    read(deployment, peer, client, head, &mut bindings)
        .await
        .ok()?;
    bindings.get(&Placeholder::User).cloned()
}

pub(crate) fn unavailable(deployment: &Deployment, error: &LoginError) -> StatusCode {
    if let LoginError::Unavailable(why) = error {
        deployment.audit.report_bad_login(why);
    }
    StatusCode::SERVICE_UNAVAILABLE
}

async fn check(
    deployment: &Deployment,
    kind: &AuthKind,
    client: &Client,
    headers: &HeaderMap,
) -> Result<Option<Identity>, StatusCode> {
    let token = token(kind, headers).map(Credential::Token);
    let cookie = match kind {
        AuthKind::Jwt(jwt) => match &jwt.cookie {
            Some(name) => cookies::value(headers, name),
            None => return identify(deployment, token).await,
        },
        _ => cookies::HostCookie::Login.read(client, headers),
    };
    let of_cookie = identify(deployment, cookie.map(Credential::Cookie)).await?;
    if token.is_none() {
        return Ok(of_cookie);
    }
    let of_token = identify(deployment, token).await?;
    let [by_token, by_cookie] = [&of_token, &of_cookie].map(|login| Some(&*login.as_ref()?.user));
    (deployment.monitor())
        .admit_token_beside_cookie(by_token, by_cookie, client.is_from_own_page)
        .map_err(|_| StatusCode::FORBIDDEN)?;
    Ok(of_token)
}

/// Where the policy names a header, `Authorization` does not count: a script could set that beside
/// the proxy's header.
fn token<'a>(kind: &AuthKind, headers: &'a HeaderMap) -> Option<&'a str> {
    match token_header(kind) {
        Some(name) => only_value(headers, name).map(|value| after_bearer(value).unwrap_or(value)),
        None => bearer_token(headers),
    }
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    only_value(headers, &AUTHORIZATION).and_then(after_bearer)
}

fn after_bearer(value: &str) -> Option<&str> {
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn token_header(kind: &AuthKind) -> Option<&HeaderName> {
    match kind {
        AuthKind::Jwt(jwt) => jwt.header.as_ref(),
        _ => None,
    }
}

async fn identify(
    deployment: &Deployment,
    credential: Option<Credential<'_>>,
) -> Result<Option<Identity>, StatusCode> {
    let Some(credential @ (Credential::Cookie(secret) | Credential::Token(secret))) = credential
    else {
        return Ok(None);
    };
    let checkers = &deployment.credentials;
    let identity = match (&checkers.issuer, &checkers.provider, credential) {
        (Some(issuer), ..) => issuer.identify(secret).await.map(Some),
        (_, Some(provider), Credential::Token(_)) => {
            provider.identify_token(secret).await.map(Some)
        }
        (_, Some(provider), Credential::Cookie(_)) => match deployment.store() {
            Some(store) => provider.identify(store, secret).await,
            None => Ok(None),
        },
        (None, None, _) => match deployment.accounts() {
            Some(accounts) => accounts.identify(secret).await,
            None => Ok(None),
        },
    };
    identity.or_else(|error| match error {
        LoginError::Refused(why) => {
            deployment.audit.report_bad_login(&why);
            Ok(None)
        }
        error => Err(unavailable(deployment, &error)),
    })
}

fn bind_headers(auth: &ProxyLogin, user: &str, headers: &HeaderMap, bindings: &mut Bindings) {
    bindings.bind(Placeholder::User, user.into());
    let groups = auth
        .groups
        .as_ref()
        .and_then(|name| only_value(headers, name));
    for group in groups
        .unwrap_or_default()
        .split(',')
        .map(str::trim_ascii)
        .filter(is_name)
    {
        bindings.bind(Placeholder::Groups, group.into());
    }
    for (claim, header) in &auth.claims {
        if let Some(value) = only_value(headers, header).filter(is_name) {
            bindings.bind(Placeholder::Claim(claim.clone()), value.into());
        }
    }
}

/// Removes what would let the guest act as the client, or take a client's word for the host's.
pub(crate) fn hide_credentials(
    deployment: &Deployment,
    route: &Route,
    request: &Admitted,
    headers: &mut HeaderMap,
) {
    let policy = &*deployment.policy;
    let is_hidden = |(name, value): &(&HeaderName, &HeaderValue)| {
        let plain = proxy_headers::with_hyphens(name);
        // The address of the host's question names the tags of the page that the user left.
        let is_host_header = plain.starts_with("difc-")
            || (*name == REFERER && memchr::memmem::find(value.as_bytes(), b"/_difc/").is_some());
        let auth = policy.auth.as_ref();
        let Some(auth) = auth.filter(|auth| !is_host_header && !auth.pass_headers.contains(name))
        else {
            return is_host_header;
        };
        if is_login_header(auth, &plain) {
            return true;
        }
        let is_suspect = auth.is_external() && proxy_headers::looks_like_credential(&plain, value);
        if is_suspect {
            deployment
                .audit
                .report_hidden_header(route, request.label(), name.as_str());
        }
        is_suspect
    };
    let hidden = headers.iter().filter(is_hidden);
    for name in hidden.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        headers.remove(name);
    }
    cookies::hide_logins(policy, headers);
    let user = request.user().filter(|_| route.needs_login);
    if let Some(user) = user.and_then(|user| HeaderValue::from_bytes(user.as_bytes()).ok()) {
        headers.insert(DIFC_USER, user);
    }
    if request.only_reads(route) {
        headers.insert(DIFC_ACCESS, HeaderValue::from_static("read"));
    }
}

/// `name` must come from `with_hyphens`.
fn is_login_header(auth: &Auth, name: &str) -> bool {
    let is_it = |own| proxy_headers::with_hyphens(own) == name;
    name == AUTHORIZATION
        || proxy_headers::is_of_known_proxy(name)
        || token_header(&auth.kind).is_some_and(is_it)
        || matches!(&auth.kind, AuthKind::Header(login) if login.headers().any(is_it))
}

/// A repeated header may be half the proxy's and half the client's, so it counts as absent.
fn only_value<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    let first = values.next().filter(|_| values.next().is_none())?;
    std::str::from_utf8(first.as_bytes()).ok()
}
