//! Trying a migration's statements on some labels' rows, to see what they change.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::Limits;
use super::migrator::{OWN, chosen_rows};
use super::stage::Stage;
use crate::sql::catalog::{Change, Share};
use crate::sql::cell::Cell;
use crate::sql::ids::Ids;
use crate::sql::language::clauses::Target;
use crate::sql::language::merged;
use crate::sql::schema::Table;
use crate::sql::view::{Engine, Loaded, Runner, Writer};
use crate::sql::{self, Answer, Counts, SqlError};

/// Some labels' rows at one moment.
pub(super) struct Scene {
    pub(super) engine: Arc<Engine>,
    pub(super) rows: Loaded,
    /// How many rivals the label's own entries have added.
    pub(super) clashes: i64,
}

/// A transaction on a [`Scene`], which is always rolled back.
pub(super) struct Trial<'a> {
    /// None once it has gone back to its engine.
    runner: Option<Runner>,
    pub(super) scene: &'a Scene,
    counts: Counts,
    pub(super) limits: sql::Limits,
}

impl<'a> Trial<'a> {
    /// Its statements run at the label of `share`.
    pub(super) fn begin(
        scene: &'a Scene,
        stage: &Stage,
        (share, ids): (&Share, Ids),
        limits: Limits,
        deadline: Instant,
    ) -> Result<Self, SqlError> {
        let mut runner = scene.engine.runner(&scene.rows.pages)?;
        runner.attach(&scene.rows, ids, share.label.secrecy().to_string().into());
        // A statement may rewrite all of the rows, and its result holds more than they do.
        let room = 8 * scene.rows.pages.bytes() as usize;
        let limits = sql::Limits {
            deadline,
            memory: limits.memory.saturating_add(room),
            storage: limits.storage,
        };
        runner.begin(&share.last_ids, &limits)?;
        Ok(Self {
            runner: Some(runner),
            scene,
            counts: Counts {
                last_rowid: stage.last_rowid,
                ..Counts::default()
            },
            limits,
        })
    }

    pub(super) fn runner(&self) -> Result<&Runner, SqlError> {
        self.runner.as_ref().ok_or_else(SqlError::damaged)
    }

    pub(super) fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<Answer, SqlError> {
        if Instant::now() > self.limits.deadline {
            return Err(SqlError::Late);
        }
        let writer = self.writer();
        let runner = self.runner.as_mut().ok_or_else(SqlError::damaged)?;
        let plan = runner.plan(sql, &self.limits)?;
        match plan.writes {
            true => runner.write(&writer, &plan, parameters, &mut self.counts, &self.limits),
            false => runner.query(&plan, parameters, &mut self.counts, &self.limits),
        }
    }

    /// Sets the rows that [`kept_to`] means.
    pub(super) fn choose<'k>(
        &self,
        table: &Table,
        keys: impl Iterator<Item = &'k Vec<u8>>,
    ) -> Result<(), SqlError> {
        let (runner, mut chosen) = (self.runner()?, (Vec::new(), HashSet::new()));
        for key in keys {
            if let Some(row) = table.row(&runner.database, key)? {
                chosen.0.extend(table.locating_value(row));
                chosen.1.insert(key.clone());
            }
        }
        runner.guard.state().chosen = chosen;
        Ok(())
    }

    pub(super) fn changes(&self) -> Result<Vec<Change>, SqlError> {
        Ok(self.runner()?.written(&self.writer())?.changes)
    }

    fn writer(&self) -> Writer<'a> {
        Writer {
            rows: &self.scene.rows,
            share: OWN,
            may_write: None,
        }
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if let Some(runner) = self
            .runner
            .take()
            .filter(|runner| runner.roll_back().is_ok())
        {
            self.scene.engine.put_back(runner);
        }
    }
}

/// The statement, on just the rows that its trial has chosen, or on all others.
pub(super) fn kept_to(target: &Target<'_>, table: &Table, are_chosen: bool) -> String {
    target.kept_to(
        &merged::alone(table),
        &chosen_rows(table, &target.prefix(), are_chosen),
    )
}
