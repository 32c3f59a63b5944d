//! Running the migrations on no guest's rows. That gives the schema and the seeds, which every label
//! gets, and the stages that each label's own rows then go through.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::Limits;
use super::sandbox::{Sandbox, Uses};
use super::scratch::{Entries, ScratchFile, Side, TableVersions, Tables};
use super::script::Migration;
use super::stage::{Place, Stage, Step};
use super::temporary::Temporaries;
use crate::sql::SqlError;
use crate::sql::catalog::Content;
use crate::sql::cell::decode;
use crate::sql::language::clauses::Target;
use crate::sql::language::words::{self, quoted};
use crate::sql::pages::{Heap, Pages};
use crate::sql::schema::{self, Object, Schema, Table};
use crate::sql::view::Engine;

pub(super) struct SeedRun {
    /// The new schema.
    pub(super) engine: Engine,
    pub(super) stages: Vec<Stage>,
    pub(super) seeds: Tables,
    pub(super) seeds_versions: TableVersions,
    pub(super) scratch: ScratchFile,
    pub(super) heap: Arc<Heap>,
}

struct Recorder {
    stages: Vec<Stage>,
    /// Whether the next statement may join the last stage.
    is_open: bool,
    /// The tables in which a guest's row may be.
    occupied: BTreeSet<String>,
    /// The tables whose seeds are as `versions` last has them.
    saved: BTreeSet<String>,
    /// The tables that the last stage has used so far.
    captured: BTreeSet<String>,
    versions: TableVersions,
    scratch: ScratchFile,
    /// For each savepoint, or for BEGIN, the number of stages before it and what was occupied.
    savepoints: Vec<(Option<String>, usize, BTreeSet<String>)>,
    /// The schema's objects and the tables among them that have been needed, until it changes.
    objects: Option<Vec<Object>>,
    tables: HashMap<String, Option<Table>>,
}

/// `place` follows the statement that is running.
pub(super) fn run_on_seeds(
    old: &[String],
    seeds: Tables,
    migrations: &[Migration],
    limits: Limits,
    place: &Mutex<Place>,
) -> Result<SeedRun, SqlError> {
    let (old, heap) = (
        Schema::of_statements(old)?,
        Heap::new_in(&std::env::temp_dir())?,
    );
    let sandbox = Sandbox::open(&Pages::empty(&heap), limits, |database| {
        fill(database, &old, seeds)
    })?;
    let mut recorder = Recorder {
        stages: Vec::new(),
        is_open: false,
        occupied: old.tables.iter().map(|table| table.name.clone()).collect(),
        saved: BTreeSet::new(),
        captured: BTreeSet::new(),
        versions: TableVersions::default(),
        scratch: ScratchFile::new()?,
        savepoints: Vec::new(),
        objects: None,
        tables: HashMap::new(),
    };
    let mut temporaries = Temporaries::default();
    for (number, migration) in migrations.iter().enumerate() {
        sandbox.begin_file();
        for (offset, sql) in migration.statements() {
            *place.lock() = (number, offset);
            schema::refuse_mark(sql)?;
            let sql = temporaries.rewrite(&sandbox.database, sql)?;
            (recorder.run(&sandbox, (number, offset), &sql))
                .inspect_err(|_| place.lock().1 += sandbox.error_offset())?;
        }
        if !sandbox.database.is_autocommit() {
            recorder.run(&sandbox, (number, 0), "COMMIT")?;
        }
    }
    let end = (migrations.len(), 0);
    *place.lock() = end;
    (temporaries.drop_statements()).try_for_each(|sql| recorder.run(&sandbox, end, &sql))?;
    recorder.close(&sandbox.database)?;
    let engine = usable_schema(&sandbox.database, &old, &heap)?;
    let tables = engine.schema.tables.iter();
    let seeds = tables.map(|table| Ok((table.name.clone(), entries(&sandbox.database, table)?)));
    Ok(SeedRun {
        seeds: seeds.collect::<Result<_, SqlError>>()?,
        engine,
        stages: recorder.stages,
        seeds_versions: recorder.versions,
        scratch: recorder.scratch,
        heap,
    })
}

impl Recorder {
    fn run(&mut self, sandbox: &Sandbox, place: Place, sql: &str) -> Result<(), SqlError> {
        let mut written = BTreeSet::new();
        sandbox.run(sql, |uses| {
            written.clone_from(&uses.writes);
            self.record(sandbox, place, sql, uses)
        })?;
        self.saved.retain(|table| !written.contains(table));
        let first = words::tokens(sql, 0).find(|token| !token.is_comment());
        if first.is_some_and(|verb| verb.is_any(&["CREATE", "ALTER", "DROP", "ROLLBACK"])) {
            (self.objects, self.tables) = (None, HashMap::new());
            self.saved.clear();
        }
        if first.is_some_and(|verb| verb.is_any(&["BEGIN", "SAVEPOINT", "ROLLBACK", "RELEASE"])) {
            self.follow_savepoints(sql);
        }
        if sandbox.database.is_autocommit() {
            self.savepoints.clear();
        }
        Ok(())
    }

