//! An agent's label and memory, which outlive any process and any token.

use std::collections::BTreeMap;
use std::sync::Arc;

use difc_audit::explain_obstacle;
use difc_error::Error;
use difc_label::{Label, TagSet};
use difc_monitor::{Agent, Conversation, Memory, Monitor, Obstacle};
use difc_policy::{Bindings, Placeholder, Policy, Tool, is_name};
use difc_store::{AgentRecords, Store, StoreError};
use serde::{Deserialize, Serialize};

use crate::chats::{Chats, HookEvent};
use crate::question::{Answer, Question, describe};

const MAX_NAME_BYTES: usize = 64;
const MAX_AGENTS_PER_USER: usize = 100;
const MAX_QUESTIONS: usize = 4;

/// One user's agent, by its name.
#[derive(Clone)]
pub struct StoredAgent {
    pub(crate) store: Arc<Store>,
    pub(crate) agent: Agent,
    pub(crate) name: String,
    /// Whether any tool looks for values in the user's words.
    wants_words: bool,
}

/// What an agent's user is shown of it.
#[derive(Serialize)]
pub struct AgentView {
    pub name: String,
    pub label: Label,
    pub has_token: bool,
    /// Each tool whose results it has been given, and what those were.
    pub read: BTreeMap<String, String>,
    pub questions: Vec<Question>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct State {
    pub(crate) conversation: Conversation,
    /// Goes up with each reset.
    pub(crate) number: u64,
    pub(crate) read: BTreeMap<String, Label>,
    pub(crate) questions: Vec<Question>,
    /// The digest of the agent's token.
    pub(crate) token: Option<String>,
    chats: Chats,
}

/// The part of a [`State`] that is stored with no label.
#[derive(Serialize, Deserialize)]
struct Head {
    name: String,
    label: Label,
    number: u64,
    token: Option<String>,
    chats: Chats,
}

type Notes = (Memory, BTreeMap<String, Label>, Vec<Question>);

impl StoredAgent {
    /// `user` has its rights.
    pub fn new(
        policy: &Policy,
        monitor: &Arc<Monitor>,
        store: &Arc<Store>,
        user: Bindings,
        name: &str,
    ) -> Result<Self, Error> {
        let mcp = policy.require_mcp()?;
        if !is_name(name) || name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!(
                "an agent's name has up to {MAX_NAME_BYTES} letters, digits, `-` and `_`"
            )));
        }
        let why = "the user does not accept the `secrecy` of [mcp], or a placeholder in that has no value";
        Ok(Self {
            agent: monitor
                .admit_agent(mcp, user)
                .ok_or_else(|| Error::invalid(why))?,
            store: store.clone(),
            name: name.to_owned(),
            wants_words: (mcp.tools.iter())
                .any(|tool| !(tool.steers.is_empty() && tool.to.is_empty())),
        })
    }

    pub async fn view(&self) -> Result<AgentView, Error> {
        let (state, _) = self.read(None).await?;
        Ok(self.view_of(state))
    }

    /// Each agent that this one's user has.
    pub async fn view_all(&self) -> Result<Vec<AgentView>, Error> {
        let own = self.clone();
        let all = self.store.read_agents(move |records| {
            let view = |head: Head| {
                let other = Self {
                    name: head.name,
                    ..own.clone()
                };
                Ok(other.view_of(other.load(records)?.0))
            };
            records
                .under(&["agent", own.user()])?
                .into_iter()
                .map(view)
                .collect()
        });
        Ok(all.await?)
    }

    /// Only for the user: the agent remembers nothing that it has been given.
    pub async fn reset(&self) -> Result<(), Error> {
        let (state, start) = (self.read_for_reset().await?, self.agent.start().clone());
        self.update(state, move |state| state.reset(&start)).await
    }

    /// Only for the user's client, and never for what its model wrote.
    pub async fn hear_hook(&self, event: HookEvent) -> Result<(), Error> {
        let state = match event.starts_afresh() {
            true => self.read_for_reset().await?,
            false => self.read(None).await?.0,
        };
        let (start, wants_words) = (self.agent.start().clone(), self.wants_words);
        let follow = move |state: &mut State| {
            if event.starts_afresh() {
                state.reset(&start);
            }
            if let Some(remembered) = state.chats.follow(&event) {
                state.conversation.recall(&remembered);
            }
            (event.words().filter(|_| wants_words).iter())
                .for_each(|own| state.conversation.memory.hear_user(own));
        };
        self.update(state, follow).await
    }

    /// Only for the user, who has been shown the question `id`. Returns whether it was still open.
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<bool, Error> {
        let ((state, _), id) = (self.read(None).await?, id.to_owned());
        let Some(question) = state.questions.iter().find(|own| own.id == id) else {
            return Ok(false);
        };
        match answer {
            Answer::Reset => return self.reset().await.map(|()| true),
            Answer::Refuse => {}
            Answer::Allow => {
                let tool = question.table();
                (self.agent.agree(&self.name, &tool, &question.waiver)).map_err(refused(&tool))?;
            }
        }
        let settle = move |state: &mut State| {
            state.questions.retain_mut(|own| {
                own.is_agreed |= own.id == id;
                own.id != id || answer == Answer::Allow
            });
        };
        self.update(state, settle).await.map(|()| true)
    }

    pub(crate) async fn hear_user(&self, words: String) -> Result<(), Error> {
        if !self.wants_words {
            return Ok(());
        }
        let (state, _) = self.read(None).await?;
        (self.update(state, move |state| {
            state.conversation.memory.hear_user(&words)
        }))
        .await
    }

    /// Keeps `question`, unless one about the same call waits already. Returns the one that is kept.
    pub(crate) async fn ask(&self, question: Question) -> Result<(Question, State), Error> {
        let (state, _) = self.read(None).await?;
        let add = move |state: &mut State| {
            let is_same = |own: &&Question| {
                (&own.tool, &own.arguments, &own.waiver)
                    == (&question.tool, &question.arguments, &question.waiver)
            };
            let waiting = state.questions.iter().find(is_same).cloned();
            if waiting.is_none() {
                state.questions.insert(0, question.clone());
                state.questions.truncate(MAX_QUESTIONS);
            }
            (waiting.unwrap_or_else(|| question.clone()), state.clone())
        };
        self.update(state, add).await
    }

    /// Also returns the tags that `server` has been sent, by any agent.
    pub(crate) async fn read(&self, server: Option<&str>) -> Result<(State, TagSet), Error> {
        let (own, server) = (self.clone(), server.map(str::to_owned));
        let read = self.store.read_agents(move |records| {
            let heard = server
                .map(|server| heard_by(records, &server))
                .transpose()?;
            Ok((own.load(records)?.0, heard.unwrap_or_default()))
        });
        Ok(read.await?)
    }

    /// Applies `change` to the stored state, unless it makes no difference to `known`.
    pub(crate) async fn update<T: Send + 'static>(
        &self,
        known: State,
        change: impl Fn(&mut State) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let mut tried = known.clone();
        let outcome = change(&mut tried);
        match tried == known {
            true => Ok(outcome),
            false => self.write(move |state, _| Ok(change(state))).await,
        }
    }

    pub(crate) async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut State, &AgentRecords<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Error> {
        let own = self.clone();
        let written = self.store.write_agents(move |records| {
            let (mut state, stored_at) = own.load(records)?;
            let outcome = change(&mut state, records)?;
            own.save(records, state, stored_at).map(|()| outcome)
        });
        written.await.map_err(|error| match error {
            StoreError::Refused(why) => Error::invalid(why),
            error => error.into(),
        })
    }

    /// Must run before `server` is sent data with `tags`.
    pub(crate) async fn note_sent(&self, server: &str, tags: TagSet) -> Result<(), Error> {
        let server = server.to_owned();
        let add = self.store.write_agents(move |records| {
            let heard = heard_by(records, &server)?.union(&tags);
            records.put(&Label::default(), &["server", &server], &heard)
        });
        Ok(add.await?)
    }

    /// No user has an empty name.
    fn user(&self) -> &str {
        (self.agent.user().get(&Placeholder::User)).map_or("", |user| user)
    }

    async fn read_for_reset(&self) -> Result<State, Error> {
        let (state, _) = self.read(None).await?;
        let recorded = self.agent.reset(&self.name, &state.conversation.label);
        recorded.map_err(|_| Error::failed("the audit log cannot record the reset"))?;
        Ok(state)
    }

    fn view_of(&self, mut state: State) -> AgentView {
        if !self.agent.may_be_shown(&state.conversation.label) {
            (state.read, state.questions) = Default::default();
            state.conversation.label = Label::secret(state.conversation.label.secrecy().families());
        }
        state.questions.retain(|question| !question.is_agreed);
        AgentView {
            name: self.name.clone(),
            label: state.conversation.label,
            has_token: state.token.is_some(),
            read: (state.read.into_iter())
                .map(|(tool, label)| (tool, describe(&label)))
                .collect(),
            questions: state.questions,
        }
    }

    /// Also returns the label that its notes are stored at, unless the agent is new.
    fn load(&self, records: &AgentRecords<'_>) -> Result<(State, Option<Label>), StoreError> {
        let (user, start) = (self.user(), self.agent.start());
        let Some(head) = records.get::<Head>(&Label::default(), &["agent", user, &self.name])?
        else {
            return Ok((State::new(start), None));
        };
        let stored_at = Label::secret(head.label.secrecy().clone());
        let notes = records.get::<Notes>(&stored_at, &["notes", user, &self.name])?;
        let (memory, read, mut questions) =
            notes.unwrap_or_else(|| (Memory::lost(), BTreeMap::new(), Vec::new()));
        questions.retain(Question::is_open);
        let label = head.label.join(start);
        let state = State {
            conversation: Conversation { label, memory },
            number: head.number,
            token: head.token,
            chats: head.chats,
            read,
            questions,
        };
        Ok((state, Some(stored_at)))
    }

    fn save(
        &self,
        records: &AgentRecords<'_>,
        state: State,
        stored_at: Option<Label>,
    ) -> Result<(), StoreError> {
        let (user, Conversation { label, memory }) = (self.user(), state.conversation);
        let (key, notes_at) = (
            ["notes", user, &self.name],
            Label::secret(label.secrecy().clone()),
        );
        match stored_at {
            Some(old) if old != notes_at => records.remove(&old, &key)?,
            None if records.under::<Head>(&["agent", user])?.len() >= MAX_AGENTS_PER_USER => {
                let why = format!(
                    "a user has at most {MAX_AGENTS_PER_USER} agents; use one of them again"
                );
                return Err(StoreError::Refused(why));
            }
            _ => {}
        }
        records.put(&notes_at, &key, &(memory, state.read, state.questions))?;
        let head = Head {
            name: self.name.clone(),
            number: state.number,
            token: state.token,
            chats: state.chats,
            label,
        };
        records.put(&Label::default(), &["agent", user, &self.name], &head)
    }
}

