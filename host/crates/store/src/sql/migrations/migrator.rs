//! What all labels' runs share: each stage's connections, and the lower labels' rows at that stage.

use std::collections::BTreeMap;
use std::sync::Arc;

use difc_label::Label;
use hashlink::LruCache;
use rusqlite::config::DbConfig;
use rusqlite::functions::Context;
use rusqlite::limits::Limit;

use super::scratch::{Entries, Extent, Moment, Side, TableVersions};
use super::seed_run::SeedRun;
use super::stage::Stage;
use crate::sql::SqlError;
use crate::sql::catalog::{Entry, seeds_label};
use crate::sql::cell::Cell;
use crate::sql::language::guard::{Function, MAX_VALUE_BYTES, State};
use crate::sql::schema::Table;
use crate::sql::view::{Engine, Loaded, Runner};

/// The ids that a run gives to its own label's share, and to the seeds.
pub(super) const OWN: i64 = -1;
pub(super) const SEEDS: i64 = -2;
/// Each of the first few lower labels gets a layer, which other labels' runs may share.
const SHARED_LAYERS: usize = 3;
const MAX_KEPT: usize = 256;

/// They tell which rows a statement is kept to.
const CHOSEN_VALUE: &str = "\u{fdd0}chosen_value";
const IS_CHOSEN: &str = "\u{fdd0}is_chosen";

pub(super) struct Migrator {
    pub(super) seed_run: Arc<SeedRun>,
    engines: LruCache<Moment, Arc<Engine>>,
    bases: LruCache<(Moment, Vec<Extent>), Arc<Loaded>>,
    /// What each stage's SELECT gave on the seeds alone.
    pub(super) seeds_sources: BTreeMap<usize, Extent>,
}

/// A label whose rows have been through every stage.
pub(super) struct Migrated {
    pub(super) id: i64,
    pub(super) label: Label,
    /// Its share's `changed` and `entries`, as they were read.
    pub(super) changed: i64,
    pub(super) entries: i64,
    pub(super) versions: TableVersions,
    /// For each stage with a SELECT, the rows that this label added to its result and took from it.
    pub(super) sources: BTreeMap<usize, Extent>,
    /// Whether a change to a lower label's rows could change its result.
    pub(super) reads_lower: bool,
}

/// One share's tables at some moment.
struct Layer {
    id: i64,
    label: Label,
    tables: Vec<(String, Extent)>,
}

impl Migrator {
    pub(super) fn new(seed_run: Arc<SeedRun>) -> Self {
        Self {
            seed_run,
            engines: LruCache::new(MAX_KEPT),
            bases: LruCache::new(MAX_KEPT),
            seeds_sources: BTreeMap::new(),
        }
    }

    pub(super) fn engine(
        &mut self,
        moment @ (number, side): Moment,
    ) -> Result<Arc<Engine>, SqlError> {
        if let Some(engine) = self.engines.get(&moment) {
            return Ok(engine.clone());
        }
        let stage = (self.seed_run.stages.get(number)).ok_or_else(SqlError::damaged)?;
        let Stage {
            schemas: [before, after],
            ..
        } = stage;
        let (follows_keys, recurses) = (stage.uses.follows_keys, stage.has_recursive_triggers);
        let set_up = Box::new(move |runner: &Runner| set_up(runner, follows_keys, recurses));
        let statements = if side == Side::Before { before } else { after };
        let engine = Arc::new(Engine::new(statements, &self.seed_run.heap, set_up)?);
        self.engines.insert(moment, engine.clone());
        Ok(engine)
    }

