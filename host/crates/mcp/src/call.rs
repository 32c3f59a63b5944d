//! Takes one call through the monitor to its tool, and its result back.

use std::io;
use std::sync::Arc;

use difc_audit::{Explain, explain_obstacle};
use difc_error::Error;
use difc_label::{Label, TagSet};
use difc_monitor::{CallTool, Event, Obstacle, Permit, Report, Stopped, Waiver};
use difc_runtime::{Deployment, Export};
use difc_value::Value as WitValue;
use parking_lot::Mutex;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::{Value, json};

use crate::definition::structured_type;
use crate::question::Question;
use crate::stored::{State, StoredAgent};
use crate::toolbox::{self, Offered, Source};
use crate::upstream::Connection;

/// For a request, and for the result of a component's tool.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
const MAX_DENIALS_TOLD: usize = 4;

#[derive(Clone)]
pub(crate) struct ToolCall {
    pub(crate) deployment: Arc<Deployment>,
    pub(crate) stored: StoredAgent,
    pub(crate) tool: Arc<Offered>,
    pub(crate) arguments: JsonObject,
    /// Stands for the user, so that each gets a fair share of the host.
    pub(crate) client_id: Option<u64>,
}

/// The agent's stored label covers all of it.
pub(crate) struct Outcome {
    pub(crate) result: CallToolResult,
    /// Whether the monitor stopped the call, or its guest.
    pub(crate) is_refusal: bool,
    /// What the user could be asked instead.
    pub(crate) question: Option<Question>,
}

/// How a tool answered, before the agent may know.
struct Answered {
    result: CallToolResult,
    /// What the policy's fields refer to. None for an error.
    value: Option<Value>,
    made_at: Label,
    denials: Vec<Denial>,
}

/// Something that a tool's guest was refused.
#[derive(Clone, PartialEq)]
struct Denial {
    words: String,
    label: Label,
    waiver: Option<Waiver>,
}

enum Target<'a> {
    Component(&'a Export),
    Server(Arc<Connection>),
}

/// Text that stops at the limit of a message.
struct Bounded(Vec<u8>);

impl ToolCall {
    pub(crate) async fn run(self) -> Result<Outcome, Error> {
        let (stored, table) = (&self.stored, &self.tool.table);
        let arguments = self.checked_arguments()?;
        let (state, heard) = stored.read(self.repeater()).await?;
        let (number, agreed) = (state.number, self.take_agreement(&state, &arguments).await?);
        let permit =
            match (stored.agent).call(&state.conversation, (table, &arguments), &heard, &agreed) {
                Ok(permit) => permit,
                Err(stopped) => return Ok(self.refusal(stopped, arguments)),
            };
        let target = self.reach(&permit).await?;
        self.note_sending(state, &heard, &permit, &arguments)
            .await?;
        let answered = match target {
            Target::Component(export) => self.run_guest(export, &permit, &arguments, &agreed).await,
            Target::Server(open) => Ok(self.ask_server(&open, &permit).await),
        };
        match answered {
            Ok(answered) => self.deliver(answered, number, arguments).await,
            Err(stopped) => Ok(self.refusal(stopped, arguments)),
        }
    }

    /// The monitor must see the arguments as the tool will.
    fn checked_arguments(&self) -> Result<Value, Error> {
        if self.arguments.values().any(|own| is_deeper(own, MAX_DEPTH)) {
            return Err(self.unfit(format!("an argument nests more than {MAX_DEPTH} deep")));
        }
        match &self.tool.source {
            Source::Component(export, _) => (export.signature.tidy(&self.arguments))
                .map(Value::from)
                .map_err(|fault| self.unfit(fault)),
            Source::Server(upstream) => {
                // So that no user is asked about a call that cannot work.
                (upstream.running()).map_or(Ok(()), |open| self.require_offered(&open))?;
                Ok(self.arguments.clone().into())
            }
        }
    }

