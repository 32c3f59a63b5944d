//! The only code that allows or denies, and the only code that writes audit records.
//!
//! A request passes [`Monitor::admit`], which fixes its label, and [`Monitor::activate`], which
//! fixes its ceiling. From then on the guest is a [`Subject`], its [`Standing`] follows each change
//! of label, and each effect takes a [`Permit`].

mod admission;
pub(crate) mod audit;
mod browser;
mod calls;
mod changes;
#[cfg(test)]
mod corner_tests;
mod erasures;
mod explain;
mod files;
mod grant;
mod inputs;
mod messages;
mod object;
mod page_memo;
mod peers;
mod permit;
mod precedent;
mod privilege;
mod report;
mod sockets;
mod standing;
mod subject;
mod suppose;
pub(crate) mod terminal;
#[cfg(test)]
pub(crate) mod tests;
mod unfinished;

use std::sync::Arc;

use tokio::sync::broadcast;

pub(crate) use admission::{Admitted, Refusal};
pub(crate) use browser::{Destination, Loss, Page, Place, Provenance, Reach, ReplyKind};
pub(crate) use calls::Link;
pub(crate) use changes::{Activity, Changes};
pub(crate) use erasures::Erasures;
pub(crate) use files::Marks;
pub(crate) use messages::End;
pub(crate) use object::{Endpoint, Made, Object};
pub(crate) use peers::{AddressRule, Forbidden};
pub(crate) use permit::{
    Call, Connect, Denied, Effect, Keep, Listen, LookUp, Permit, Post, Print, Read, Reply, Request,
    Status, Take, Write,
};
pub(crate) use precedent::{Applicant, Precedent};
pub(crate) use report::Report;
pub(crate) use sockets::Resolved;
pub(crate) use standing::{Standing, Tether, Turn};
pub(crate) use subject::Subject;
pub(crate) use suppose::Action;

use crate::error::Error;
use crate::label::TagSet;
use crate::policy::{Bindings, Policy};
use audit::{AuditLog, Record};
use terminal::Terminal;

/// Records that may wait for a listener, which is then told how many it missed.
const MAX_UNHEARD: usize = 1024;

pub(crate) struct Monitor {
    policy: Arc<Policy>,
    terminal_accepts: TagSet,
    terminal: Terminal,
    /// None for a command that runs with no policy.
    audit: Option<Arc<AuditLog>>,
    listeners: broadcast::Sender<Arc<Record>>,
    pub(crate) erasures: Arc<Erasures>,
    pages: page_memo::PageMemo,
}

impl Monitor {
    pub(crate) fn start(
        policy: Arc<Policy>,
        terminal: Terminal,
        erasures: Arc<Erasures>,
    ) -> Result<Self, Error> {
        Ok(Self {
            terminal_accepts: terminal_accepts(&policy),
            audit: match policy.is_bare_command() {
                true => None,
                false => Some(AuditLog::open(&policy.settings.audit, terminal.clone())?.into()),
            },
            listeners: broadcast::Sender::new(MAX_UNHEARD),
            terminal,
            erasures,
            pages: Default::default(),
            policy,
        })
    }

    /// The monitor of the policy that replaces this one's. They keep one audit log.
    pub(crate) fn under(&self, policy: Arc<Policy>) -> Self {
        Self {
            terminal_accepts: terminal_accepts(&policy),
            terminal: self.terminal.clone(),
            audit: self.audit.clone(),
            listeners: self.listeners.clone(),
            erasures: self.erasures.clone(),
            pages: Default::default(),
            policy,
        }
    }

    /// Whether the terminal may be told what a guest with this secrecy chose.
    pub(crate) fn may_print(&self, secrecy: &TagSet) -> bool {
        secrecy.is_subset(&self.terminal_accepts)
    }

    pub(crate) fn terminal(&self) -> &Terminal {
        &self.terminal
    }

    /// Writes out what is queued, before the process ends.
    pub(crate) fn flush(&self) {
        self.audit.iter().for_each(|audit| audit.flush());
        self.terminal.flush();
    }

    pub(crate) fn listen(&self) -> broadcast::Receiver<Arc<Record>> {
        self.listeners.subscribe()
    }

    fn record(&self, record: Record) {
        self.terminal.announce(&record, &self.terminal_accepts);
        self.tell_listeners(&record);
        if let Some(audit) = &self.audit {
            audit.append(record);
        }
    }

    fn commit(&self, record: Record) -> std::io::Result<()> {
        self.audit
            .iter()
            .try_for_each(|audit| audit.commit(&record))?;
        self.tell_listeners(&record);
        Ok(())
    }

    fn tell_listeners(&self, record: &Record) {
        if self.listeners.receiver_count() > 0 {
            let _ = self.listeners.send(Arc::new(record.clone()));
        }
    }
}

pub(crate) fn terminal_accepts(policy: &Policy) -> TagSet {
    (policy.settings.terminal_accepts).as_allowance(&Bindings::default())
}
