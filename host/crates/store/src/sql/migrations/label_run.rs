//! Taking one label's rows through each stage.
//!
//! A statement reads all that the label sees, but changes only the label's own rows. Lower labels
//! have had their turn, so a value is computed once, and what was public stays public.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use difc_label::Label;
use parking_lot::Mutex;

use super::Limits;
use super::migrator::{Migrated, Migrator, OWN, SEEDS, load};
use super::sandbox::Sandbox;
use super::scratch::{Entries, Moment, Side, Tables};
use super::stage::{Place, Stage, Step};
use super::transaction::{StageRows, StageTransaction, kept_to};
use crate::sql::SqlError;
use crate::sql::catalog::{Content, Share, cost};
use crate::sql::cell::{Row, decode, encode};
use crate::sql::ids::Ids;
use crate::sql::language::clauses::Target;
use crate::sql::schema::Table;
use crate::sql::view::{Loaded, Origin, idle_deletions, owner_of};

pub(super) struct LabelRun<'a> {
    pub(super) migrator: &'a mut Migrator,
    /// Its `changed` and `last_ids` move with the run.
    pub(super) share: Share,
    pub(super) own: Tables,
    pub(super) lower: &'a [Arc<Migrated>],
    pub(super) ids: Ids,
    pub(super) limits: Limits,
    pub(super) deadline: Instant,
    pub(super) place: &'a Mutex<Place>,
    pub(super) result: Migrated,
}

