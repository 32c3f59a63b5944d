//! How `difc-host data` reaches running hosts: it posts an admin request, and each host answers.
//! Every call blocks.

use std::time::Duration;

use difc_label::{Label, TagSet};

use crate::expiry::now;
use crate::transaction::{Transaction, WriteLock};
use crate::{Result, Store, StoreError, visibility};

/// A host that is cut off for longer than this misses the admin request.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

pub struct AdminRequest {
    pub number: i64,
    pub kind: AdminRequestKind,
    pub tags: TagSet,
    pub age: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AdminRequestKind {
    /// Say how many instances are kept under the tags.
    Count,
    /// End those instances, and start no more, since an erasure has begun.
    BeginErasure,
    /// The erasure is done.
    EndErasure,
}

impl Store {
    /// Returns the request's number.
    pub fn post_admin_request(&self, kind: AdminRequestKind, tags: &TagSet) -> Result<i64> {
        let tags = tags.to_string();
        self.write_now(WriteLock::Everything, move |tx| {
            tx.run(
                "DELETE FROM errands WHERE posted < ?1",
                &[&(now() - KEPT_FOR.as_secs() as i64)],
            )?;
            let insert =
                "INSERT INTO errands (kind, tags, posted) VALUES (?1, ?2, ?3) RETURNING id";
            let posted = tx.first(insert, &[&kind.name(), &tags, &now()])?;
            posted
                .map(|(number,)| number)
                .ok_or_else(StoreError::stopped)
        })
    }

    pub fn admin_requests_after(&self, number: i64) -> Result<Vec<AdminRequest>> {
        self.read_now(|tx| admin_requests_after(tx, number))
    }

    /// Notes that `host` is running, has done each admin request up to `heard`, and found `instances` for the last.
    pub fn answer_admin_requests(&self, host: i64, heard: i64, instances: usize) -> Result<()> {
        let upsert = "INSERT INTO hosts VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET heard = excluded.heard, instances = excluded.instances";
        self.write_now(WriteLock::Level(host), move |tx| {
            tx.run(upsert, &[&host, &heard, &(instances as i64)])
                .map(drop)
        })
    }

    /// Each host's id, the last admin request that it has done, and the instances that it found.
    pub fn hosts(&self) -> Result<Vec<(i64, i64, i64)>> {
        self.read_now(|tx| tx.all("SELECT id, heard, instances FROM hosts", &[]))
    }

    pub fn forget_host(&self, host: i64) -> Result<()> {
        self.write_now(WriteLock::Level(host), move |tx| {
            tx.run("DELETE FROM hosts WHERE id = ?1", &[&host])
                .map(drop)
        })
    }
}

/// Refuses a write if `label` has been erased since the admin request `since`. This works even on a
/// host that has not seen the erasure yet.
pub(crate) fn require_unerased(tx: &dyn Transaction, since: i64, label: &Label) -> Result<()> {
    let erases = |request: &AdminRequest| {
        request.kind != AdminRequestKind::Count && label.is_under(&request.tags)
    };
    match admin_requests_after(tx, since)?.iter().any(erases) {
        true => Err(StoreError::erased()),
        false => Ok(()),
    }
}

fn admin_requests_after(tx: &dyn Transaction, number: i64) -> Result<Vec<AdminRequest>> {
    let request = |(number, kind, tags, posted): (i64, String, String, i64)| {
        let known = [AdminRequestKind::BeginErasure, AdminRequestKind::EndErasure]
            .into_iter()
            .find(|known| known.name() == kind);
        let age = Duration::from_secs(now().saturating_sub(posted).max(0).unsigned_abs());
        Ok(AdminRequest {
            number,
            kind: known.unwrap_or(AdminRequestKind::Count),
            tags: visibility::parse_tags(&tags)?,
            age,
        })
    };
    tx.all(
        "SELECT id, kind, tags, posted FROM errands WHERE id > ?1 ORDER BY id",
        &[&number],
    )?
    .into_iter()
    .map(request)
    .collect()
}

impl AdminRequestKind {
    fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::BeginErasure => "close",
            Self::EndErasure => "open",
        }
    }
}
