//! Whose page a frame holds, and at what label. It is sealed, so every host of a store believes it
//! and none has to keep it. The shell holds it, hands it to the frame as a ticket, and the frame
//! keeps it as a cookie.

use std::sync::Arc;

use difc_label::Label;
use difc_policy::{Bindings, Placeholder};
use difc_runtime::Deployment;
use difc_store::{Sealer, now};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use crate::browser::FRAME_COOKIE_ATTRIBUTES;
use crate::identity;
use crate::identity::cookies::{self, HostCookie};
use crate::live::LoginProof;
use crate::own_pages::sealer;
use crate::request::Client;

const IN_SHELL: &str = "shell 1";
const TICKET: &str = "ticket 1";
const IN_COOKIE: &str = "frame 1";
const TICKET_SECONDS: i64 = 60;
/// The shell renews the pass each minute.
const LEASE_SECONDS: i64 = 5 * 60;
/// No script can set a cookie whose name starts so.
const COOKIE_NAME: &str = "__Host-Http-difc-frame";
/// A login with many groups does not fit in a cookie.
const MAX_LOGIN_BYTES: usize = 1500;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pass {
    /// The shell's origin.
    pub(crate) main: String,
    /// The title of the route that opened the page.
    pub(crate) route: String,
    pub(crate) label: Label,
    pub(crate) user: Option<Arc<str>>,
    /// The id under which the host keeps this browser's cookies.
    pub(crate) jar: String,
    /// The same for its `localStorage`.
    pub(super) storage: String,
    login: Login,
}

#[derive(Clone, Serialize, Deserialize)]
enum Login {
    None,
    /// The host's own login cookie, which is checked for each request.
    Cookie(String),
    /// What a proxy, a token or the embedding program said, and until when it is believed.
    Lease(Bindings, i64),
    /// The same, with the key under which the store has the values.
    StoredLease(String, i64),
}

impl Pass {
    pub(super) fn new(
        main: String,
        route: String,
        label: Label,
        client: &Bindings,
        [jar, storage]: [String; 2],
    ) -> Self {
        Self {
            user: client.get(&Placeholder::User).cloned(),
            login: Login::None,
            main,
            route,
            label,
            jar,
            storage,
        }
    }

    pub(super) fn for_shell(&self, sealer: &Sealer) -> Option<String> {
        sealer.seal(IN_SHELL, self)
    }

    pub(super) fn of_shell(sealer: &Sealer, sealed: &str) -> Option<Self> {
        sealer.open(IN_SHELL, sealed)
    }

    /// `bindings` are the login of the shell's request, which has `headers`.
    pub(super) async fn into_ticket(
        mut self,
        deployment: &Deployment,
        client: &Client,
        headers: &HeaderMap,
        bindings: Bindings,
    ) -> Option<String> {
        let cookie = HostCookie::Login.read(client, headers);
        self.login = cookie.map_or(Login::None, |cookie| Login::Cookie(cookie.to_owned()));
        if self.user.is_none() {
            self.login = Login::None;
        } else if self.log_in(deployment, client).await.is_err() {
            self.login = Login::lease(deployment, bindings).await?;
        }
        (sealer(deployment).await.ok()?).seal(TICKET, &(now() + TICKET_SECONDS, self))
    }

    pub(super) fn of_ticket(sealer: &Sealer, ticket: &str) -> Option<Self> {
        let (until, pass): (i64, _) = sealer.open(TICKET, ticket)?;
        (now() < until).then_some(pass)
    }

    pub(super) fn set_cookie(&self, sealer: &Sealer, headers: &mut HeaderMap) -> Option<()> {
        let sealed = sealer.seal(IN_COOKIE, self)?;
        let line = format!("{COOKIE_NAME}={sealed}; HttpOnly; {FRAME_COOKIE_ATTRIBUTES}");
        headers.append(SET_COOKIE, HeaderValue::try_from(line).ok()?);
        Some(())
    }

    pub(crate) async fn of_cookie(
        deployment: &Deployment,
        headers: &HeaderMap,
    ) -> Result<Self, StatusCode> {
        let sealed = cookies::value(headers, COOKIE_NAME).ok_or(StatusCode::UNAUTHORIZED)?;
        (sealer(deployment).await?.open(IN_COOKIE, sealed)).ok_or(StatusCode::UNAUTHORIZED)
    }

    /// The user's values as they are now. Nothing in the frame's own request counts.
    pub(crate) async fn log_in(
        &self,
        deployment: &Deployment,
        client: &Client,
    ) -> Result<(Bindings, LoginProof), StatusCode> {
        let (mut bindings, proof) = match &self.login {
            Login::None => (Bindings::default(), LoginProof::None),
            Login::Lease(bindings, until) if now() < *until => {
                (bindings.clone(), LoginProof::Until(*until))
            }
            Login::Lease(..) => return Err(StatusCode::UNAUTHORIZED),
            Login::StoredLease(key, until) => {
                let (store, key) = (
                    deployment.store().ok_or(StatusCode::SERVICE_UNAVAILABLE)?,
                    key.clone(),
                );
                let stored = store
                    .read_accounts(move |records| records.login(&key))
                    .await;
                let stored = stored.or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
                (
                    stored.ok_or(StatusCode::UNAUTHORIZED)?,
                    LoginProof::Until(*until),
                )
            }
            Login::Cookie(secret) => {
                let line = format!("{}={secret}", HostCookie::Login.name(client));
                let headers = HeaderValue::try_from(line).map(|line| (COOKIE, line));
                LoginProof::read(deployment, client, headers.into_iter().collect()).await?
            }
        };
        if bindings.rights().is_none() {
            identity::attach_rights(deployment, &mut bindings).await?;
        }
        match bindings.get(&Placeholder::User) == self.user.as_ref() {
            true => Ok((bindings, proof)),
            false => Err(StatusCode::UNAUTHORIZED),
        }
    }

    /// The name by which routes are found.
    pub(crate) fn hostname(&self) -> String {
        let main = Url::parse(&self.main).ok();
        main.and_then(|url| url.host_str().map(str::to_owned))
            .unwrap_or_default()
    }
}

impl Login {
    async fn lease(deployment: &Deployment, bindings: Bindings) -> Option<Self> {
        let (until, text) = (now() + LEASE_SECONDS, serde_json::to_vec(&bindings).ok()?);
        if text.len() <= MAX_LOGIN_BYTES {
            return Some(Self::Lease(bindings, until));
        }
        // One user's tabs share an entry.
        let key = format!("lease 1 {}", hex::encode(Sha256::digest(text)));
        let lease = Self::StoredLease(key.clone(), until);
        let stored = (deployment.store()?)
            .write_accounts(move |records| records.set_login(&key, &bindings, until));
        stored.await.ok().map(|()| lease)
    }
}
