//! The one connection that writes a SQLite file. Writes that arrive during a commit share the next one.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::{Result, StoreError};

const MAX_WRITES_PER_COMMIT: usize = 512;

pub(crate) struct Writer {
    queue: mpsc::Sender<Box<dyn Job>>,
    connection: Arc<Mutex<Connection>>,
    /// How many jobs are in `queue`.
    waiting: Arc<AtomicUsize>,
}

/// A transaction in progress.
pub(crate) struct Batch<'a> {
    pub(crate) connection: &'a Connection,
    sequence: Cell<i64>,
}

/// Why one write failed.
pub(crate) trait WriteError: From<StoreError> + Send + 'static {
    /// None if only this write is at fault, so that the rest of its batch may commit.
    fn as_store_failure(&self) -> Option<StoreError>;
}

trait Job: Send {
    /// Returns whether its changes are to be kept.
    fn run(&mut self, batch: &Batch<'_>) -> Result<bool>;
    fn finish(self: Box<Self>, commit: Result<()>);
}

struct Pending<F, T, E> {
    work: Option<F>,
    outcome: Result<T, E>,
    done: oneshot::Sender<Result<T, E>>,
}

impl Writer {
    pub(crate) fn start(connection: Connection) -> Result<Self> {
        let (queue, receiver) = mpsc::channel::<Box<dyn Job>>();
        let connection = Arc::new(Mutex::new(connection));
        let waiting = Arc::<AtomicUsize>::default();
        let (shared, count) = (connection.clone(), waiting.clone());
        let started = difc_system::threads::spawn("store", move || {
            while let Ok(first) = receiver.recv() {
                let connection = shared.lock();
                let more = receiver.try_iter().take(MAX_WRITES_PER_COMMIT - 1);
                let jobs: Vec<_> = [first].into_iter().chain(more).collect();
                count.fetch_sub(jobs.len(), SeqCst);
                commit_and_reply(&connection, jobs);
            }
        });
        started
            .map(|()| Self {
                queue,
                connection,
                waiting,
            })
            .map_err(|_| StoreError::Unavailable("cannot start a thread".to_owned()))
    }

    /// Writes are carried out in the order in which they were submitted.
    pub(crate) fn submit<T: Send + 'static, E: WriteError>(
        &self,
        work: impl FnOnce(&Batch<'_>) -> Result<T, E> + Send + 'static,
    ) -> oneshot::Receiver<Result<T, E>> {
        let (job, outcome) = job(work);
        self.waiting.fetch_add(1, SeqCst);
        let _ = self.queue.send(job);
        outcome
    }

    /// As `submit`, but if nothing is being written it blocks and saves two hops between threads.
    pub(crate) fn submit_or_write<T: Send + 'static, E: WriteError>(
        &self,
        work: impl FnOnce(&Batch<'_>) -> Result<T, E> + Send + 'static,
    ) -> oneshot::Receiver<Result<T, E>> {
        // Or the steps of one large commit would keep passing those that wait.
        let is_first = |_: &_| self.waiting.load(SeqCst) == 0;
        let Some(connection) = self.connection.try_lock().filter(is_first) else {
            return self.submit(work);
        };
        let (job, outcome) = job(work);
        commit_and_reply(&connection, vec![job]);
        outcome
    }
}

impl Batch<'_> {
    /// The next write's sequence.
    pub(crate) fn tick(&self) -> i64 {
        self.sequence.update(|last| last + 1);
        self.sequence.get()
    }
}

fn job<T: Send + 'static, E: WriteError>(
    work: impl FnOnce(&Batch<'_>) -> Result<T, E> + Send + 'static,
) -> (Box<dyn Job>, oneshot::Receiver<Result<T, E>>) {
    let (done, outcome) = oneshot::channel();
    let job = Pending {
        work: Some(work),
        outcome: Err(StoreError::stopped().into()),
        done,
    };
    (Box::new(job), outcome)
}

fn commit_and_reply(connection: &Connection, mut jobs: Vec<Box<dyn Job>>) {
    let outcome = commit(connection, &mut jobs);
    if !connection.is_autocommit() {
        let _ = connection.execute_batch("ROLLBACK");
    }
    jobs.into_iter().for_each(|job| job.finish(outcome.clone()));
}

fn commit(connection: &Connection, jobs: &mut [Box<dyn Job>]) -> Result<()> {
    let run = |sql| connection.prepare_cached(sql)?.execute([]);
    run("BEGIN IMMEDIATE")?;
    let mut clock = connection.prepare_cached("SELECT sequence FROM clock")?;
    let batch = Batch {
        connection,
        sequence: Cell::new(clock.query_row([], |row| row.get(0))?),
    };
    if let [alone] = jobs {
        if !alone.run(&batch)? {
            return Ok(run("ROLLBACK").map(drop)?);
        }
    } else {
        for job in jobs {
            // One label's refusal must not show in another label's write.
            run("SAVEPOINT job")?;
            if !job.run(&batch)? {
                run("ROLLBACK TO job")?;
            }
            run("RELEASE job")?;
        }
    }
    (connection.prepare_cached("UPDATE clock SET sequence = ?")?)
        .execute([batch.sequence.get()])?;
    run("COMMIT")?;
    Ok(())
}

impl<F, T: Send, E: WriteError> Job for Pending<F, T, E>
where
    F: FnOnce(&Batch<'_>) -> Result<T, E> + Send,
{
    fn run(&mut self, batch: &Batch<'_>) -> Result<bool> {
        if let Some(work) = self.work.take() {
            self.outcome = work(batch);
        }
        match &self.outcome {
            Ok(_) => Ok(true),
            Err(refusal) => refusal.as_store_failure().map_or(Ok(false), Err),
        }
    }

    fn finish(self: Box<Self>, commit: Result<()>) {
        let _ = self.done.send(commit.map_err(E::from).and(self.outcome));
    }
}

impl WriteError for StoreError {
    fn as_store_failure(&self) -> Option<Self> {
        matches!(self, Self::Unavailable(_)).then(|| self.clone())
    }
}
