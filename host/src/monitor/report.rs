//! How a subject's denials, failures and uses of privilege get on record, and a migration's failure.

use super::Monitor;
use super::audit::{Kind, Record};
use super::explain;
use super::permit::Denied;
use super::subject::Subject;
use crate::label::{Label, Member, Tag, TagSet};
use crate::policy::Database;

/// Something that has been recorded, for whoever asked to be told of it.
#[derive(Debug)]
pub(crate) struct Report(pub(super) Box<Record>);

impl Report {
    /// For an exit that accepts `shown`.
    pub(crate) fn explain(&self, shown: &TagSet) -> String {
        self.0.explain(shown)
    }
}

impl Monitor {
    /// `cause` comes from the rows that `label` sees, so it has that label.
    pub(crate) fn report_failed_migration(&self, database: &Database, label: &Label, cause: &str) {
        let record = Record::new(
            Kind::Failure,
            &database.site.to_string(),
            "could not be migrated",
        );
        let record = record
            .labelled(label)
            .with_text(&format!("on the rows that {label} sees: {cause}"));
        // A guest may have spelled a secret in the name of a member.
        self.record(record.widening(|_| !self.may_print(label.secrecy())));
        self.flush();
    }
}

impl Subject {
    /// Reports what went wrong. The guest had a hand in `cause`, so it is shown only where the
    /// label may flow.
    pub(crate) fn failed(&self, summary: &str, cause: &str) -> Report {
        self.report(Kind::Failure, summary, cause)
    }

    /// As `failed`, for what did not stop the guest.
    pub(crate) fn warn(&self, summary: &str, cause: &str) {
        self.report(Kind::Warning, summary, cause);
    }

    /// Says why output that `print` refused is not on the terminal.
    pub(crate) fn report_hidden_output(&self) {
        self.deny(explain::hidden_output(self));
    }

    /// Says why no other instance starts from `state`.
    pub(crate) fn report_repeated_random(&self, state: &str) {
        self.deny(explain::repeated_random(self, state));
    }

    pub(super) fn deny(&self, record: Record) -> Denied {
        if !self.is_supposed {
            self.record(self.fit_to_show(record.clone()));
        }
        Denied(Report(Box::new(record)))
    }

    /// Puts a use of privilege on disk, before it takes effect.
    pub(super) fn commit(&self, record: Record) -> Result<(), Denied> {
        if self.is_supposed {
            return Ok(());
        }
        (self.monitor.commit(self.fit_to_show(record)))
            .map_err(|cause| self.deny(explain::unrecorded_release(self, &cause)))
    }

    fn report(&self, kind: Kind, summary: &str, cause: &str) -> Report {
        let record = Record::new(kind, &self.domain.name, summary);
        let record = self.fit_to_show(record.labelled(&self.label).with_text(cause));
        self.record(record.clone());
        Report(Box::new(record))
    }

    /// A guest that remembers erased data must not bring it back through the audit log.
    fn record(&self, record: Record) {
        self.monitor.record(match self.is_erased() {
            true => record.outline(),
            false => record,
        });
    }

    /// A guest can spell a secret in a member's name, so a record gives only the family of a
    /// member that the host did not name itself.
    fn fit_to_show(&self, record: Record) -> Record {
        let is_hosts = |tag: &Tag| match tag.which_member() {
            Member::One(value) => {
                self.cause.bindings.holds(value)
                    || self.monitor.policy.glossary.spells(tag)
                    || self.cause.given.names(tag)
            }
            Member::None | Member::Every => true,
        };
        record.widening(|tag| !is_hosts(tag))
    }
}
