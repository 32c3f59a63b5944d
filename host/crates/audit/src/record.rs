//! One line of the audit log, and how it reads to a person.

use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use difc_label::{Label, Tag, TagSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::advice::{Advice, Adviser};
use crate::terminal::printable;

pub(crate) const FORMAT: u32 = 1;
const MAX_TEXT_BYTES: usize = 1024;
/// For each way that quotes a guest. Half an edit would be a wrong one, so a longer one is left out.
const MAX_ADVICE_BYTES: usize = 4096;

/// Something that happened `count` times, between `first` and `last`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub version: u32,
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Record {
    pub kind: Kind,
    pub domain: String,
    /// Follows the domain's name: "may not write to [mount.shared]".
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<u8>,
    /// Leads into `tags`, if there are any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    reason: String,
    pub tags: TagSet,
    /// The guest's label, and so the label of `text` and `text_fix`.
    pub label: Label,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fix: Option<Advice>,
    /// The user to whom a privilege released something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver: Option<String>,
    /// A path, URL, key or trap message that the guest chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// A closer `fix`, which quotes the guest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text_fix: Option<Advice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A guest was stopped.
    Denial,
    /// A client was turned away.
    Refusal,
    /// A privilege was used.
    Release,
    /// A guest trapped or met a limit.
    Failure,
    /// A guest did something that it may regret.
    Warning,
}

impl Line {
    pub(crate) fn now(record: Record) -> Self {
        let now = Timestamp::now();
        Self {
            version: FORMAT,
            first: now,
            last: now,
            count: 1,
            record,
        }
    }
}

impl Record {
    /// One sentence for an exit that accepts `shown`. The guest's text stays out of it unless
    /// the guest's label may flow there, and an edit stays out until the record is `settled`.
    pub fn explain(&self, shown: &TagSet) -> String {
        let verdict = match self.kind {
            Kind::Denial => "denied",
            Kind::Refusal => "refused",
            Kind::Release => "released",
            Kind::Failure => "failed",
            Kind::Warning => "warning",
        };
        let mut line = format!("{verdict}: {} {}", self.domain, self.summary);
        if let Some(receiver) = &self.receiver {
            let _ = write!(line, " (user {receiver})");
        }
        match (&self.text, self.is_visible(shown), self.kind) {
            (Some(text), true, Kind::Failure) => drop(write!(line, ": {text}")),
            (Some(text), true, _) => drop(write!(line, " ({text})")),
            (Some(_), false, Kind::Failure) => {
                let hidden = self.label.secrecy().without(shown);
                let flags: String = hidden
                    .iter()
                    .map(|tag| format!(" --show '{tag}'"))
                    .collect();
                let _ = write!(
                    line,
                    "; the cause is labelled, and `difc-host audit POLICY{flags}` prints it"
                );
            }
            _ => {}
        }
        line.push_str(&self.rule_and_reason());
        let close_fix = self.text_fix.as_ref().filter(|_| self.is_visible(shown));
        let mut fixes = close_fix.into_iter().chain(&self.fix).map(Advice::text);
        if let Some(fix) = fixes.find(|fix| !fix.is_empty()) {
            let _ = write!(line, ". To allow it: {fix}");
        }
        printable(&line).into_owned()
    }

    /// With each edit tried, and put in words if it passes. Blocks.
    pub fn settled(mut self, adviser: &mut Adviser) -> Self {
        for (advice, quotes_guest) in [(&mut self.fix, false), (&mut self.text_fix, true)] {
            let payer = (self.domain.clone(), quotes_guest);
            *advice = advice.take().map(|advice| adviser.settle(advice, &payer));
        }
        self
    }

    /// For the guest that it is about, which is not told of the policy's file.
    pub fn explain_to_guest(&self) -> String {
        format!("{} {}{}", self.domain, self.summary, self.rule_and_reason())
    }

    /// The record as an exit that accepts `shown` may see it.
    pub fn redacted(mut self, shown: &TagSet) -> Self {
        if !self.is_visible(shown) {
            self.text = self.text.map(|_| "(labelled)".to_owned());
            self.text_fix = None;
        }
        self
    }

    pub(crate) fn new(kind: Kind, domain: &str, summary: impl Into<String>) -> Self {
        Self {
            kind,
            domain: domain.to_owned(),
            summary: summary.into(),
            rule: None,
            reason: String::new(),
            tags: TagSet::default(),
            label: Label::default(),
            fix: None,
            receiver: None,
            text: None,
            text_fix: None,
        }
    }

    pub(crate) fn because(self, rule: u8, reason: impl Into<String>) -> Self {
        Self {
            rule: Some(rule),
            reason: reason.into(),
            ..self
        }
    }

    pub(crate) fn tags(self, tags: TagSet) -> Self {
        Self { tags, ..self }
    }

    pub(crate) fn labelled(self, label: &Label) -> Self {
        let label = label.clone();
        Self { label, ..self }
    }

    pub(crate) fn fix(self, fix: impl Into<Advice>) -> Self {
        let fix = unless_empty(fix.into());
        Self { fix, ..self }
    }

    pub(crate) fn with_text(self, text: &str) -> Self {
        let text = (!text.is_empty()).then(|| clipped(text));
        Self { text, ..self }
    }

    pub(crate) fn fix_from_text(self, fix: impl Into<Advice>) -> Self {
        let text_fix = quoting(fix.into());
        Self { text_fix, ..self }
    }

    /// Replaces each member that `is_hidden` by its family. A fix that may name one then counts
    /// as the guest's text.
    pub(crate) fn widening(mut self, is_hidden: impl Fn(&Tag) -> bool) -> Self {
        let lists = [&self.tags, self.label.secrecy(), self.label.integrity()];
        if !lists.iter().any(|tags| tags.iter().any(&is_hidden)) {
            return self;
        }
        let widen = |tag: &Tag| {
            tag.family()
                .filter(|_| is_hidden(tag))
                .unwrap_or_else(|| tag.clone())
        };
        let [tags, secrecy, integrity] =
            lists.map(|tags| tags.iter().map(widen).collect::<TagSet>());
        // No policy can name a tag that was made at run time.
        let fix = self.fix.take().filter(|_| !tags.iter().any(Tag::is_made));
        Self {
            tags,
            label: Label::new(secrecy, integrity),
            text_fix: self.text_fix.or(fix.and_then(quoting)),
            ..self
        }
    }

    /// What is left without the parts that guests and clients can vary at will. A policy has
    /// only so many of these.
    pub(crate) fn outline(&self) -> Self {
        Self {
            rule: self.rule,
            reason: self.reason.clone(),
            tags: self.tags.families(),
            label: Label::secret(self.label.secrecy().families()),
            ..Self::new(self.kind, &self.domain, self.summary.clone())
        }
    }

    /// What tells this record from others of its outline, for an exit that accepts `shown`.
    pub(crate) fn variation(&self, shown: &TagSet) -> Option<u64> {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        match self.kind {
            _ if !self.is_visible(shown) => None,
            Kind::Failure => self.text.as_ref().map(|text| hasher.hash_one(text)),
            _ => self.text_fix.as_ref().map(|fix| hasher.hash_one(fix)),
        }
    }

    fn rule_and_reason(&self) -> String {
        let gap = if self.tags.is_empty() { "" } else { " " };
        let rule_and_reason = |rule| format!(": {}{gap}{} (rule {rule})", self.reason, self.tags);
        self.rule.map(rule_and_reason).unwrap_or_default()
    }

    fn is_visible(&self, shown: &TagSet) -> bool {
        self.label.secrecy().is_subset(shown)
    }
}

fn quoting(advice: Advice) -> Option<Advice> {
    unless_empty(advice.within(MAX_ADVICE_BYTES))
}

fn unless_empty(advice: Advice) -> Option<Advice> {
    (advice != Advice::default()).then_some(advice)
}

fn clipped(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(MAX_TEXT_BYTES)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}…"),
    }
}
