//! Handles to cells, sealed values and mailboxes, and payloads that carry them between instances.

use difc_resources::memory::Charge;
use difc_resources::objects::{Attachment, Cell, Error, Payload, Receiver, Sealed, Sender, Shared};
use wasmtime::component::{ComponentType, Lift, LinkerInstance, Lower, Resource};

use super::wire::{WireError, WireLabel};
use crate::Guest;
use crate::functions::{Fault, Outcome, functions};
use crate::link::resource;

/// An entry of a guest's table. Each holder is charged, since any may be the one that keeps the
/// object alive.
pub struct Charged<T> {
    pub(super) object: T,
    _charge: Charge,
}

pub(crate) type Handle<T> = Resource<Charged<T>>;

/// The `parcel` of the WIT files.
#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub struct WirePayload {
    bytes: Vec<u8>,
    attachments: Vec<WireAttachment>,
}

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub enum WireAttachment {
    #[component(name = "sender")]
    Sender(Handle<Sender>),
    #[component(name = "receiver")]
    Receiver(Handle<Receiver>),
    #[component(name = "cell")]
    Cell(Handle<Cell>),
    #[component(name = "sealed")]
    Sealed(Handle<Sealed>),
}

impl WirePayload {
    /// Makes the argument of `region.run`.
    pub fn for_child(child: &mut Guest, payload: Payload) -> wasmtime::Result<Self> {
        Self::give_to(child, payload).map_err(|fault| match fault {
            Fault::Trap(trap) => trap,
            Fault::Told(_) => {
                wasmtime::format_err!("its argument is larger than its `limits.memory`")
            }
        })
    }

    pub(super) fn give_to(guest: &mut Guest, payload: Payload) -> Outcome<Self> {
        let give = |attachment| match attachment {
            Attachment::Sender(sender) => hold(guest, sender).map(WireAttachment::Sender),
            Attachment::Receiver(receiver) => hold(guest, receiver).map(WireAttachment::Receiver),
            Attachment::Cell(cell) => hold(guest, cell).map(WireAttachment::Cell),
            Attachment::Sealed(sealed) => hold(guest, sealed).map(WireAttachment::Sealed),
        };
        let (bytes, attachments) = payload.into_parts();
        let attachments = attachments.into_iter().map(give).collect::<Outcome<_>>()?;
        Ok(Self { bytes, attachments })
    }

    /// The guest has given up the handles, so they leave its table whatever else goes wrong.
    pub(super) fn take_from(self, guest: &mut Guest) -> Outcome<Payload> {
        let table = &mut guest.table;
        let take = |attachment| {
            Ok(match attachment {
                WireAttachment::Sender(it) => Attachment::Sender(table.delete(it)?.object),
                WireAttachment::Receiver(it) => Attachment::Receiver(table.delete(it)?.object),
                WireAttachment::Cell(it) => Attachment::Cell(table.delete(it)?.object),
                WireAttachment::Sealed(it) => Attachment::Sealed(table.delete(it)?.object),
            })
        };
        let attachments = self.attachments.into_iter().map(take);
        let attachments = attachments.collect::<Outcome<_>>()?;
        Ok(Payload::new(self.bytes, attachments)?)
    }
}

/// Puts `object` in the guest's table.
pub(super) fn hold<T: Shared>(guest: &mut Guest, object: T) -> Outcome<Handle<T>> {
    let _charge = guest.memory.charge(object.weight());
    let _charge = _charge.ok_or_else(Error::out_of_memory)?;
    Ok(guest.table.push(Charged { object, _charge })?)
}

/// Defines the resource `name`, with its methods `label` and `share`.
pub(super) fn link_resource<T: Shared>(
    interface: &mut LinkerInstance<'_, Guest>,
    name: &str,
) -> wasmtime::Result<()> {
    resource::<Charged<T>>(interface, name)?;
    functions! { interface, WireError;
        &format!("[method]{name}.label") => infallible |guest, this: Handle<T>| {
            WireLabel::from(&guest.table.get(&this)?.object.label())
        }
        &format!("[method]{name}.share") => |guest, this: Handle<T>| {
            hold(guest, guest.table.get(&this)?.object.share())
        }
    }
    Ok(())
}

pub(super) fn link_use_as<T: Shared>(
    interface: &mut LinkerInstance<'_, Guest>,
    name: &str,
) -> wasmtime::Result<()> {
    functions! { interface, WireError;
        &format!("[method]{name}.use-as") => |guest, this: Handle<T>, label: WireLabel| {
            let subject = guest.subject();
            let label = label.parse(&subject)?;
            Ok(guest.table.get_mut(&this)?.object.use_as(&subject, &label)?)
        }
    }
    Ok(())
}
