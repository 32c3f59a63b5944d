//! What follows "To allow it". People follow that blindly, so an edit of the policy is shown only
//! once an [`Adviser`] has tried it.

mod adviser;
mod edit;
mod summary;
mod trial;

use serde::{Deserialize, Serialize};

pub use adviser::Adviser;
pub(crate) use edit::{Edit, locate};

use crate::terminal::printable;

/// Ways to allow what was denied, narrowest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Advice {
    /// Those that are no edit, such as a change to the guest.
    words: Vec<String>,
    /// It comes last, so that the rest of the line can be pasted into the policy.
    change: Option<PolicyChange>,
}

/// A change to the policy that would allow what was denied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PolicyChange {
    /// Each would do. The first that passes its trial is offered.
    choices: Vec<Vec<Edit>>,
    /// What must be true for it to be right.
    conditions: Vec<String>,
    /// Consequences that the flow report does not show.
    notes: Vec<String>,
}

impl Advice {
    /// Adds wider ways.
    pub(super) fn or(mut self, wider: impl Into<Self>) -> Self {
        let wider = wider.into();
        self.words.extend(wider.words);
        self.change = self.change.or(wider.change);
        self
    }

    /// Without an edit that has not been tried.
    pub(crate) fn text(&self) -> String {
        self.words.join(". Or ")
    }

    /// Leaves out what a record has no room for, and an edit that a terminal would show otherwise.
    pub(crate) fn within(mut self, most_bytes: usize) -> Self {
        self.words.retain(|words| words.len() <= most_bytes);
        self.change = self.change.filter(|change| {
            let mut texts = change.choices.iter().map(|edits| Edit::describe(edits));
            texts.all(|text| text.len() <= most_bytes && printable(&text) == text)
        });
        self
    }
}

impl PolicyChange {
    /// The change that changes nothing, to build others on.
    pub(super) fn none() -> Self {
        Self::of(Vec::new())
    }

    pub(super) fn of(edits: Vec<Edit>) -> Self {
        Self {
            choices: vec![edits],
            conditions: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Both together.
    pub(super) fn and(mut self, other: Self) -> Self {
        let with_each = |own: &Vec<Edit>| {
            let both = other.choices.iter().map(|more| [&**own, more].concat());
            both.collect::<Vec<_>>()
        };
        self.choices = self.choices.iter().flat_map(with_each).collect();
        self.conditions.extend(other.conditions);
        self.conditions.dedup();
        self.notes.extend(other.notes);
        self
    }

    /// `other` is offered if this fails its trial.
    pub(super) fn or_else(mut self, other: Self) -> Self {
        self.choices.extend(other.choices);
        self.choices.dedup();
        self
    }

    /// `condition` follows "if".
    pub(super) fn only_if(mut self, condition: impl Into<String>) -> Self {
        self.conditions.push(condition.into());
        self
    }

    /// `note` is a sentence with no full stop.
    pub(super) fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// The consequences are a TOML comment.
    fn offer(&self, edits: &[Edit], consequences: &[String]) -> String {
        let mut text = Edit::describe(edits);
        if !self.conditions.is_empty() {
            text = format!("if {}, {text}", self.conditions.join(" and "));
        }
        let comment = [consequences, &self.notes].concat().join(". ");
        match comment.is_empty() {
            true => text,
            false => format!("{text} # {comment}"),
        }
    }
}

impl From<PolicyChange> for Advice {
    fn from(change: PolicyChange) -> Self {
        Self {
            words: Vec::new(),
            change: Some(change),
        }
    }
}

impl From<String> for Advice {
    fn from(words: String) -> Self {
        Self {
            words: vec![words],
            change: None,
        }
    }
}

impl From<&str> for Advice {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl<T: Into<Advice>> From<Option<T>> for Advice {
    fn from(advice: Option<T>) -> Self {
        advice.map(Into::into).unwrap_or_default()
    }
}

impl From<Advice> for String {
    fn from(advice: Advice) -> Self {
        advice.text()
    }
}
