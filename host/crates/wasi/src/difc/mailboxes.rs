//! `difc:host/mailboxes`.

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::{Activity, Attempt, Event, LabelTracker, Made, MailboxEnd, Object, Take};
use difc_policy::{Grant, MAX_CAPACITY};
use difc_resources::{Attachment, Inbox, MAX_BYTES, Message, Queue, Room};
use wasmtime::component::{ComponentType, Lift, Linker, LinkerInstance, Lower, Resource};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::parcel::{Handle, Shared, WireParcel, out_of_memory};
use super::wire::{
    Error, Fault, Outcome, WireLabel, WirePrivileges, at_most, invalid, store_fault,
};
use super::{fallible, infallible};
use crate::Guest;
use crate::link::resource;

pub(crate) type SenderHandle = Handle<Queue>;
pub(crate) type ReceiverHandle = Handle<Inbox>;
type Sender = Resource<SenderHandle>;
type Receiver = Resource<ReceiverHandle>;

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
struct WireMessage {
    parcel: WireParcel,
    label: Option<WireLabel>,
    grants: WirePrivileges,
    proves: WirePrivileges,
}

/// What a pollable waits for. If the guest may not know, it is ready at once.
struct Watch {
    queue: Arc<Queue>,
    object: Object<Made>,
    tracker: LabelTracker,
    end: MailboxEnd,
}

/// While it is held, the guest is waiting for a message.
struct Waiting<'a>(&'a LabelTracker);

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut mailboxes = linker.instance(name)?;
    link_sender(&mut mailboxes)?;
    link_receiver(&mut mailboxes)
}

fn link_sender(mailboxes: &mut LinkerInstance<'_, Guest>) -> wasmtime::Result<()> {
    resource::<SenderHandle>(mailboxes, "sender")?;
    fallible!(mailboxes, "[static]sender.open", |guest, name: String| {
        let mailbox = guest.subject().mailbox(&name, MailboxEnd::Sending)?;
        let queue = guest.host.inbox(&mailbox).queue().clone();
        guest.hold_as(queue, (&mailbox).into())
    })?;
    infallible!(
        mailboxes,
        "[method]sender.label",
        |guest, sender: Sender| WireLabel::from(guest.table.get(&sender)?.shared.label())
    )?;
    fallible!(
        mailboxes,
        "[method]sender.send",
        async |guest, sender: Sender, message: WireMessage| guest.post(&sender, message).await
    )?;
    infallible!(
        mailboxes,
        "[method]sender.subscribe",
        |guest, sender: Sender| {
            let Handle { shared, object, .. } = guest.table.get(&sender)?;
            guest.watch(shared.clone(), object.clone(), MailboxEnd::Sending)?
        }
    )?;
    fallible!(
        mailboxes,
        "[method]sender.use-as",
        |guest, sender: Sender, label: WireLabel| guest.use_as(&sender, &label)
    )?;
    fallible!(
        mailboxes,
        "[method]sender.share",
        |guest, sender: Sender| guest.share(&sender)
    )
}

fn link_receiver(mailboxes: &mut LinkerInstance<'_, Guest>) -> wasmtime::Result<()> {
    resource::<ReceiverHandle>(mailboxes, "receiver")?;
    fallible!(mailboxes, "[static]receiver.open", |guest, name: String| {
        let mailbox = guest.subject().mailbox(&name, MailboxEnd::Receiving)?;
        guest.hold_as(guest.host.inbox(&mailbox), (&mailbox).into())
    })?;
    fallible!(
        mailboxes,
        "[static]receiver.make",
        |guest, label: WireLabel, messages: u32, bytes: u32| {
            let subject = guest.subject();
            let (label, room) = (
                label.parse(&subject)?,
                Room {
                    messages: messages as usize,
                    bytes: bytes as usize,
                },
            );
            at_most(
                room.messages,
                MAX_CAPACITY as usize,
                "a mailbox",
                "messages",
            )?;
            at_most(room.bytes, MAX_BYTES, "a mailbox", "bytes")?;
            if room.messages == 0 {
                return Err(invalid("a mailbox needs room for at least one message"));
            }
            subject.claim(&label, "a mailbox")?;
            guest.hold(Arc::new(Inbox::new(label, room, room.bytes)))
        }
    )?;
    infallible!(
        mailboxes,
        "[method]receiver.label",
        |guest, receiver: Receiver| WireLabel::from(Shared::label(
            &*guest.table.get(&receiver)?.shared
        ))
    )?;
    fallible!(
        mailboxes,
        "[method]receiver.sender",
        |guest, receiver: Receiver| guest.hold(guest.table.get(&receiver)?.shared.queue().clone())
    )?;
    fallible!(
        mailboxes,
        "[method]receiver.receive",
        async |guest, receiver: Receiver| guest.take(&receiver).await
    )?;
    fallible!(
        mailboxes,
        "[method]receiver.subscribe",
        |guest, receiver: Receiver| {
            let Handle { shared, object, .. } = guest.table.get(&receiver)?;
            let _risen = guest.tracker.access::<Take>(object, "")?;
            Ok(guest.watch(
                shared.queue().clone(),
                object.clone(),
                MailboxEnd::Receiving,
            )?)
        }
    )?;
    fallible!(
        mailboxes,
        "[method]receiver.use-as",
        |guest, receiver: Receiver, label: WireLabel| guest.use_as(&receiver, &label)
    )?;
    fallible!(
        mailboxes,
        "[method]receiver.share",
        |guest, receiver: Receiver| guest.share(&receiver)
    )
}

