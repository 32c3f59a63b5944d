//! A user's agents: their tokens, their labels and their questions.

use difc_error::{Error, ErrorKind};
use difc_mcp::{AgentView, DEFAULT_AGENT, Gateway, HookEvent, Question, StoredAgent};
use difc_owners::OwnerError;
use http::StatusCode;
use http::request::Parts;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use super::forms::{BACK, Forms, button, input, name, rows};
use super::{Answer, Me, as_json};
use crate::own_pages::layout::{self, escaped, list, tag_with_meaning};
use crate::own_pages::see_other;
use crate::own_pages::visible::visible;

pub(crate) const AGENTS_PAGE: &str = "/_difc/me/agents";
const TO_AGENTS: &str = r#"<nav><a href="/_difc/me/agents">Back to your agents</a></nav>"#;

pub(super) async fn page(me: &Me<'_>) -> Answer {
    let agents = agent(me, DEFAULT_AGENT)
        .await?
        .view_all()
        .await
        .map_err(failure)?;
    Ok(me.page("Your agents", &agents, |forms| {
        let fields = input("Its name", "agent", r#"required maxlength="64" autocomplete="off""#);
        format!(
            "{}<h2>Connect an agent</h2>\n<p>An agent's token opens its tools, and nothing else.</p>\n{}{BACK}",
            agents.iter().map(|own| section(own, forms)).collect::<String>(),
            forms.form("agent-token", &[], &(fields + &button("", "Make a token")))
        )
    }))
}

pub(super) async fn question(me: &Me<'_>, agent_name: &str, id: &str) -> Answer {
    let view = agent(me, agent_name).await?.view().await.map_err(failure)?;
    let question = view
        .questions
        .iter()
        .find(|own| own.id == id)
        .ok_or_else(answered)?;
    Ok(me.page("Allow this call?", question, |forms| {
        let form = |answer, class, text| {
            let given = [("agent", agent_name), ("question", id), ("answer", answer)];
            forms.form("agent-answer", &given, &button(class, text))
        };
        let secrets = question.secrets();
        let carried = (!secrets.is_empty()).then(|| {
            let tags = secrets
                .iter()
                .map(|tag| tag_with_meaning(&me.deployment.policy, tag));
            format!("<h2>What the arguments could carry</h2>{}", list(tags))
        });
        format!(
            "<p>Your agent {} wants to call {}.</p>\n<h2>Exactly what it sends</h2>\n{}\
             <h2>Why it was stopped</h2>{}<h2>What it has read</h2>{}{}\
             <p>Allow it only if you want this done, and recognise all of it. It cannot be taken back.</p>\n{}{}{TO_AGENTS}",
            name(agent_name),
            name(&question.tool),
            arguments(question),
            list(question.reasons.iter().map(|own| escaped(own))),
            read(&view),
            carried.unwrap_or_default(),
            form("allow", "", "Allow it once"),
            form("refuse", "quiet", "Refuse"),
        )
    }))
}

pub(super) async fn act(me: &Me<'_>, act: &str) -> Answer {
    let agent = agent(me, me.fields.get("agent").trim()).await?;
    match act {
        "token" => {
            let token = agent
                .make_token(&me.deployment.policy)
                .await
                .map_err(failure)?;
            return Ok(new_token(me, &token));
        }
        "revoke" => agent.revoke_token().await.map_err(failure)?,
        "reset" => agent.reset().await.map_err(failure)?,
        "answer" => {
            let answer = serde_json::from_value(me.fields.get("answer").into());
            let answer = answer.map_err(|cause| OwnerError::Mistake(cause.to_string()))?;
            let was_open = agent.answer(me.fields.get("question"), answer).await;
            was_open
                .map_err(failure)?
                .then_some(())
                .ok_or_else(answered)?;
            if answer == difc_mcp::Answer::Allow && !me.is_program {
                let next = "<p>Go back to your agent. If it is not waiting, tell it to make the call again.</p>";
                return Ok(layout::page(
                    StatusCode::OK,
                    "Allowed once",
                    &format!("{next}\n{TO_AGENTS}"),
                ));
            }
        }
        _ => {
            return Err(OwnerError::Mistake(format!(
                "there is no act `agent-{act}`"
            )));
        }
    }
    Ok(match me.is_program {
        true => as_json(StatusCode::OK, &json!({})),
        false => see_other(AGENTS_PAGE),
    })
}

/// The agent whose hook a request is for.
pub(super) fn hooked(head: &Parts) -> Option<String> {
    let below = head
        .uri
        .path()
        .strip_prefix(AGENTS_PAGE)?
        .strip_prefix('/')?;
    Some(
        percent_decode_str(below.strip_suffix("/hook")?)
            .decode_utf8_lossy()
            .into(),
    )
}

pub(super) async fn hook(me: &Me<'_>, agent_name: &str, body: &[u8]) -> Answer {
    let event = HookEvent::parse(body).map_err(failure)?;
    agent(me, agent_name)
        .await?
        .hear_hook(event)
        .await
        .map_err(failure)?;
    Ok(as_json(StatusCode::OK, &json!({})))
}

async fn agent(me: &Me<'_>, name: &str) -> Result<StoredAgent, OwnerError> {
    me.deployment
        .policy
        .mcp
        .as_ref()
        .ok_or(OwnerError::NotYours)?;
    let gateway = Gateway::new(me.deployment.clone(), me.login.clone(), name);
    gateway.agent().await.map_err(failure)
}

fn section(view: &AgentView, forms: &Forms<'_>) -> String {
    let form = |act, text| forms.form(act, &[("agent", &view.name)], &button("quiet", text));
    let waiting = view.questions.iter().map(|own| {
        let agent = utf8_percent_encode(&view.name, NON_ALPHANUMERIC);
        let tool = name(&own.tool);
        format!(
            r#"<span>It wants to call {tool}.</span><a href="{AGENTS_PAGE}/{agent}/{}">Decide</a>"#,
            own.id
        )
    });
    let resetting = format!(
        "<span>Reset it only once it has begun a new conversation.</span>{}",
        form("agent-reset", "Reset")
    );
    let token = view.has_token.then(|| {
        format!(
            "<span>It has a token.</span>{}",
            form("agent-revoke", "Revoke")
        )
    });
    format!(
        "<h2><bdi>{}</bdi></h2>\n<p>Its label is <b>{}</b>. What it has read:</p>\n{}{}",
        escaped(&view.name),
        escaped(&view.label.to_string()),
        read(view),
        rows(waiting.chain([resetting]).chain(token))
    )
}

fn read(view: &AgentView) -> String {
    let results = (view.read.iter())
        .map(|(tool, what)| format!("the results of {}: {}", name(tool), escaped(what)));
    list(
        results.chain(
            view.read
                .is_empty()
                .then(|| "nothing that the host has a record of".to_owned()),
        ),
    )
}

fn arguments(question: &Question) -> String {
    let given = question.arguments.as_object().into_iter().flatten();
    let show = |(name, value): (&String, &Value)| {
        let (kind, text) = match value {
            Value::String(text) => ("", visible(text)),
            other => (", as JSON", visible(&other.to_string())),
        };
        format!(
            "<dt><bdi>{}</bdi>{kind}</dt><dd dir=\"auto\">{text}</dd>\n",
            visible(name)
        )
    };
    format!(
        "<dl class=\"whole\">{}</dl>\n",
        given.map(show).collect::<String>()
    )
}

fn new_token(me: &Me<'_>, token: &str) -> crate::response::Response {
    let url = format!(
        "{}{}",
        me.client.origin().unwrap_or_default(),
        crate::agents::PATH
    );
    me.page("Your agent's token", &json!({ "token": token, "url": url }), |_| {
        format!(
            "<p>Give its client this address:</p>\n<p class=\"address\">{}</p>\n<p>And this header, which is shown only once:</p>\n\
             <p class=\"address\">Authorization: Bearer {token}</p>\n{TO_AGENTS}",
            escaped(&url)
        )
    })
}

fn answered() -> OwnerError {
    OwnerError::Mistake(
        "that question has been answered, or has waited for over 15 minutes".to_owned(),
    )
}

fn failure(error: Error) -> OwnerError {
    match error.kind() {
        ErrorKind::Invalid => OwnerError::Mistake(error.to_string()),
        _ => OwnerError::Unavailable(error.to_string()),
    }
}