    /// It takes the permit, since a server can tell that it is being started.
    async fn reach(&self, _: &Permit<CallTool>) -> Result<Target<'_>, Error> {
        match &self.tool.source {
            Source::Component(export, _) => Ok(Target::Component(export)),
            Source::Server(upstream) => {
                let open = toolbox::connect(&self.deployment, upstream).await?;
                self.require_offered(&open).map(|()| Target::Server(open))
            }
        }
    }

    fn require_offered(&self, open: &Connection) -> Result<(), Error> {
        let definition = toolbox::pinned(&self.deployment.policy, open, &self.tool.table);
        let definition = definition.map_err(|_| self.unfit("it is not offered".to_owned()))?;
        match self
            .arguments
            .keys()
            .find(|name| !definition.has_argument(name))
        {
            Some(name) => Err(self.unfit(format!("there is no parameter `{name}`"))),
            None => Ok(()),
        }
    }

    fn unfit(&self, fault: String) -> Error {
        Error::invalid(format!("cannot call {}: {fault}", self.tool.name))
    }

    /// The tool's server, if that may repeat what it is sent.
    fn repeater(&self) -> Option<&str> {
        match &self.tool.source {
            Source::Server(own) if !own.server.is_stateless => Some(&own.server.name),
            _ => None,
        }
    }

    /// Only one call gets what the user has agreed to.
    async fn take_agreement(&self, state: &State, arguments: &Value) -> Result<Waiver, Error> {
        let is_it = |own: &&Question| {
            own.is_agreed && own.is_about(&self.tool.name, &self.tool.table, arguments)
        };
        let Some(id) = state.questions.iter().find(is_it).map(|own| own.id.clone()) else {
            return Ok(Waiver::default());
        };
        let taken = (self.stored)
            .write(move |state, _| Ok(state.questions.extract_if(.., |own| own.id == id).next()));
        Ok(taken.await?.map(|own| own.waiver).unwrap_or_default())
    }

    /// What a tool could give back later is on disk before the tool has it.
    async fn note_sending(
        &self,
        state: State,
        heard: &TagSet,
        permit: &Permit<CallTool>,
        arguments: &Value,
    ) -> Result<(), Error> {
        let sent = permit.label().secrecy();
        if let Some(server) = self.repeater().filter(|_| !sent.is_subset(heard)) {
            self.stored.note_sent(server, sent.clone()).await?;
        }
        let mut tools = self.deployment.policy.mcp.iter().flat_map(|mcp| &mcp.tools);
        if tools.any(|tool| !tool.vouches.is_empty()) {
            let arguments = arguments.clone();
            let hear = move |state: &mut State| state.conversation.memory.hear_agent(&arguments);
            self.stored.update(state, hear).await?;
        }
        Ok(())
    }

    async fn run_guest(
        &self,
        export: &Export,
        permit: &Permit<CallTool>,
        arguments: &Value,
        agreed: &Waiver,
    ) -> Result<Answered, Stopped> {
        let (agent, denials) = (&self.stored.agent, Arc::<Mutex<Vec<Denial>>>::default());
        let (own, agreed, noted) = (agent.clone(), agreed.clone(), denials.clone());
        let note = move |report: &Report| {
            if matches!(
                *report.event,
                Event::Failed(_) | Event::Warned(_) | Event::HiddenOutput
            ) {
                return;
            }
            let denial = Denial {
                words: report.message(),
                label: report.state.label.clone(),
                waiver: own.waiver_for(report, &agreed),
            };
            let mut noted = noted.lock();
            if noted.len() < MAX_DENIALS_TOLD && !noted.contains(&denial) {
                noted.push(denial);
            }
        };
        let (guest, link) = agent.start_guest(
            permit,
            (&export.tool, &export.domain, &export.usable),
            self.client_id,
            note,
        )?;
        let names = export.signature.parameters.iter().map(|(name, _)| name);
        let in_order: Vec<_> = names.map(|name| arguments.get(name)).collect();
        let in_order = json!(in_order);
        let returned = self
            .deployment
            .call_tool(export, (guest, &link), in_order)
            .await;
        let (result, value) = result_of(export, returned);
        let (made_at, mut denials) = (link.shown(), std::mem::take(&mut *denials.lock()));
        // A guest that may release its reply has not thereby released what it tried.
        denials.retain(|denial| denial.label.flows_to(&made_at));
        Ok(Answered {
            result,
            value,
            made_at,
            denials,
        })
    }

    async fn ask_server(&self, open: &Connection, permit: &Permit<CallTool>) -> Answered {
        let answer = open
            .call(&self.tool.table.name, self.arguments.clone())
            .await;
        let mut result =
            answer.unwrap_or_else(|why| failure(format!("the tool's server failed: {why}")));
        (result.meta, result.result_type) = (None, None);
        Answered {
            value: (result.is_error != Some(true)).then(|| value_of(&result)),
            made_at: Label::new(TagSet::default(), permit.label().integrity().clone()),
            denials: Vec::new(),
            result,
        }
    }

    /// Stores the agent's new label. `number` is that of the conversation in which the call was made.
    async fn deliver(
        &self,
        answered: Answered,
        number: u64,
        arguments: Value,
    ) -> Result<Outcome, Error> {
        let Answered {
            mut result,
            value,
            made_at,
            denials,
        } = answered;
        let (state, heard) = self.stored.read(self.repeater()).await?;
        let reply = match self.stored.agent.reply(&self.tool.table, &made_at, &heard) {
            Ok(reply) => reply,
            Err(stopped) => return Ok(self.refusal(stopped, arguments)),
        };
        let has_failed = value.is_none();
        let (tool, user) = (self.tool.clone(), self.stored.agent.user().clone());
        let take_in = move |state: &mut State| {
            let value = value.as_ref().filter(|_| state.number == number);
            state
                .conversation
                .take_in(&reply, &tool.table, value, &user);
            let read = state
                .read
                .entry(tool.name.clone())
                .or_insert_with(|| reply.label().clone());
            *read = read.join(reply.label());
        };
        self.stored.update(state, take_in).await?;

        let told = denials
            .iter()
            .map(|own| ContentBlock::text(format!("difc-host denied: {}", own.words)));
        result.content.extend(told);
        let liftable = denials
            .into_iter()
            .find_map(|own| Some((own.words, own.waiver?)));
        let question = liftable.filter(|_| has_failed).map(|(words, waiver)| {
            let again = "if you allow it, the tool starts again, and may pass the arguments to all that it is granted";
            (vec![words, again.to_owned()], waiver)
        });
        Ok(Outcome {
            is_refusal: question.is_some(),
            question: question.map(|(reasons, waiver)| self.question(arguments, reasons, waiver)),
            result,
        })
    }

    fn refusal(&self, Stopped { obstacles, waiver }: Stopped, arguments: Value) -> Outcome {
        let explain = |obstacle: &Obstacle| explain_obstacle(&self.tool.table, obstacle);
        let reasons: Vec<_> = obstacles.iter().map(explain).collect();
        Outcome {
            result: failure(format!("difc-host denied: {}", reasons.join("; and "))),
            is_refusal: true,
            question: waiver.map(|waiver| self.question(arguments, reasons, waiver)),
        }
    }

    fn question(&self, arguments: Value, reasons: Vec<String>, waiver: Waiver) -> Question {
        Question::new(
            &self.tool.name,
            &self.tool.table,
            arguments,
            reasons,
            waiver,
        )
    }
}

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.len() + bytes.len() <= MAX_MESSAGE_BYTES {
            true => self.0.write(bytes),
            false => Err(io::ErrorKind::FileTooLarge.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn failure(words: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(words)])
}

