//! How one host uses the file system, and on which thread it waits for it.

use std::hash::RandomState;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use difc_policy::Policy;
use difc_system::fair_pool::FairPool;
use tokio::task::{JoinHandle, spawn_blocking};

use super::quota::Ledgers;

/// Half of the threads that Tokio starts for work that blocks.
const MAX_THREADS: usize = 256;
const THREADS_PER_CLIENT: u32 = 8;

#[derive(Clone)]
pub struct Disk {
    /// Under `run` there is no client to hold up, so a guest waits for the disk on its own thread.
    pub(super) may_block: bool,
    /// Rule 14, unless there are no labels to keep apart.
    pub(super) hides_traces: bool,
    pub(super) identity_key: RandomState,
    /// None if there is no policy, and so no quota.
    pub(super) ledgers: Option<Arc<Ledgers>>,
    threads: Arc<FairPool>,
    /// Whose part of `threads` it uses.
    tenant: u64,
}

/// Work that blocks. Dropping this does not stop it.
pub(super) enum Job<T> {
    Running(JoinHandle<io::Result<T>>),
    Done(io::Result<T>),
}

impl Disk {
    pub fn new(policy: &Policy) -> Self {
        Self {
            may_block: policy.runs.is_some(),
            hides_traces: !policy.is_standalone(),
            identity_key: RandomState::new(),
            ledgers: (!policy.is_standalone()).then(Arc::default),
            threads: Arc::new(FairPool::new(MAX_THREADS, THREADS_PER_CLIENT)),
            tenant: 0,
        }
    }

    pub(super) fn for_tenant(&self, tenant: u64) -> Self {
        Self {
            tenant,
            ..self.clone()
        }
    }

    pub(super) fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Job<T> {
        if self.may_block {
            return Job::Done(work());
        }
        let run = |turn| {
            spawn_blocking(move || {
                let _turn = turn;
                work()
            })
        };
        Job::Running(match self.threads.turn_at_once(self.tenant) {
            turn @ Some(_) => run(turn),
            None => {
                let (threads, tenant) = (self.threads.clone(), self.tenant);
                tokio::spawn(async move { run(threads.turn(Some(tenant)).await).await? })
            }
        })
    }
}

impl<T> Job<T> {
    pub(super) async fn result(self) -> io::Result<T> {
        match self {
            Self::Running(task) => task.await?,
            Self::Done(result) => result,
        }
    }

    /// Ready at once if there is no job.
    pub(super) fn poll_done(job: &mut Option<Self>, context: &mut Context<'_>) -> Poll<()> {
        if let Some(Self::Running(task)) = job {
            let result = ready!(Pin::new(task).poll(context));
            *job = Some(Self::Done(result.unwrap_or_else(|lost| Err(lost.into()))));
        }
        Poll::Ready(())
    }
}