    fn record(
        &mut self,
        sandbox: &Sandbox,
        place: Place,
        sql: &str,
        mut uses: Uses,
    ) -> Result<(), SqlError> {
        let database = &sandbox.database;
        uses.writes.retain(|table| !table.starts_with("sqlite_"));
        let mut step = Step::of(sandbox, sql, &uses, &self.occupied)?;
        match &mut step {
            Some(step @ Step::Change { .. }) => *step = self.change(database, sql, &uses)?,
            Some(Step::Rename { from, to }) => {
                self.occupied.remove(from);
                self.occupied.insert(to.clone());
            }
            Some(Step::Drop(table)) => drop(self.occupied.remove(table)),
            Some(Step::Copy(_)) => uses.writes.extend(uses.defines.clone()),
            Some(Step::Check) => uses.writes = uses.defines.iter().cloned().collect(),
            _ => {}
        }
        let last = self.stages.last_mut().filter(|_| self.is_open);
        if !last.is_some_and(|last| last.absorb(step.as_ref(), &uses, (place, sql))) {
            self.close(database)?;
            let Some(step) = step else {
                return Ok(());
            };
            self.is_open = !step.changes_schema();
            self.stages.push(Stage {
                step,
                statements: vec![(place, sql.to_owned())],
                uses: uses.clone(),
                schemas: Default::default(),
                has_recursive_triggers: database.query_row(
                    "PRAGMA recursive_triggers",
                    [],
                    |row| row.get(0),
                )?,
                last_rowid: database.last_insert_rowid(),
            });
        }
        if self.is_open {
            self.occupied.extend(uses.writes);
            self.capture(database, Side::Before)?;
        }
        Ok(())
    }

    fn change(&mut self, database: &Connection, sql: &str, uses: &Uses) -> Result<Step, SqlError> {
        let name = Target::of(sql)
            .map(|target| target.table)
            .unwrap_or_default();
        let select = "SELECT 1 FROM sqlite_schema AS s, pragma_foreign_key_list(s.name) AS k
            WHERE s.name = ? AND k.\"table\" = ? COLLATE NOCASE";
        let mut reaches_children = false;
        for child in uses.reads.union(&uses.writes).filter(|_| uses.follows_keys) {
            reaches_children |= database.prepare_cached(select)?.exists([child, &name])?;
        }
        let is_key = |table: &Table, column: &String| {
            let mut primary = table.primary.iter().filter_map(|at| table.columns.get(*at));
            column == "ROWID" || table.is_rowid(column) || primary.any(|own| own == column)
        };
        let table = self.table(database, &name)?;
        let all = words::split(sql);
        let looks_around = all
            .iter()
            .skip(2)
            .any(|word| word.is_any(&["SELECT", "FROM"]));
        let is_alone = |table: &Table| uses.reads.union(&uses.writes).all(|own| *own == table.name);
        Ok(Step::Change {
            is_local: table.is_some_and(is_alone) && !looks_around && !reaches_children,
            moves_keys: table
                .is_some_and(|table| uses.columns.iter().any(|column| is_key(table, column))),
            reaches_children,
        })
    }

    fn close(&mut self, database: &Connection) -> Result<(), SqlError> {
        match std::mem::take(&mut self.is_open) {
            true => self.capture(database, Side::After),
            false => Ok(()),
        }
    }

