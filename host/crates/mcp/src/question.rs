//! A refused call that its user could allow.

use std::collections::BTreeMap;
use std::fmt::Write;

use difc_label::{Label, TagSet};
use difc_monitor::Waiver;
use difc_policy::{Policy, Tool};
use difc_system::unseen;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Nobody would read more before agreeing.
pub(crate) const MAX_SHOWN_BYTES: usize = 32 << 10;
const LIFE_SECONDS: i64 = 15 * 60;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    /// As the agent knows it.
    pub tool: String,
    pub arguments: Value,
    pub reasons: Vec<String>,
    pub waiver: Waiver,
    pub(crate) is_agreed: bool,
    source: String,
    function: String,
    until: i64,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Allow,
    Refuse,
    /// The agent has begun a new conversation.
    Reset,
}

impl Question {
    pub(crate) fn new(
        name: &str,
        tool: &Tool,
        arguments: Value,
        reasons: Vec<String>,
        waiver: Waiver,
    ) -> Self {
        Self {
            id: hex::encode(rand::random::<[u8; 16]>()),
            tool: name.to_owned(),
            is_agreed: false,
            source: tool.source.clone(),
            function: tool.name.clone(),
            until: difc_store::now() + LIFE_SECONDS,
            arguments,
            reasons,
            waiver,
        }
    }

    /// The secrets that the arguments could carry.
    pub fn secrets(&self) -> TagSet {
        self.waiver.dropped.union(&self.waiver.spread)
    }

    pub(crate) fn is_open(&self) -> bool {
        difc_store::now() < self.until
    }

    pub(crate) fn is_about(&self, name: &str, tool: &Tool, arguments: &Value) -> bool {
        (&*self.tool, &self.source, &self.function) == (name, &tool.source, &tool.name)
            && self.arguments == *arguments
    }

    pub(crate) fn table(&self) -> Tool {
        Tool::unlisted(&self.source, &self.function)
    }

    /// The parameters of an elicitation.
    pub(crate) fn as_form(&self, policy: &Policy, read: &BTreeMap<String, Label>) -> Value {
        let allow = json!({ "type": "boolean", "title": "Allow this one call", "default": false });
        let reset = json!({
            "type": "boolean", "title": "This is a new conversation", "default": false,
            "description": "The agent remembers none of what is listed, so reset its label.",
        });
        let properties = json!({ "allow": allow, "new_conversation": reset });
        json!({
            "mode": "form",
            "message": self.words(policy, read),
            "requestedSchema": { "type": "object", "properties": properties, "required": ["allow"] },
        })
    }

    fn words(&self, policy: &Policy, read: &BTreeMap<String, Label>) -> String {
        let mut words = format!(
            "The agent wants to call {}, with exactly these arguments:\n\n",
            self.tool
        );
        for line in format!("{:#}", self.arguments).lines() {
            let _ = writeln!(words, "{}", with_unseen_escaped(line));
        }
        words += "\nIt was stopped:\n";
        self.reasons
            .iter()
            .for_each(|own| words += &format!("- {own}\n"));
        if !read.is_empty() {
            words += "\nIt has read the results of:\n";
        }
        for (tool, label) in read {
            let _ = writeln!(words, "- {tool} ({})", describe(label));
        }
        if !self.secrets().is_empty() {
            words += "\nThe arguments could carry any of:\n";
        }
        for tag in self.secrets().iter() {
            let _ = writeln!(
                words,
                "- {tag}: {}",
                policy.tags.meaning(tag).unwrap_or_default()
            );
        }
        words
            + "\nAllow it only if you want this done, and recognise all of it. It cannot be taken back."
    }
}

impl Answer {
    /// From the result of an elicitation. A client that accepts a form by itself allows nothing.
    pub(crate) fn of_form(result: &Value) -> Self {
        let is = |pointer, value: Value| result.pointer(pointer) == Some(&value);
        if !is("/action", "accept".into()) {
            Self::Refuse
        } else if is("/content/new_conversation", true.into()) && is("/content/allow", true.into())
        {
            Self::Reset
        } else if is("/content/allow", true.into()) {
            Self::Allow
        } else {
            Self::Refuse
        }
    }
}

/// A result's label, for a person.
pub(crate) fn describe(label: &Label) -> String {
    let trust = if label.integrity().is_empty() {
        "untrusted"
    } else {
        "trusted"
    };
    match label.secrecy() {
        none if none.is_empty() => format!("public, {trust}"),
        tags => format!("{tags}, {trust}"),
    }
}

/// The line is JSON before and after.
fn with_unseen_escaped(line: &str) -> String {
    let mut shown = String::new();
    for (character, is_unseen) in unseen::characters(line) {
        match is_unseen && character != ' ' {
            true => (character.encode_utf16(&mut [0; 2]).iter())
                .for_each(|unit| shown += &format!("\\u{unit:04x}")),
            false => shown.push(character),
        }
    }
    shown
}
