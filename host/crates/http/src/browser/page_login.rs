//! Telling whose page a request comes from, in a browser that several users have logged in to.
//!
//! A request has the browser's newest login, even if it comes from a page that an earlier user left
//! open. So a cookie remembers who was served last. Once that changes, each page is served at an
//! address with its user's mark, which the browser repeats in the `Referer` of the page's requests.
//! A public page can give its mark away, so a seal binds each mark to the address that it is in.

use difc_policy::{Bindings, Browser, OWN_SEGMENT, Placeholder, Policy, RequestPath, Route};
use difc_runtime::Deployment;
use http::header::{LOCATION, REFERER};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use ring::hmac;

use super::address::Base;
use crate::identity::cookies::HostCookie;
use crate::own_pages::{self, LEAVING_PAGE};
use crate::request::{Client, Recipient, routing};
use crate::response::{self, Response};

const PARAMETER: &str = "difc-page=";
/// The first field of the cookie.
const FORMAT: &str = "1";

#[derive(Default)]
pub(crate) struct PageLogin {
    /// The browser's key and the present user's mark, if the browser has had another user.
    marks: Option<(String, String)>,
    /// The cookie's new value.
    cookie: Option<String>,
}

/// What the cookie `difc-seen` holds.
struct LastUser<'a> {
    /// Makes this browser's marks unguessable.
    key: &'a str,
    last_mark: &'a str,
    is_shared: bool,
}

impl PageLogin {
    pub(super) const NONE: Self = Self {
        marks: None,
        cookie: None,
    };

    /// Takes the mark out of the request's address, which no guest may see. Also returns what is sent
    /// in place of the route's answer, if anything is.
    pub(crate) fn of(
        deployment: &Deployment,
        client: &Client,
        route: &Route,
        bindings: &Bindings,
        head: &mut Parts,
    ) -> (Self, Option<Response>) {
        if deployment.policy.auth.is_none() {
            return Default::default();
        }
        let own_mark = take_mark(&mut head.uri);
        if client.recipient == Recipient::Program {
            return Default::default();
        }
        let user = bindings.get(&Placeholder::User).map(|user| &**user);
        let opens_page = client.provenance.is_navigation && route.browser != Browser::Unconfined;
        let Some(last) = LastUser::read(client, &head.headers) else {
            let cookie = user.filter(|_| opens_page).map(|user| {
                let key = hex::encode(rand::random::<[u8; 16]>());
                format!("{FORMAT}.{key}.{}.one", mark_of(&key, user))
            });
            return (
                Self {
                    marks: None,
                    cookie,
                },
                None,
            );
        };
        let mark = mark_of(last.key, user.unwrap_or_default());
        let has_changed = user.is_some() && mark != last.last_mark;
        if !last.is_shared && !has_changed {
            return Default::default();
        }

        // A page that was served with no login holds no user's data.
        let is_own = |other: &str| other == mark || other == mark_of(last.key, "");
        let own_mark = own_mark
            .as_deref()
            .map(|sealed| sealed.split_once('-').unwrap_or((sealed, "")));
        let address = head
            .uri
            .path_and_query()
            .map_or("", |target| target.as_str());
        let is_from_own_page = match own_mark {
            Some((other, _)) if !is_own(other) => false,
            Some((other, seal)) if seal == seal_of(last.key, other, address) => true,
            _ if client.provenance.is_told && !client.is_from_own_page => true,
            _ => match Referrer::of(&deployment.policy, client, route, &head.headers) {
                Referrer::Marked(sealed) => sealed.split('-').next().is_some_and(is_own),
                Referrer::Trusted => true,
                // A script may have changed its page's address.
                Referrer::Scripts => !has_changed && !client.provenance.is_navigation,
                Referrer::Unknown => false,
            },
        };
        let mut instead = None;
        if !is_from_own_page && route.needs_login {
            // The login page comes first, and then the request is judged again.
            if user.is_none() {
                return Default::default();
            }
            instead = refusal(deployment, client, route, bindings, head);
        }
        // A stylesheet's own requests would carry the mark that another user's page chose for it.
        let is_stylesheet = client.is_page_or_stylesheet && !client.provenance.is_navigation;
        if is_stylesheet && own_mark.is_some() && !is_from_own_page {
            instead = instead.or_else(|| Some(own_pages::other_login()));
        }
        let needs_mark = (opens_page || (client.is_page_or_stylesheet && is_from_own_page))
            && own_mark.is_none_or(|(other, _)| other != mark);
        let login = Self {
            cookie: (has_changed && opens_page)
                .then(|| format!("{FORMAT}.{}.{mark}.several", last.key)),
            marks: Some((last.key.to_owned(), mark)),
        };
        let repeat = || needs_mark.then(|| repeat_at(&login.marked(address.to_owned())));
        let instead = instead.or_else(repeat);
        (login, instead)
    }

    /// For marking the addresses that `user`'s confined page chooses.
    pub(crate) fn of_shell(client: &Client, headers: &HeaderMap, user: Option<&str>) -> Self {
        let last = LastUser::read(client, headers).filter(|last| last.is_shared);
        let marks = last.map(|last| {
            (
                last.key.to_owned(),
                mark_of(last.key, user.unwrap_or_default()),
            )
        });
        Self {
            marks,
            cookie: None,
        }
    }

