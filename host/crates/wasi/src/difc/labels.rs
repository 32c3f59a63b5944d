//! `difc:host/labels`.

use difc_label::{Label, TagSet};
use difc_monitor::{Action, Attempt, Event, Object};
use difc_resources::http::callee_of;
use difc_resources::objects::{Error, at_most};
use wasmtime::component::{ComponentType, Lift, Linker};

use super::wire::{WireError, WireLabel, WirePrivileges, label_tags};
use crate::Guest;
use crate::functions::{Outcome, functions};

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
    functions! { labels, WireError;
        "current" => infallible |guest| { WireLabel::from(guest.subject().label()) }
        "ceiling" => infallible |guest| { WireLabel::from(&guest.subject().ceiling) }
        "held" => infallible |guest| { WirePrivileges::from(&guest.subject().privileges) }
        "check" => |guest, action: WireAction| { check(guest, action) }
        "make-tag" => |guest| { Ok(guest.tracker.make_tag()?.to_string()) }
        "forget" => |guest, privileges: WirePrivileges| {
            guest.tracker.forget(&privileges.parse(&guest.subject())?);
            Ok(())
        }
        "raise" => |guest, tags: Vec<String>| {
            relabel(guest, &tags, |secrecy, _, tags| *secrecy = secrecy.union(tags))
        }
        "declassify" => |guest, tags: Vec<String>| {
            relabel(guest, &tags, |secrecy, _, tags| *secrecy = secrecy.without(tags))
        }
        "endorse" => |guest, tags: Vec<String>| {
            relabel(guest, &tags, |_, integrity, tags| *integrity = integrity.union(tags))
        }
        "demote" => |guest, tags: Vec<String>| {
            relabel(guest, &tags, |_, integrity, tags| *integrity = integrity.without(tags))
        }
    }
    Ok(())
}

/// `change` is given the guest's secrecy, its integrity, and `tags`.
fn relabel(
    guest: &Guest,
    tags: &[String],
    change: fn(&mut TagSet, &mut TagSet, &TagSet),
) -> Outcome<()> {
    let subject = guest.subject();
    let tags = label_tags(tags, &subject)?;
    let changed = |label: &Label| {
        let (mut secrecy, mut integrity) = (label.secrecy().clone(), label.integrity().clone());
        change(&mut secrecy, &mut integrity, &tags);
        Label::new(secrecy, integrity)
    };
    let size = |label: &Label| label.secrecy().len() + label.integrity().len();
    let most = MAX_LABEL_TAGS.max(size(subject.label()));
    at_most(size(&changed(subject.label())), most, "a label", "tags")?;
    Ok(guest.tracker.relabel(changed)?)
}

fn check(guest: &Guest, action: WireAction) -> Outcome<()> {
    let subject = guest.subject().supposing();
    let call = |name: &str| -> Outcome<Action> {
        let name = subject.callee_named(name)?;
        let domain = guest.dispatcher.as_ref().and_then(|all| all.domain(name));
        let domain = domain.ok_or_else(|| subject.deny(Event::DuringInit(Attempt::Call)))?;
        Ok(Action::Call(domain.clone()))
    };
    let object = |label: WireLabel| {
        let label = label.parse(&subject);
        label.map(|label| Object::made("an object with that label", &label))
    };
    let action = match action {
        WireAction::Read(label) => Action::Read(object(label)?),
        WireAction::Write(label) => Action::Write(object(label)?),
        WireAction::Send(label) => Action::Send(object(label)?),
        WireAction::Become(label) => Action::Become(label.parse(&subject)?),
        WireAction::Call(name) => call(&name)?,
        WireAction::Request(url) => {
            let uri = (url.parse()).map_err(|_| Error::invalid("that is not a URL"))?;
            match callee_of(&subject, &uri) {
                Some(name) => call(name)?,
                None => Action::Request(uri),
            }
        }
        WireAction::Print => Action::Print,
        WireAction::Reply => Action::Reply,
    };
    Ok(subject.would_allow(action)?)
}
