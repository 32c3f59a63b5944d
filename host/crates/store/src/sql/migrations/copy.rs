//! A migration's `INSERT … SELECT`, at one label.
//!
//! The lower labels have inserted what the SELECT gave them. This label inserts just the rows that
//! its own entries add to that result, and hides those that they take away.

use std::collections::{HashMap, HashSet};

use rusqlite::params_from_iter;
use serde::{Deserialize, Serialize};

use super::label_run::LabelRun;
use super::migrator::OWN;
use super::shelf::{Shelved, Side};
use super::stage::{Copy, Destination, Stage};
use super::trial::{Scene, Trial, kept_to};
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
            let scene = self.scene((number, Side::Before))?;
            let mut trial = self.trial(&scene, stage)?;
            (stage.statements.iter()).try_for_each(|(_, sql)| trial.execute(sql, &[]).map(drop))?;
        }
        let Some(difference) = self.difference(number, stage, copy)? else {
            return Ok(());
        };
        let shelved = self.migrator.rehearsed.shelf.put(&difference)?;
        self.result.sources.insert(number, shelved);
        let Some(into) = &copy.into else {
            return Ok(());
        };
        if !difference.removed.is_empty() {
            self.hide(number, stage, into, &difference.removed)?;
        }
        let Some(first) = difference.added.first() else {
            return Ok(());
        };
        let scene = self.scene((number, Side::After))?;
        let mut trial = self.trial(&scene, stage)?;
        let ([start, end], places) = (&into.around, vec!["?"; first.cells.len()].join(", "));
        let columns = (into.columns.as_ref())
            .map(|all| format!("({})", join(all.iter().map(|name| quoted(name)), ", ")));
        let insert = format!(
            "{start} {} VALUES ({places}) {end}",
            columns.unwrap_or_default()
        );
        for row in &difference.added {
            trial.execute(&insert, &row.cells)?;
        }
        self.keep(&trial, true)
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
                .any(|table| lower.trail.at(table, before).is_some())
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
        let scene = self.scene(before)?;
        let schema = &scene.engine.schema;
        let target = Target::of(&copy.source);
        let first =
            (target.as_ref()).and_then(|target| Some((target, schema.find(&target.table)?)));
        let joins_own = |name: &String| match (schema.find(name), schema.object(name)) {
            (Some(table), _) => sees_several || owned.contains(&&table.name),
            (None, object) => object.is_some(),
        };
        let by_row = (copy.joined.as_ref()).is_some_and(|joined| !joined.iter().any(joins_own));
        self.result.reads_lower |= !by_row || reads.len() > 1 || scene.clashes > 0;
        if let Some((target, table)) = first.filter(|_| by_row && !self.is_public())
            && let Some(difference) =
                self.difference_by_row(number, stage, &scene, (target, table))?
        {
            return Ok(Some(difference));
        }
        self.result.reads_lower = true;
        let mut lower = HashMap::<_, Vec<_>>::new();
        let seeds = self.seeds_source(number, stage, copy)?;
        for shelved in [&seeds]
            .into_iter()
            .chain(self.lower.iter().filter_map(|own| own.sources.get(&number)))
        {
            let Difference { added, removed } = self.migrator.rehearsed.shelf.get(*shelved)?;
            for row in added {
                lower.entry(row.identity()?).or_default().push(row);
            }
            for row in removed {
                lower.get_mut(&row.identity()?).and_then(Vec::pop);
            }
        }
        let mut added = Vec::new();
        for row in select(&mut self.trial(&scene, stage)?, stage, &copy.source)? {
            let is_new = lower.get_mut(&row.identity()?).and_then(Vec::pop).is_none();
            added.extend(is_new.then_some(row));
        }
        let removed = lower.into_values().flatten().collect();
        Ok(Some(Difference { added, removed }))
    }

    /// Reads only the label's own rows of the first table, and those that they hide. None if the
    /// SELECT turns out to be an aggregate, which gives a row even for no rows.
    fn difference_by_row(
        &mut self,
        number: usize,
        stage: &Stage,
        scene: &Scene,
        (target, table): (&Target<'_>, &Table),
    ) -> Result<Option<Difference>, SqlError> {
        let (sql, mut trial) = (kept_to(target, table, true), self.trial(scene, stage)?);
        if !trial.execute(&sql, &[])?.rows.is_empty() {
            return Ok(None);
        }
        let own = self.own.get(&table.name).into_iter().flatten();
        trial.choose(
            table,
            own.filter(|(_, (_, own))| own.row().is_some())
                .map(|(key, _)| key),
        )?;
        let (added, mut removed) = (select(&mut trial, stage, &sql)?, Vec::new());
        if scene.clashes > 0 {
            let lower = self.lower_scene((number, Side::Before))?;
            let mut below = self.trial(&lower, stage)?;
            let mut hidden = Vec::new();
            for key in hidden_keys(&trial.runner()?.database, table)? {
                let owner = |trial: &Trial<'_>| owner_of(&trial.runner()?.database, table, &key);
                let [now, before] =
                    [owner(&trial)?, owner(&below)?].map(|own| own.map(|(id, _)| id));
                hidden.extend((now != before).then_some(key));
            }
            below.choose(table, hidden.iter())?;
            removed = select(&mut below, stage, &sql)?;
        }
        Ok(Some(Difference { added, removed }))
    }

    fn seeds_source(
        &mut self,
        number: usize,
        stage: &Stage,
        copy: &Copy,
    ) -> Result<Shelved, SqlError> {
        if let Some(known) = self.migrator.seeds_sources.get(&number) {
            return Ok(*known);
        }
        let before = (number, Side::Before);
        let scene = Scene {
            engine: self.migrator.engine(before)?,
            rows: self.migrator.base(before, &[])?.fork(),
            clashes: 0,
        };
        // Every label gets this, so nothing of the label that happens to need it first may show.
        let mut trial = Trial::begin(
            &scene,
            stage,
            (&Share::default(), 1..=1),
            self.limits,
            self.deadline,
        )?;
        let added = select(&mut trial, stage, &copy.source)?;
        let shelved = (self.migrator.rehearsed.shelf).put(&Difference {
            added,
            removed: Vec::new(),
        })?;
        self.migrator.seeds_sources.insert(number, shelved);
        Ok(shelved)
    }

    /// Deletes, for this label, the lower rows that were made from `removed`.
    fn hide(
        &mut self,
        number: usize,
        stage: &Stage,
        into: &Destination,
        removed: &[SourceRow],
    ) -> Result<(), SqlError> {
        let scene = self.scene((number, Side::After))?;
        let Some(table) = scene.engine.schema.find(&into.table) else {
            return Ok(());
        };
        let (trial, mut hidden) = (self.trial(&scene, stage)?, HashSet::new());
        for row in removed {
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
            let found = trial.runner()?.for_guest(&trial.limits, |database| {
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
        (hidden.into_iter()).for_each(|key| self.put(&table.name, key, Content::Deletion));
        Ok(())
    }
}

impl SourceRow {
    fn identity(&self) -> Result<Vec<u8>, SqlError> {
        encode(self.predictable.as_ref().unwrap_or(&self.cells))
    }
}

fn select(trial: &mut Trial<'_>, stage: &Stage, sql: &str) -> Result<Vec<SourceRow>, SqlError> {
    let mut predictable = Vec::new();
    if stage.uses.random {
        trial.runner()?.guard.state().is_predictable = true;
        predictable = trial.execute(sql, &[])?.rows;
        trial.runner()?.guard.state().is_predictable = false;
    }
    let (rows, mut predictable) = (trial.execute(sql, &[])?.rows, predictable.into_iter());
    let row = |cells| SourceRow {
        cells,
        predictable: predictable.next(),
    };
    Ok(rows.into_iter().map(row).collect())
}
