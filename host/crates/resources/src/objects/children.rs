//! One activation's children, and how much of `limits.children` each of them takes (rule 13).

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

use difc_label::{Label, Privileges};
use difc_monitor::{LabelTracker, Subject};
use difc_policy::Domain;
use difc_store::Store;
use tokio_util::task::TaskTracker;

use super::error::{Error, Result, at_most};
use super::payload::Payload;
use super::sealed::{ResultId, ResultSender, Sealed};

const MAX_NAME_BYTES: usize = 1024;
/// Results of children that one activation may leave the host to store.
const MAX_DEFERRED_STORES: usize = 256;

pub struct Children {
    quota: u32,
    reservations: Vec<Reservation>,
    deferred_stores: usize,
}

/// The child that a guest asks for.
pub struct ChildRequest {
    pub label: Label,
    pub privileges: Privileges,
    /// How many children it may have of its own.
    pub descendants: u32,
    /// The region that it runs.
    pub name: String,
    pub argument: Payload,
}

/// A child that the monitor has allowed, for the runtime to start.
pub struct Child {
    pub subject: Arc<Subject>,
    /// The parent, if the child starts from its checkpoint.
    pub original: Option<Arc<Subject>>,
    pub name: String,
    pub argument: Payload,
    pub deadline: Instant,
    pub descendants: Arc<DescendantCount>,
    pub result: ResultSender,
}

/// How many children a child may have running, and after it has ended, how many it left running.
pub struct DescendantCount(AtomicU32);

/// The part of the quota that one child and its descendants take.
struct Reservation {
    size: u32,
    expires: Instant,
    /// None once the parent has opened it.
    result: Option<ResultId>,
    descendants: Arc<DescendantCount>,
}

impl Children {
    pub fn new(quota: u32) -> Self {
        Self {
            quota,
            reservations: Vec::new(),
            deferred_stores: 0,
        }
    }

    /// The child and its sealed result. Call [`Self::reserve`] before starting it.
    pub fn prepare(
        &mut self,
        parent: &Arc<Subject>,
        domain: &Arc<Domain>,
        request: ChildRequest,
        parent_deadline: Instant,
    ) -> Result<(Child, Sealed)> {
        let name = request.name;
        at_most(name.len(), MAX_NAME_BYTES, "a region's name", "bytes")?;
        let size = request.descendants.saturating_add(1);
        let left = self.quota.saturating_sub(self.used());
        if size > left {
            parent.failed("had too many children (`limits.children`)", "");
            return Err(Error::Limit(format!(
                "that takes {size} of `limits.children`, and {left} are left; opening a result frees its child's"
            )));
        }
        let subject = parent.child(domain, request.label, request.privileges)?;
        let (sealed, result) = Sealed::child_result(subject.label());
        let child = Child {
            original: (parent.may_share_checkpoint(&subject)).then(|| parent.clone()),
            subject,
            name,
            argument: request.argument,
            deadline: parent_deadline.min(Instant::now() + domain.limits.timeout),
            descendants: Arc::new(DescendantCount(request.descendants.into())),
            result,
        };
        Ok((child, sealed))
    }

    pub fn reserve(&mut self, child: &Child) {
        self.reservations.push(Reservation {
            size: child.descendants.get().saturating_add(1),
            expires: child.deadline,
            result: Some(child.result.id()),
            descendants: child.descendants.clone(),
        });
    }

    /// Opens any sealed value. A guest that has seen its child's result may know how much of that
    /// child's reservation is free again.
    pub async fn open_sealed(
        &mut self,
        sealed: &Sealed,
        tracker: &LabelTracker,
    ) -> Result<Vec<u8>> {
        let value = sealed.unseal(tracker)?;
        let outcome = value.wait().await;
        for reservation in &mut self.reservations {
            if (reservation.result.take_if(|result| value.is(result))).is_some() {
                reservation.size = reservation.descendants.get();
            }
        }
        outcome.map(Vec::from).map_err(Error::Failed)
    }

    /// Stores any sealed value. A child's result that the guest may not see is stored by one of
    /// `tasks`, once the child has ended.
    pub async fn store_sealed(
        &mut self,
        sealed: &Sealed,
        tracker: &LabelTracker,
        (store, tasks): (Option<&Arc<Store>>, &TaskTracker),
        bucket: &str,
        key: String,
    ) -> Result<()> {
        if let Some(write) = sealed.store(store, tracker, bucket, key).await? {
            self.deferred_stores += 1;
            let (count, unit) = (self.deferred_stores, "unopened results stored");
            at_most(count, MAX_DEFERRED_STORES, "an activation", unit)?;
            tasks.spawn(write);
        }
        Ok(())
    }

    /// For a child that is about to end: tells its parent how many children it leaves running.
    pub fn report_running(&mut self, to_parent: &DescendantCount) {
        to_parent.0.store(self.used(), SeqCst);
    }

    fn used(&mut self) -> u32 {
        let now = Instant::now();
        (self.reservations).retain(|each| each.size > 0 && each.expires > now);
        self.reservations.iter().map(|each| each.size).sum()
    }
}

impl DescendantCount {
    pub fn get(&self) -> u32 {
        self.0.load(SeqCst)
    }
}
