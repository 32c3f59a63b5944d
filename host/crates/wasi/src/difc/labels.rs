//! `difc:host/labels`.

use difc_label::{Label, TagSet};
use difc_monitor::{Action, Attempt, Event};
use wasmtime::component::{ComponentType, Lift, Linker};

use super::wire::{Outcome, WireLabel, WirePrivileges, at_most, invalid, label_tags};
use super::{fallible, infallible};
use crate::Guest;
use difc_resources::http::callee_of;

/// The host keeps a label outside `limits.memory`, and copies it into every record.
const MAX_LABEL_TAGS: usize = 4096;

#[derive(ComponentType, Lift)]
#[component(variant)]
enum WireAction {
    #[component(name = "read")]
    Read(WireLabel),
    #[component(name = "write")]
    Write(WireLabel),
    #[component(name = "send")]
    Send(WireLabel),
    #[component(name = "become")]
    Become(WireLabel),
    #[component(name = "call")]
    Call(String),
    #[component(name = "request")]
    Request(String),
    #[component(name = "print")]
    Print,
    #[component(name = "reply")]
    Reply,
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut labels = linker.instance(name)?;
    infallible!(labels, "current", |guest| WireLabel::from(
        guest.subject().label()
    ))?;
    infallible!(labels, "ceiling", |guest| WireLabel::from(
        &guest.subject().ceiling
    ))?;
    infallible!(labels, "held", |guest| WirePrivileges::from(
        &guest.subject().privileges
    ))?;
    fallible!(labels, "check", |guest, action: WireAction| guest
        .suppose(action))?;
    fallible!(labels, "make-tag", |guest| Ok(guest
        .tracker
        .make_tag()?
        .to_string()))?;
    fallible!(labels, "forget", |guest, privileges: WirePrivileges| {
        guest.tracker.forget(&privileges.parse(&guest.subject())?);
        Ok(())
    })?;
    fallible!(labels, "raise", |guest, tags: Vec<String>| {
        guest.relabel(&tags, |secrecy, integrity, tags| {
            (secrecy.union(tags), integrity.clone())
        })
    })?;
    fallible!(labels, "declassify", |guest, tags: Vec<String>| {
        guest.relabel(&tags, |secrecy, integrity, tags| {
            (secrecy.without(tags), integrity.clone())
        })
    })?;
    fallible!(labels, "endorse", |guest, tags: Vec<String>| {
        guest.relabel(&tags, |secrecy, integrity, tags| {
            (secrecy.clone(), integrity.union(tags))
        })
    })?;
    fallible!(labels, "demote", |guest, tags: Vec<String>| {
        guest.relabel(&tags, |secrecy, integrity, tags| {
            (secrecy.clone(), integrity.without(tags))
        })
    })
}

impl Guest {
    fn relabel(
        &self,
        tags: &[String],
        change: fn(&TagSet, &TagSet, &TagSet) -> (TagSet, TagSet),
    ) -> Outcome<()> {
        let subject = self.subject();
        let tags = label_tags(tags, &subject)?;
        let changed = |label: &Label| {
            let (secrecy, integrity) = change(label.secrecy(), label.integrity(), &tags);
            Label::new(secrecy, integrity)
        };
        let size = |label: &Label| label.secrecy().len() + label.integrity().len();
        let most = MAX_LABEL_TAGS.max(size(subject.label()));
        at_most(size(&changed(subject.label())), most, "a label", "tags")?;
        Ok(self.tracker.relabel(changed)?)
    }

    fn suppose(&self, action: WireAction) -> Outcome<()> {
        let subject = self.subject().supposing();
        let call = |name: &str| -> Outcome<Action> {
            let name = subject.callee_named(name)?;
            let domain = self.dispatcher.as_ref().and_then(|all| all.domain(name));
            Ok(Action::Call(
                domain
                    .ok_or_else(|| subject.deny(Event::DuringInit(Attempt::Call)))?
                    .clone(),
            ))
        };
        let object = |label: &Label| difc_monitor::Object::made("an object with that label", label);
        let action = match action {
            WireAction::Read(label) => Action::Read(object(&label.parse(&subject)?)),
            WireAction::Write(label) => Action::Write(object(&label.parse(&subject)?)),
            WireAction::Send(label) => Action::Send(object(&label.parse(&subject)?)),
            WireAction::Become(label) => Action::Become(label.parse(&subject)?),
            WireAction::Call(name) => call(&name)?,
            WireAction::Request(url) => {
                let uri = url.parse().map_err(|_| invalid("that is not a URL"))?;
                callee_of(&uri)
                    .map(call)
                    .unwrap_or(Ok(Action::Request(uri)))?
            }
            WireAction::Print => Action::Print,
            WireAction::Reply => Action::Reply,
        };
        Ok(subject.would_allow(action)?)
    }
}
