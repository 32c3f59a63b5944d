//! A transaction on a view: which rows it may change, and which it has.

use std::collections::{BTreeMap, HashMap, HashSet};

use difc_label::Label;
use difc_monitor::RowRefusal;
use rusqlite::params;

use super::loader::{Loaded, note_share, owner_of, set_owner};
use super::rivals::{self, all};
use super::runner::{Plan, Runner};
use crate::sql::catalog::{Change, Commit, Content, Share, Stored, cost};
use crate::sql::cell::{Cell, Key, encode};
use crate::sql::schema::Table;
use crate::sql::schema::bookkeeping::{INSERTED, LEFT, MOVED_IN, NOTES, OWNERS};
use crate::sql::{Answer, Counts, Limits, SqlError};

/// A transaction that has spent more is slow to roll back, and leaves its connection large.
const SMALL_BYTES: i64 = 1 << 20;
/// FTS5 rows are counted only when their statement ends. Until then, this times the limit stops it.
const SEARCH_GROWTH: u64 = 8;

/// The monitor's answer to whether the writer may add a row to a table, or with a row's label,
/// whether it may change that row.
pub(crate) type MayWrite<'a> = &'a dyn Fn(&Table, Option<&Label>) -> Result<(), RowRefusal>;

pub(crate) struct Writer<'a> {
    pub(crate) rows: &'a Loaded,
    /// The id of its own share, or one that no share has.
    pub(crate) share: i64,
    /// None for a migration, which keeps only the changes to its label's own rows.
    pub(crate) may_write: Option<MayWrite<'a>>,
}

/// Whose row is now under a key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Own,
    Other,
    Inserted,
}

pub(crate) struct Written {
    pub(crate) changes: Vec<Change>,
    /// Whether the tables are now just as loading the changes would leave them.
    pub(crate) is_as_loaded: bool,
}

impl Runner {
    pub(crate) fn begin(
        &mut self,
        last_ids: &BTreeMap<String, i64>,
        limits: &Limits,
    ) -> Result<(), SqlError> {
        let last_id = |table: &Table| last_ids.get(&table.name).copied().unwrap_or(0);
        let mut state = self.guard.state();
        state.last_ids = self.schema.tables.iter().map(last_id).collect();
        state.bytes_left = limits.memory as i64;
        drop(state);
        self.must_reload = false;
        self.run("BEGIN")
    }

    pub(crate) fn roll_back(&self) -> Result<(), SqlError> {
        match self.in_transaction() {
            true => self.run("ROLLBACK"),
            false => Ok(()),
        }
    }

    /// Runs a statement of the open transaction. If it is refused, it has changed nothing.
    pub(crate) fn write(
        &mut self,
        writer: &Writer<'_>,
        plan: &Plan,
        parameters: &[Cell],
        counts: &mut Counts,
        limits: &Limits,
    ) -> Result<Answer, SqlError> {
        let noted = format!("SELECT ifnull(max(rowid), 0) FROM {NOTES}");
        let noted: i64 = (self.database.prepare_cached(&noted)?).query_row([], |row| row.get(0))?;
        self.run("SAVEPOINT statement")?;
        self.must_reload |= plan.writes_search || plan.fires_early;
        let (before, growth) = (*counts, SEARCH_GROWTH * limits.memory as u64);
        writer
            .rows
            .pages
            .limit_growth(plan.writes_search.then_some(growth));
        let mut answer = self
            .require_none_beside(writer, plan, parameters, limits)
            .and_then(|()| self.query(plan, parameters, counts, limits));
        writer.rows.pages.limit_growth(None);
        let searched = std::mem::take(&mut self.guard.state().searched_rows);
        let bytes_left = self.guard.state().bytes_left;
        self.is_bloated |= limits.memory as i64 - bytes_left > SMALL_BYTES;
        // SQLite itself ends the transaction on `OR ROLLBACK`, or on an interrupted write.
        if !self.in_transaction() {
            return answer;
        }
        // `OR FAIL` keeps the rows before the one that failed, so those are checked too.
        let is_kept = match answer {
            Ok(_) => true,
            Err(SqlError::Sql(_)) => searched.is_empty() && !plan.may_fail_unnoted,
            Err(_) => false,
        };
        let checked = is_kept.then(|| {
            (self.note_searched(&searched)).and_then(|()| self.check_notes(writer, noted))
        });
        if !matches!(checked, Some(Ok(()))) {
            answer = checked.transpose().and(answer);
            *counts = before;
            self.run("ROLLBACK TO statement")?;
        }
        self.run("RELEASE statement").and(answer)
    }