impl Guest {
    async fn post(&mut self, sender: &Sender, wire: WireMessage) -> Outcome<()> {
        let (parcel, subject) = (self.pack(wire.parcel)?, self.subject());
        if parcel
            .attachments
            .iter()
            .any(|held| matches!(held, Attachment::Receiver(_)))
        {
            return Err(invalid("a receiver can be given only to a child"));
        }
        let Handle {
            shared: queue,
            object,
            ..
        } = self.table.get(sender)?;
        let label = wire.label.map(|label| label.parse(&subject)).transpose()?;
        let (grants, proves) = (wire.grants.parse(&subject)?, wire.proves.parse(&subject)?);
        let permit = subject.send(object, label)?;
        subject.exercise(&grants, Attempt::PassPrivileges("in a message"))?;
        subject.exercise(&proves, Attempt::ProvePrivileges)?;
        let message = Message {
            parcel,
            label: permit.label().clone(),
            grants,
            proves,
        };
        // Its room is as public as its label.
        at_most(
            message.weight(),
            queue.room().bytes,
            "a message to this mailbox",
            "bytes",
        )?;
        let (queue, object) = (queue.clone(), object.clone());
        self.tracker.note(Activity::Write);
        let has_fitted = match queue.stored() {
            None => queue.post(permit, message),
            Some(stored) if stored.is_shared() && !message.parcel.attachments.is_empty() => {
                return Err(invalid(
                    "this mailbox is shared between hosts, and an attachment cannot leave its host",
                ));
            }
            Some(stored) => match stored.post(permit, &subject.domain().name, message).await {
                Ok(has_fitted) => has_fitted,
                Err(error) => {
                    let fault = store_fault(&subject, error);
                    // A full disk fails only a message that fits, which would tell of the receiver.
                    return match subject.hears_back(&object) {
                        true => Err(fault),
                        false => Ok(()),
                    };
                }
            },
        };
        match has_fitted {
            true => {}
            false if subject.hears_back(&object) => return Err(Fault::Told(Error::Full)),
            false => drop(subject.deny(Event::Dropped(Some(object.grant().site().clone())))),
        }
        Ok(())
    }

    async fn take(&mut self, receiver: &Receiver) -> Outcome<Option<WireMessage>> {
        let Handle {
            shared: inbox,
            object,
            ..
        } = self.table.get(receiver)?;
        let (permit, subject) = (self.tracker.access(object, "")?, self.subject());
        if subject.cause.is_command && inbox.queue().stored().is_some() {
            // A host that is stopping ends a command here, between two messages.
            let _waiting = Waiting::begin(&self.tracker);
            tokio::task::yield_now().await;
        }
        self.tracker.note(Activity::Take);
        let (inbox, receiver) = (inbox.clone(), subject.clone());
        let free_memory = self.memory.free();
        let admit = move |message: &Message| {
            receiver.require_room_for(&message.grants)?;
            let held = message.parcel.attachments.iter().map(Attachment::weight);
            match held.sum::<usize>() <= free_memory {
                true => Ok(()),
                false => Err(out_of_memory()),
            }
        };
        let taken = match inbox.queue().stored() {
            Some(stored) => stored
                .take(permit, admit)
                .await
                .map_err(|error| store_fault(&subject, error))?,
            None => inbox.take(permit, admit),
        };
        let Some(Message {
            parcel,
            label,
            grants,
            proves,
        }) = taken?
        else {
            self.tracker.note(Activity::TookNothing);
            return Ok(None);
        };
        if !grants.is_empty() {
            self.tracker.gain(&grants)?;
        }
        Ok(Some(WireMessage {
            parcel: self.unpack(parcel)?,
            label: Some((&label).into()),
            grants: (&grants).into(),
            proves: (&proves).into(),
        }))
    }

    /// The pollable owns its watch, so the handle may be passed on or dropped before it.
    fn watch(
        &mut self,
        queue: Arc<Queue>,
        object: Object<Made>,
        end: MailboxEnd,
    ) -> wasmtime::Result<Resource<DynPollable>> {
        let watch = self.table.push(Watch {
            queue,
            object,
            tracker: self.tracker.clone(),
            end,
        })?;
        subscribe(&mut self.table, watch)
    }
}

#[async_trait::async_trait]
impl Pollable for Watch {
    async fn ready(&mut self) {
        let subject = self.tracker.now();
        match self.end {
            MailboxEnd::Sending if subject.hears_back(&self.object) => {
                self.queue.wait_for_room().await
            }
            MailboxEnd::Receiving if subject.may_observe(&self.object) => {
                let _waiting = Waiting::begin(&self.tracker);
                self.queue.wait_for_message().await
            }
            _ => {}
        }
    }
}

impl<'a> Waiting<'a> {
    fn begin(tracker: &'a LabelTracker) -> Self {
        tracker.note(Activity::Waiting(true));
        Self(tracker)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.note(Activity::Waiting(false));
    }
}

impl Shared for Queue {
    fn label(&self) -> &Label {
        self.label()
    }

    fn title() -> &'static str {
        "a mailbox"
    }

    fn attachment(queue: Arc<Self>) -> Attachment {
        Attachment::Sender(queue)
    }
}

impl Shared for Inbox {
    fn label(&self) -> &Label {
        self.queue().label()
    }

    fn title() -> &'static str {
        "a mailbox"
    }

    fn attachment(inbox: Arc<Self>) -> Attachment {
        Attachment::Receiver(inbox)
    }
}
