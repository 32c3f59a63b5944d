//! What a client's hooks say of its conversations. A client can go back to an earlier one, or hold two
//! at once, so the labels that have been reset are not forgotten.

use std::collections::VecDeque;

use difc_error::Error;
use difc_label::Label;
use serde::{Deserialize, Serialize};

const MAX_KEPT: usize = 32;
const MAX_ID_BYTES: usize = 128;

/// What a client writes to a hook's stdin.
#[derive(Clone, Deserialize)]
pub struct HookEvent {
    hook_event_name: String,
    #[serde(rename = "session_id")]
    chat: Option<String>,
    source: Option<String>,
    prompt: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chats {
    /// Those that the agent's label covers.
    current: VecDeque<String>,
    /// Whether the client says when a conversation starts.
    has_hooked_starts: bool,
    /// The join of every label that has been reset.
    all_ended: Option<Label>,
}

impl HookEvent {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let text = difc_policy::decode_text(json);
        let event =
            text.and_then(|text| serde_json::from_str(&text).map_err(|own| own.to_string()));
        let event: Self = event
            .map_err(|cause| Error::invalid(format!("that is not a hook's event: {cause}")))?;
        match event
            .chat
            .as_ref()
            .is_none_or(|id| id.len() <= MAX_ID_BYTES)
        {
            true => Ok(event),
            false => Err(Error::invalid(format!(
                "a `session_id` has at most {MAX_ID_BYTES} bytes"
            ))),
        }
    }

    /// A conversation that is resumed or compacted goes on.
    pub(crate) fn starts_afresh(&self) -> bool {
        self.is_start() && matches!(self.source.as_deref(), Some("startup" | "clear"))
    }

    pub(crate) fn words(&self) -> Option<&str> {
        (self.prompt.as_deref()).filter(|_| self.hook_event_name == "UserPromptSubmit")
    }

    fn is_start(&self) -> bool {
        self.hook_event_name == "SessionStart"
    }
}

impl Chats {
    /// The agent has been reset from `label`.
    pub(crate) fn note_reset(&mut self, label: &Label) {
        let all = self.all_ended.as_ref();
        self.all_ended = Some(all.map_or_else(|| label.clone(), |all| all.join(label)));
        self.current.clear();
    }

    /// Call it after any reset that `event` brings. Returns the label of what the event's conversation
    /// may remember, and the agent's label does not cover.
    pub(crate) fn follow(&mut self, event: &HookEvent) -> Option<Label> {
        self.has_hooked_starts |= event.is_start();
        let is_covered = match &event.chat {
            Some(chat) if self.current.contains(chat) => true,
            Some(chat) => {
                self.current.push_front(chat.clone());
                self.current.truncate(MAX_KEPT);
                !self.has_hooked_starts
            }
            None => !event.is_start(),
        };
        self.all_ended
            .clone()
            .filter(|_| !is_covered && !event.starts_afresh())
    }
}
