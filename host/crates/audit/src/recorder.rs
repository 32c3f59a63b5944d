//! Where records go: the terminal, the audit log, and the embedding program's listeners.

use std::sync::Arc;

use difc_error::Error;
use difc_label::{Label, TagSet};
use difc_monitor::{Denied, Event, Recorder, Release, Report, TurnedAway};
use difc_policy::{Database, Policy, Route};
use tokio::sync::broadcast;

use crate::explain;
use crate::log::AuditLog;
use crate::loss::Loss;
use crate::record::{Kind, Record};
use crate::terminal::Terminal;

/// Records that may wait for a listener, which is then told how many it missed.
const MAX_UNHEARD: usize = 1024;

/// Keeps the records of one policy.
pub struct Audit {
    policy: Arc<Policy>,
    terminal_accepts: TagSet,
    terminal: Terminal,
    /// None for a command that runs with no policy.
    log: Option<Arc<AuditLog>>,
    listeners: broadcast::Sender<Arc<Record>>,
}

/// Puts a denial or a failure in words, for whoever asked to be told of it.
pub trait Explain {
    fn to_record(&self) -> Record;

    /// For an exit that accepts `shown`.
    fn explain(&self, shown: &TagSet) -> String {
        self.to_record().explain(shown)
    }

    /// Holds only what the guest that was refused may know.
    fn message(&self) -> String {
        self.to_record().explain_to_guest()
    }
}

impl Audit {
    pub fn start(policy: Arc<Policy>, terminal: Terminal) -> Result<Self, Error> {
        let open = || AuditLog::open(&policy.settings.audit, terminal.clone()).map(Arc::new);
        Ok(Self {
            terminal_accepts: policy.terminal_accepts(),
            log: (!policy.is_standalone()).then(open).transpose()?,
            listeners: broadcast::Sender::new(MAX_UNHEARD),
            terminal,
            policy,
        })
    }

    /// For the policy that replaces this one's. The two keep one log.
    pub fn under(&self, policy: Arc<Policy>) -> Self {
        Self {
            terminal_accepts: policy.terminal_accepts(),
            terminal: self.terminal.clone(),
            log: self.log.clone(),
            listeners: self.listeners.clone(),
            policy,
        }
    }

    pub fn terminal(&self) -> &Terminal {
        &self.terminal
    }

    /// Writes out what is queued, before the process ends.
    pub fn flush(&self) {
        self.log.iter().for_each(|log| log.flush());
        self.terminal.flush();
    }

    pub fn listen(&self) -> broadcast::Receiver<Arc<Record>> {
        self.listeners.subscribe()
    }

    /// Blocks. `data erase` cannot reach the log of a host on another machine, so each does this.
    pub fn erase_text(&self, tags: &TagSet) {
        if let Some(Err(cause)) = self.log.as_ref().map(|log| log.erase_text(tags)) {
            let warning = format!("cannot erase from the audit log: {cause}");
            self.terminal.warn(&warning);
        }
    }

    /// `cause` comes from the rows that `label` sees, so it has that label.
    pub fn report_failed_migration(&self, database: &Database, label: &Label, cause: &str) {
        let record = Record::new(
            Kind::Failure,
            &database.location.to_string(),
            "could not be migrated",
        );
        let record =
            (record.labelled(label)).with_text(&format!("on the rows that {label} sees: {cause}"));
        // A guest may have spelled a secret in the name of a member.
        self.append(record.widening(|_| !label.secrecy().is_subset(&self.terminal_accepts)));
        self.flush();
    }

    /// For work that a host left undone. A guest may have chosen the members of `label` that are
    /// not in `given`.
    pub fn report_unfinished(&self, domain: &str, summary: &str, label: &Label, given: &Label) {
        let record = Record::new(Kind::Failure, domain, summary).labelled(label);
        self.append(record.widening(|tag| {
            tag.family().is_some()
                && !given.tags().any(|own| own == tag)
                && !self.policy.tags.spells(tag)
        }));
    }

    /// `what` is the page's text, and so has its `secrecy`.
    pub fn report_loss(&self, route: &Route, secrecy: TagSet, loss: Loss, what: &str) {
        if secrecy.iter().all(|tag| self.policy.tags.allows(tag)) {
            let record = explain::lost(&self.policy, route, &Label::secret(secrecy), loss);
            self.append(record.with_text(what));
        }
    }

    pub fn report_unkept_cookies(&self, route: &Route, why: &str) {
        self.append(explain::unkept_cookies(route, why));
    }

    /// For a header that no known proxy sends, and so may be an app's own.
    pub fn report_hidden_header(&self, route: &Route, request: &Label, name: &str) {
        self.append(explain::hidden_header(route, request).with_text(name));
    }

    /// For a reason that the host has worded.
    pub fn report_bad_login(&self, why: &str) {
        self.append(explain::bad_login(why));
    }

    fn append(&self, record: Record) {
        self.terminal.announce(&record, &self.terminal_accepts);
        self.tell_listeners(&record);
        if let Some(log) = &self.log {
            log.append(record);
        }
    }

    fn tell_listeners(&self, record: &Record) {
        if self.listeners.receiver_count() > 0 {
            let _ = self.listeners.send(Arc::new(record.clone()));
        }
    }
}

impl Recorder for Audit {
    fn record(&self, report: &Report, is_erased: bool) {
        let record = explain::of_report(report);
        self.append(match *report.event {
            // No guest has run, so none chose a tag.
            Event::UnfitForProgram(..) => record,
            _ if is_erased => record.outline(),
            _ => explain::fit_to_show(&report.state, record),
        });
    }

    fn turn_away(&self, why: TurnedAway<'_>) {
        self.append(explain::of_refusal(&self.policy, why));
    }

    fn commit(&self, release: Release<'_>) -> Result<(), String> {
        let record = explain::of_release(release);
        let committed = self.log.iter().try_for_each(|log| log.commit(&record));
        committed.map_err(|cause| cause.to_string())?;
        self.tell_listeners(&record);
        Ok(())
    }
}

impl Explain for Report {
    fn to_record(&self) -> Record {
        let record = explain::of_report(self);
        match *self.event {
            Event::Failed(_) | Event::Warned(_) => explain::fit_to_show(&self.state, record),
            _ => record,
        }
    }
}

impl Explain for Denied {
    fn to_record(&self) -> Record {
        self.0.to_record()
    }
}
