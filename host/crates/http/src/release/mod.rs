//! A form that goes from a higher page to a route with `releases`. The host holds it, shows it to
//! its owner, and sends it once if they agree. The agreement is posted to the route's own address,
//! so that the route's answer is shown there.

mod form;
#[cfg(feature = "internals")]
mod fuzzing;
mod question;

#[cfg(feature = "internals")]
pub use fuzzing::forms;

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use difc_label::{Label, TagSet};
use difc_monitor::{Admitted, ConfinedPage};
use difc_policy::{Bindings, Placeholder, RequestPath, Route};
use difc_runtime::Deployment;
use difc_store::Store;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, REFERER, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use serde_json::json;

use crate::admitted::refused;
use crate::browser::PageLogin;
use crate::identity;
use crate::own_pages::layout::{self, STYLE, escaped};
use crate::own_pages::{self, MAX_ADDRESS_BYTES, RELEASE_PAGE, Ticket, form_token, with_owner};
use crate::request::body::{self, Incoming};
use crate::request::{Client, routing};
use crate::response::{self, Response};
use form::{Form, Written};

/// The whole query of an agreement.
const AGREEMENT: &str = "difc-release";
/// An app's form with no action may be sent to the same address, but no app's form has this type.
const AGREEMENT_TYPE: &str = "text/plain";
const MAX_FORM_BYTES: u64 = 8 << 20;
const MAX_AGREEMENT_BYTES: u64 = 32 << 10;
const STATUS: HeaderName = HeaderName::from_static("difc-status");
const NEXT: HeaderName = HeaderName::from_static("difc-location");

/// A form that its owner has agreed to, and that nobody else can now send.
pub(crate) struct Released(Ticket);

/// What the shell is told of the answer, for the confined page that waits.
pub(crate) struct ForPage {
    may_answer: bool,
}

/// Answers a strict page's form, whose path is the page's ticket and then the route's address.
pub(crate) async fn ask(
    deployment: &Deployment,
    peer: Option<IpAddr>,
    client: &Client,
    head: &Parts,
    body: impl Incoming,
) -> Result<Response, StatusCode> {
    let target = head.uri.path_and_query().map_or("", |own| own.as_str());
    let target = target.strip_prefix(RELEASE_PAGE).unwrap_or_default();
    let (ticket, address) = target.split_at(target.find('/').ok_or(StatusCode::NOT_FOUND)?);
    let form = read(deployment, address, head, body).await?;
    let (ticket, mut login) = (Ticket::open(deployment, ticket).await?, Bindings::default());
    // A confined page knows its own tickets, and could pass one to a higher guest.
    let is_a_pages = ticket.key.is_none() && ticket.frame.is_none();
    if !is_a_pages || client.provenance.is_cross_site || !client.provenance.is_navigation {
        return Err(StatusCode::FORBIDDEN);
    }
    identity::read(deployment, peer, client, head, &mut login).await?;
    if *login
        .get(&Placeholder::User)
        .ok_or(StatusCode::UNAUTHORIZED)?
        != ticket.user
    {
        return Ok(own_pages::other_login());
    }
    let (action, written) = (action(client, head, &ticket, &form), form.write());
    let shown = written.clone().into_form().await?;
    let words = words(deployment, client, &ticket.held, login, shown).await?;
    let held = hold(deployment, ticket, &written).await?;
    Ok(form_token::page_with_token(
        client,
        &head.headers,
        |token| {
            let [action, token] = [&action, token].map(escaped);
            let content = format!(
                r#"{words}
<form method="post" enctype="{AGREEMENT_TYPE}" action="{action}">
<input type="hidden" name="token" value="{token}">
<input type="hidden" name="held" value="{held}">
<button class="late once">Send it</button>
</form>
<p><small>To leave it unsent, go back or close this tab.</small></p>"#
            );
            layout::page(StatusCode::OK, question::TITLE, &content)
        },
    ))
}

/// Holds a confined page's request, and returns its ticket. Whether the user can reach the route is
/// not the page's to know, so that is asked only with the question.
pub(crate) async fn hold_for_shell(
    deployment: &Deployment,
    page: &ConfinedPage<'_>,
    head: &Parts,
    body: impl Incoming,
) -> Result<String, StatusCode> {
    let address = head.uri.path_and_query().map_or("", |own| own.as_str());
    let form = read(deployment, address, head, body).await?;
    let ticket = Ticket {
        held: page.label().secrecy().clone(),
        user: page
            .client()
            .get(&Placeholder::User)
            .ok_or(StatusCode::FORBIDDEN)?
            .clone(),
        key: None,
        frame: Some(page.label().integrity().clone()),
    };
    hold(deployment, ticket, &form.write()).await
}

