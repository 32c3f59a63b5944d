//! What a client's hooks say of its conversations. A client can go back to an earlier one, or hold two
//! at once, so the label of each that has ended is kept.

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
    ended: VecDeque<(String, Label)>,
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
    /// The user has reset the agent, whose label was `label`.
    pub(crate) fn note_reset(&mut self, label: &Label) {
        let all = self.all_ended.as_ref();
        self.all_ended = Some(all.map_or_else(|| label.clone(), |all| all.join(label)));
    }

    /// `label` is the agent's before the event. Returns that of what the event's conversation may
    /// remember, and `label` does not cover.
    pub(crate) fn follow(&mut self, event: &HookEvent, label: &Label) -> Option<Label> {
        if event.starts_afresh() {
            (self.ended).extend(self.current.drain(..).map(|chat| (chat, label.clone())));
        } else if (event.chat.as_ref()).is_some_and(|chat| self.current.contains(chat)) {
            return None;
        }
        let has_hooked_starts = !self.ended.is_empty();
        let known = (self.ended.iter()).position(|(chat, _)| Some(chat) == event.chat.as_ref());
        let known = known.and_then(|at| self.ended.remove(at));
        self.current.extend(event.chat.clone());
        self.current
            .drain(..self.current.len().saturating_sub(MAX_KEPT));
        self.ended
            .drain(..self.ended.len().saturating_sub(MAX_KEPT));
        match known {
            _ if event.starts_afresh() => None,
            Some((_, label)) => Some(label),
            None if event.is_start() || (has_hooked_starts && event.chat.is_some()) => {
                self.all_ended.clone()
            }
            None => None,
        }
    }
}
