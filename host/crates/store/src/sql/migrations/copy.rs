//! A migration's `INSERT … SELECT`, at one label.
//!
//! The lower labels have inserted what the SELECT gave them. This label inserts just the rows that
//! its own entries add to that result, and hides those that they take away.

use std::collections::{HashMap, HashSet};

use rusqlite::params_from_iter;
use serde::{Deserialize, Serialize};

use super::label_run::LabelRun;
use super::migrator::OWN;
use super::scratch::{Extent, Side};
use super::stage::{Copy, Destination, Stage};
use super::transaction::{StageRows, StageTransaction, kept_to};
use crate::sql::SqlError;
use crate::sql::catalog::{Content, Share};
use crate::sql::cell::{Cell, encode};
use crate::sql::language::clauses::Target;
use crate::sql::language::words::quoted;
use crate::sql::schema::{Table, join};
use crate::sql::view::{hidden_keys, owner_of};

/// A row of the SELECT's result.
#[derive(Serialize, Deserialize)]
struct SourceRow {
    cells: Vec<Cell>,
    /// What it is when nothing is random, by which two labels' results are compared.
    predictable: Option<Vec<Cell>>,
    /// The key of the row that was made from it. That is not known of a seed.
    key: Option<Vec<u8>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Difference {
    added: Vec<SourceRow>,
    removed: Vec<SourceRow>,
}

impl LabelRun<'_> {
    pub(super) fn copy(
        &mut self,
        number: usize,
        stage: &Stage,
        copy: &Copy,
        owns_written: bool,
    ) -> Result<(), SqlError> {
        if owns_written && self.has_new_clash(number, &self.own.clone())? {
            let loaded = self.load((number, Side::Before))?;
            let mut transaction = self.begin(&loaded, stage)?;
            (stage.statements.iter())
                .try_for_each(|(_, sql)| transaction.execute(sql, &[]).map(drop))?;
        }
        let Some(mut difference) = self.difference(number, stage, copy)? else {
            return Ok(());
        };
        if let Some(into) = &copy.into {
            let read = stage
                .uses
                .reads
                .iter()
                .filter_map(|table| self.own.get(table));
            let has_deletions = read
                .flatten()
                .any(|(_, (_, own))| *own == Content::Deletion);
            let hidden = self.hide(number, stage, into, &difference.removed)?;
            self.insert(number, stage, into, &mut difference.added)?;
            if !has_deletions && !hidden.is_empty() {
                self.uncover(number, stage, into, hidden)?;
            }
        }
        let extent = self.migrator.seed_run.scratch.put(&difference)?;
        self.result.sources.insert(number, extent);
        Ok(())
    }

    fn insert(
        &mut self,
        number: usize,
        stage: &Stage,
        into: &Destination,
        rows: &mut [SourceRow],
    ) -> Result<(), SqlError> {
        let Some(first) = rows.first() else {
            return Ok(());
        };
        let loaded = self.load((number, Side::After))?;
        let (mut transaction, table) = (
            self.begin(&loaded, stage)?,
            loaded.engine.schema.find(&into.table),
        );
        let ([start, end], places) = (&into.around, vec!["?"; first.cells.len()].join(", "));
        let columns = (into.columns.as_ref())
            .map(|all| format!("({})", join(all.iter().map(|name| quoted(name)), ", ")));
        let insert = format!(
            "{start} {} VALUES ({places}) {end}",
            columns.unwrap_or_default()
        );
        let mut last_note = 0;
        for row in rows {
            transaction.execute(&insert, &row.cells)?;
            row.key = table.map_or(Ok(None), |table| {
                transaction.last_written(table, &mut last_note)
            })?;
        }
        self.keep(&transaction, true, table)
    }

    /// A lower row that the label's own still hides needs no deletion, and should return when that goes.
    fn uncover(
        &mut self,
        number: usize,
        stage: &Stage,
        into: &Destination,
        mut keys: HashSet<Vec<u8>>,
    ) -> Result<(), SqlError> {
        let engine = self.migrator.engine((number, Side::After))?;
        let table = (engine.schema.find(&into.table)).ok_or_else(SqlError::damaged)?;
        let own = self.own.entry(table.name.clone()).or_default();
        keys.retain(|key| {
            own.get(key)
                .is_some_and(|(_, own)| *own == Content::Deletion)
        });
        own.retain(|key, _| !keys.contains(key));
        let loaded = self.load((number, Side::After))?;
        let transaction = self.begin(&loaded, stage)?;
        let database = &transaction.runner()?.database;
        for key in hidden_keys(database, table)? {
            if owner_of(database, table, &key)?.is_none() {
                keys.remove(&key);
            }
        }
        (keys.into_iter()).for_each(|key| self.put(&table.name, key, Content::Deletion));
        Ok(())
    }

