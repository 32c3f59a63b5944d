//! `difc:host/children`.

use difc_monitor::{Attempt, Event};
use difc_resources::objects::{ChildRequest, Error, Sealed};
use wasmtime::component::{ComponentType, Lift, Linker};

use super::handles::{Handle, WirePayload, hold};
use super::wire::{WireError, WireLabel, WirePrivileges};
use crate::Guest;
use crate::functions::{Outcome, functions};

#[derive(ComponentType, Lift)]
#[component(record)]
struct WireChild {
    domain: Option<String>,
    label: WireLabel,
    privileges: WirePrivileges,
    children: u32,
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut children = linker.instance(name)?;
    functions! { children, WireError;
        "spawn" => |guest, child: WireChild, name: String, argument: WirePayload| {
            spawn(guest, &child, name, argument)
        }
    }
    Ok(())
}

fn spawn(
    guest: &mut Guest,
    wire: &WireChild,
    name: String,
    argument: WirePayload,
) -> Outcome<Handle<Sealed>> {
    let parent = guest.subject();
    let request = ChildRequest {
        argument: argument.take_from(guest)?,
        label: wire.label.parse(&parent)?,
        privileges: wire.privileges.parse(&parent)?,
        descendants: wire.children,
        name,
    };
    let during_init = || parent.deny(Event::DuringInit(Attempt::StartChild));
    let dispatcher = guest.dispatcher.clone().ok_or_else(during_init)?;
    let domain = match &wire.domain {
        Some(name) => (parent.require_spawnable(name)).map(|()| dispatcher.domain(name))?,
        None => Some(parent.domain()),
    };
    let domain = (domain.filter(|domain| dispatcher.can_be_child(&domain.name)))
        .ok_or_else(|| Error::invalid("the component does not export `difc:host/region`"))?;
    let (child, result) = (guest.children).prepare(&parent, domain, request, guest.deadline())?;
    let result = hold(guest, result)?;
    guest.children.reserve(&child);
    dispatcher.spawn(child);
    Ok(result)
}
