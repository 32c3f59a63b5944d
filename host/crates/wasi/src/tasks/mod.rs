//! Running a guest that has several tasks at once.
//!
//! Such a guest runs on while its async imports wait, and may rise meanwhile. So an import is one of
//! two kinds:
//!
//! - It waits for something outside, such as a timer or a peer. It polls an object that asks the
//!   monitor at each poll, or that a change of label cuts. See `waiting!` in `link`.
//! - It works on a file or a store. It is queued, and later runs from its check to its end while no
//!   code of the guest runs, just as in WASI 0.2. See `held!` in `link`.

mod heap_size;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use difc_resources::memory::{Charge, MemoryBudget};
use tokio::sync::{Semaphore, oneshot};
use wasmtime::component::{Accessor, AccessorTask, ComponentNamedList, Lift, Lower, TypedFunc};
use wasmtime::error::Context as _;
use wasmtime::{AsContextMut, Result, Store};

pub(crate) use heap_size::HeapSize;

use crate::Guest;

/// Each result waits in the host's memory until the guest takes it.
const TYPED_CALLS_AT_ONCE: usize = 16;

pub type Work<'a, R> = Pin<Box<dyn Future<Output = Result<R>> + Send + 'a>>;

type Queued = Box<dyn for<'a> FnOnce(&'a mut Guest) -> Work<'a, ()> + Send>;

/// The async imports that an instance has called, and that have not ended.
pub(crate) struct Calls {
    queue: VecDeque<Queued>,
    /// The arguments of the calls that wait may take `limits.memory` again.
    arguments: MemoryBudget,
    /// So may what the stores have answered, until the guest takes it.
    results: MemoryBudget,
    driver: Option<Waker>,
    turns: Option<Arc<Semaphore>>,
    /// Each call holds a clone.
    count: Option<Arc<()>>,
}

/// Held by an async import until it ends or is cancelled.
pub(crate) struct CallUnderWay {
    _count: Arc<()>,
    _arguments: Charge,
}

struct Task<F>(F);

impl Calls {
    pub(crate) fn new(memory: usize) -> Self {
        Self {
            queue: VecDeque::new(),
            arguments: MemoryBudget::new(memory),
            results: MemoryBudget::new(memory),
            driver: None,
            turns: None,
            count: None,
        }
    }

    pub(crate) fn begin(&mut self, argument_bytes: usize) -> Result<CallUnderWay> {
        let why = "the arguments of its async calls take more than `limits.memory`";
        Ok(CallUnderWay {
            _arguments: self.arguments.charge(argument_bytes).context(why)?,
            _count: self.count.get_or_insert_default().clone(),
        })
    }

    /// The call has had its effect, so an error would mislead, and too large a result traps.
    pub(crate) fn keep_result(&mut self, result: &impl HeapSize) -> Result<Charge> {
        let why = "the unread results of its async calls take more than `limits.memory`";
        self.results.charge(result.heap_bytes()).context(why)
    }

    /// A typed call needs one of these permits to start.
    pub(crate) fn turns(&mut self) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(TYPED_CALLS_AT_ONCE));
        self.turns.get_or_insert_with(new).clone()
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Queued> {
        let next = self.queue.pop_front();
        self.driver = next.is_none().then(|| context.waker().clone());
        next.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Guest {
    /// Whether it has left an async import running, whose result a later activation could get.
    pub fn has_calls_under_way(&self) -> bool {
        (self.calls.count.as_ref()).is_some_and(|count| Arc::strong_count(count) > 1)
    }
}

/// Calls an export of any guest, with or without tasks.
pub async fn call<P, R>(
    store: &mut Store<Guest>,
    export: TypedFunc<P, R>,
    arguments: P,
) -> Result<R>
where
    P: ComponentNamedList + Lower + 'static,
    R: ComponentNamedList + Lift + 'static,
{
    if !store.engine().get_concurrency_support() {
        return export.call_async(store, arguments).await;
    }
    // Boxed, or every call's future would carry room for it.
    Box::pin(drive(store, move |accessor| {
        Box::pin(export.call_concurrent(accessor, arguments))
    }))
    .await
}

/// Runs `work`, and the guest's tasks beside it, until `work` ends.
pub async fn drive<R: Send + 'static>(
    store: &mut Store<Guest>,
    work: impl for<'a> FnOnce(&'a Accessor<Guest>) -> Work<'a, R> + Send + 'static,
) -> Result<R> {
    let (sender, mut output) = oneshot::channel();
    spawn(&mut *store, move |accessor| {
        Box::pin(async move {
            let _ = sender.send(work(accessor).await?);
            Ok(())
        })
    })?;
    let output = run_until(store, |_, context| Pin::new(&mut output).poll(context));
    output.await?.context("the call was dropped")
}

/// Runs the guest until it has no task left.
pub async fn finish_tasks(store: &mut Store<Guest>) -> Result<()> {
    run_until(store, Accessor::poll_no_interesting_tasks).await
}

/// Has the store run `work` whenever it runs the guest. An error traps.
pub(crate) fn spawn(
    mut store: impl AsContextMut<Data = Guest>,
    work: impl for<'a> FnOnce(&'a Accessor<Guest>) -> Work<'a, ()> + Send + 'static,
) -> Result<()> {
    store.as_context_mut().spawn(Task(work)).map(drop)
}

/// Has `operation` run while no code of the guest does. Once it has begun, it cannot be cancelled.
pub(crate) async fn hold<R: Send + 'static>(
    accessor: &Accessor<Guest>,
    operation: impl for<'a> FnOnce(&'a mut Guest) -> Work<'a, R> + Send + 'static,
) -> Result<R> {
    let (sender, output) = oneshot::channel();
    let queued: Queued = Box::new(move |guest| {
        Box::pin(async move {
            if !sender.is_closed() {
                let _ = sender.send(operation(guest).await?);
            }
            Ok(())
        })
    });
    let driver = with_guest(accessor, |guest| {
        guest.calls.queue.push_back(queued);
        guest.calls.driver.take()
    });
    driver.into_iter().for_each(Waker::wake);
    output.await.context("the operation was dropped")
}

pub fn with_guest<R>(accessor: &Accessor<Guest>, act: impl FnOnce(&mut Guest) -> R) -> R {
    accessor.with(|mut access| act(access.data_mut()))
}

/// Wasmtime's event loop lends the guest's state only between two awaits. So each queued operation
/// runs outside that loop, which then goes on where it was.
async fn run_until<R>(
    store: &mut Store<Guest>,
    mut poll_end: impl FnMut(&Accessor<Guest>, &mut Context<'_>) -> Poll<R> + Send,
) -> Result<R> {
    loop {
        let step = store.run_concurrent(async |accessor| {
            poll_fn(
                |context| match with_guest(accessor, |guest| guest.calls.poll_next(context)) {
                    Poll::Ready(queued) => Poll::Ready(Err(queued)),
                    Poll::Pending => poll_end(accessor, context).map(Ok),
                },
            )
            .await
        });
        match step.await? {
            Ok(end) => return Ok(end),
            Err(queued) => queued(store.data_mut()).await?,
        }
    }
}

impl<F> AccessorTask<Guest> for Task<F>
where
    F: for<'a> FnOnce(&'a Accessor<Guest>) -> Work<'a, ()> + Send + 'static,
{
    fn run(self, accessor: &Accessor<Guest>) -> impl Future<Output = Result<()>> + Send {
        (self.0)(accessor)
    }
}