/// The question for the shell of a page that has `held`, and whose user has `login`.
pub(crate) async fn ask_in_shell(
    deployment: &Deployment,
    client: &Client,
    head: &Parts,
    (held, login): (&TagSet, Bindings),
    ticket: &str,
) -> Result<Response, StatusCode> {
    let ticket = Ticket::open(deployment, ticket).await?;
    if ticket.frame.is_none()
        || ticket.held != *held
        || login.get(&Placeholder::User) != Some(&ticket.user)
    {
        return Err(StatusCode::FORBIDDEN);
    }
    let form = find(deployment, &ticket)
        .await?
        .ok_or(StatusCode::NOT_FOUND)?
        .into_form()
        .await?;
    let action = action(client, head, &ticket, &form);
    let html = format!(
        "<style>{STYLE}main {{ font: 1rem/1.5 system-ui, sans-serif; }}</style><main><h1>{}</h1>{}\
         <button class=\"quiet\">Do not send it</button><button>Send it</button></main>",
        question::TITLE,
        words(deployment, client, held, login, form).await?
    );
    Ok(form_token::page_with_token(
        client,
        &head.headers,
        |token| {
            let question = json!({ "html": html, "action": action, "token": token });
            response::typed(StatusCode::OK, "application/json", question.to_string())
        },
    ))
}

/// The answer is shown at the agreement's address, so a link or a form there may have its query too.
/// That is removed.
pub(crate) fn is_agreement(route: &Route, head: &mut Parts) -> bool {
    if !route.releases || head.uri.query() != Some(AGREEMENT) {
        return false;
    }
    let path = head.uri.path().to_owned();
    let kind = head.headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    routing::set_target(&mut head.uri, &path).is_some()
        && head.method == Method::POST
        && kind.is_some_and(|kind| kind.starts_with(AGREEMENT_TYPE.as_bytes()))
}

/// Turns the head of an agreement into that of the form, and returns the form's body. None if the
/// form no longer waits.
pub(crate) async fn take(
    deployment: &Deployment,
    client: &Client,
    login: &Bindings,
    head: &mut Parts,
    body: impl Incoming,
) -> Result<Option<(Bytes, Released)>, StatusCode> {
    let body = body::read_own(&deployment.policy, body, MAX_AGREEMENT_BYTES).await?;
    let body = String::from_utf8_lossy(&body);
    let field = |start: &str| {
        body.lines()
            .find_map(|line| line.strip_prefix(start))
            .unwrap_or_default()
    };
    let ticket = Ticket::open(deployment, field("held=")).await?;
    if *login
        .get(&Placeholder::User)
        .ok_or(StatusCode::UNAUTHORIZED)?
        != ticket.user
        || client.provenance.is_cross_site
        || !form_token::is_valid(client, &head.headers, field("token="))
    {
        return Err(StatusCode::FORBIDDEN);
    }
    let Some((form, key)) = find(deployment, &ticket).await?.zip(ticket.key.clone()) else {
        return Ok(None);
    };
    // The question was drawn from this same reading, so nothing that it missed goes along.
    let form = form.into_form().await?.write();
    if form.address.split('?').next() != Some(head.uri.path()) {
        return Err(StatusCode::FORBIDDEN);
    }
    let ended = store(deployment)?
        .end_hold(Label::secret(ticket.held.clone()), key)
        .await;
    if !ended.or(Err(StatusCode::SERVICE_UNAVAILABLE))? {
        return Ok(None);
    }
    head.method = form.method.parse().or(Err(StatusCode::BAD_REQUEST))?;
    routing::set_target(&mut head.uri, &form.address).ok_or(StatusCode::BAD_REQUEST)?;
    for name in [REFERER, CONTENT_TYPE, TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    head.headers.insert(CONTENT_LENGTH, form.body.len().into());
    let kind = HeaderValue::try_from(form.content_type)
        .ok()
        .filter(|kind| !kind.is_empty());
    head.headers.extend(kind.map(|kind| (CONTENT_TYPE, kind)));
    Ok(Some((form.body, Released(ticket))))
}

impl Released {
    /// Puts the release on record. The request may run once this has returned.
    pub(crate) async fn admit(
        self,
        deployment: &Deployment,
        route: &Route,
        request: &mut Admitted,
    ) -> Result<Option<ForPage>, StatusCode> {
        let (Ticket { held, frame, .. }, monitor) = (self.0, deployment.monitor());
        monitor
            .release_form(&held, route, request)
            .map_err(refused)?;
        let may_answer = frame.map(|integrity| {
            monitor.bind_to_page(&Label::new(held.clone(), integrity), route, request)
        });
        let what = format!("sent a form from it to {}", route.path);
        let noted = with_owner(deployment, request.bindings().clone(), move |owner| {
            owner.note_release(&held, what)
        });
        noted.await.or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
        Ok(may_answer.map(|may_answer| ForPage { may_answer }))
    }
}

impl ForPage {
    /// The shell must not follow a redirect, since it has the user's whole login.
    pub(crate) fn wrap(self, mut response: Response) -> Response {
        if !self.may_answer {
            let mut body =
                std::mem::replace(&mut response, response::own(StatusCode::ACCEPTED)).into_body();
            // Dropping it would stop the guest.
            tokio::spawn(async move { while let Some(Ok(_)) = body.frame().await {} });
        }
        let status = std::mem::replace(response.status_mut(), StatusCode::OK);
        let headers = response.headers_mut();
        headers.remove(NEXT);
        let next = headers.remove(LOCATION).filter(|_| status.is_redirection());
        headers.extend(next.map(|next| (NEXT, next)));
        headers.insert(STATUS, status.as_u16().into());
        response
    }
}

async fn read(
    deployment: &Deployment,
    address: &str,
    head: &Parts,
    body: impl Incoming,
) -> Result<Form, StatusCode> {
    let most = MAX_FORM_BYTES.min(deployment.policy.settings.max_body);
    let body = body::read_own(&deployment.policy, body, most).await?;
    if !own_pages::is_own_path(address) || address.len() > MAX_ADDRESS_BYTES {
        return Err(StatusCode::BAD_REQUEST);
    }
    let kind = head
        .headers
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok());
    Form::read(head.method.clone(), address, kind.unwrap_or_default(), body).await
}