    /// `address` as one that the present user's page has chosen.
    pub(crate) fn marked(&self, address: String) -> String {
        let Some((key, mark)) = &self.marks else {
            return address;
        };
        let (start, fragment) = address.split_at(address.find('#').unwrap_or(address.len()));
        let joint = if start.contains('?') { '&' } else { '?' };
        let seal = seal_of(key, mark, start);
        format!("{start}{joint}{PARAMETER}{mark}-{seal}{fragment}")
    }

    pub(crate) fn remember(&self, client: &Client, headers: &mut HeaderMap) {
        if let Some(cookie) = &self.cookie {
            HostCookie::LastUser.set(client, cookie, None, headers);
            response::keep_out_of_caches(headers);
        }
    }
}

impl<'a> LastUser<'a> {
    fn read(client: &Client, headers: &'a HeaderMap) -> Option<Self> {
        let fields: Vec<_> = HostCookie::LastUser
            .read(client, headers)?
            .split('.')
            .collect();
        let [FORMAT, key, last_mark, users] = *fields else {
            return None;
        };
        Some(Self {
            key,
            last_mark,
            is_shared: users != "one",
        })
    }
}

/// The page that a request says that it comes from.
enum Referrer {
    Marked(String),
    /// The host's own question, or an unconfined page.
    Trusted,
    Scripts,
    /// A page can hide its address, and has no way to forge a mark.
    Unknown,
}

impl Referrer {
    fn of(policy: &Policy, client: &Client, target: &Route, headers: &HeaderMap) -> Self {
        let page = headers.get(REFERER).map(HeaderValue::as_bytes);
        let Some(mut page) = page.and_then(|page| Uri::try_from(page).ok()) else {
            return Self::Unknown;
        };
        if let Some(mark) = take_mark(&mut page) {
            return Self::Marked(mark);
        }
        // Any page can have its address cut down to the origin, but a strict one has no script.
        let may_be_cut = page.path() == "/" && page.query().is_none();
        if may_be_cut && client.recipient == Recipient::Browser && !target.browser.is_trusted() {
            return Self::Unknown;
        }
        // A route such as `/...` matches the host's own paths, and serves none of them.
        let path = RequestPath::parse(page.path()).filter(|path| !path.starts_with(OWN_SEGMENT));
        let route = path.and_then(|path| policy.route_for(client.authority.host(), &path));
        match route.map(|route| route.browser) {
            _ if page.path() == LEAVING_PAGE => Self::Trusted,
            Some(Browser::Unconfined) => Self::Trusted,
            Some(Browser::Scripts) => Self::Scripts,
            _ => Self::Unknown,
        }
    }
}

/// The response that refuses a request from another user's page. None if the monitor lets it pass.
fn refusal(
    deployment: &Deployment,
    client: &Client,
    route: &Route,
    bindings: &Bindings,
    head: &Parts,
) -> Option<Response> {
    let is_link = head.method == Method::GET && client.provenance.is_navigation;
    let link = Base::of(client, &head.uri)
        .filter(|_| is_link)
        .map(|base| base.locate_link(&deployment.policy, bindings.lasting(), base.url()));
    (deployment.monitor())
        .admit_from_other_login(route, link.as_ref())
        .err()?;
    Some(match link {
        Some(link) => own_pages::see_other(&own_pages::address_for_other_login(&link.address)),
        None => own_pages::other_login(),
    })
}

/// The status makes the browser send a form's body again. The path stays as the browser has it.
fn repeat_at(address: &str) -> Response {
    let (_, location) = address.split_at(address.find('?').unwrap_or_default());
    let mut response = response::typed(StatusCode::TEMPORARY_REDIRECT, "text/plain", "");
    let location = HeaderValue::try_from(location).map(|location| (LOCATION, location));
    response.headers_mut().extend(location);
    response
}

fn mark_of(key: &str, user: &str) -> String {
    digest(key, &format!("user {user}"))
}

fn seal_of(key: &str, mark: &str, address: &str) -> String {
    digest(key, &format!("seal {mark} {address}"))
}

fn digest(key: &str, text: &str) -> String {
    let digest = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()),
        text.as_bytes(),
    );
    hex::encode(digest.as_ref().split_at(6).0)
}

/// Removes every mark from `uri`. Returns the last, which is the host's if it has added any.
fn take_mark(uri: &mut Uri) -> Option<String> {
    let query = uri.query().filter(|query| query.contains(PARAMETER))?;
    let (marks, others): (Vec<_>, Vec<_>) =
        (query.split('&')).partition(|pair| pair.starts_with(PARAMETER));
    let mark = marks.last()?.strip_prefix(PARAMETER)?.to_owned();
    let target = match others.is_empty() {
        true => uri.path().to_owned(),
        false => format!("{}?{}", uri.path(), others.join("&")),
    };
    routing::set_target(uri, &target).map(|()| mark)
}
