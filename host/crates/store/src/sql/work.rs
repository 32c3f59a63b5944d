//! Running one statement of a guest's connection, on a thread that may block.

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::{Permit, Take};
use difc_policy::Database as Granted;

use super::catalog::{self, seeds_label};
use super::cell::Cell;
use super::language::statement::{Control, Statement};
use super::language::words::quoted;
use super::schema::Table;
use super::view::{MayWrite, Turn, View};
use super::{Answer, Counts, Database, Limits, SqlError};

const MAX_SAVEPOINTS: usize = 256;

/// Dropping it rolls it back.
pub(super) struct Transaction {
    pub(super) turn: Turn,
    /// Outermost first. None stands for BEGIN.
    pub(super) savepoints: Vec<Option<String>>,
    among_hosts: catalog::Turn,
}

pub(super) struct Work {
    pub(super) database: Arc<Database>,
    pub(super) permit: Permit<Take>,
    pub(super) grant: Arc<Granted>,
    pub(super) transaction: Transaction,
    pub(super) counts: Counts,
    pub(super) limits: Limits,
}

/// One attempt at a statement.
struct Attempt<'a> {
    database: &'a Database,
    permit: &'a Permit<Take>,
    view: &'a mut View,
    has_small_ids: bool,
    may_write: MayWrite<'a>,
    savepoints: &'a mut Vec<Option<String>>,
    limits: &'a Limits,
}

impl Transaction {
    pub(super) fn new(turn: Turn) -> Self {
        Self {
            turn,
            savepoints: Vec::new(),
            among_hosts: None,
        }
    }
}

impl Work {
    /// None if another host has the label's turn.
    pub(super) fn run(
        &mut self,
        sql: &str,
        parameters: &[Cell],
    ) -> Result<Option<Answer>, SqlError> {
        let (is_alone, counts) = (self.transaction.savepoints.is_empty(), self.counts);
        if is_alone && Statement::may_write(sql) && self.permit.onlooker().is_none() {
            let Some(turn) = self.database.storage.try_turn(self.permit.label())? else {
                return Ok(None);
            };
            self.transaction.among_hosts = turn;
        }
        let outcome = loop {
            match self.attempt(sql, parameters) {
                Err(SqlError::Stale)
                    if is_alone && std::time::Instant::now() < self.limits.deadline =>
                {
                    self.counts = counts
                }
                // The guest has seen what is now out of date.
                Err(SqlError::Stale) => break Err(SqlError::busy()),
                outcome => break outcome,
            }
        };
        let is_over = self.transaction.savepoints.is_empty();
        if let Some(turn) = self.transaction.among_hosts.take_if(|_| is_over) {
            turn.release();
        }
        outcome.map(Some)
    }

    fn attempt(&mut self, sql: &str, parameters: &[Cell]) -> Result<Answer, SqlError> {
        let Transaction {
            turn, savepoints, ..
        } = &mut self.transaction;
        let mut view = match (turn.view().take(), savepoints.is_empty()) {
            (Some(view), false) => view,
            (old, _) => self.database.current_view(old, &self.permit)?,
        };
        let (seeds, public) = (seeds_label(), Label::default());
        // What migrations insert is the app's public data, though every label trusts it.
        let may_write = |table: &Table, row: Option<&Label>| {
            let row = row.map(|row| if *row == seeds { &public } else { row });
            self.permit.may_write_row(&self.grant, &table.name, row)
        };
        let mut attempt = Attempt {
            database: &self.database,
            permit: &self.permit,
            view: &mut view,
            has_small_ids: self.grant.small_ids,
            may_write: &may_write,
            savepoints,
            limits: &self.limits,
        };
        let was_open = attempt.view.in_transaction();
        let (outcome, writes) = attempt.run(sql, parameters, &mut self.counts);
        // SQLite may have had to give up its own rollback half way.
        let was_aborted = (was_open || writes) && !view.in_transaction();
        let mut is_whole = match outcome {
            Err(SqlError::Store(_) | SqlError::Stale) => false,
            Err(SqlError::Late | SqlError::Full(_)) => !was_aborted,
            _ => true,
        };
        if !is_whole || !view.in_transaction() {
            savepoints.clear();
        } else if savepoints.is_empty() {
            is_whole =
                (view.runner(self.grant.small_ids)).is_ok_and(|runner| runner.roll_back().is_ok());
        }
        *turn.view() = is_whole.then_some(view);
        outcome
    }
}

