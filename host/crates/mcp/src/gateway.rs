//! The MCP server that an agent's client talks to, and how it asks the user.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use difc_error::{Error, ErrorKind};
use difc_policy::Bindings;
use difc_runtime::Deployment;
use http_body_util::Full;
use http_body_util::combinators::BoxBody;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    InputRequiredResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use crate::call::{MAX_MESSAGE_BYTES, Outcome, ToolCall, failure};
use crate::question::{Answer, MAX_SHOWN_BYTES, Question};
use crate::stored::StoredAgent;
use crate::toolbox::Toolbox;

/// The key of a request's `_meta` under which a client passes its user's words.
const WORDS: &str = "difc-host/words";
const QUESTION: &str = "question";
const WAIT_FOR_PAGE: Duration = Duration::from_secs(50);
const LOOK_EVERY: Duration = Duration::from_millis(250);
const INSTRUCTIONS: &str = "These tools are under a flow policy. What you have read decides what you may \
    still call, so make the calls that change or send something as early as you can. If a call is denied, \
    tell the user what you meant to do and why it was denied. Another way round will be denied too.";
const TELL_THE_USER: &str = "Do not look for another way. Tell the user what you meant to do. \
    They can do it themselves, or ask for it in a new conversation.";

#[derive(Clone)]
pub struct Gateway {
    deployment: Arc<Deployment>,
    user: Bindings,
    agent: String,
    client_id: Option<u64>,
    channel: Channel,
}

/// Which way leads to the user, and not through the model.
#[derive(Clone)]
enum Channel {
    /// The client started this process, and speaks for its user.
    Client,
    /// All that the client sends has only the agent's credential. The user answers at this address.
    Page(String),
    None,
}

impl Gateway {
    pub fn new(deployment: Arc<Deployment>, mut user: Bindings, agent: &str) -> Self {
        deployment.policy.bind_defaults(&mut user);
        Self {
            agent: agent.to_owned(),
            client_id: None,
            channel: Channel::None,
            deployment,
            user,
        }
    }

    /// With the rights that its user has now.
    pub async fn agent(&self) -> Result<StoredAgent, Error> {
        let (deployment, mut user) = (&self.deployment, self.user.clone());
        deployment.attach_rights(&mut user).await?;
        let store = deployment
            .store()
            .ok_or_else(|| Error::failed("the host has no store"))?;
        StoredAgent::new(
            &deployment.policy,
            deployment.monitor(),
            store,
            user,
            &self.agent,
        )
    }

