//! Trying a migration's statements on some labels' rows, to see what they change.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use rusqlite::OptionalExtension;

use super::Limits;
use super::migrator::{OWN, chosen_rows};
use super::scratch::Tables;
use super::stage::Stage;
use crate::sql::catalog::{Change, Share};
use crate::sql::cell::Cell;
use crate::sql::ids::Ids;
use crate::sql::language::clauses::Target;
use crate::sql::language::merged;
use crate::sql::schema::Table;
use crate::sql::schema::bookkeeping::{MOVED_IN, NOTES};
use crate::sql::view::{Engine, Loaded, Runner, Writer};
use crate::sql::{self, Answer, Counts, SqlError};

/// Some labels' rows at one moment.
pub(super) struct StageRows {
    pub(super) engine: Arc<Engine>,
    pub(super) rows: Loaded,
    /// How many rivals the label's own entries have added.
    pub(super) clashes: i64,
}

/// A transaction on a [`StageRows`], which is always rolled back.
pub(super) struct StageTransaction<'a> {
    /// None once it has gone back to its engine.
    runner: Option<Runner>,
    pub(super) loaded: &'a StageRows,
    counts: Counts,
    pub(super) limits: sql::Limits,
}

impl<'a> StageTransaction<'a> {
    /// Its statements run at the label of `share`.
    pub(super) fn begin(
        loaded: &'a StageRows,
        stage: &Stage,
        (share, ids): (&Share, Ids),
        limits: Limits,
        deadline: Instant,
    ) -> Result<Self, SqlError> {
        let mut runner = loaded.engine.runner(&loaded.rows.pages)?;
        runner.attach(&loaded.rows, ids, share.label.secrecy().to_string().into());
        runner.empty_cache()?;
        // A statement may rewrite all of the rows, and its result holds more than they do.
        let room = 8 * loaded.rows.pages.bytes() as usize;
        let limits = sql::Limits {
            deadline,
            is_abandoned: None,
            memory: limits.memory.saturating_add(room),
            storage: limits.storage,
        };
        runner.begin(&share.last_ids, &limits)?;
        Ok(Self {
            runner: Some(runner),
            loaded,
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

    /// The keys of the lower rows of `parent` that `own` rows refer to. None if a change to another of
    /// its rows could reach them, through a third table or by a chain within one.
    pub(super) fn parents_of(
        &mut self,
        own: &Tables,
        parent: &Table,
        written: &BTreeSet<String>,
    ) -> Result<Option<Vec<Vec<u8>>>, SqlError> {
        let (schema, mut keys) = (&self.loaded.engine.schema, Vec::new());
        for child in &schema.tables {
            let entries = own.get(&child.name);
            for reference in child.references(&self.runner()?.database)? {
                let is_written = written
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&reference.parent));
                let is_direct = reference.parent.eq_ignore_ascii_case(&parent.name);
                if is_written && (child.name == parent.name || (entries.is_some() && !is_direct)) {
                    return Ok(None);
                }
                let Some(entries) = entries.filter(|_| is_direct) else {
                    continue;
                };
                self.choose(child, entries.keys())?;
                let select = format!(
                    "SELECT DISTINCT {} FROM {} AS c CROSS JOIN {} AS p ON {} WHERE {}",
                    parent.key_sql("p."),
                    merged::alone(child),
                    merged::alone(parent),
                    reference.condition,
                    chosen_rows(child, "c.", true)
                );
                for cell in self.execute(&select, &[])?.rows.into_iter().flatten() {
                    if let Cell::Blob(key) = cell
                        && !own
                            .get(&parent.name)
                            .is_some_and(|own| own.contains_key(&key))
                    {
                        keys.push(key);
                    }
                }
            }
        }
        Ok(Some(keys))
    }

    /// The key of the last row that has been inserted into `table`, or moved in it, since the note `after`.
    pub(super) fn last_written(
        &self,
        table: &Table,
        after: &mut i64,
    ) -> Result<Option<Vec<u8>>, SqlError> {
        let select = format!(
            "SELECT rowid, key FROM {NOTES} WHERE rowid > ? AND tbl = ? AND is_changed >= {MOVED_IN} ORDER BY rowid DESC"
        );
        let mut select = self.runner()?.database.prepare_cached(&select)?;
        let found = select.query_row([*after, table.number as i64], |row| row.try_into());
        let (last, key) = found.optional()?.unzip();
        *after = last.unwrap_or(*after);
        Ok(key)
    }

    pub(super) fn changes(&self) -> Result<Vec<Change>, SqlError> {
        Ok(self.runner()?.written(&self.writer())?.changes)
    }

    fn writer(&self) -> Writer<'a> {
        Writer {
            rows: &self.loaded.rows,
            share: OWN,
            may_write: None,
        }
    }
}

impl Drop for StageTransaction<'_> {
    fn drop(&mut self) {
        if let Some(runner) = self
            .runner
            .take()
            .filter(|runner| runner.roll_back().is_ok())
        {
            self.loaded.engine.put_back(runner);
        }
    }
}

/// The statement, on just the rows that its transaction has chosen, or on all others.
pub(super) fn kept_to(target: &Target<'_>, table: &Table, are_chosen: bool) -> String {
    target.kept_to(
        &merged::alone(table),
        &chosen_rows(table, &target.prefix(), are_chosen),
    )
}
