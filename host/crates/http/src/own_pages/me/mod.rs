//! `/_difc/me`: a user's documents, consent, agents, stored data and account. A person gets pages, and a
//! program gets the same as JSON.

mod account;
mod agents;
mod documents;
mod forms;
mod overview;
mod stored;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use difc_owners::{Act, Done, Owner, OwnerError};
use difc_policy::{Bindings, OWNERS_PAGE, Placeholder};
use difc_runtime::Deployment;
use http::request::Parts;
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::layout::escaped;
use super::{Fields, ask_for_login, errors, form_token, other_login, see_other};
use crate::identity;
use crate::request::{Client, Recipient};
use crate::response::{self, Response};
pub(crate) use agents::AGENTS_PAGE;
use forms::Forms;

/// Counting, exporting and erasing each go through every label, so they take turns.
static LONG_WORK: Semaphore = Semaphore::const_new(1);
const LONG_WORK_WAIT: Duration = Duration::from_secs(30);

type Answer = Result<Response, OwnerError>;

/// One request from a logged-in user.
struct Me<'a> {
    deployment: &'a Arc<Deployment>,
    client: &'a Client,
    head: &'a Parts,
    login: Bindings,
    user: Arc<str>,
    fields: Fields,
    is_program: bool,
}

pub(super) async fn answer(
    deployment: &Arc<Deployment>,
    peer: Option<IpAddr>,
    client: &Client,
    head: &Parts,
    body: &[u8],
) -> Result<Response, StatusCode> {
    let (policy, mut login) = (&deployment.policy, Bindings::default());
    policy.auth.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    identity::read(deployment, peer, client, head, &mut login).await?;
    let Some(user) = login.get(&Placeholder::User).cloned() else {
        return Ok(ask_for_login(policy, head, |here| here));
    };
    let is_program = client.recipient == Recipient::Program && !client.is_browser;
    let fields = from_json(body)
        .filter(|_| is_program)
        .unwrap_or_else(|| Fields::of(head, body));
    let me = Me {
        deployment,
        client,
        head,
        login,
        user,
        fields,
        is_program,
    };
    let answer = match head.method {
        // A page could otherwise embed one, and pass it for its own.
        _ if client.provenance.is_embedded => return Err(StatusCode::FORBIDDEN),
        _ if client.recipient == Recipient::Script => return Err(StatusCode::FORBIDDEN),
        Method::GET | Method::HEAD => me.show().await,
        Method::POST if is_program && let Some(agent) = agents::hooked(head) => {
            agents::hook(&me, &agent, body).await
        }
        Method::POST if is_program => me.act().await,
        Method::POST if !form_token::is_valid(client, &head.headers, me.fields.get("token")) => {
            Err(OwnerError::Mistake(
                "the form has expired, so nothing was done; open its page again".to_owned(),
            ))
        }
        Method::POST if *me.fields.get("as") != *me.user => Ok(other_login()),
        Method::POST => me.act().await,
        _ => return Err(StatusCode::METHOD_NOT_ALLOWED),
    };
    answer.or_else(|error| me.failure(error))
}

/// Runs `work` off the request threads, for the user of `login`.
pub(crate) async fn with_owner<T: Send + 'static>(
    deployment: &Deployment,
    login: Bindings,
    work: impl FnOnce(&Owner) -> Result<T, OwnerError> + Send + 'static,
) -> Result<T, OwnerError> {
    let (store, owner) = (
        deployment.store().ok_or(OwnerError::NotYours)?,
        opener(deployment, login),
    );
    store
        .on_worker(move |_| Ok(owner().and_then(|owner| work(&owner))))
        .await?
}

fn opener(
    deployment: &Deployment,
    login: Bindings,
) -> impl FnOnce() -> Result<Owner, OwnerError> + use<> {
    let (store, monitor) = (deployment.store().cloned(), deployment.monitor().clone());
    let policy = deployment.policy.clone();
    move || Owner::new(store.ok_or(OwnerError::NotYours)?, monitor, policy, login)
}

