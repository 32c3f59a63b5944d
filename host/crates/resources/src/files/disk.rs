//! How one host uses the file system, and on which thread it waits for it.

use std::hash::RandomState;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use difc_policy::Policy;
use tokio::task::{JoinHandle, spawn_blocking};

#[derive(Clone)]
pub struct Disk {
    /// Under `run` there is no client to hold up, so a guest waits for the disk on its own thread.
    pub(super) may_block: bool,
    /// Rule 14, unless there are no labels to keep apart.
    pub(super) hides_traces: bool,
    pub(super) identity_key: RandomState,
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
        }
    }

    pub(super) fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Job<T> {
        match self.may_block {
            true => Job::Done(work()),
            false => Job::Running(spawn_blocking(work)),
        }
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
