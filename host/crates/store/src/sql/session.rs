//! A guest's connection: its transaction, and its turn at its label's view.

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_label::Label;
use difc_monitor::{CutOnRelabel, Event, Permit, Subject, Take};
use parking_lot::Mutex;

use super::cell::Cell;
use super::guard::MAX_STATEMENT_BYTES;
use super::statement::{Control, Statement};
use super::view::View;
use super::views::Turn;
use super::words::quoted;
use super::{Answer, Counts, Database, Limits, SqlError};

/// As long as SQLite's usual drivers wait for a lock.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// A read that takes longer moves to a thread where it holds nobody up.
const BRISK_FOR: Duration = Duration::from_micros(500);
const MAX_SAVEPOINTS: usize = 256;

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

/// Dropping it rolls it back, by the time that anyone else has the turn.
struct Transaction {
    turn: Turn,
    /// Outermost first. None stands for BEGIN.
    savepoints: Vec<Option<String>>,
}

struct Work {
    database: Arc<Database>,
    permit: Permit<Take>,
    transaction: Transaction,
    counts: Counts,
    limits: Limits,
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
        sql: String,
        parameters: Vec<Cell>,
        limits: Limits,
    ) -> Result<Answer, SqlError> {
        if sql.len() > MAX_STATEMENT_BYTES {
            return Err(SqlError::Sql(format!(
                "a statement may have at most {MAX_STATEMENT_BYTES} bytes"
            )));
        }
        let (open, mut counts) = self.resume(&sql, permit.label())?;
        let mut transaction = match open {
            Resumed::Ended => return Ok(Answer::default()),
            Resumed::Open(transaction) => transaction,
            Resumed::None => {
                let turn = self
                    .database
                    .views
                    .turn(&permit, limits.deadline.min(Instant::now() + LOCK_WAIT));
                Transaction {
                    turn: turn.await.ok_or_else(SqlError::busy)?,
                    savepoints: Vec::new(),
                }
            }
        };
        let outcome =
            match self.try_briskly(&mut transaction, &sql, &parameters, &mut counts, &limits) {
                Some(answer) => Ok(answer),
                None => {
                    let mut work = Work {
                        database: self.database.clone(),
                        permit,
                        transaction,
                        counts,
                        limits,
                    };
                    let room = self.database.workers.clone().acquire_owned().await;
                    let run = move || {
                        let _room = room;
                        (work.run(&sql, &parameters), work)
                    };
                    let (outcome, work) = tokio::task::spawn_blocking(run)
                        .await
                        .map_err(|_| SqlError::damaged())?;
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
        sql: &str,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Option<Answer> {
        let view = transaction.turn.view().as_mut()?;
        let plan = view.known_plan(sql).filter(|plan| plan.is_brisk)?;
        if transaction.savepoints.is_empty() && !self.database.is_current(view) {
            return None;
        }
        let limits = Limits {
            deadline: Instant::now() + BRISK_FOR,
            ..*limits
        };
        view.query_briskly(&plan, parameters, counts, &limits)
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

impl Work {
    /// A label's ids are its own only from its first commit, so that may have to draw new ones.
    fn run(&mut self, sql: &str, parameters: &[Cell]) -> Result<Answer, SqlError> {
        let (is_alone, counts) = (self.transaction.savepoints.is_empty(), self.counts);
        loop {
            match self.attempt(sql, parameters) {
                Err(SqlError::Stale) if is_alone => self.counts = counts,
                // The guest has seen the old ones.
                Err(SqlError::Stale) => return Err(SqlError::busy()),
                outcome => return outcome,
            }
        }
    }

    fn attempt(&mut self, sql: &str, parameters: &[Cell]) -> Result<Answer, SqlError> {
        let mut view = match (
            self.transaction.turn.view().take(),
            self.transaction.savepoints.is_empty(),
        ) {
            (Some(view), false) => view,
            (old, _) => self.database.current_view(old, &self.permit)?,
        };
        let outcome = self.run_on(&mut view, sql, parameters);
        let is_whole =
            view.is_whole() && !matches!(outcome, Err(SqlError::Store(_) | SqlError::Stale));
        if !is_whole {
            self.transaction.savepoints.clear();
        }
        *self.transaction.turn.view() = is_whole.then_some(view);
        outcome
    }

    fn run_on(
        &mut self,
        view: &mut View,
        sql: &str,
        parameters: &[Cell],
    ) -> Result<Answer, SqlError> {
        let plan = view.plan(sql, &self.limits)?;
        let is_alone = self.transaction.savepoints.is_empty();
        match &plan.statement {
            Statement::Control(control) => self.control(view, control).map(|()| Answer::default()),
            Statement::Rows { .. } if plan.writes && is_alone => {
                view.begin(&self.limits)?;
                let answer = view.query(&plan, parameters, &mut self.counts, &self.limits);
                // `OR FAIL` keeps the rows before the one that failed.
                if view.is_whole() && matches!(answer, Ok(_) | Err(SqlError::Sql(_))) {
                    view.check_keys().and_then(|()| self.commit(view))?;
                }
                answer
            }
            _ => view.query(&plan, parameters, &mut self.counts, &self.limits),
        }
    }

    fn control(&mut self, view: &mut View, control: &Control) -> Result<(), SqlError> {
        let savepoints = &mut self.transaction.savepoints;
        let refused = |text: &str| Err(SqlError::Sql(text.to_owned()));
        let own = |name: &str| quoted(&format!("guest {name}"));
        let place = |name: &String| {
            let place = savepoints
                .iter()
                .rposition(|known| known.as_ref() == Some(name));
            place.ok_or_else(|| SqlError::Sql(format!("no such savepoint: {name}")))
        };
        match (control, savepoints.is_empty()) {
            (Control::Begin, false) => {
                return refused("cannot start a transaction within a transaction");
            }
            (Control::Commit, true) => return refused("cannot commit - no transaction is active"),
            (Control::Rollback, true) => {
                return refused("cannot rollback - no transaction is active");
            }
            (Control::Begin, true) => {
                view.begin(&self.limits)?;
                savepoints.push(None);
            }
            (Control::Savepoint(_), _) if savepoints.len() >= MAX_SAVEPOINTS => {
                return refused("savepoints may nest at most 256 deep");
            }
            (Control::Savepoint(name), is_first) => {
                if is_first {
                    view.begin(&self.limits)?;
                }
                view.tables.run(&format!("SAVEPOINT {}", own(name)))?;
                savepoints.push(Some(name.clone()));
            }
            (Control::RollbackTo(name), _) => {
                savepoints.truncate(place(name)? + 1);
                view.tables.run(&format!("ROLLBACK TO {}", own(name)))?;
            }
            (Control::Release(name), _) if place(name)? > 0 => {
                savepoints.truncate(place(name)?);
                view.tables.run(&format!("RELEASE {}", own(name)))?;
            }
            (Control::Commit | Control::Release(_), _) => {
                view.check_keys()?;
                savepoints.clear();
                self.commit(view)?;
            }
            (Control::Rollback, false) => {
                savepoints.clear();
                view.roll_back()?;
            }
        }
        Ok(())
    }

    /// On an error, the next to have the turn rolls it back.
    fn commit(&self, view: &mut View) -> Result<(), SqlError> {
        let changes = view.changes()?;
        if changes.is_empty() {
            return view.keep(None);
        }
        let bytes = changes
            .iter()
            .map(|change| change.key.len() + change.value.as_ref().map_or(0, Vec::len))
            .sum();
        let count = changes.len() as i64;
        let share = (self.database).store(&self.permit, view, changes, self.limits.storage)?;
        // Unless others wrote meanwhile, or a displaced row may return, there is nothing to catch up on.
        if view.as_of + count == share.changed && view.tables.progress.displaced.is_empty() {
            view.as_of = share.changed;
        }
        view.keep(Some((&share, bytes)))
    }
}