    pub(crate) fn check_keys(&self) -> Result<(), SqlError> {
        match self.has_broken_keys() {
            true => Err(SqlError::sql("FOREIGN KEY constraint failed")),
            false => Ok(()),
        }
    }

    /// What the open transaction has changed.
    pub(crate) fn written(&self, writer: &Writer<'_>) -> Result<Written, SqlError> {
        let select = format!("SELECT tbl, key, is_changed FROM {NOTES}");
        let mut noted = BTreeMap::<(u32, Vec<u8>), bool>::new();
        for (number, key, is_changed) in all::<(_, _, bool)>(&self.database, &select, [])? {
            *noted.entry((number, key)).or_default() |= is_changed;
        }
        let mut written = Written {
            changes: Vec::new(),
            is_as_loaded: !self.must_reload,
        };
        for ((number, key), is_changed) in noted {
            let table = self.schema.table(number as usize)?;
            let (row, owner) = (
                table.row(&self.database, &key)?,
                owner_of(&self.database, table, &key)?,
            );
            if (row.is_some() && !is_changed) || (row.is_none() && owner.is_none()) {
                continue;
            }
            let has_rivals = writer.rows.progress.rivals.contains_key(&table.number);
            let mut others: Vec<_> = owner
                .map(|(share, stored)| (share, stored, true))
                .into_iter()
                .collect();
            if has_rivals {
                others.append(&mut rivals::with_key(&self.database, table, &key)?);
            }
            let own = others
                .extract_if(.., |(share, ..)| *share == writer.share)
                .last();
            written.is_as_loaded &= !has_rivals && others.is_empty();
            let content = match row {
                Some(row) => Content::Row(encode(&row)?),
                None if writer.may_hide_any(table, &others)? => Content::Deletion,
                None => Content::Removal,
            };
            written.changes.push(Change {
                table: table.name.clone(),
                key,
                content,
                replaces: own.map(|(_, stored, _)| stored),
            });
        }
        Ok(written)
    }

    /// Where the open transaction has left the rows of `share`, and the rows that it has inserted.
    pub(crate) fn trace(&self, share: i64) -> Result<HashMap<(usize, Vec<u8>), Origin>, SqlError> {
        let select =
            format!("SELECT tbl, key, is_changed FROM {NOTES} WHERE is_changed ORDER BY rowid");
        let (mut origins, mut moving) = (HashMap::new(), Origin::Other);
        for (number, key, what) in all::<(u32, Vec<u8>, u8)>(&self.database, &select, [])? {
            let owner = owner_of(&self.database, self.schema.table(number as usize)?, &key)?;
            let first = match owner.is_some_and(|(owner, _)| owner == share) {
                true => Origin::Own,
                false => Origin::Other,
            };
            let origin = origins.entry((number as usize, key)).or_insert(first);
            match what {
                LEFT => moving = std::mem::replace(origin, Origin::Other),
                MOVED_IN => *origin = moving,
                _ => *origin = Origin::Inserted,
            }
        }
        Ok(origins)
    }

    /// Also removes the writer's deletions that no longer hide anything.
    pub(super) fn reclaim(
        &self,
        writer: &Writer<'_>,
        written: &mut Written,
    ) -> Result<(), SqlError> {
        let changed = written
            .changes
            .iter()
            .map(|change| (change.table.clone(), change.key.clone()));
        let changed: HashSet<_> = changed.collect();
        for (number, key, stored) in rivals::idle_deletions(&self.database, writer.share)? {
            let place = (self.schema.table(number)?.name.clone(), key);
            if !changed.contains(&place) {
                written.is_as_loaded = false;
                written.changes.push(Change {
                    table: place.0,
                    key: place.1,
                    content: Content::Removal,
                    replaces: Some(stored),
                });
            }
        }
        Ok(())
    }

