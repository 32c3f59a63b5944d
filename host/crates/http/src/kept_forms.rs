//! A form that was sent after its login had ended, kept until its user has logged in again.
//!
//! No guest, log or other browser sees it: the store has it sealed, under a secret that is half in an
//! address and half in a cookie. Before it is shown, its request is judged as if the browser had just
//! sent it. So it goes only to the user whose page it came from, and only to the same route.

use std::sync::LazyLock;
use std::time::Duration;

use difc_login::{Sealed, Throttle};
use difc_policy::{Auth, Bindings, Browser, OWN_SEGMENT, Placeholder, Policy, RequestPath, Route};
use difc_runtime::Deployment;
use http::header::{CONTENT_TYPE, COOKIE, REFERER};
use http::request::Parts;
use http::{HeaderMap, Method, Request, StatusCode, Uri};
use percent_encoding::percent_decode;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use crate::browser::PageLogin;
use crate::identity;
use crate::identity::cookies::HostCookie;
use crate::own_pages::{self, RESEND_PAGE, resend};
use crate::request::body::{self, Incoming, Limit};
use crate::request::{Client, routing};
use crate::response::Response;

const KIND: &str = "form-1";
const KEPT_FOR: Duration = Duration::from_hours(1);
const MAX_BODY_BYTES: u64 = 256 << 10;
/// The headers that say where a request came from.
const KEPT_HEADERS: [&str; 8] = [
    "accept",
    "accept-language",
    "origin",
    "referer",
    "sec-fetch-dest",
    "sec-fetch-mode",
    "sec-fetch-site",
    "user-agent",
];

/// Anyone can send a form, so the room that forms take is rationed, in blocks of this size.
const BLOCK_BYTES: usize = 4 << 10;
/// 1 MiB at once, and about as much each hour.
static ROOM_PER_ADDRESS: LazyLock<Throttle> =
    LazyLock::new(|| Throttle::new(256, Duration::from_secs(15)));
/// 64 MiB at once, and about as much each hour.
static ROOM_IN_ALL: LazyLock<Throttle> =
    LazyLock::new(|| Throttle::new(16_384, Duration::from_millis(250)));

#[derive(Serialize, Deserialize)]
struct KeptForm {
    /// The path and the query.
    action: String,
    headers: Vec<(String, String)>,
    body: String,
}

/// For a request that needs a login. Returns the way to the login page, if it is a form that could be kept.
pub(crate) async fn keep(
    deployment: &Deployment,
    client: &Client,
    route: &Route,
    head: &Parts,
    body: impl Incoming,
) -> Option<Response> {
    let (policy, settings) = (&*deployment.policy, &deployment.policy.settings);
    if head.method != Method::POST || !resend::is_for_tab(&head.headers) {
        return None;
    }
    let id = hex::encode(rand::random::<[u8; 16]>());
    let most = MAX_BODY_BYTES.min(settings.max_body);
    let is_fit = route.needs_login
        && policy.auth.as_ref().is_some_and(Auth::has_login_page)
        && is_from_a_users_page(policy, client, &head.headers)
        && (head.headers.get(CONTENT_TYPE))
            .is_some_and(|kind| kind == "application/x-www-form-urlencoded")
        && body.size_hint().lower() <= most;
    let Some(place) = place(deployment, client, &head.headers, &id).filter(|_| is_fit) else {
        body::discard(body, settings.max_body, settings.client_timeout).await;
        return None;
    };
    let (body, limit) = Limit::apply(body, most, settings.client_timeout).ok()?;
    let body = body::read_all(body, &limit, settings.client_timeout)
        .await
        .ok()?;
    let form = KeptForm::of(head, &body)?;
    let blocks = u32::try_from(form.bytes().div_ceil(BLOCK_BYTES)).ok()?;
    if !(ROOM_PER_ADDRESS.allows_many(client.network(), blocks)
        && ROOM_IN_ALL.allows_many((), blocks))
    {
        return None;
    }
    let written = place.write(&form, KEPT_FOR).await;
    written
        .map_err(|error| identity::unavailable(deployment, &error))
        .ok()?;
    Some(own_pages::see_other(&own_pages::login_address(
        &address_of(&id),
    )))
}

