//! The types of `difc:host/labels` as guests pass them, and their checking.

use difc_audit::Explain;
use difc_label::{Label, Privileges, Tag, TagSet};
use difc_monitor::{Denied, Subject};
use difc_store::StoreError;
use wasmtime::component::{ComponentType, Lift, Lower, ResourceTableError};

const MAX_TAGS: usize = 4096;
/// A member of 1,024 bytes, each escaped, and its family.
const MAX_TAG_BYTES: usize = 4096;

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct WireLabel {
    secrecy: Vec<String>,
    integrity: Vec<String>,
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct WirePrivileges {
    clearance: Vec<String>,
    declassify: Vec<String>,
    endorse: Vec<String>,
    demote: Vec<String>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct Denial {
    rule: u8,
    tags: Vec<String>,
    message: String,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
pub(super) enum Error {
    #[component(name = "denied")]
    Denied(Denial),
    #[component(name = "invalid")]
    Invalid(String),
    #[component(name = "limit")]
    Limit(String),
    #[component(name = "full")]
    Full,
    #[component(name = "failed")]
    Failed(String),
}

pub(super) enum Fault {
    Told(Error),
    Trap(wasmtime::Error),
}

pub(super) type Outcome<T> = Result<T, Fault>;

pub(super) fn returned<T>(outcome: Outcome<T>) -> wasmtime::Result<(Result<T, Error>,)> {
    match outcome {
        Ok(value) => Ok((Ok(value),)),
        Err(Fault::Told(error)) => Ok((Err(error),)),
        Err(Fault::Trap(trap)) => Err(trap),
    }
}

pub(super) fn invalid(message: impl Into<String>) -> Fault {
    Fault::Told(Error::Invalid(message.into()))
}

pub(super) fn limit(message: impl Into<String>) -> Fault {
    Fault::Told(Error::Limit(message.into()))
}

pub(super) fn failed(message: impl Into<String>) -> Fault {
    Fault::Told(Error::Failed(message.into()))
}

pub(super) fn at_most(size: usize, most: usize, what: &str, unit: &str) -> Outcome<()> {
    match size <= most {
        true => Ok(()),
        false => Err(limit(format!("{what} may have at most {most} {unit}"))),
    }
}

/// Tells the operator of a failure, and the guest as much as concerns it.
pub(super) fn store_fault(subject: &Subject, error: StoreError) -> Fault {
    let is_refusal = matches!(error, StoreError::Refused(_));
    let told = crate::keyvalue::report(subject, error);
    if is_refusal {
        limit(told)
    } else {
        failed(told)
    }
}

/// Tags for a label, which cannot hold `*`.
pub(super) fn label_tags(texts: &[String], subject: &Subject) -> Outcome<TagSet> {
    match tags(texts, subject)? {
        tags if tags.is_everything() => Err(invalid("a label cannot hold `*`")),
        tags => Ok(tags),
    }
}

fn tags(texts: &[String], subject: &Subject) -> Outcome<TagSet> {
    at_most(texts.len(), MAX_TAGS, "a list", "tags")?;
    let mut tags = TagSet::default();
    for text in texts {
        at_most(text.len(), MAX_TAG_BYTES, "a tag", "bytes")?;
        match text.parse::<Tag>() {
            _ if text == "*" => tags = TagSet::everything(),
            Ok(tag) if subject.policy.glossary.allows(&tag) => tags.insert(&tag),
            Ok(tag) => {
                return Err(invalid(format!(
                    "the tag `{tag}` is not declared in [tags]"
                )));
            }
            Err(cause) => return Err(invalid(format!("`{text}` is {cause}"))),
        }
    }
    Ok(tags)
}

impl WireLabel {
    pub(super) fn parse(&self, subject: &Subject) -> Outcome<Label> {
        Ok(Label::new(
            label_tags(&self.secrecy, subject)?,
            label_tags(&self.integrity, subject)?,
        ))
    }
}

impl WirePrivileges {
    pub(super) fn parse(&self, subject: &Subject) -> Outcome<Privileges> {
        Ok(Privileges {
            clearance: tags(&self.clearance, subject)?,
            declassify: tags(&self.declassify, subject)?,
            endorse: tags(&self.endorse, subject)?,
            demote: tags(&self.demote, subject)?,
        })
    }
}

impl From<&Label> for WireLabel {
    fn from(label: &Label) -> Self {
        Self {
            secrecy: label.secrecy().texts().collect(),
            integrity: label.integrity().texts().collect(),
        }
    }
}

impl From<&Privileges> for WirePrivileges {
    fn from(privileges: &Privileges) -> Self {
        let [clearance, declassify, endorse, demote] =
            privileges.sets().map(|(_, tags)| tags.texts().collect());
        Self {
            clearance,
            declassify,
            endorse,
            demote,
        }
    }
}

impl From<Denied> for Fault {
    fn from(denied: Denied) -> Self {
        let record = denied.to_record();
        let denial = Denial {
            rule: record.rule.unwrap_or_default(),
            tags: record.tags.texts().collect(),
            message: record.explain_to_guest(),
        };
        Self::Told(Error::Denied(denial))
    }
}

impl From<ResourceTableError> for Fault {
    fn from(error: ResourceTableError) -> Self {
        Self::Trap(error.into())
    }
}

impl From<wasmtime::Error> for Fault {
    fn from(trap: wasmtime::Error) -> Self {
        Self::Trap(trap)
    }
}