async fn words(
    deployment: &Deployment,
    client: &Client,
    held: &TagSet,
    login: Bindings,
    form: Form,
) -> Result<String, StatusCode> {
    let (path, mut values) = (
        RequestPath::parse(&form.path).ok_or(StatusCode::BAD_REQUEST)?,
        login.clone(),
    );
    let route = routing::find(
        &deployment.policy,
        client.authority.host(),
        &path,
        &mut values,
    )?;
    // The agreement may come on another connection, so no value would be right.
    values.bind(Placeholder::Connection, "new".into());
    let secrecy = deployment
        .monitor()
        .admit_question(held, route, values)
        .map_err(refused)?;
    let held = held.clone();
    let words = with_owner(deployment, login, move |owner| {
        Ok(question::words(owner, &held, &secrecy, &form))
    });
    words.await.or(Err(StatusCode::SERVICE_UNAVAILABLE))
}

fn action(client: &Client, head: &Parts, ticket: &Ticket, form: &Form) -> String {
    PageLogin::of_shell(client, &head.headers, Some(&ticket.user))
        .marked(format!("{}?{AGREEMENT}", form.path))
}

/// Returns the ticket with the form's key, sealed.
async fn hold(
    deployment: &Deployment,
    ticket: Ticket,
    form: &Written,
) -> Result<String, StatusCode> {
    let stored = form.to_stored().ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
    let key = store(deployment)?
        .hold(Label::secret(ticket.held.clone()), &ticket.user, stored)
        .await;
    let key = Some(key.or(Err(StatusCode::SERVICE_UNAVAILABLE))?);
    Ticket { key, ..ticket }.seal(deployment).await
}

async fn find(deployment: &Deployment, ticket: &Ticket) -> Result<Option<Written>, StatusCode> {
    let key = ticket.key.clone().ok_or(StatusCode::FORBIDDEN)?;
    let stored = store(deployment)?
        .held(Label::secret(ticket.held.clone()), key)
        .await;
    Ok(stored
        .or(Err(StatusCode::SERVICE_UNAVAILABLE))?
        .and_then(Written::from_stored))
}

fn store(deployment: &Deployment) -> Result<&Arc<Store>, StatusCode> {
    deployment.store().ok_or(StatusCode::SERVICE_UNAVAILABLE)
}