impl State {
    fn new(start: &Label) -> Self {
        Self {
            conversation: Conversation::new(start),
            number: 0,
            read: BTreeMap::new(),
            questions: Vec::new(),
            token: None,
            chats: Chats::default(),
        }
    }

    fn reset(&mut self, start: &Label) {
        self.chats.note_reset(&self.conversation.label);
        *self = Self {
            number: self.number + 1,
            token: self.token.take(),
            chats: std::mem::take(&mut self.chats),
            ..Self::new(start)
        };
    }
}

/// Only for the operator: `server` keeps nothing that it has been sent. Returns the tags that it had.
pub async fn forget_server(store: &Arc<Store>, server: &str) -> Result<TagSet, Error> {
    let server = server.to_owned();
    let forget = store.write_agents(move |records| {
        let heard = heard_by(records, &server)?;
        records
            .remove(&Label::default(), &["server", &server])
            .map(|()| heard)
    });
    Ok(forget.await?)
}

fn heard_by(records: &AgentRecords<'_>, server: &str) -> Result<TagSet, StoreError> {
    Ok(records
        .get(&Label::default(), &["server", server])?
        .unwrap_or_default())
}

fn refused(tool: &Tool) -> impl Fn(Obstacle) -> Error {
    |obstacle| Error::invalid(explain_obstacle(tool, &obstacle))
}