    /// None if the label has nothing to do with the result.
    fn difference(
        &mut self,
        number: usize,
        stage: &Stage,
        copy: &Copy,
    ) -> Result<Option<Difference>, SqlError> {
        let (before, reads) = ((number, Side::Before), &stage.uses.reads);
        let secret = self
            .lower
            .iter()
            .filter(|lower| !lower.label.secrecy().is_empty());
        let mut sources = secret.filter(|lower| {
            reads
                .iter()
                .any(|table| lower.versions.at(table, before).is_some())
        });
        // A join of two lower labels' rows is in neither's result.
        let sees_several = sources.nth(1).is_some();
        let owned: Vec<_> = reads
            .iter()
            .filter(|table| self.own.contains_key(*table))
            .collect();
        if owned.is_empty() && !sees_several {
            return Ok(None);
        }
        let loaded = self.load(before)?;
        let schema = &loaded.engine.schema;
        let target = Target::of(&copy.source);
        let first =
            (target.as_ref()).and_then(|target| Some((target, schema.find(&target.table)?)));
        let joins_own = |name: &String| match (schema.find(name), schema.object(name)) {
            (Some(table), _) => sees_several || owned.contains(&&table.name),
            (None, object) => object.is_some(),
        };
        let by_row = (copy.joined.as_ref()).is_some_and(|joined| !joined.iter().any(joins_own));
        self.result.reads_lower |= !by_row || reads.len() > 1 || loaded.clashes > 0;
        if let Some((target, table)) = first.filter(|_| by_row && !self.is_public())
            && let Some(difference) =
                self.difference_by_row(number, stage, copy, &loaded, (target, table))?
        {
            return Ok(Some(difference));
        }
        self.result.reads_lower = true;
        let mut lower = self.lower_result(number, stage, copy)?;
        let mut added = Vec::new();
        for row in select(&mut self.begin(&loaded, stage)?, stage, &copy.source)? {
            let is_new = lower.get_mut(&row.identity()?).and_then(Vec::pop).is_none();
            added.extend(is_new.then_some(row));
        }
        let removed = lower.into_values().flatten().collect();
        Ok(Some(Difference { added, removed }))
    }

    /// What the SELECT gave the labels below, by each row's identity.
    fn lower_result(
        &mut self,
        number: usize,
        stage: &Stage,
        copy: &Copy,
    ) -> Result<HashMap<Vec<u8>, Vec<SourceRow>>, SqlError> {
        let mut lower = HashMap::<_, Vec<_>>::new();
        let seeds = self.seeds_source(number, stage, copy)?;
        for extent in [&seeds]
            .into_iter()
            .chain(self.lower.iter().filter_map(|own| own.sources.get(&number)))
        {
            let Difference { added, removed } = self.migrator.seed_run.scratch.get(*extent)?;
            for row in added {
                lower.entry(row.identity()?).or_default().push(row);
            }
            for row in removed {
                lower.get_mut(&row.identity()?).and_then(Vec::pop);
            }
        }
        Ok(lower)
    }

    /// Reads only the label's own rows of the first table, and those that they hide. None if the
    /// SELECT turns out to be an aggregate, which gives a row even for no rows.
    fn difference_by_row(
        &mut self,
        number: usize,
        stage: &Stage,
        copy: &Copy,
        loaded: &StageRows,
        (target, table): (&Target<'_>, &Table),
    ) -> Result<Option<Difference>, SqlError> {
        let (sql, mut transaction) = (kept_to(target, table, true), self.begin(loaded, stage)?);
        if !transaction.execute(&sql, &[])?.rows.is_empty() {
            return Ok(None);
        }
        let own = self.own.get(&table.name).into_iter().flatten();
        transaction.choose(
            table,
            own.filter(|(_, (_, own))| own.row().is_some())
                .map(|(key, _)| key),
        )?;
        let (added, mut removed) = (select(&mut transaction, stage, &sql)?, Vec::new());
        if loaded.clashes > 0 {
            let lower = self.load_lower((number, Side::Before))?;
            let mut below = self.begin(&lower, stage)?;
            let mut hidden = Vec::new();
            for key in hidden_keys(&transaction.runner()?.database, table)? {
                let owner = |transaction: &StageTransaction<'_>| {
                    owner_of(&transaction.runner()?.database, table, &key)
                };
                let [now, before] =
                    [owner(&transaction)?, owner(&below)?].map(|own| own.map(|(id, _)| id));
                hidden.extend((now != before).then_some(key));
            }
            below.choose(table, hidden.iter())?;
            let mut result = self.lower_result(number, stage, copy)?;
            for row in select(&mut below, stage, &sql)? {
                removed.push(
                    result
                        .get_mut(&row.identity()?)
                        .and_then(Vec::pop)
                        .unwrap_or(row),
                );
            }
        }
        Ok(Some(Difference { added, removed }))
    }

