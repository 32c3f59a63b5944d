//! The page that holds a confined app's frame, and what its script asks of the host. All of this is
//! on the route's own origin.

use std::net::IpAddr;
use std::time::Duration;

use difc_monitor::{Admitted, Passage};
use difc_policy::{Bindings, Placeholder, Route, is_followable};
use difc_runtime::Deployment;
use htmlize::escape_attribute;
use http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::pass::Pass;
use crate::browser::{self, Base, CONNECTION_ALLOWLIST, FRAME_SANDBOX, PageLogin, Scriptless};
use crate::identity::{self, cookies::HostCookie};
use crate::own_pages::{self, MAX_ADDRESS_BYTES, sealer};
use crate::release;
use crate::request::Client;
use crate::request::body::{self, Incoming};
use crate::response::{self, Response};

pub(crate) const PREFIX: &str = "/_difc/shell/";
const PAGE: &str = include_str!("shell.html");
const SCRIPT: &str = include_str!("js/shell.js");
const PROBE: &str = include_str!("js/probe.js");
/// Lets the probe reach one of its two addresses.
const PROBE_ALLOWLIST: &str = "(\"*://*:*/_difc/shell/allowed\")";
const MAX_BODY_BYTES: u64 = 64 << 10;
/// After this the browser is tried again.
const SCRIPTLESS_FOR: Duration = Duration::from_mins(10);

/// What the shell's script sends.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Question {
    pass: String,
    #[serde(default)]
    address: String,
    /// The path of the page that chose it.
    #[serde(default)]
    from: String,
    #[serde(default)]
    is_clicked: bool,
    /// The ticket of a request that waits for the user.
    #[serde(default)]
    held: String,
}

/// The shell for an admitted request. No guest runs until its frame asks.
pub(crate) async fn page(
    deployment: &Deployment,
    client: &Client,
    (route, admitted): (&Route, &Admitted),
    login: &PageLogin,
    head: &Parts,
) -> Result<Response, StatusCode> {
    let origins = client.origin().zip(client.frame_origin(&deployment.policy));
    let (main, frames) = origins.ok_or(StatusCode::BAD_REQUEST)?;
    let cookies = [HostCookie::GuestCookies, HostCookie::PageStorage];
    let held = cookies.map(|cookie| cookie.read(client, &head.headers));
    let ids = held.map(|held| held.map_or_else(browser::new_browser_id, str::to_owned));
    let page = deployment.monitor().page_of(route, admitted);
    let pass = Pass::new(
        main,
        route.title(),
        page.label().clone(),
        page.client(),
        ids.clone(),
    );
    let sealed =
        (pass.for_shell(sealer(deployment).await?)).ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;

    let address = head.uri.path_and_query().map_or("", |own| own.as_str());
    // Two slashes would name another site.
    let address = format!("/{}", address.trim_start_matches(['/', '\\']));
    let marked = login.marked(address.clone());
    let mark_of = |user| hex::encode(Sha256::digest(format!("{} {user}", pass.jar)));
    let facts = json!({
        "pass": sealed,
        "frames": frames,
        "address": address,
        "hasLogin": pass.user.is_some(),
        "reader": pass.user.as_ref().filter(|_| route.needs_login).map(mark_of),
        "otherLogin": own_pages::address_for_other_login(&address),
        "scriptless": scriptless_address(&marked, ""),
    });
    let nonce = hex::encode(rand::random::<[u8; 16]>());
    let start = format!(
        "<!doctype html>\n<html lang=\"en\" data-facts=\"{}\">\n\
         <noscript><meta http-equiv=\"refresh\" content=\"0; url={}\"></noscript>\n",
        escape_attribute(facts.to_string()),
        escape_attribute(scriptless_address(&marked, Scriptless::TurnedOff.name())),
    );
    let text = format!(
        "{start}{PAGE}<iframe id=\"app\" title=\"The app\" credentialless sandbox=\"{FRAME_SANDBOX}\" hidden></iframe>\n\
         <script type=\"module\" nonce=\"{nonce}\">\n{SCRIPT}</script>\n</html>\n"
    );
    let mut response = response::typed(StatusCode::OK, "text/html; charset=utf-8", text);
    // `frame-src` is what keeps the frame from navigating away.
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; worker-src 'self'; connect-src 'self'; \
         style-src 'unsafe-inline'; img-src data:; frame-src {frames}; form-action {frames}; \
         base-uri 'none'; frame-ancestors 'none'"
    );
    let headers = response.headers_mut();
    let policy = HeaderValue::try_from(policy).or(Err(StatusCode::BAD_REQUEST))?;
    headers.insert(CONTENT_SECURITY_POLICY, policy);
    // With no referrer at all, the ticket's `Origin` would be null.
    headers.insert(REFERRER_POLICY, HeaderValue::from_static("strict-origin"));
    for ((cookie, id), held) in cookies.into_iter().zip(ids).zip(held) {
        if held.is_none() {
            browser::set_browser_id(cookie, client, &id, headers);
        }
    }
    Ok(response)
}