    /// The last ids that differ from `before`.
    pub(crate) fn used_ids(&self, before: &BTreeMap<String, i64>) -> Vec<(String, i64)> {
        let state = self.guard.state();
        let all = self.schema.tables.iter().zip(&state.last_ids);
        let used = all.filter(|(table, id)| **id != 0 && before.get(&table.name) != Some(id));
        used.map(|(table, id)| (table.name.clone(), *id)).collect()
    }

    /// Ends the transaction, and keeps in `rows` what `share` has now stored.
    pub(super) fn keep(
        &self,
        rows: &mut Loaded,
        share: &Share,
        commit: &Commit,
    ) -> Result<(), SqlError> {
        note_share(
            &self.database,
            &mut rows.progress,
            share.id,
            &share.label,
            share.changed,
        )?;
        for (change, sequence) in commit.changes.iter().zip(commit.first..) {
            let table = (self.schema.find(&change.table)).ok_or_else(SqlError::damaged)?;
            let bytes = cost(&change.key, &change.content);
            let owner = change
                .content
                .row()
                .map(|_| (share.id, Stored { sequence, bytes }));
            set_owner(&self.database, table, &change.key, owner)?;
        }
        self.run(&format!("DELETE FROM {NOTES}"))?;
        self.run("COMMIT")
    }

    /// A row beside its table is never the writer's own, and has no place for a private copy.
    fn require_none_beside(
        &self,
        writer: &Writer<'_>,
        plan: &Plan,
        parameters: &[Cell],
        limits: &Limits,
    ) -> Result<(), SqlError> {
        match (&plan.for_rows_beside, writer.may_write) {
            (Some((_, number)), Some(_))
                if self.changes_rows_beside(plan, parameters, limits)? =>
            {
                let table = self.schema.table(*number)?.name.clone();
                Err(SqlError::Refused(RowRefusal::Lower, table))
            }
            _ => Ok(()),
        }
    }

    fn note_searched(&self, rows: &[(usize, i64)]) -> Result<(), SqlError> {
        for (number, rowid) in rows {
            let key = encode(&Key::Rowid(*rowid))?;
            let row = self.schema.table(*number)?.row(&self.database, &key)?;
            let cells = row.iter().flat_map(|row| &row.cells);
            self.guard
                .state()
                .charge(cells.map(Cell::weight).sum::<usize>() as i64)?;
            let mut insert = (self.database)
                .prepare_cached(&format!("INSERT INTO {NOTES} VALUES (?, ?, {INSERTED})"))?;
            insert.execute(params![*number as i64, key])?;
        }
        Ok(())
    }

    /// Asks the monitor about each row that has changed since the note `after`.
    fn check_notes(&self, writer: &Writer<'_>, after: i64) -> Result<(), SqlError> {
        let Some(may_write) = writer.may_write else {
            return Ok(());
        };
        let mut select = self.database.prepare_cached(&format!(
            "SELECT n.tbl, n.key, n.is_changed, o.share FROM {NOTES} AS n
             LEFT JOIN {OWNERS} AS o ON o.tbl = n.tbl AND o.key = n.key WHERE n.rowid > ?"
        ))?;
        for note in select.query_map([after], |row| row.try_into())? {
            let (number, key, is_changed, owner): (u32, Vec<u8>, bool, Option<i64>) = note?;
            let table = self.schema.table(number as usize)?;
            let label = owner.map(|share| writer.rows.progress.label(share));
            if let Err(refusal) = may_write(table, label.transpose()?)
                && (is_changed || table.row(&self.database, &key)?.is_none())
            {
                return Err(SqlError::Refused(refusal, table.name.clone()));
            }
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Otherwise, deleting its own row uncovers theirs.
    fn may_hide_any(
        &self,
        table: &Table,
        others: &[(i64, Stored, bool)],
    ) -> Result<bool, SqlError> {
        for (share, _, is_row) in others {
            let label = Some(self.rows.progress.label(*share)?);
            if *is_row && (self.may_write).is_none_or(|may_write| may_write(table, label).is_ok()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