    /// The stage's tables, with the seeds and the rows of `lower`.
    pub(super) fn base(
        &mut self,
        moment: Moment,
        lower: &[Arc<Migrated>],
    ) -> Result<Arc<Loaded>, SqlError> {
        let engine = self.engine(moment)?;
        let layer = |id, label: &Label, versions: &TableVersions| {
            let at = |table: &Table| Some((table.name.clone(), versions.at(&table.name, moment)?));
            let tables: Vec<_> = engine.schema.tables.iter().filter_map(at).collect();
            (!tables.is_empty()).then(|| Layer {
                id,
                label: label.clone(),
                tables,
            })
        };
        let seeds = layer(SEEDS, &seeds_label(), &self.seed_run.seeds_versions);
        let lower = lower
            .iter()
            .filter_map(|own| layer(own.id, &own.label, &own.versions));
        let layers: Vec<_> = seeds.into_iter().chain(lower).collect();
        let (shared, rest) = layers.split_at(layers.len().min(SHARED_LAYERS));
        let (mut base, mut key) = (Arc::new(engine.empty()), (moment, Vec::new()));
        for layers in shared
            .chunks(1)
            .chain([rest])
            .filter(|layers| !layers.is_empty())
        {
            key.1.extend(
                layers
                    .iter()
                    .flat_map(|layer| &layer.tables)
                    .map(|(_, extent)| *extent),
            );
            if let Some(known) = self.bases.get(&key) {
                base = known.clone();
                continue;
            }
            let mut rows = base.fork();
            for Layer { id, label, tables } in layers {
                for (table, extent) in tables {
                    let entries = self.seed_run.scratch.get(*extent)?;
                    load(&engine, &mut rows, (*id, label), [(table, &entries)])?;
                }
            }
            base = Arc::new(rows);
            self.bases.insert(key.clone(), base.clone());
        }
        Ok(base)
    }
}

pub(super) fn load<'a>(
    engine: &Engine,
    rows: &mut Loaded,
    (id, label): (i64, &Label),
    tables: impl IntoIterator<Item = (&'a String, &'a Entries)>,
) -> Result<(), SqlError> {
    engine.load(rows, |loading| {
        loading.begin_share(id, label, 0)?;
        for (table, entries) in tables
            .into_iter()
            .filter(|(name, _)| engine.schema.find(name).is_some())
        {
            for (key, (sequence, content)) in entries {
                let entry = Entry {
                    table: table.clone(),
                    key: key.clone(),
                    sequence: *sequence,
                    content: content.clone(),
                };
                loading.put(id, &entry)?;
            }
        }
        Ok(())
    })
}

/// True of the rows in the runner's `chosen`, or of all others. `row` is a prefix such as `t.`.
/// The first test lets SQLite find them by an index.
pub(super) fn chosen_rows(table: &Table, row: &str, are_wanted: bool) -> String {
    let (key, column) = (table.key_sql(row), table.locating_column());
    match are_wanted {
        false => format!("NOT {IS_CHOSEN}({key})"),
        true => format!(
            "{row}{column} IN (WITH RECURSIVE difc_places (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM difc_places
             WHERE {CHOSEN_VALUE}(n + 1) NOTNULL) SELECT {CHOSEN_VALUE}(n) FROM difc_places) AND {IS_CHOSEN}({key})"
        ),
    }
}

fn set_up(runner: &Runner, follows_keys: bool, recurses: bool) -> rusqlite::Result<()> {
    let database = &runner.database;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, follows_keys)?;
    database.pragma_update(None, "recursive_triggers", recurses)?;
    database.set_limit(Limit::SQLITE_LIMIT_VDBE_OP, i32::MAX)?;
    let functions: [(_, _, Function); 4] = [
        (CHOSEN_VALUE, 1, |state, call| {
            let value = state.chosen.0.get(call.get::<u32>(0)? as usize);
            Ok(value.cloned().unwrap_or(Cell::Null))
        }),
        (IS_CHOSEN, 1, |state, call| {
            Ok(Cell::Integer(
                state.chosen.1.contains(&call.get::<Vec<u8>>(0)?).into(),
            ))
        }),
        ("random", 0, |state, _| {
            Ok(Cell::Integer(if state.is_predictable {
                0
            } else {
                rand::random()
            }))
        }),
        ("randomblob", 1, random_blob),
    ];
    runner.guard.define(database, &functions)
}

fn random_blob(state: &mut State, call: &Context<'_>) -> Result<Cell, SqlError> {
    let length = match Cell::from(call.get_raw(0)) {
        Cell::Integer(length) => length,
        Cell::Real(length) => length as i64,
        Cell::Text(text) => String::from_utf8_lossy(&text).trim().parse().unwrap_or(0),
        _ => 0,
    };
    if length > MAX_VALUE_BYTES.into() {
        return Err(SqlError::sql("string or blob too big"));
    }
    let mut bytes = vec![0; length.max(1) as usize];
    if !state.is_predictable {
        rand::fill(bytes.as_mut_slice());
    }
    Ok(Cell::Blob(bytes))
}
