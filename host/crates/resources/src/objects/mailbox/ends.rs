//! The two ends of a mailbox, and what a guest does with each.

use std::sync::Arc;

use difc_label::{Label, Privileges};
use difc_monitor::{Activity, Attempt, Event, Guarded, LabelTracker, Made, MailboxEnd};
use difc_monitor::{Object, Subject, Take};
use difc_policy::{Grant, MAX_CAPACITY};

use super::message::{Message, QueueSize};
use super::queue::{Queue, ReceivingEnd};
use crate::objects::error::{Error, Result, at_most};
use crate::objects::payload::{Attachment, Payload};
use crate::objects::shared::{MAX_BYTES, ObjectRef};

const TITLE: &str = "a mailbox";

pub type Sender = ObjectRef<Queue>;
pub type Receiver = ObjectRef<Queue, Arc<ReceivingEnd>>;

/// Waits for room, or for a message. It outlives the end that it came from.
pub struct Readiness {
    queue: Guarded<Queue>,
    tracker: LabelTracker,
    end: MailboxEnd,
}

/// While this exists, the guest is waiting for a message.
struct Waiting<'a>(&'a LabelTracker);

impl Sender {
    /// The message has `label`, or else its sender's. A sender that may not hear from the mailbox
    /// is told that all went well (rule 9).
    pub async fn send(
        &self,
        tracker: &LabelTracker,
        payload: Payload,
        label: Option<Label>,
        grants: Privileges,
        proves: Privileges,
    ) -> Result<()> {
        let is_receiver = |attachment| matches!(attachment, &Attachment::Receiver(_));
        if payload.attachments.iter().any(is_receiver) {
            return Err(Error::invalid("a receiver can be given only to a child"));
        }
        let (subject, mailbox) = (tracker.now(), self.contents.object());
        let queue = self.contents.unlock_to_send(&subject, label)?;
        subject.exercise(&grants, Attempt::PassPrivileges("in a message"))?;
        subject.exercise(&proves, Attempt::ProvePrivileges)?;
        let message = Message {
            payload,
            label: queue.permit.label().clone(),
            grants,
            proves,
        };
        let most = queue.capacity().bytes;
        at_most(message.weight(), most, "a message to this mailbox", "bytes")?;
        tracker.note(Activity::Write);
        if queue.is_shared_between_hosts() && !message.payload.attachments.is_empty() {
            return Err(Error::invalid(
                "this mailbox is shared between hosts, and an attachment cannot leave its host",
            ));
        }
        let posted = queue.post(&subject.domain().name, message).await;
        match posted.map_err(|error| Error::from_store(&subject, error)) {
            Ok(true) => {}
            Ok(false) if subject.hears_back(mailbox) => return Err(Error::Full),
            Ok(false) => {
                drop(subject.deny(Event::Dropped(Some(mailbox.grant().location().clone()))))
            }
            Err(error) if subject.hears_back(mailbox) => return Err(error),
            // A full disk fails only a message that fits, which would tell of the receiver.
            Err(_) => {}
        }
        Ok(())
    }

    pub fn readiness(&self, tracker: &LabelTracker) -> Readiness {
        Readiness::of(&self.contents, tracker, MailboxEnd::Sending)
    }

    pub(super) fn of_named(mailbox: Object<Made>, end: &ReceivingEnd) -> Self {
        Self {
            contents: mailbox.guard(end.0.clone()),
            title: TITLE,
            size: 0,
            _kept: (),
        }
    }

    /// `size` is what each holder is charged for the messages.
    pub(super) fn receiving(self, end: Arc<ReceivingEnd>, size: usize) -> Receiver {
        Receiver {
            contents: self.contents,
            title: TITLE,
            size,
            _kept: end,
        }
    }
}

impl Receiver {
    pub fn make(subject: &Subject, label: &Label, capacity: QueueSize) -> Result<Self> {
        at_most(capacity.messages, MAX_CAPACITY as usize, TITLE, "messages")?;
        at_most(capacity.bytes, MAX_BYTES, TITLE, "bytes")?;
        if capacity.messages == 0 {
            return Err(Error::invalid(
                "a mailbox needs room for at least one message",
            ));
        }
        subject.claim(label, TITLE)?;
        let queue = Queue::in_memory(capacity);
        let end = Arc::new(ReceivingEnd(queue.clone()));
        Ok(Sender::new(TITLE, label, queue, 0).receiving(end, capacity.bytes))
    }

    pub fn sender(&self) -> Sender {
        Sender {
            contents: self.contents.clone().passed_on(TITLE),
            title: TITLE,
            size: 0,
            _kept: (),
        }
    }

    /// Takes the oldest message, and gains what it grants. A message whose attachments weigh more
    /// than `free_memory` stays where it is.
    pub async fn receive(
        &self,
        tracker: &LabelTracker,
        free_memory: usize,
    ) -> Result<Option<Message>> {
        let (queue, subject) = (self.contents.unlock::<Take>(tracker, "")?, tracker.now());
        if subject.cause.is_command && queue.is_persistent() {
            // A host that is stopping ends a command here, between two messages.
            let _waiting = Waiting::begin(tracker);
            tokio::task::yield_now().await;
        }
        tracker.note(Activity::Take);
        let receiver = subject.clone();
        let admit = move |message: &Message| {
            receiver.require_room_for(&message.grants)?;
            let fits = message.payload.weight_of_attachments() <= free_memory;
            fits.then_some(()).ok_or_else(Error::out_of_memory)
        };
        let taken = queue.take(admit).await;
        let message = taken.map_err(|error| Error::from_store(&subject, error))??;
        match &message {
            None => tracker.note(Activity::TookNothing),
            Some(message) if message.grants.is_empty() => {}
            Some(message) => tracker.gain(&message.grants)?,
        }
        Ok(message)
    }

    /// Raises the guest as receiving would, since whether a message waits is the mailbox's secret.
    pub fn readiness(&self, tracker: &LabelTracker) -> Result<Readiness> {
        let (queue, end) = (&self.contents, MailboxEnd::Receiving);
        queue.unlock::<Take>(tracker, "")?;
        Ok(Readiness::of(queue, tracker, end))
    }
}

impl Readiness {
    /// Returns at once if the guest may not know how full the mailbox is.
    pub async fn wait(&self) {
        let subject = self.tracker.now();
        match self.end {
            MailboxEnd::Sending => {
                if let Some(queue) = self.queue.unlock_status(&subject) {
                    queue.wait_for_room().await;
                }
            }
            MailboxEnd::Receiving => {
                if let Some(queue) = self.queue.unlock_for(&subject) {
                    let _waiting = Waiting::begin(&self.tracker);
                    queue.wait_for_message().await;
                }
            }
        }
    }

    fn of(queue: &Guarded<Queue>, tracker: &LabelTracker, end: MailboxEnd) -> Self {
        Self {
            queue: queue.clone(),
            tracker: tracker.clone(),
            end,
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
