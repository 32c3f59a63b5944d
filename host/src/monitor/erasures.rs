//! Which tags the operator has erased, so that a guest which may remember their data writes none back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Instant;

use parking_lot::RwLock;
use tokio::sync::Notify;

use super::permit::Denied;
use super::subject::Subject;
use super::{Monitor, explain};
use crate::label::{Label, Tag, TagSet};

#[derive(Default)]
pub(crate) struct Erasures {
    /// The number of the last errand that this host has heard of. An activation notes it at its start.
    heard: AtomicI64,
    tags: RwLock<HashMap<Tag, Erasure>>,
    changed: Notify,
}

struct Erasure {
    number: i64,
    /// Set while it is in progress. Its program may die, so it does not last for good.
    closed_until: Option<Instant>,
}

impl Erasures {
    pub(crate) fn heard(&self) -> i64 {
        self.heard.load(SeqCst)
    }

    pub(crate) fn hear(&self, number: i64, erased: &TagSet, closed_until: Option<Instant>) {
        self.tags.write().extend(erased.iter().map(|tag| {
            (
                tag.clone(),
                Erasure {
                    number,
                    closed_until,
                },
            )
        }));
        self.heard.store(number, SeqCst);
        self.changed.notify_waiters();
    }

    /// Whether `label` is being erased, or has been since the errand `since`.
    pub(crate) fn forbid(&self, label: &Label, since: i64) -> bool {
        if self.heard() == 0 {
            return false;
        }
        let tags = self.tags.read();
        let applies = |erasure: &Erasure| {
            erasure.number > since
                || erasure
                    .closed_until
                    .is_some_and(|until| Instant::now() < until)
        };
        label.tags().any(|tag| {
            tags.get(tag).is_some_and(applies)
                || tag
                    .family()
                    .is_some_and(|all| tags.get(&all).is_some_and(applies))
        })
    }
}

impl Monitor {
    /// Blocks. `data erase` cannot reach the log of a host on another machine, so each does this.
    pub(crate) fn erase_audit_text(&self, tags: &TagSet) {
        if let Some(Err(cause)) = self.audit.as_ref().map(|audit| audit.erase_text(tags)) {
            let warning = format!("warning: cannot erase from the audit log: {cause}");
            self.terminal.say(&warning);
        }
    }
}

impl Subject {
    /// Whether it may know of data that has been erased since it started.
    pub(crate) fn is_erased(&self) -> bool {
        self.monitor.erasures.forbid(&self.label, self.cause.since)
    }

    /// Waits until a tag that it may come to hold has been erased.
    pub(crate) async fn erasure(&self) {
        let erasures = &self.monitor.erasures;
        let is_held = |tag: &Tag| {
            self.ceiling.secrecy().covers(tag) || self.label.is_under(&tag.clone().into())
        };
        loop {
            let changed = erasures.changed.notified();
            if erasures
                .tags
                .read()
                .iter()
                .any(|(tag, erasure)| erasure.number > self.cause.since && is_held(tag))
            {
                return;
            }
            changed.await;
        }
    }

    pub(super) fn require_unerased(&self, target: &Label) -> Result<(), Denied> {
        match self.monitor.erasures.forbid(target, self.cause.since) {
            true => Err(self.deny(explain::erased(self))),
            false => Ok(()),
        }
    }
}
