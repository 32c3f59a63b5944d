//! How `difc-host data` reaches running hosts: it posts an errand, and each answers. All of it blocks.

use std::time::Duration;

use difc_label::{Label, TagSet};

use crate::expiry::now;
use crate::ledger::{Ledger, Scope};
use crate::{Store, StoreError, visibility};

/// A host that is cut off for longer than this misses the errand.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

pub struct Errand {
    pub number: i64,
    pub kind: ErrandKind,
    pub tags: TagSet,
    pub age: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrandKind {
    /// Say how many instances are kept under the tags.
    Count,
    /// End those instances, and start no more, since an erasure has begun.
    Close,
    /// The erasure is done.
    Open,
}

impl Store {
    /// Returns its number.
    pub fn post_errand(&self, kind: ErrandKind, tags: &TagSet) -> Result<i64, StoreError> {
        let tags = tags.to_string();
        self.write_now(Scope::Everything, move |ledger| {
            ledger.run(
                "DELETE FROM errands WHERE posted < ?1",
                &[&(now() - KEPT_FOR.as_secs() as i64)],
            )?;
            let insert =
                "INSERT INTO errands (kind, tags, posted) VALUES (?1, ?2, ?3) RETURNING id";
            let posted = ledger.first(insert, &[&kind.name(), &tags, &now()])?;
            posted
                .map(|(number,)| number)
                .ok_or_else(StoreError::stopped)
        })
    }

    pub fn errands_after(&self, number: i64) -> Result<Vec<Errand>, StoreError> {
        self.read_now(|ledger| errands_after(ledger, number))
    }

    /// Notes that `host` is running, has done each errand up to `heard`, and found `instances` in that one.
    pub fn answer_errands(
        &self,
        host: i64,
        heard: i64,
        instances: usize,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO hosts VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET heard = excluded.heard, instances = excluded.instances";
        self.write_now(Scope::Level(host), move |ledger| {
            ledger
                .run(upsert, &[&host, &heard, &(instances as i64)])
                .map(drop)
        })
    }

    /// Each host's id, the last errand that it has done, and the instances that it found.
    pub fn hosts(&self) -> Result<Vec<(i64, i64, i64)>, StoreError> {
        self.read_now(|ledger| ledger.all("SELECT id, heard, instances FROM hosts", &[]))
    }

    pub fn forget_host(&self, host: i64) -> Result<(), StoreError> {
        self.write_now(Scope::Level(host), move |ledger| {
            ledger
                .run("DELETE FROM hosts WHERE id = ?1", &[&host])
                .map(drop)
        })
    }
}

/// Holds even for a host that has yet to hear of the erasure.
pub(crate) fn require_unerased(
    ledger: &dyn Ledger,
    since: i64,
    label: &Label,
) -> Result<(), StoreError> {
    let erases = |errand: &Errand| errand.kind != ErrandKind::Count && label.is_under(&errand.tags);
    match errands_after(ledger, since)?.iter().any(erases) {
        true => Err(StoreError::erased()),
        false => Ok(()),
    }
}

fn errands_after(ledger: &dyn Ledger, number: i64) -> Result<Vec<Errand>, StoreError> {
    let errand = |(number, kind, tags, posted): (i64, String, String, i64)| {
        let known = [ErrandKind::Close, ErrandKind::Open]
            .into_iter()
            .find(|known| known.name() == kind);
        let age = Duration::from_secs(now().saturating_sub(posted).max(0).unsigned_abs());
        Ok(Errand {
            number,
            kind: known.unwrap_or(ErrandKind::Count),
            tags: visibility::parse_tags(&tags)?,
            age,
        })
    };
    ledger
        .all(
            "SELECT id, kind, tags, posted FROM errands WHERE id > ?1 ORDER BY id",
            &[&number],
        )?
        .into_iter()
        .map(errand)
        .collect()
}

impl ErrandKind {
    fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Close => "close",
            Self::Open => "open",
        }
    }
}