/// Answers a path under [`PREFIX`].
pub(crate) async fn answer(
    deployment: &Deployment,
    peer: Option<IpAddr>,
    client: &Client,
    head: &Parts,
    body: impl Incoming,
) -> Result<Response, StatusCode> {
    if !client.is_from_own_page {
        return Err(StatusCode::FORBIDDEN);
    }
    let name = head.uri.path().strip_prefix(PREFIX).unwrap_or_default();
    match name {
        "probe.js" => return Ok(probe()),
        "allowed" | "forbidden" => {
            return Ok(response::typed(StatusCode::NO_CONTENT, "text/plain", ""));
        }
        "scriptless" => return turn_scripts_off(client, head),
        "ticket" | "passage" | "held" if head.method == Method::POST && client.wants_bytes => {}
        _ => return Err(StatusCode::NOT_FOUND),
    }
    let body = body::read_own(&deployment.policy, body, MAX_BODY_BYTES).await?;
    let question: Question = serde_json::from_slice(&body).or(Err(StatusCode::BAD_REQUEST))?;
    let pass = Pass::of_shell(sealer(deployment).await?, &question.pass);
    let pass = (pass.filter(|pass| Some(&pass.main) == client.origin().as_ref()))
        .ok_or(StatusCode::FORBIDDEN)?;

    // A page that was opened with no login stays without one.
    let mut bindings = Bindings::default();
    if pass.user.is_some() {
        identity::read(deployment, peer, client, head, &mut bindings).await?;
    }
    if bindings.get(&Placeholder::User) != pass.user.as_ref() {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let answer = match name {
        "held" => {
            let page = (pass.label.secrecy(), bindings);
            return release::ask_in_shell(deployment, client, head, page, &question.held).await;
        }
        "ticket" => json!(
            (pass
                .into_ticket(deployment, client, &head.headers, bindings)
                .await)
                .ok_or(StatusCode::SERVICE_UNAVAILABLE)?
        ),
        _ => passage(deployment, client, head, pass, bindings, &question)?,
    };
    Ok(response::typed(
        StatusCode::OK,
        "application/json",
        answer.to_string(),
    ))
}

/// What the tab does with an address that the page has chosen.
fn passage(
    deployment: &Deployment,
    client: &Client,
    head: &Parts,
    pass: Pass,
    bindings: Bindings,
    question: &Question,
) -> Result<serde_json::Value, StatusCode> {
    let url = Url::parse(&question.address).ok();
    let url = url.filter(|url| is_followable(url) && url.as_str().len() <= MAX_ADDRESS_BYTES);
    let (url, base) = url
        .zip(Base::of(client, &head.uri))
        .ok_or(StatusCode::BAD_REQUEST)?;
    let page = (deployment.monitor()).admit_frame(pass.label, bindings, client.provenance);
    let page = page.or(Err(StatusCode::FORBIDDEN))?;
    let policy = &deployment.policy;
    let from = super::route_of(policy, &page, client.authority.host(), &question.from);
    let to = base.locate_link(policy, page.client().clone(), &url);
    let passage = page.passage(from, &to, question.is_clicked);
    let address = match (passage, to.route()) {
        (Passage::Asks, _) => own_pages::address_for_link(&to.address, page.label().secrecy()),
        (_, Some(_)) => {
            PageLogin::of_shell(client, &head.headers, pass.user.as_deref()).marked(to.address)
        }
        (_, None) => to.address,
    };
    Ok(json!({ "stays": passage == Passage::Stays, "address": address }))
}

/// A worker that tells whether the browser obeys `Connection-Allowlist`.
fn probe() -> Response {
    let mut response = response::typed(StatusCode::OK, "text/javascript", PROBE);
    let (headers, fixed) = (response.headers_mut(), HeaderValue::from_static);
    headers.insert(
        CONTENT_SECURITY_POLICY,
        fixed("default-src 'none'; connect-src 'self'"),
    );
    headers.insert(CONNECTION_ALLOWLIST, fixed(PROBE_ALLOWLIST));
    response
}

fn scriptless_address(to: &str, why: &str) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    format!(
        "{PREFIX}scriptless?{}",
        query.extend_pairs([("to", to), ("why", why)]).finish()
    )
}

/// Sets a cookie, and sees that it was kept. Without it the shell would send the browser here for ever.
fn turn_scripts_off(client: &Client, head: &Parts) -> Result<Response, StatusCode> {
    let field = |name| own_pages::query_field(&head.uri, name);
    let to =
        (field("to").filter(|to| own_pages::is_own_path(to))).ok_or(StatusCode::BAD_REQUEST)?;
    let Some(why) = field("why").and_then(|why| Scriptless::named(&why)) else {
        let why =
            "This page cannot run its scripts here, and needs cookies to be shown without them.\n";
        return Ok(
            match HostCookie::Scriptless
                .read(client, &head.headers)
                .and_then(Scriptless::named)
            {
                Some(_) => own_pages::see_other(&to),
                None => response::typed(StatusCode::FORBIDDEN, "text/plain; charset=utf-8", why),
            },
        );
    };
    let mut response = own_pages::see_other(&scriptless_address(&to, ""));
    HostCookie::Scriptless.set(
        client,
        why.name(),
        Some(SCRIPTLESS_FOR),
        response.headers_mut(),
    );
    Ok(response)
}
