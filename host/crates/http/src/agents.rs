//! `/_difc/mcp`: an agent's tools. It takes only an agent's token, and that token opens nothing else.

use std::sync::Arc;

use difc_mcp::{Gateway, MAX_MESSAGE_BYTES, holder_of};
use difc_policy::{AuthKind, Bindings, Placeholder};
use difc_runtime::Deployment;
use http::header::WWW_AUTHENTICATE;
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};

use crate::identity::{self, Login};
use crate::own_pages::AGENTS_PAGE;
use crate::request::Client;
use crate::request::body::{self, Incoming};
use crate::response::{self, Body, Response};
use crate::telemetry::RequestSummary;

pub(crate) const PATH: &str = "/_difc/mcp";

pub(crate) async fn answer(
    deployment: &Arc<Deployment>,
    client: &Client,
    head: Parts,
    body: impl Incoming,
    summary: &mut RequestSummary<'_>,
) -> Result<Response, StatusCode> {
    let policy = &deployment.policy;
    policy.mcp.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    let Some((login, agent)) = identify(deployment, &head).await? else {
        let why = format!(
            "401 Unauthorized: this takes an agent's token, and no user's own. \
             Make one at {AGENTS_PAGE}, or with `difc-host agent token`.\n"
        );
        let mut response =
            response::typed(StatusCode::UNAUTHORIZED, "text/plain; charset=utf-8", why);
        (response.headers_mut()).insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        return Ok(response);
    };
    summary.user = login.get(&Placeholder::User).cloned();
    let body = body::read_own(policy, body, MAX_MESSAGE_BYTES as u64).await?;
    let origin = client.origin().filter(|_| summary.user.is_some());
    let page = origin.map(|origin| format!("{origin}{AGENTS_PAGE}/{agent}"));
    let gateway = Gateway::new(deployment.clone(), login, &agent);
    let client_id = client.id(summary.user.as_deref());
    let mut response = gateway
        .answer_http(Request::from_parts(head, body), page, client_id)
        .await;
    response::keep_out_of_caches(response.headers_mut());
    response::keep_from_other_sites(response.headers_mut());
    Ok(response.map(Body::new))
}

/// The login of the token's user, and the agent's name. An account counts as it is now.
async fn identify(
    deployment: &Deployment,
    head: &Parts,
) -> Result<Option<(Bindings, String)>, StatusCode> {
    let (Some(store), Some(token)) = (deployment.store(), identity::bearer_token(&head.headers))
    else {
        return Ok(None);
    };
    let holder = holder_of(store, token)
        .await
        .or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
    let Some(holder) = holder else {
        return Ok(None);
    };
    let kind = deployment.policy.auth.as_ref().map(|auth| &auth.kind);
    let (Some(AuthKind::Accounts { .. }), Some(accounts)) = (kind, deployment.accounts()) else {
        // A token from before the policy had a login, or after, is not for this policy's users.
        let fits = kind.is_some() == holder.login.get(&Placeholder::User).is_some();
        return Ok(fits.then_some((holder.login, holder.agent)));
    };
    let name = holder.login.get(&Placeholder::User).map_or("", |name| name);
    let account = accounts.identity_of(name).await;
    let account = account.map_err(|error| identity::unavailable(deployment, &error))?;
    Ok(account.map(|identity| {
        let mut login = Bindings::default();
        Login::of(identity).bind(&mut login);
        (login, holder.agent)
    }))
}