    fn seeds_source(
        &mut self,
        number: usize,
        stage: &Stage,
        copy: &Copy,
    ) -> Result<Extent, SqlError> {
        if let Some(known) = self.migrator.seeds_sources.get(&number) {
            return Ok(*known);
        }
        let before = (number, Side::Before);
        let loaded = StageRows {
            engine: self.migrator.engine(before)?,
            rows: self.migrator.base(before, &[])?.fork(),
            clashes: 0,
        };
        // Every label gets this, so nothing of the label that happens to need it first may show.
        let mut transaction = StageTransaction::begin(
            &loaded,
            stage,
            (&Share::default(), 1..=1),
            self.limits,
            self.deadline,
        )?;
        let added = select(&mut transaction, stage, &copy.source)?;
        let extent = (self.migrator.seed_run.scratch).put(&Difference {
            added,
            removed: Vec::new(),
        })?;
        self.migrator.seeds_sources.insert(number, extent);
        Ok(extent)
    }

    /// Deletes, for this label, the lower rows that were made from `removed`. Returns their keys.
    fn hide(
        &mut self,
        number: usize,
        stage: &Stage,
        into: &Destination,
        removed: &[SourceRow],
    ) -> Result<HashSet<Vec<u8>>, SqlError> {
        if removed.is_empty() {
            return Ok(HashSet::new());
        }
        let loaded = self.load((number, Side::After))?;
        let Some(table) = loaded.engine.schema.find(&into.table) else {
            return Ok(HashSet::new());
        };
        let (transaction, mut hidden) = (self.begin(&loaded, stage)?, HashSet::new());
        for row in removed {
            if let Some(key) = &row.key {
                let owner = owner_of(&transaction.runner()?.database, table, key)?;
                hidden.extend(owner.filter(|(id, _)| *id != OWN).map(|_| key.clone()));
                continue;
            }
            let columns = into.columns.as_ref().unwrap_or(&table.columns).iter();
            let cells = row
                .cells
                .iter()
                .zip(row.predictable.as_ref().unwrap_or(&row.cells));
            let is_known = |(column, (cell, predictable)): &(&String, (&Cell, &Cell))| {
                cell == predictable && !(**cell == Cell::Null && table.is_rowid(column))
            };
            let known = columns.zip(cells).filter(is_known);
            let (tests, values): (String, Vec<_>) = (known
                .map(|(column, (cell, _))| (format!(" AND {} IS ?", quoted(column)), cell)))
            .unzip();
            let sql = format!(
                "SELECT {} FROM {} WHERE 1{tests}",
                table.key_sql(""),
                table.path()
            );
            let found = transaction
                .runner()?
                .for_guest(&transaction.limits, |database| {
                    for key in (database.prepare_cached(&sql)?)
                        .query_map(params_from_iter(values), |row| row.get(0))?
                    {
                        let key: Vec<u8> = key?;
                        let is_lower =
                            owner_of(database, table, &key)?.is_some_and(|(id, _)| id != OWN);
                        if is_lower && !hidden.contains(&key) {
                            return Ok(Some(key));
                        }
                    }
                    Ok(None)
                })?;
            hidden.extend(found);
        }
        (hidden.iter()).for_each(|key| self.put(&table.name, key.clone(), Content::Deletion));
        Ok(hidden)
    }
}

impl SourceRow {
    fn identity(&self) -> Result<Vec<u8>, SqlError> {
        encode(self.predictable.as_ref().unwrap_or(&self.cells))
    }
}

fn select(
    transaction: &mut StageTransaction<'_>,
    stage: &Stage,
    sql: &str,
) -> Result<Vec<SourceRow>, SqlError> {
    let mut predictable = Vec::new();
    if stage.uses.random {
        transaction.runner()?.guard.state().is_predictable = true;
        predictable = transaction.execute(sql, &[])?.rows;
        transaction.runner()?.guard.state().is_predictable = false;
    }
    let (rows, mut predictable) = (transaction.execute(sql, &[])?.rows, predictable.into_iter());
    let row = |cells| SourceRow {
        cells,
        predictable: predictable.next(),
        key: None,
    };
    Ok(rows.into_iter().map(row).collect())
}