/// Shows a kept form, with a button that sends it.
pub(crate) async fn offer(
    deployment: &Deployment,
    client: &Client,
    head: &Parts,
) -> Result<Response, StatusCode> {
    let policy = &*deployment.policy;
    let id = head
        .uri
        .query()
        .and_then(|query| query.strip_prefix("form="));
    let id = id.filter(|_| head.method == Method::GET && resend::is_for_tab(&head.headers));
    let id = id.ok_or(StatusCode::NOT_FOUND)?;
    let kept = match place(deployment, client, &head.headers, id) {
        Some(place) => place.read::<KeptForm>().await,
        None => Ok(None),
    };
    let Some(form) = kept.map_err(|error| identity::unavailable(deployment, &error))? else {
        return Ok(resend::gone());
    };

    let mut again = form
        .request(client, &head.headers)
        .ok_or(StatusCode::BAD_REQUEST)?;
    let sender = Client::of(policy, None, client.is_secure, &again)?;
    let path = RequestPath::parse(again.uri.path()).ok_or(StatusCode::BAD_REQUEST)?;
    let mut bindings = Bindings::default();
    let route = routing::find(policy, sender.authority.host(), &path, &mut bindings)?;
    identity::read(deployment, None, &sender, &again, &mut bindings).await?;
    if bindings.get(&Placeholder::User).is_none() {
        return Ok(own_pages::see_other(&own_pages::login_address(
            &address_of(id),
        )));
    }
    let (login, instead) = PageLogin::of(deployment, &sender, route, &bindings, &mut again);
    // That status only asks for the same request at a marked address.
    let is_refused =
        instead.is_some_and(|instead| instead.status() != StatusCode::TEMPORARY_REDIRECT);
    // After a reload the route may be open to all, and then nothing has checked whose page it was.
    if is_refused || !route.needs_login {
        return Ok(resend::of_other_user(&address_of(id)));
    }
    bindings.bind(Placeholder::Connection, id.into());
    let admitted = deployment
        .monitor()
        .admit(route, bindings, sender.provenance);
    admitted.map_err(|_| StatusCode::FORBIDDEN)?;
    let fields: Vec<_> = form_urlencoded::parse(form.body.as_bytes())
        .into_owned()
        .collect();
    Ok(resend::offer(&login.marked(form.action), &fields))
}

impl KeptForm {
    /// None unless a page of the host's could send the same form again.
    fn of(head: &Parts, body: &[u8]) -> Option<Self> {
        let is_text = percent_decode(body)
            .decode_utf8()
            .is_ok_and(|text| !text.contains('\0'));
        let action = head.uri.path_and_query()?.as_str();
        let header = |name: &str| {
            Some((
                name.to_owned(),
                head.headers.get(name)?.to_str().ok()?.to_owned(),
            ))
        };
        (is_text && own_pages::is_own_path(action)).then_some(Self {
            action: action.to_owned(),
            headers: KEPT_HEADERS.into_iter().filter_map(header).collect(),
            body: str::from_utf8(body).ok()?.to_owned(),
        })
    }

    fn bytes(&self) -> usize {
        let headers = self.headers.iter().map(|(_, value)| value.len());
        self.action.len() + self.body.len() + headers.sum::<usize>()
    }

    /// The head that the form's page would send now, with the cookies of the `present` request.
    fn request(&self, client: &Client, present: &HeaderMap) -> Option<Parts> {
        let mut request = Request::post(&self.action).header("host", client.authority.as_str());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        for line in present.get_all(COOKIE) {
            request = request.header(COOKIE, line);
        }
        Some(request.body(()).ok()?.into_parts().0)
    }
}

/// Only then can the host tell whom the page was served to.
fn is_from_a_users_page(policy: &Policy, client: &Client, headers: &HeaderMap) -> bool {
    let page = headers
        .get(REFERER)
        .and_then(|page| Uri::try_from(page.as_bytes()).ok());
    let path = page
        .as_ref()
        .and_then(|page| RequestPath::parse(page.path()));
    let path = path.filter(|path| !path.starts_with(OWN_SEGMENT));
    let route = path.and_then(|path| policy.route_for(client.authority.host(), &path));
    client.is_from_own_page
        && client.provenance.is_navigation
        && route.is_some_and(|route| route.browser != Browser::Unconfined)
}

/// The cookie says whose pages the browser has. If it is lost or changes, the form is lost too.
fn place<'a>(
    deployment: &'a Deployment,
    client: &Client,
    headers: &HeaderMap,
    id: &str,
) -> Option<Sealed<'a>> {
    let last_user = HostCookie::LastUser.read(client, headers)?;
    Some(Sealed::at(
        deployment.store()?,
        KIND,
        &format!("{id} {last_user}"),
    ))
}

fn address_of(id: &str) -> String {
    format!("{RESEND_PAGE}?form={id}")
}
