//! A guest's connection: its transaction, and its turn at its label's view.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use difc_label::Label;
use difc_monitor::{CutOnRelabel, Event, Permit, Subject, Take};
use difc_policy::Database as Granted;
use parking_lot::Mutex;

use super::cell::Cell;
use super::language::guard::MAX_STATEMENT_BYTES;
use super::language::statement::{Control, Statement};
use super::schema::refuse_mark;
use super::work::{Transaction, Work};
use super::{Answer, Counts, Database, Limits, SqlError};

/// As long as SQLite's usual drivers wait for a lock.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// A read that takes longer moves to a thread where it holds nobody up.
const BRISK_FOR: Duration = Duration::from_micros(500);
/// How often a write asks whether another host still has its label's turn.
const POLL_EVERY: Duration = Duration::from_millis(1);

pub(super) struct Session {
    database: Arc<Database>,
    state: Mutex<State>,
}

/// All that a session keeps between two activations.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct SavedSession {
    counts: Counts,
    was_cut: bool,
}

#[derive(Default)]
struct State {
    counts: Counts,
    /// The label of the transaction that the guest has begun, while that may go on.
    label: Option<Label>,
    /// None while a statement of it runs.
    transaction: Option<Transaction>,
    /// Whether the guest has yet to end a transaction that the host has rolled back.
    was_cut: bool,
}

impl Session {
    pub(super) fn new(
        database: Arc<Database>,
        SavedSession { counts, was_cut }: SavedSession,
    ) -> Self {
        Self {
            database,
            state: Mutex::new(State {
                counts,
                was_cut,
                ..State::default()
            }),
        }
    }

    pub(super) fn save(&self) -> SavedSession {
        let state = self.state.lock();
        SavedSession {
            counts: state.counts,
            was_cut: state.was_cut,
        }
    }

    pub(super) fn counts(&self) -> Counts {
        self.state.lock().counts
    }

    /// Returns whether there was a transaction to roll back.
    pub(super) fn cut(&self) -> bool {
        let mut state = self.state.lock();
        state.transaction = None;
        let was_open = state.label.take().is_some();
        state.was_cut |= was_open;
        was_open
    }

    pub(super) async fn execute(
        &self,
        permit: Permit<Take>,
        grant: &Arc<Granted>,
        sql: String,
        parameters: Vec<Cell>,
        limits: Limits,
    ) -> Result<Answer, SqlError> {
        if sql.len() > MAX_STATEMENT_BYTES {
            return Err(SqlError::Sql(format!(
                "a statement may have at most {MAX_STATEMENT_BYTES} bytes"
            )));
        }
        refuse_mark(&sql)?;
        let (open, mut counts) = self.resume(&sql, permit.label())?;
        let patience = limits.deadline.min(Instant::now() + LOCK_WAIT);
        let mut transaction = match open {
            Resumed::Ended => return Ok(Answer::default()),
            Resumed::Open(transaction) => transaction,
            Resumed::None => {
                let turn = self.database.views.turn(&permit, patience).await;
                Transaction::new(turn.ok_or_else(SqlError::busy)?)
            }
        };
        let statement = (sql.as_str(), parameters.as_slice());
        let outcome =
            match self.try_briskly(&mut transaction, grant, statement, &mut counts, &limits) {
                Some(answer) => Ok(answer),
                None => {
                    let work = Work {
                        database: self.database.clone(),
                        permit,
                        grant: grant.clone(),
                        transaction,
                        counts,
                        limits,
                    };
                    let (outcome, work) =
                        self.run_on_worker(work, sql, parameters, patience).await?;
                    (transaction, counts) = (work.transaction, work.counts);
                    self.note_begun(&transaction, work.permit.label());
                    outcome
                }
            };
        let mut state = self.state.lock();
        state.counts = counts;
        match transaction.savepoints.is_empty() {
            true => (state.label, state.was_cut) = (None, false),
            false => state.transaction = Some(transaction).filter(|_| !state.was_cut),
        }
        outcome
    }

    /// It waits for another host here, where that takes no thread from other labels.
    async fn run_on_worker(
        &self,
        mut work: Work,
        sql: String,
        parameters: Vec<Cell>,
        patience: Instant,
    ) -> Result<(Result<Answer, SqlError>, Work), SqlError> {
        let (client, wanted) = (Some(work.permit.tenant()), AbandonOnDrop::default());
        work.limits.is_abandoned = (!Statement::may_write(&sql)).then(|| wanted.0.clone());
        let mut job = (work, sql, parameters);
        loop {
            let turn = self.database.workers.turn(client).await;
            let run = move || {
                let (work, sql, parameters) = &mut job;
                (work.run(sql, parameters).transpose(), job)
            };
            let outcome;
            (outcome, job) =
                (turn.ok_or_else(SqlError::busy)?.run(run).await).ok_or_else(SqlError::damaged)?;
            match outcome.or_else(|| (Instant::now() > patience).then(|| Err(SqlError::busy()))) {
                Some(outcome) => return Ok((outcome, job.0)),
                None => tokio::time::sleep(POLL_EVERY).await,
            }
        }
    }

    fn note_begun(&self, transaction: &Transaction, label: &Label) {
        let mut state = self.state.lock();
        if !transaction.savepoints.is_empty() && !state.was_cut {
            state.label = Some(label.clone());
        }
    }

    fn resume(&self, sql: &str, label: &Label) -> Result<(Resumed, Counts), SqlError> {
        if self
            .state
            .lock()
            .label
            .as_ref()
            .is_some_and(|own| own != label)
        {
            self.cut();
        }
        let mut state = self.state.lock();
        if !state.was_cut {
            return Ok((
                state
                    .transaction
                    .take()
                    .map_or(Resumed::None, Resumed::Open),
                state.counts,
            ));
        }
        let control = Statement::control(sql);
        state.was_cut = !matches!(control, Some(Control::Commit | Control::Rollback));
        match control {
            Some(Control::Rollback) => Ok((Resumed::Ended, state.counts)),
            _ => Err(SqlError::Sql("the transaction was rolled back when the label changed or the last request ended; end it with ROLLBACK".to_owned())),
        }
    }

    /// Saves two hops between threads, which take longer than most reads.
    fn try_briskly(
        &self,
        transaction: &mut Transaction,
        grant: &Granted,
        (sql, parameters): (&str, &[Cell]),
        counts: &mut Counts,
        limits: &Limits,
    ) -> Option<Answer> {
        let view = transaction.turn.view().as_mut()?;
        if transaction.savepoints.is_empty() && !self.database.is_current(view) {
            return None;
        }
        let runner = view.ready_runner(grant.small_ids)?;
        let plan = runner.known_plan(sql).filter(|plan| plan.is_brisk)?;
        let limits = Limits {
            deadline: Instant::now() + BRISK_FOR,
            ..limits.clone()
        };
        runner.query_briskly(&plan, parameters, counts, &limits)
    }
}

#[derive(Default)]
struct AbandonOnDrop(Arc<AtomicBool>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

enum Resumed {
    None,
    Open(Transaction),
    /// The statement ended one that had been cut.
    Ended,
}

impl CutOnRelabel for Session {
    /// Whether a transaction commits, and how long it keeps its label's turn, must not depend on
    /// what the guest learns later (rule 5).
    fn on_relabel(&self, subject: &Arc<Subject>) {
        let has_left = self
            .state
            .lock()
            .label
            .as_ref()
            .is_some_and(|own| own != subject.label());
        if has_left && self.cut() {
            subject.deny(Event::CutTransaction);
        }
    }
}