    /// Notes the schema and the seeds of the last stage's tables. Before it, that is only those which
    /// none of its statements has used yet.
    fn capture(&mut self, database: &Connection, side: Side) -> Result<(), SqlError> {
        let number = self.stages.len().saturating_sub(1);
        let stage = self.stages.last().ok_or_else(SqlError::damaged)?;
        let mut names: BTreeSet<_> = stage.tables().into_iter().cloned().collect();
        if side == Side::Before && names.is_subset(&self.captured) && stage.statements.len() > 1 {
            return Ok(());
        }
        let earlier = match (side, stage.statements.len()) {
            (Side::Before, 2..) => std::mem::replace(&mut self.captured, names.clone()),
            _ => {
                self.captured.clone_from(&names);
                BTreeSet::new()
            }
        };
        let objects = self.objects(database)?;
        let used = objects.iter().filter(|object| names.contains(&object.name));
        let contents: Vec<_> = used.filter_map(schema::searched_table).collect();
        let is_content = |object: &&Object| {
            contents
                .iter()
                .any(|own| own.eq_ignore_ascii_case(&object.name))
        };
        names.extend(
            objects
                .iter()
                .filter(is_content)
                .map(|object| object.name.clone()),
        );
        let is_used = |object: &&Object| {
            object.kind == "view"
                || names
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&object.table))
        };
        let statements = objects
            .iter()
            .filter(is_used)
            .map(|object| object.sql.clone())
            .collect();
        if let Some(Stage {
            schemas: [before, after],
            ..
        }) = self.stages.last_mut()
        {
            *(if side == Side::Before { before } else { after }) = statements;
        }
        for name in names.difference(&earlier) {
            if self.saved.insert(name.clone()) {
                let rows = self
                    .table(database, name)?
                    .map(|table| entries(database, table));
                self.versions.set(
                    &self.scratch,
                    name,
                    (number, side),
                    rows.transpose()?.as_ref(),
                )?;
            }
        }
        Ok(())
    }

    fn objects(&mut self, database: &Connection) -> Result<&[Object], SqlError> {
        let objects = self
            .objects
            .take()
            .map_or_else(|| schema::objects_of(database), Ok)?;
        Ok(self.objects.insert(objects))
    }

    /// None unless it is a table whose rows are stored.
    fn table(&mut self, database: &Connection, name: &str) -> Result<Option<&Table>, SqlError> {
        if !self.tables.contains_key(name) {
            let is_it =
                |object: &&Object| object.kind == "table" && object.name.eq_ignore_ascii_case(name);
            let object = self.objects(database)?.iter().find(is_it);
            let object = object.filter(|object| schema::searched_table(object).is_none());
            let table = object
                .map(|object| Table::of(database, object, 0))
                .transpose()?;
            self.tables.insert(name.to_owned(), table);
        }
        Ok(self.tables.get(name).and_then(Option::as_ref))
    }

    /// What has been rolled back is no stage.
    fn follow_savepoints(&mut self, sql: &str) {
        let all = words::split(sql);
        let (Some(verb), Some(last)) = (all.first(), all.last()) else {
            return;
        };
        let is_named =
            verb.is_any(&["SAVEPOINT", "RELEASE"]) || all.iter().any(|word| word.is("TO"));
        let name = is_named.then(|| last.name().to_ascii_lowercase());
        let place = self.savepoints.iter().rposition(|(own, ..)| *own == name);
        let place = place.unwrap_or(0);
        if verb.is("RELEASE") {
            self.savepoints.truncate(place);
        } else if !verb.is("ROLLBACK") {
            (self.savepoints).push((name, self.stages.len(), self.occupied.clone()));
        } else if let Some((_, count, occupied)) = self.savepoints.get(place) {
            self.stages.truncate(*count);
            self.versions.forget_from(*count);
            self.occupied.clone_from(occupied);
            self.savepoints.truncate(place + 1);
        }
    }
}

/// Makes the schema as it was written, and puts the seeds in.
fn fill(database: &Connection, schema: &Schema, seeds: Tables) -> Result<(), SqlError> {
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    database.execute_batch("BEGIN")?;
    (schema.objects.iter()).try_for_each(|object| schema::define(database, &object.sql))?;
    for (table, entries) in seeds
        .iter()
        .filter_map(|(name, own)| Some((schema.find(name)?, own)))
    {
        for row in entries.values().filter_map(|(_, content)| content.row()) {
            table.insert(database, decode(row)?)?;
        }
    }
    for name in schema
        .search_indexes
        .iter()
        .map(|index| quoted(&index.name))
    {
        database.execute_batch(&format!("INSERT INTO {name} ({name}) VALUES ('rebuild')"))?;
    }
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, true)?;
    Ok(database.execute_batch("COMMIT")?)
}

fn entries(database: &Connection, table: &Table) -> Result<Entries, SqlError> {
    let mut entries = Entries::new();
    table.each_row(database, |key, row| {
        entries.insert(key, (entries.len() as i64 + 1, Content::Row(row)));
        Ok(())
    })?;
    Ok(entries)
}

/// The schema that the migrations have left, once an empty view of it has been made.
fn usable_schema(
    database: &Connection,
    old: &Schema,
    heap: &Arc<Heap>,
) -> Result<Engine, SqlError> {
    let objects = schema::objects_of(database)?;
    let statements: Vec<_> = objects.into_iter().map(|object| object.sql).collect();
    let engine = Engine::new(&statements, heap, Box::new(|_| Ok(())))?;
    for Object { name, .. } in &engine.schema.objects {
        // The host tells SQLite's own tables by this prefix.
        if name.to_ascii_lowercase().starts_with("pragma_") && old.object(name).is_none() {
            return Err(SqlError::Sql(format!("the name `{name}` is reserved")));
        }
        let ranked = format!(
            "SELECT 1 FROM {} WHERE k = 'rank'",
            quoted(&format!("{name}_config"))
        );
        if engine.schema.is_search(name) && database.prepare(&ranked)?.exists([])? {
            return Err(SqlError::Sql(format!(
                "the table `{name}` has a stored `rank`, which is not supported; give it in each query"
            )));
        }
    }
    engine.verify().map(|()| engine)
}