impl LabelRun<'_> {
    pub(super) fn run(&mut self) -> Result<(), SqlError> {
        let seed_run = self.migrator.seed_run.clone();
        let mut earlier = self.own.keys().cloned().collect::<Vec<_>>();
        let mut moment = (0, Side::Before);
        for (number, stage) in seed_run.stages.iter().enumerate() {
            for table in earlier.drain(..) {
                (self.result.versions).set(
                    &seed_run.scratch,
                    &table,
                    moment,
                    self.own.get(&table),
                )?;
            }
            *self.place.lock() = stage.statements.first().map_or((0, 0), |(place, _)| *place);
            (earlier, moment) = (self.stage(number, stage)?, (number, Side::After));
            self.own.retain(|_, entries| !entries.is_empty());
        }
        for table in earlier {
            (self.result.versions).set(&seed_run.scratch, &table, moment, self.own.get(&table))?;
        }
        let entries = self.own.values().flatten();
        let bytes: i64 = entries.map(|(key, (_, content))| cost(key, content)).sum();
        if bytes > self.share.bytes && bytes.unsigned_abs() > self.limits.storage {
            return Err(SqlError::Full(self.limits.too_large()));
        }
        // A row may still fail in the new schema, as in a column that is generated from it.
        let engine = &seed_run.engine;
        load(
            engine,
            &mut engine.empty(),
            (OWN, &self.share.label),
            &self.own,
        )
    }

    /// Returns the tables whose entries may have changed.
    fn stage(&mut self, number: usize, stage: &Stage) -> Result<Vec<String>, SqlError> {
        let writes = &stage.uses.writes;
        let owns_written = writes.iter().any(|table| self.own.contains_key(table));
        let before = self.share.writes;
        match &stage.step {
            Step::Rename { from, to } => {
                let last_id = self.share.last_ids.remove(from);
                self.note_ids(last_id.map(|id| (to.clone(), id)));
                let entries = self.own.remove(from).unwrap_or_default();
                self.own.insert(to.clone(), entries);
                return Ok(vec![from.clone(), to.clone()]);
            }
            Step::Drop(table) => {
                return Ok(self
                    .own
                    .remove_entry(table)
                    .map(|(name, _)| name)
                    .into_iter()
                    .collect());
            }
            Step::DropColumn(table, place) => {
                let entries = self
                    .own
                    .get_mut(table)
                    .into_iter()
                    .flat_map(Entries::values_mut);
                entries
                    .into_iter()
                    .try_for_each(|(_, content)| drop_cell(content, *place))?;
                return Ok(vec![table.clone()]);
            }
            Step::Check if owns_written => self.check(number, stage)?,
            Step::Seed if self.is_public() && self.seeds_may_differ(number, stage)? => {
                self.run_plainly(number, stage)?
            }
            Step::Seed if owns_written && self.has_new_clash(number, &self.own.clone())? => {
                self.run_plainly(number, stage)?;
            }
            Step::Change {
                is_local: false, ..
            } if self.is_public()
                && stage
                    .tables()
                    .into_iter()
                    .any(|table| self.own.contains_key(table)) =>
            {
                self.run_plainly(number, stage)?;
            }
            Step::Change { .. } if owns_written => self.change(number, stage)?,
            Step::Copy(copy) => self.copy(number, stage, copy, owns_written)?,
            _ => {}
        }
        if matches!(stage.step, Step::Change { .. }) {
            self.drop_idle_deletions(number, stage)?;
        }
        Ok(writes
            .iter()
            .filter(|_| self.share.writes != before)
            .cloned()
            .collect())
    }

    /// A deletion whose row has gone would hide the next row that gets its key.
    fn drop_idle_deletions(&mut self, number: usize, stage: &Stage) -> Result<(), SqlError> {
        let written = stage
            .uses
            .writes
            .iter()
            .filter_map(|table| self.own.get(table));
        if written
            .flatten()
            .all(|(_, (_, own))| *own != Content::Deletion)
        {
            return Ok(());
        }
        let loaded = self.load((number, Side::After))?;
        for (table, key, _) in idle_deletions(&self.begin(&loaded, stage)?.runner()?.database, OWN)?
        {
            self.put(
                &loaded.engine.schema.table(table)?.name,
                key,
                Content::Removal,
            );
        }
        Ok(())
    }

    /// The public label may change seeds, so its view is what the app would have on plain SQLite.
    pub(super) fn is_public(&self) -> bool {
        self.share.label == Label::default()
    }

    /// Whether a seed may have taken an id that a public row once had, or its triggers missed one.
    fn seeds_may_differ(&mut self, number: usize, stage: &Stage) -> Result<bool, SqlError> {
        let engine = self.migrator.engine((number, Side::Before))?;
        let has_ids =
            |table: &Table| table.has_id_column && self.share.last_ids.contains_key(&table.name);
        let has_triggers = engine
            .schema
            .objects
            .iter()
            .any(|object| object.kind == "trigger");
        Ok(stage.tables().into_iter().any(|name| {
            (has_triggers && self.own.contains_key(name))
                || engine.schema.find(name).is_some_and(has_ids)
        }))
    }

    fn check(&mut self, number: usize, stage: &Stage) -> Result<(), SqlError> {
        let (before, limits) = ((number, Side::Before), self.limits);
        let try_on = |rows: &Loaded| {
            let sandbox = Sandbox::open(&rows.pages, limits, |_| Ok(()))?;
            (stage.statements.iter()).try_for_each(|(_, sql)| sandbox.run(sql, |_| Ok(())))
        };
        let engine = self.migrator.engine(before)?;
        let mut alone = engine.empty();
        load(&engine, &mut alone, (OWN, &self.share.label), &self.own)?;
        try_on(&alone)?;
        match self.has_new_clash(number, &self.own.clone())? {
            true => try_on(&self.load(before)?.rows),
            false => Ok(()),
        }
    }

    fn change(&mut self, number: usize, stage: &Stage) -> Result<(), SqlError> {
        let Step::Change {
            is_local,
            moves_keys,
            reaches_children,
        } = stage.step
        else {
            return Ok(());
        };
        self.result.reads_lower |= !is_local;
        let before = self.own.clone();
        let mut run = || {
            if reaches_children {
                self.change_rows(number, stage, false)?;
            }
            self.change_rows(number, stage, true)?;
            if moves_keys {
                self.move_deletions(number, stage, &before)?;
            }
            self.has_new_clash(number, &before)
        };
        match run() {
            Ok(false) => Ok(()),
            // The lower rows' changes may have cleared the way, or be what is in it.
            Ok(true) | Err(SqlError::Sql(_)) => {
                self.own = before;
                self.run_plainly(number, stage)
            }
            Err(error) => Err(error),
        }
    }

    /// Runs the stage on the label's own rows. Or else runs it on the lower ones, and keeps just what
    /// their foreign keys do to the label's own.
    fn change_rows(&mut self, number: usize, stage: &Stage, on_own: bool) -> Result<(), SqlError> {
        let loaded = self.load((number, Side::Before))?;
        let mut transaction = self.begin(&loaded, stage)?;
        for (at, (place, sql)) in stage.statements.iter().enumerate() {
            *self.place.lock() = *place;
            let target = Target::of(sql);
            let table =
                (target.as_ref()).and_then(|target| loaded.engine.schema.find(&target.table));
            let Some((target, table)) = target.as_ref().zip(table) else {
                transaction.execute(sql, &[])?;
                continue;
            };
            if at == 0 {
                let own = self.own.get(&table.name).into_iter().flatten();
                transaction.choose(
                    table,
                    own.filter(|(_, (_, own))| own.row().is_some())
                        .map(|(key, _)| key),
                )?;
            }
            let parents = match on_own {
                true => None,
                false => transaction.parents_of(&self.own, table, &stage.uses.writes)?,
            };
            if let Some(keys) = &parents {
                transaction.choose(table, keys.iter())?;
            }
            transaction.execute(&kept_to(target, table, on_own || parents.is_some()), &[])?;
        }
        self.keep(&transaction, on_own, None)
    }

    /// A deleted row stays deleted when its key changes.
    fn move_deletions(
        &mut self,
        number: usize,
        stage: &Stage,
        before: &Tables,
    ) -> Result<(), SqlError> {
        let loaded = self.load_lower((number, Side::Before))?;
        let Some((target, table)) = (stage.statements.first()).and_then(|(_, sql)| {
            let target = Target::of(sql)?;
            let table = loaded.engine.schema.find(&target.table)?;
            Some((target, table))
        }) else {
            return Ok(());
        };
        let is_deletion =
            |(_, (_, content)): &(&Vec<u8>, &(i64, Content))| *content == Content::Deletion;
        let deleted = before
            .get(&table.name)
            .into_iter()
            .flatten()
            .filter(is_deletion);
        let deleted: Vec<_> = deleted.map(|(key, _)| key).collect();
        let own = self.own.entry(table.name.clone()).or_default();
        // An own row that has moved leaves no deletion, since the row that it hid has moved too.
        own.retain(|key, (_, content)| {
            *content != Content::Deletion || deleted.binary_search(&key).is_ok()
        });
        if deleted.is_empty() {
            return Ok(());
        }
        let mut transaction = self.begin(&loaded, stage)?;
        transaction.choose(table, deleted.into_iter())?;
        transaction.execute(&kept_to(&target, table, true), &[])?;
        for change in transaction
            .changes()?
            .into_iter()
            .filter(|change| change.table == table.name)
        {
            let own = self
                .own
                .get(&table.name)
                .and_then(|own| own.get(&change.key));
            if own.is_none_or(|(_, content)| content.row().is_none()) {
                let content = change
                    .content
                    .row()
                    .map_or(Content::Removal, |_| Content::Deletion);
                self.put(&table.name, change.key, content);
            }
        }
        Ok(())
    }

    /// Runs the stage on all that the label sees, so that it fails if plain SQLite would. That costs
    /// as much as the lower labels' runs did, so it is for the cases that need it.
    pub(super) fn run_plainly(&mut self, number: usize, stage: &Stage) -> Result<(), SqlError> {
        self.result.reads_lower = true;
        let loaded = self.load((number, Side::Before))?;
        let mut transaction = self.begin(&loaded, stage)?;
        for (place, sql) in &stage.statements {
            *self.place.lock() = *place;
            transaction.execute(sql, &[])?;
        }
        if !self.is_public() {
            return self.keep(&transaction, false, None);
        }
        let lower = self.load_lower((number, Side::After))?;
        let lower_transaction = self.begin(&lower, stage)?;
        let (plain, below) = (
            &transaction.runner()?.database,
            &lower_transaction.runner()?.database,
        );
        for name in &stage.uses.writes {
            let Some((table, table_below)) = loaded
                .engine
                .schema
                .find(name)
                .zip(lower.engine.schema.find(name))
            else {
                continue;
            };
            let (earlier, mut rows) = (self.own.remove(name).unwrap_or_default(), BTreeMap::new());
            self.share.writes += 1;
            table.each_row(plain, |key, row| {
                rows.insert(key, Content::Row(row));
                Ok(())
            })?;
            table_below.each_row(below, |key, row| {
                let is_seed =
                    owner_of(below, table_below, &key)?.is_some_and(|(id, _)| id == SEEDS);
                let is_same = rows.get(&key).and_then(Content::row) == Some(&row);
                match (earlier.contains_key(&key), is_seed && !is_same) {
                    (false, false) => drop(rows.remove(&key)),
                    _ => drop(rows.entry(key).or_insert(Content::Deletion)),
                }
                Ok(())
            })?;
            rows.into_iter()
                .for_each(|(key, content)| self.put(name, key, content));
        }
        self.note_ids(transaction.runner()?.used_ids(&self.share.last_ids));
        Ok(())
    }

    /// Whether the stage has given the label's entries more rivals than `before` had.
    pub(super) fn has_new_clash(
        &mut self,
        number: usize,
        before: &Tables,
    ) -> Result<bool, SqlError> {
        if self
            .migrator
            .base((number, Side::After), self.lower)?
            .progress
            .seen
            .is_empty()
        {
            return Ok(false);
        }
        let after = self.load((number, Side::After))?.clashes;
        Ok(after > 0 && after > self.load_with((number, Side::Before), before)?.clashes)
    }

    pub(super) fn load(&mut self, moment: Moment) -> Result<StageRows, SqlError> {
        let own = std::mem::take(&mut self.own);
        let loaded = self.load_with(moment, &own);
        self.own = own;
        loaded
    }

    pub(super) fn load_lower(&mut self, moment: Moment) -> Result<StageRows, SqlError> {
        self.load_with(moment, &Tables::new())
    }

    fn load_with(&mut self, moment: Moment, own: &Tables) -> Result<StageRows, SqlError> {
        let (engine, base) = (
            self.migrator.engine(moment)?,
            self.migrator.base(moment, self.lower)?,
        );
        let mut rows = base.fork();
        load(&engine, &mut rows, (OWN, &self.share.label), own)?;
        let [clashes, lower] =
            [&rows, &*base].map(|rows| rows.progress.rivals.values().sum::<i64>());
        Ok(StageRows {
            engine,
            rows,
            clashes: clashes - lower,
        })
    }

    pub(super) fn begin<'s>(
        &self,
        loaded: &'s StageRows,
        stage: &Stage,
    ) -> Result<StageTransaction<'s>, SqlError> {
        StageTransaction::begin(
            loaded,
            stage,
            (&self.share, self.ids.clone()),
            self.limits,
            self.deadline,
        )
    }

    /// Takes what the transaction has done to the label's own rows, wherever their keys have moved. With
    /// `new_rows` it takes what has been inserted too, and in `destination` every change.
    pub(super) fn keep(
        &mut self,
        transaction: &StageTransaction<'_>,
        new_rows: bool,
        destination: Option<&Table>,
    ) -> Result<(), SqlError> {
        let origins = transaction.runner()?.trace(OWN)?;
        for change in transaction.changes()? {
            let table = (transaction.loaded.engine.schema.find(&change.table))
                .ok_or_else(SqlError::damaged)?;
            let is_new = owner_of(&transaction.runner()?.database, table, &change.key)?.is_none();
            let takes_all = (new_rows && self.is_public())
                || destination.is_some_and(|own| own.name == table.name);
            let is_own = match origins.get(&(table.number, change.key.clone())) {
                _ if change.content.row().is_none() => change.replaces.is_some(),
                Some(Origin::Own) => true,
                Some(Origin::Inserted) => change.replaces.is_some() || (new_rows && is_new),
                _ => false,
            };
            if is_own || takes_all {
                self.put(&change.table, change.key, change.content);
            } else if change.replaces.is_some() {
                // A lower row has moved to where the label's own was.
                self.put(&change.table, change.key, Content::Removal);
            }
        }
        self.note_ids(transaction.runner()?.used_ids(&self.share.last_ids));
        Ok(())
    }

    /// An entry keeps its place in the order of writes.
    pub(super) fn put(&mut self, table: &str, key: Vec<u8>, content: Content) {
        let own = self.own.entry(table.to_owned()).or_default();
        self.share.writes += 1;
        self.share.changed += 1;
        let sequence = own
            .remove(&key)
            .map_or(self.share.changed, |(sequence, _)| sequence);
        if content != Content::Removal {
            own.insert(key, (sequence, content));
        }
    }

    fn note_ids(&mut self, used: impl IntoIterator<Item = (String, i64)>) {
        for (table, id) in used {
            let last = self.share.last_ids.entry(table).or_insert(id);
            *last = id.max(*last);
        }
    }
}

fn drop_cell(content: &mut Content, place: usize) -> Result<(), SqlError> {
    if let Content::Row(bytes) = content {
        let mut row: Row = decode(bytes)?;
        if place < row.cells.len() {
            row.cells.remove(place);
            *bytes = encode(&row)?;
        }
    }
    Ok(())
}
