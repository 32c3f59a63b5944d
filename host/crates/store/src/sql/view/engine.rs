//! One schema's connections, which all of its views share.

use std::sync::Arc;

use parking_lot::Mutex;

use super::loader::{Loaded, Loader, Loading};
use super::runner::Runner;
use crate::sql::SqlError;
use crate::sql::language::{inserts, math, search_module};
use crate::sql::pages::{Heap, PagedConnection, Pages};
use crate::sql::schema::{self, Schema, bookkeeping};

/// Each holds up to 1 MiB of pages, and 2 MiB of statements.
const MAX_IDLE_RUNNERS: usize = 16;
const MAX_IDLE_LOADERS: usize = 4;

pub(crate) struct Engine {
    pub(crate) schema: Arc<Schema>,
    /// The tables, with no rows. Every view starts as a copy, so all have one schema, byte for byte.
    empty: Pages,
    /// The least recently used first.
    runners: Mutex<Vec<Runner>>,
    loaders: Mutex<Vec<Loader>>,
    /// Prepares each new runner.
    set_up: SetUp,
}

pub(crate) type SetUp = Box<dyn Fn(&Runner) -> rusqlite::Result<()> + Send + Sync>;

impl Engine {
    pub(crate) fn new(
        statements: &[String],
        heap: &Arc<Heap>,
        set_up: SetUp,
    ) -> Result<Self, SqlError> {
        let (schema, empty) = (
            Arc::new(Schema::of_statements(statements)?),
            Pages::empty(heap),
        );
        let database = PagedConnection::open(&empty)?;
        math::install(&database)?;
        search_module::install(&database)?;
        database.execute_batch("BEGIN")?;
        for object in &schema.objects {
            match object.kind == "trigger" {
                true => schema::define(&database, &inserts::with_ids(&object.sql, &schema))?,
                false => schema::define(&database, &schema::with_guarded_module(object))?,
            }
        }
        database.execute_batch(&(bookkeeping::tables(&schema) + "COMMIT"))?;
        Ok(Self {
            schema,
            empty,
            runners: Mutex::default(),
            loaders: Mutex::default(),
            set_up,
        })
    }

    pub(crate) fn empty(&self) -> Loaded {
        Loaded::new(self.empty.fork())
    }

    /// After an error, `rows` must not be used.
    pub(crate) fn load(
        &self,
        rows: &mut Loaded,
        fill: impl FnOnce(&mut Loading<'_>) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let idle = self.loaders.lock().pop();
        let mut loader = idle.map_or_else(|| Loader::open(&self.schema, &self.empty.fork()), Ok)?;
        loader.load(&self.schema, rows, fill)?;
        let mut idle = self.loaders.lock();
        if idle.len() < MAX_IDLE_LOADERS {
            idle.push(loader);
        }
        Ok(())
    }

    /// The one that last had `pages`, or else any. None if none is idle.
    pub(crate) fn idle_runner(&self, pages: &Pages) -> Option<Runner> {
        let mut idle = self.runners.lock();
        let warm = idle.iter().rposition(|runner| runner.has_cached(pages));
        let at = warm.or(idle.len().checked_sub(1))?;
        Some(idle.remove(at))
    }

    pub(crate) fn runner(&self, pages: &Pages) -> Result<Runner, SqlError> {
        if let Some(runner) = self.idle_runner(pages) {
            return Ok(runner);
        }
        let runner = Runner::open(&self.schema, &self.empty.fork())?;
        (self.set_up)(&runner)?;
        Ok(runner)
    }

    pub(crate) fn put_back(&self, mut runner: Runner) {
        if runner.detach() {
            let mut idle = self.runners.lock();
            let oldest = (idle.len() >= MAX_IDLE_RUNNERS).then(|| idle.remove(0));
            idle.push(runner);
            drop((idle, oldest));
        }
    }

    /// Closes the idle connections, whose caches may hold any label's rows.
    pub(crate) fn close_idle(&self) {
        self.runners.lock().clear();
        self.loaders.lock().clear();
    }

    /// Fails if the host could not keep some label's rows in this schema.
    pub(crate) fn verify(&self) -> Result<(), SqlError> {
        self.runner(&self.empty)?;
        self.load(&mut self.empty(), |loading| loading.verify())
    }
}