impl Attempt<'_> {
    /// Also returns whether the statement writes.
    fn run(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        counts: &mut Counts,
    ) -> (Result<Answer, SqlError>, bool) {
        let mut writes = false;
        let mut run = || {
            let runner = self.view.runner(self.has_small_ids)?;
            if self.savepoints.is_empty() {
                runner.empty_cache()?;
            }
            let plan = runner.plan(sql, self.limits)?;
            writes = plan.writes;
            if let Statement::Control(control) = &plan.statement {
                return self.control(control).map(|()| Answer::default());
            } else if !writes {
                return runner.query(&plan, parameters, counts, self.limits);
            }
            let is_alone = self.savepoints.is_empty();
            if is_alone {
                self.view.begin(self.limits)?;
            }
            let answer =
                (self.view).write(self.may_write, (&plan, parameters), counts, self.limits);
            // `OR FAIL` keeps the rows before the one that failed.
            if is_alone
                && self.view.in_transaction()
                && matches!(answer, Ok(_) | Err(SqlError::Sql(_)))
            {
                self.view.runner(self.has_small_ids)?.check_keys()?;
                self.commit()?;
            }
            answer
        };
        (run(), writes)
    }

    fn control(&mut self, control: &Control) -> Result<(), SqlError> {
        let refused = |text: &str| Err(SqlError::sql(text));
        let own = |name: &str| quoted(&format!("guest {name}"));
        let place = |name: &String| {
            let place = (self.savepoints.iter()).rposition(|known| known.as_ref() == Some(name));
            place.ok_or_else(|| SqlError::Sql(format!("no such savepoint: {name}")))
        };
        let depth = self.savepoints.len();
        let (sql, depth) = match control {
            Control::Begin if depth > 0 => {
                return refused("cannot start a transaction within a transaction");
            }
            Control::Commit if depth == 0 => {
                return refused("cannot commit - no transaction is active");
            }
            Control::Rollback if depth == 0 => {
                return refused("cannot rollback - no transaction is active");
            }
            Control::Savepoint(_) if depth >= MAX_SAVEPOINTS => {
                return refused("savepoints may nest at most 256 deep");
            }
            Control::Begin => {
                self.view.begin(self.limits)?;
                self.savepoints.push(None);
                return Ok(());
            }
            Control::Savepoint(name) => {
                if depth == 0 {
                    self.view.begin(self.limits)?;
                }
                self.savepoints.push(Some(name.clone()));
                (format!("SAVEPOINT {}", own(name)), depth + 1)
            }
            Control::RollbackTo(name) => (format!("ROLLBACK TO {}", own(name)), place(name)? + 1),
            Control::Release(name) if place(name)? > 0 => {
                (format!("RELEASE {}", own(name)), place(name)?)
            }
            Control::Commit | Control::Release(_) => {
                self.view.runner(self.has_small_ids)?.check_keys()?;
                self.savepoints.clear();
                return self.commit();
            }
            Control::Rollback => ("ROLLBACK".to_owned(), 0),
        };
        self.savepoints.truncate(depth);
        Ok(self
            .view
            .runner(self.has_small_ids)?
            .database
            .execute_batch(&sql)?)
    }

    fn commit(&mut self) -> Result<(), SqlError> {
        let (database, permit, limits) = (self.database, self.permit, self.limits);
        let store = |commit: &_, as_of| database.store(permit, commit, as_of, limits.deadline);
        // On a full disk, a label may keep no more than it has.
        let room = database.require_room();
        let quota = if room.is_ok() { limits.storage } else { 0 };
        match (self.view.commit(self.may_write, quota, store), room) {
            (Err(SqlError::Full(_)), Err(full)) => Err(full.into()),
            (outcome, _) => outcome,
        }
    }
}
