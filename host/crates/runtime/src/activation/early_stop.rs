//! Stopping an activation that nobody waits for any more, unless that would leave work half done.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use difc_policy::Reuse;
use difc_resources::WorkBegun;
use difc_wasi::Pending;
use tokio_util::task::TaskTracker;

/// Stopping a kept instance loses its memory, so it gets this long to finish first.
const GRACE_FOR_KEPT: Duration = Duration::from_secs(1);

/// What decides whether one activation may be stopped.
pub(crate) struct EarlyStop {
    pub(crate) changes: WorkBegun,
    pub(crate) reuse: Reuse,
}

/// A future that runs in its caller's task. If it is dropped, it moves to a task of its own for as
/// long as it may not be stopped.
pub(crate) struct Detachable<T: Send + 'static, F: Fn() -> bool> {
    work: Option<(Pending<T>, EarlyStop)>,
    /// Whether the caller has risen above it, so that to stop it would be a message (rule 5).
    runs_alone: F,
    tasks: TaskTracker,
}

impl EarlyStop {
    /// `left` completes when the receiver has gone. Gives None if `work` was stopped.
    pub(crate) async fn run<T>(
        self,
        work: impl Future<Output = T>,
        left: impl Future<Output = ()>,
    ) -> Option<T> {
        let may_stop = async {
            left.await;
            if self.reuse != Reuse::Request {
                tokio::time::sleep(GRACE_FOR_KEPT).await;
            }
        };
        stop_unless(work, may_stop, || self.changes.have_begun()).await
    }
}

/// Once `signal` has come, drops `work` at its first wait at which `must_go_on` is false.
pub(crate) async fn stop_unless<T>(
    work: impl Future<Output = T>,
    signal: impl Future,
    must_go_on: impl Fn() -> bool,
) -> Option<T> {
    let (mut work, mut signal, mut has_come) = (pin!(work), pin!(signal), false);
    poll_fn(|context| {
        if let Poll::Ready(output) = work.as_mut().poll(context) {
            return Poll::Ready(Some(output));
        }
        has_come = has_come || signal.as_mut().poll(context).is_ready();
        match has_come && !must_go_on() {
            true => Poll::Ready(None),
            false => Poll::Pending,
        }
    })
    .await
}

impl<T: Send, F: Fn() -> bool> Detachable<T, F> {
    pub(crate) fn new(
        work: Pending<T>,
        stop: EarlyStop,
        runs_alone: F,
        tasks: &TaskTracker,
    ) -> Self {
        Self {
            work: Some((work, stop)),
            runs_alone,
            tasks: tasks.clone(),
        }
    }
}

impl<T: Send, F: Fn() -> bool + Unpin> Future for Detachable<T, F> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Some((work, _)) = &mut self.work else {
            return Poll::Pending;
        };
        let output = ready!(work.as_mut().poll(context));
        self.work = None;
        Poll::Ready(output)
    }
}

impl<T: Send, F: Fn() -> bool> Drop for Detachable<T, F> {
    fn drop(&mut self) {
        let Some((work, stop)) = self.work.take() else {
            return;
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        if (self.runs_alone)() {
            self.tasks.spawn_on(work, &runtime);
        } else if stop.changes.have_begun() || stop.reuse != Reuse::Request {
            self.tasks.spawn_on(stop.run(work, async {}), &runtime);
        }
    }
}