fn is_deeper(value: &Value, most: usize) -> bool {
    let is_deep = |inner| most == 0 || is_deeper(inner, most - 1);
    match value {
        Value::Array(items) => items.iter().any(is_deep),
        Value::Object(table) => table.values().any(is_deep),
        _ => false,
    }
}

/// The `err` of a `result` is the tool's error.
fn result_of(
    export: &Export,
    returned: Result<Option<WitValue>, Error>,
) -> (CallToolResult, Option<Value>) {
    let (payload, is_ok) = match returned {
        Ok(Some(WitValue::Result(Ok(payload)))) => (payload.map(|own| *own), true),
        Ok(Some(WitValue::Result(Err(payload)))) => (payload.map(|own| *own), false),
        Ok(plain) => (plain, true),
        Err(cause) => return (failure(cause.to_string()), None),
    };
    let mut text = Bounded(Vec::new());
    let json =
        serde_json::to_writer(&mut text, &payload).and_then(|()| serde_json::from_slice(&text.0));
    let Ok(value) = json else {
        return (
            failure(format!(
                "the result is larger than {MAX_MESSAGE_BYTES} bytes"
            )),
            None,
        );
    };
    let text = match &value {
        Value::String(text) => text.clone(),
        _ if payload.is_none() => (if is_ok { "done" } else { "failed" }).to_owned(),
        other => other.to_string(),
    };
    if !is_ok {
        return (failure(text), None);
    }
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = structured_type(export).map(|_| json!({ "result": value }));
    (result, Some(value))
}

/// A result's structured content, or else each of its texts, as JSON where it is that.
fn value_of(result: &CallToolResult) -> Value {
    let parsed = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| text.into());
    let blocks = || {
        result
            .content
            .iter()
            .map(|own| own.as_text().map_or(Value::Null, |own| parsed(&own.text)))
    };
    (result.structured_content.clone()).unwrap_or_else(|| blocks().collect())
}