    /// Until the client closes stdin.
    pub async fn serve_stdio(mut self) -> Result<(), Error> {
        self.agent().await?;
        self.channel = Channel::Client;
        let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
        let transport =
            AsyncRwTransport::new_server(stdin, stdout).with_max_line_length(MAX_MESSAGE_BYTES);
        match self.serve(transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Error::failed),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(Error::failed(format!(
                "the client does not speak MCP: {cause}"
            ))),
        }
    }

    /// It keeps no session, so any host can take the next request. `page` is where the user sees the
    /// agent's questions.
    pub async fn answer_http(
        mut self,
        request: http::Request<Bytes>,
        page: Option<String>,
        client_id: Option<u64>,
    ) -> http::Response<BoxBody<Bytes, Infallible>> {
        (self.channel, self.client_id) = (page.map_or(Channel::None, Channel::Page), client_id);
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts()
            .with_allowed_origins(["http://localhost:*", "http://127.0.0.1:*"]);
        let sessions = Arc::new(NeverSessionManager::default());
        let service = StreamableHttpService::new(move || Ok(self.clone()), sessions, config);
        service.handle(request.map(Full::new)).await
    }

    async fn respond(
        &self,
        call: ToolCall,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Error> {
        let stored = &call.stored;
        if let (Channel::Client, Some(Value::String(words))) =
            (&self.channel, context.meta.get(WORDS))
        {
            stored.hear_user(words.clone()).await?;
        }
        let answer = request
            .input_responses
            .as_ref()
            .and_then(|all| all.get(QUESTION));
        if let Some((id, answer)) = request.request_state.as_ref().zip(answer)
            && !self.take_answer(stored, id, answer).await?
        {
            return Ok(not_allowed());
        }
        loop {
            // The agent may have risen since it called, so it may not cancel (rule 5).
            let outcome = tokio::spawn(call.clone().run())
                .await
                .map_err(Error::failed)??;
            let Outcome {
                result,
                is_refusal,
                question,
            } = outcome;
            match question {
                Some(own) if own.arguments.to_string().len() > MAX_SHOWN_BYTES => {
                    let advice = format!(
                        "The user could allow it, but is shown at most {MAX_SHOWN_BYTES} bytes of arguments."
                    );
                    return Ok(with_advice(result, &advice));
                }
                Some(question) => match self.ask(stored, question, result, context).await? {
                    Some(response) => return Ok(response),
                    None => continue,
                },
                None if is_refusal => return Ok(with_advice(result, TELL_THE_USER)),
                None => return Ok(result.into()),
            }
        }
    }

    /// None if the user has agreed already.
    async fn ask(
        &self,
        stored: &StoredAgent,
        question: Question,
        refusal: CallToolResult,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<CallToolResponse>, Error> {
        let modes = context
            .client_capabilities()
            .and_then(|own| own.elicitation);
        let takes_forms =
            (modes.as_ref()).is_some_and(|own| own.form.is_some() || own.url.is_none());
        let retries = (context.protocol_version()).is_some_and(|own| !own.has_initialize());
        match &self.channel {
            Channel::Client if takes_forms => {
                let (question, state) = stored.ask(question).await?;
                let form = question.as_form(&self.deployment.policy, &state.read);
                if retries {
                    return input_required(&question, form).map(Some);
                }
                let form = serde_json::from_value(form).map_err(Error::failed)?;
                let answer = json!(context.peer.create_elicitation(form).await.ok());
                let is_allowed = self.take_answer(stored, &question.id, &answer).await?;
                Ok((!is_allowed).then(not_allowed))
            }
            Channel::Page(page) => {
                let (question, _) = stored.ask(question).await?;
                let url = format!("{page}/{}", question.id);
                if retries && modes.is_some_and(|own| own.url.is_some()) {
                    let message =
                        format!("The agent needs your agreement to call {}.", question.tool);
                    let link = json!({ "mode": "url", "message": message, "url": url, "elicitationId": question.id });
                    return input_required(&question, link).map(Some);
                }
                let advice = format!(
                    "Tell the user that they can allow this one call at {url} . \
                     Once they have, call again with exactly the same arguments."
                );
                Ok(Some(with_advice(refusal, &advice)))
            }
            _ => Ok(Some(with_advice(refusal, TELL_THE_USER))),
        }
    }

    /// Returns whether the call is worth trying again.
    async fn take_answer(
        &self,
        stored: &StoredAgent,
        id: &str,
        answer: &Value,
    ) -> Result<bool, Error> {
        if let Channel::Client = self.channel {
            let answer = Answer::of_form(answer);
            return Ok(stored.answer(id, answer).await? && answer != Answer::Refuse);
        }
        // The client says only that it has opened the page.
        let (is_opened, began) = (
            answer.get("action") == Some(&"accept".into()),
            Instant::now(),
        );
        loop {
            let (state, _) = stored.read(None).await?;
            match state.questions.iter().find(|own| own.id == id) {
                None => return Ok(false),
                Some(own) if own.is_agreed || !is_opened || began.elapsed() > WAIT_FOR_PAGE => {
                    return Ok(own.is_agreed || is_opened);
                }
                Some(_) => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
    }
}

impl ServerHandler for Gateway {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("difc-host", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        (Toolbox::of(&self.deployment).find(name)?).definition(&self.deployment.policy)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = Toolbox::of(&self.deployment).list(&self.deployment).await;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Toolbox::of(&self.deployment).find(&request.name).cloned();
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let tool = tool.ok_or_else(unknown)?;
        let response = async {
            let call = ToolCall {
                deployment: self.deployment.clone(),
                stored: self.agent().await?,
                arguments: request.arguments.take().unwrap_or_default(),
                client_id: self.client_id,
                tool,
            };
            self.respond(call, &request, &context).await
        };
        response.await.or_else(|error| match error.kind() {
            ErrorKind::Invalid => Ok(failure(error.to_string()).into()),
            _ => {
                let cause = error.to_string();
                let warning = format!(
                    "cannot answer an agent: {}",
                    cause.trim_start_matches("error: ")
                );
                self.deployment.audit.terminal().warn(&warning);
                Err(ErrorData::internal_error(
                    "the host has failed, and its terminal says why",
                    None,
                ))
            }
        })
    }
}

fn not_allowed() -> CallToolResponse {
    let why =
        "difc-host denied: the policy asks the user about this call, and they have not allowed it.";
    with_advice(failure(why.to_owned()), TELL_THE_USER)
}

fn with_advice(mut refusal: CallToolResult, advice: &str) -> CallToolResponse {
    refusal.content.push(ContentBlock::text(advice));
    refusal.into()
}

fn input_required(question: &Question, elicitation: Value) -> Result<CallToolResponse, Error> {
    let requests = json!({ QUESTION: { "method": "elicitation/create", "params": elicitation } });
    let requests = serde_json::from_value(requests).map_err(Error::failed)?;
    Ok(InputRequiredResult::new(Some(requests), Some(question.id.clone())).into())
}
