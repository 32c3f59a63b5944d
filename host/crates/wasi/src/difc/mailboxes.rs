//! `difc:host/mailboxes`.

use difc_resources::objects::{Message, QueueSize, Readiness, Receiver, Sender};
use wasmtime::component::{ComponentType, Lift, Linker, LinkerInstance, Lower, Resource};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::handles::{Handle, WirePayload, hold, link_resource, link_use_as};
use super::wire::{WireError, WireLabel, WirePrivileges};
use crate::Guest;
use crate::functions::{Outcome, functions};

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
struct WireMessage {
    parcel: WirePayload,
    label: Option<WireLabel>,
    grants: WirePrivileges,
    proves: WirePrivileges,
}

struct MailboxPollable(Readiness);

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut mailboxes = linker.instance(name)?;
    link_sender(&mut mailboxes)?;
    link_receiver(&mut mailboxes)
}

fn link_sender(mailboxes: &mut LinkerInstance<'_, Guest>) -> wasmtime::Result<()> {
    link_resource::<Sender>(mailboxes, "sender")?;
    link_use_as::<Sender>(mailboxes, "sender")?;
    functions! { mailboxes, WireError;
        "[static]sender.open" => |guest, name: String| {
            let host = &guest.host;
            hold(guest, host.mailboxes.sender(host.store.get(), &guest.subject(), &name)?)
        }
        "[method]sender.send" => async |guest, this: Handle<Sender>, message: WireMessage| {
            let (payload, subject) = (message.parcel.take_from(guest)?, guest.subject());
            let sender = &guest.table.get(&this)?.object;
            let label = message.label.map(|label| label.parse(&subject)).transpose()?;
            let grants = message.grants.parse(&subject)?;
            let proves = message.proves.parse(&subject)?;
            Ok(sender.send(&guest.tracker, payload, label, grants, proves).await?)
        }
        "[method]sender.subscribe" => infallible |guest, this: Handle<Sender>| {
            pollable(guest, guest.table.get(&this)?.object.readiness(&guest.tracker))?
        }
    }
    Ok(())
}

fn link_receiver(mailboxes: &mut LinkerInstance<'_, Guest>) -> wasmtime::Result<()> {
    link_resource::<Receiver>(mailboxes, "receiver")?;
    link_use_as::<Receiver>(mailboxes, "receiver")?;
    functions! { mailboxes, WireError;
        "[static]receiver.open" => |guest, name: String| {
            let host = &guest.host;
            hold(guest, host.mailboxes.receiver(host.store.get(), &guest.subject(), &name)?)
        }
        "[static]receiver.make" => |guest, label: WireLabel, messages: u32, bytes: u32| {
            let subject = guest.subject();
            let capacity = QueueSize { messages: messages as usize, bytes: bytes as usize };
            hold(guest, Receiver::make(&subject, &label.parse(&subject)?, capacity)?)
        }
        "[method]receiver.sender" => |guest, this: Handle<Receiver>| {
            hold(guest, guest.table.get(&this)?.object.sender())
        }
        "[method]receiver.receive" => async |guest, this: Handle<Receiver>| {
            let receiver = &guest.table.get(&this)?.object;
            let message = receiver.receive(&guest.tracker, guest.memory.free()).await?;
            message.map(|message| deliver(guest, message)).transpose()
        }
        "[method]receiver.subscribe" => |guest, this: Handle<Receiver>| {
            Ok(pollable(guest, guest.table.get(&this)?.object.readiness(&guest.tracker)?)?)
        }
    }
    Ok(())
}

fn deliver(guest: &mut Guest, message: Message) -> Outcome<WireMessage> {
    Ok(WireMessage {
        parcel: WirePayload::give_to(guest, message.payload)?,
        label: Some((&message.label).into()),
        grants: (&message.grants).into(),
        proves: (&message.proves).into(),
    })
}

/// The pollable owns `readiness`, so the mailbox's handle may be passed on or dropped before it.
fn pollable(guest: &mut Guest, readiness: Readiness) -> wasmtime::Result<Resource<DynPollable>> {
    let owned = guest.table.push(MailboxPollable(readiness))?;
    subscribe(&mut guest.table, owned)
}

#[async_trait::async_trait]
impl Pollable for MailboxPollable {
    async fn ready(&mut self) {
        self.0.wait().await;
    }
}
