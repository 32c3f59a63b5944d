//! What an agent has been told, as far as that bears on its later calls.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use difc_label::{Label, TagSet};
use difc_policy::{Bindings, Field, Tool, texts_in};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::permit::{Permit, Reply};

/// For each of the user's words, the agent's own, and the values that tools have vouched for.
const MAX_BYTES: usize = 128 << 10;
/// For one call. Each value takes a search of the words or of the echoes.
pub(crate) const MAX_LOOKED_UP: usize = 256;
const MAX_READERS: usize = 1000;
const OPENING: &str = "\"'`([<*$€£“‘";
const CLOSING: &str = "\"'`)]>*.,;:!?”’";

#[derive(Clone, PartialEq)]
pub struct Conversation {
    pub label: Label,
    pub memory: Memory,
}

/// It has the conversation's secrecy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Those who can already read every secret that the agent has been given. None is everyone.
    readers: Option<BTreeSet<String>>,
    /// The user's latest prompts.
    words: VecDeque<String>,
    /// The letters and digits of the agent's arguments, which a tool could give back as its own.
    echoes: String,
    /// Whether `echoes` lacks some, so that no result can vouch for anything more.
    has_lost_echoes: bool,
    vouched: BTreeMap<String, TagSet>,
}

impl Conversation {
    /// If the user's words are secret, nobody else can already read them.
    pub fn new(start: &Label) -> Self {
        let readers = (!start.secrecy().is_empty()).then(BTreeSet::new);
        let memory = Memory {
            readers,
            ..Memory::default()
        };
        Self {
            label: start.clone(),
            memory,
        }
    }

    /// The agent is given a result of `tool`. `value` is None if the result can say nothing of itself,
    /// as an error cannot.
    pub fn take_in(
        &mut self,
        reply: &Permit<Reply>,
        tool: &Tool,
        value: Option<&Value>,
        user: &Bindings,
    ) {
        self.label = self.label.join(reply.label());
        let memory = &mut self.memory;
        if !reply.label().secrecy().is_empty() {
            let readers = value.map(|value| Field::common_to_items(&tool.readers, value));
            memory.narrow_to(readers.unwrap_or_default());
        }
        let Some(value) = value.filter(|_| !memory.has_lost_echoes) else {
            return;
        };
        let mut room = MAX_BYTES.saturating_sub(memory.vouched.keys().map(cost).sum());
        for vouched in &tool.vouches {
            let tags = vouched.tags.as_allowance(user);
            for found in vouched.field.found_in(value) {
                let Some(left) = room.checked_sub(cost(&found)) else {
                    return;
                };
                room = left;
                if !memory.echoes.contains(&letters_of(&found)) {
                    let held = memory.vouched.entry(found).or_default();
                    *held = held.union(&tags);
                }
            }
        }
    }

    /// The agent may remember a conversation that had `label`.
    pub fn recall(&mut self, label: &Label) {
        self.label = self.label.join(label);
        self.memory.narrow_to(BTreeSet::new());
        self.memory.has_lost_echoes = true;
    }
}

impl Memory {
    /// In place of one that has been erased.
    pub fn lost() -> Self {
        Self {
            readers: Some(BTreeSet::new()),
            has_lost_echoes: true,
            ..Self::default()
        }
    }

    /// `words` must have come from the user, by a way that the model cannot write to.
    pub fn hear_user(&mut self, words: &str) {
        if words.len() <= MAX_BYTES && !self.words.iter().any(|own| own == words) {
            self.words.push_back(words.to_owned());
        }
        while self.words.iter().map(cost).sum::<usize>() > MAX_BYTES {
            self.words.pop_front();
        }
    }

    /// Must run before any tool gets `arguments`.
    pub fn hear_agent(&mut self, arguments: &Value) {
        let values = arguments
            .as_object()
            .into_iter()
            .flat_map(|own| own.values());
        let texts: BTreeSet<_> = values
            .flat_map(texts_in)
            .map(|own| letters_of(&own))
            .collect();
        let is_few = texts.len() <= MAX_LOOKED_UP;
        for text in texts {
            self.has_lost_echoes |= self.echoes.len() + text.len() >= MAX_BYTES;
            if !(self.has_lost_echoes || (is_few && self.echoes.contains(&text))) {
                self.echoes += &(text + " ");
            }
        }
    }

    pub(crate) fn may_read(&self, recipient: &str) -> bool {
        (self.readers.as_ref()).is_none_or(|readers| readers.contains(recipient))
    }

    /// Whether `value` has one of the `wanted` tags. The user's words have `of_words`.
    pub(crate) fn vouches(&self, value: &str, wanted: &TagSet, of_words: &TagSet) -> bool {
        let has = |tags: &TagSet| !tags.intersection(wanted).is_empty();
        // People leave out an address's scheme, and write 10.5 as 10.50.
        let bare = (value.strip_prefix("https://")).map(|own| own.strip_suffix('/').unwrap_or(own));
        let is_sum = |number: &f64| number.to_string() == value && (number * 10.0).fract() == 0.0;
        let sum = value
            .parse()
            .ok()
            .filter(is_sum)
            .map(|number| format!("{number:.2}"));
        [Some(value), bare, sum.as_deref()]
            .into_iter()
            .flatten()
            .any(|text| {
                self.vouched.get(text).is_some_and(has)
                    || (has(of_words) && self.words.iter().any(|words| says(words, text)))
            })
    }

    fn narrow_to(&mut self, readers: BTreeSet<String>) {
        let kept = readers
            .into_iter()
            .filter(|reader| self.may_read(reader) && reader.len() <= 256);
        self.readers = Some(kept.take(MAX_READERS).collect());
    }
}

/// Whether `value` is in `words` whole. `b@x.co` is not in `bob@x.com`, nor 10 in 10.50.
fn says(words: &str, value: &str) -> bool {
    let is_edge = |next: Option<char>| next.is_none_or(char::is_whitespace);
    let stands_alone = |(at, _): (usize, &str)| {
        let (before, rest) = words.split_at(at);
        let mut after = rest.split_at(value.len()).1.chars();
        is_edge(before.chars().rfind(|own| !OPENING.contains(*own)))
            && is_edge(after.find(|own| !CLOSING.contains(*own)))
    };
    value.contains(char::is_alphanumeric) && words.match_indices(value).any(stands_alone)
}

/// What is left of a text once a server has tidied its case, spaces and punctuation.
fn letters_of(text: &str) -> String {
    let letters = text.chars().filter(|own| own.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

fn cost(text: impl AsRef<str>) -> usize {
    text.as_ref().len() + size_of::<String>()
}
