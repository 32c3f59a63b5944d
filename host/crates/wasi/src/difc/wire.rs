//! The types of `difc:host/labels` as guests pass them, and their checking.

use difc_audit::Explain;
use difc_label::{Label, Privileges, Tag, TagSet};
use difc_monitor::Subject;
use difc_resources::objects::{Error, at_most};
use wasmtime::component::{ComponentType, Lift, Lower};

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
pub(super) enum WireError {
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

/// Tags for a label, which cannot hold `*`.
pub(super) fn label_tags(texts: &[String], subject: &Subject) -> Result<TagSet, Error> {
    match tags(texts, subject)? {
        tags if tags.is_everything() => Err(Error::invalid("a label cannot hold `*`")),
        tags => Ok(tags),
    }
}

fn tags(texts: &[String], subject: &Subject) -> Result<TagSet, Error> {
    at_most(texts.len(), MAX_TAGS, "a list", "tags")?;
    let mut tags = TagSet::default();
    for text in texts {
        at_most(text.len(), MAX_TAG_BYTES, "a tag", "bytes")?;
        match text.parse::<Tag>() {
            _ if text == "*" => tags = TagSet::everything(),
            Ok(tag) if subject.policy.tags.allows(&tag) => tags.insert(&tag),
            Ok(tag) => {
                return Err(Error::invalid(format!(
                    "the tag `{tag}` is not declared in [tags]"
                )));
            }
            Err(cause) => return Err(Error::invalid(format!("`{text}` is {cause}"))),
        }
    }
    Ok(tags)
}

impl WireLabel {
    pub(super) fn parse(&self, subject: &Subject) -> Result<Label, Error> {
        Ok(Label::new(
            label_tags(&self.secrecy, subject)?,
            label_tags(&self.integrity, subject)?,
        ))
    }
}

impl WirePrivileges {
    pub(super) fn parse(&self, subject: &Subject) -> Result<Privileges, Error> {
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

impl From<Error> for WireError {
    fn from(error: Error) -> Self {
        match error {
            Error::Denied(denied) => {
                let record = denied.to_record();
                Self::Denied(Denial {
                    rule: record.rule.unwrap_or_default(),
                    tags: record.tags.texts().collect(),
                    message: record.explain_to_guest(),
                })
            }
            Error::Invalid(why) => Self::Invalid(why),
            Error::Limit(why) => Self::Limit(why),
            Error::Full => Self::Full,
            Error::Failed(why) => Self::Failed(why),
        }
    }
}