impl Me<'_> {
    async fn show(&self) -> Answer {
        let path = self
            .head
            .uri
            .path()
            .strip_prefix(OWNERS_PAGE)
            .unwrap_or_default();
        let path = percent_decode_str(path).decode_utf8_lossy();
        match *path.split('/').collect::<Vec<_>>() {
            [""] | ["", ""] => overview::page(self).await,
            ["", "consent", network] => overview::consent(self, network).await,
            ["", "documents", tag] => documents::page(self, tag).await,
            ["", "documents", tag, "delete"] => documents::deletion(self, tag).await,
            ["", "join", tag, secret] => documents::invitation(self, tag, secret).await,
            ["", "agents"] => agents::page(self).await,
            ["", "agents", agent, id] => agents::question(self, agent, id).await,
            ["", "data"] => stored::page(self).await,
            ["", "password"] => account::password_page(self),
            ["", "erase"] => account::erasure_page(self).await,
            _ => Err(OwnerError::NotYours),
        }
    }

    async fn act(&self) -> Answer {
        let (name, tag) = (self.fields.get("act"), self.fields.get("tag").to_owned());
        let done = match name {
            _ if let Some(act) = name.strip_prefix("agent-") => {
                return agents::act(self, act).await;
            }
            "export" => return stored::export(self).await,
            "password" => return account::change_password(self).await,
            "erase" => return account::erase(self).await,
            "delete" => {
                let tag = tag.clone();
                self.at_length(move |owner| difc_data::delete_document(owner, &tag))
                    .await?;
                Done::default()
            }
            _ => {
                let act = serde_json::from_value::<Act>(json!(self.fields.0));
                let act = act.map_err(|cause| OwnerError::Mistake(cause.to_string()))?;
                self.with_owner(|owner| owner.act(act)).await?
            }
        };
        Ok(match (name, &done) {
            _ if self.is_program => as_json(StatusCode::OK, &done),
            (
                _,
                Done {
                    link: Some(link), ..
                },
            ) => documents::new_invitation(self, &tag, link),
            (_, Done { tag: Some(tag), .. }) => see_other(&documents::address(tag)),
            ("consent" | "withdraw", _) => {
                see_other(&overview::consent_address(self.fields.get("network")))
            }
            ("decline" | "leave" | "delete", _) => see_other(OWNERS_PAGE),
            _ => see_other(&documents::address(&tag)),
        })
    }

    async fn with_owner<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Owner) -> Result<T, OwnerError> + Send + 'static,
    ) -> Result<T, OwnerError> {
        with_owner(self.deployment, self.login.clone(), work).await
    }

    /// As `with_owner`, for long work. It goes on if the client leaves.
    async fn at_length<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Owner) -> Result<T, OwnerError> + Send + 'static,
    ) -> Result<T, OwnerError> {
        let busy = || {
            OwnerError::Unavailable("other users' exports and erasures took too long".to_owned())
        };
        let turn = tokio::time::timeout(LONG_WORK_WAIT, LONG_WORK.acquire())
            .await
            .map_err(|_| busy())?;
        let owner = opener(self.deployment, self.login.clone());
        let run = move || {
            let _turn = turn;
            owner().and_then(|owner| work(&owner))
        };
        tokio::task::spawn_blocking(run).await.map_err(|_| busy())?
    }

    /// `facts` for a program, and for a person the page that `draw` makes.
    fn page(
        &self,
        title: &str,
        facts: &impl Serialize,
        draw: impl FnOnce(&Forms<'_>) -> String,
    ) -> Response {
        if self.is_program {
            return as_json(StatusCode::OK, facts);
        }
        form_token::page_with_token(self.client, &self.head.headers, |token| {
            let content = draw(&Forms {
                token,
                user: &self.user,
            });
            super::layout::page(
                StatusCode::OK,
                &escaped(title),
                &format!("<div class=\"wide\">{content}</div>"),
            )
        })
    }

    fn failure(&self, error: OwnerError) -> Result<Response, StatusCode> {
        let (status, title) = match &error {
            OwnerError::NotYours => (StatusCode::NOT_FOUND, "Not found"),
            OwnerError::Mistake(_) => (StatusCode::BAD_REQUEST, "Nothing was done"),
            OwnerError::Unavailable(why) => {
                (self.deployment.audit.terminal())
                    .warn(&format!("cannot answer {OWNERS_PAGE}: {why}"));
                return Err(StatusCode::SERVICE_UNAVAILABLE);
            }
        };
        let why = format!(
            "<p role=\"alert\">{}.</p>\n{}",
            escaped(&error.to_string()),
            forms::BACK
        );
        Ok(match self.is_program {
            true => as_json(status, &json!({ "error": error.to_string() })),
            false => errors::page(status, title, &why),
        })
    }
}

fn from_json(body: &[u8]) -> Option<Fields> {
    let fields: serde_json::Map<String, Value> = serde_json::from_slice(body).ok()?;
    let text = |value: Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let given = fields.into_iter().filter(|(_, value)| !value.is_null());
    Some(Fields(
        given.map(|(name, value)| (name, text(value))).collect(),
    ))
}

fn as_json(status: StatusCode, value: &impl Serialize) -> Response {
    response::typed(status, "application/json", format!("{}\n", json!(value)))
}
