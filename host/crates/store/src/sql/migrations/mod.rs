//! Bringing a database up to its folder of migrations, all or none. All of it blocks.
//!
//! Migrations come with the app, so they are as untrusted as its component.

mod folder;
mod history;
mod markers;
mod names;
mod order;
mod rows;
mod sandbox;
mod script;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use history::History;

use difc_audit::terminal::printable;

use super::catalog::{Catalog, FORMAT, ids_of};
use super::schema::Schema;
use super::tables::{Progress, Tables};
use super::{SqlError, snapshot};
use folder::Folder;
use script::{Migration, digest_of};

const MAX_ERROR_BYTES: usize = 1024;

pub struct Migrations {
    folder: Folder,
    limits: Limits,
}

/// For the run on one label's rows.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Duration,
    pub memory: usize,
    pub storage: u64,
}

/// Migrations that a database has yet to have, and that have run on the rows of its earlier ones.
struct Batch {
    migrations: Arc<[Migration]>,
    limits: Limits,
    old: Arc<Schema>,
    new: Arc<Schema>,
}

impl Migrations {
    pub fn list(folder: &Path, limits: Limits) -> Result<Self, SqlError> {
        super::meter_allocations();
        let folder = Folder::list(folder).map_err(refusal)?;
        Ok(Self { folder, limits })
    }

    /// Tries those that the database at `path` has not had, on no guest's rows. It changes nothing.
    pub fn check(&self, path: &Path) -> Result<(), SqlError> {
        let copy = scratch_catalog()?;
        // One that is missing or cannot be read counts as new. Opening it will say what is wrong.
        let copy = match Catalog(&copy).copy_all_but_guests_rows(path) {
            Ok(()) => copy,
            Err(_) => scratch_catalog()?,
        };
        self.plan(&Catalog(&copy)).map(drop)
    }

    /// Returns the files that it passes over because format 1 did. `say` is told how far it has come.
    pub(super) fn apply(
        &self,
        connection: &Connection,
        say: impl FnMut(&str),
    ) -> Result<Vec<String>, SqlError> {
        let mut passed_over = Vec::new();
        atomically(connection, say, |catalog| {
            let batch = self.plan(catalog)?;
            passed_over = catalog.passed_over()?.unwrap_or_default();
            Ok(batch)
        })?;
        passed_over.retain(|name| self.folder.files.contains_key(name));
        Ok(passed_over)
    }

    /// Checks that rows which were written under `archived` can go into a database that has had `applied`.
    pub fn fit(&self, archived: &History, applied: &History) -> Result<(), SqlError> {
        self.missing(archived, applied).map(drop)
    }

    /// Applies those of `archived` that the database has not had, as they ran where it was written.
    pub(super) fn catch_up(
        &self,
        connection: &Connection,
        archived: &History,
    ) -> Result<(), SqlError> {
        atomically(
            connection,
            |_| (),
            |catalog| self.rehearse(catalog, self.missing(archived, &catalog.migrations()?)?),
        )
    }

    fn missing(&self, archived: &History, applied: &History) -> Result<Vec<Migration>, SqlError> {
        const REMEDY: &str = "import it into a new database, serve that once, and export it again";
        let lacks = |name: &str, _: &str| {
            format!(
                "its rows were written after {name}, which `migrations` lacks, or has in another form"
            )
        };
        let fault = |name: &str, what: &str| format!("{name} has been applied, and {what}");
        let theirs = self.folder.recorded(archived, lacks).map_err(refusal)?;
        let own = self.folder.recorded(applied, fault).map_err(refusal)?;
        let differ = |(a, b): &(&Migration, &Migration)| {
            a.name != b.name
                || !(a.statements().map(|(_, sql)| sql)).eq(b.statements().map(|(_, sql)| sql))
        };
        if let Some((first, _)) = theirs.iter().zip(&own).find(differ) {
            return Err(refusal(format!(
                "its rows were written after {}, which the database has had in another form or order; {REMEDY}",
                first.name
            )));
        }
        match own.iter().skip(theirs.len()).find(|own| !own.only_adds()) {
            Some(later) => Err(refusal(format!(
                "its rows were written before {}, which the database has had; {REMEDY}",
                later.name
            ))),
            None => Ok(theirs.into_iter().skip(own.len()).collect()),
        }
    }

    fn plan(&self, catalog: &Catalog<'_>) -> Result<Option<Batch>, SqlError> {
        let history = catalog.migrations()?;
        let without = |passed_over: &[String]| {
            let pending = self.folder.pending(&history, passed_over);
            self.rehearse(catalog, pending.map_err(refusal)?)
        };
        if let Some(passed_over) = catalog.passed_over()? {
            return without(&passed_over);
        }
        // A database of format 1 may have been given its subfolders' tables in some other way.
        let (unread, doubtful) = self.folder.unread_by_format_1(&history).map_err(refusal)?;
        let (batch, passed_over) = match without(&doubtful) {
            Err(cause) if doubtful != unread => (without(&unread).map_err(|_| cause)?, unread),
            batch => (batch?, doubtful),
        };
        catalog.pass_over(&passed_over)?;
        Ok(batch)
    }

    /// Every label gets the schema that results here, so it depends on no guest's rows.
    fn rehearse(
        &self,
        catalog: &Catalog<'_>,
        migrations: Vec<Migration>,
    ) -> Result<Option<Batch>, SqlError> {
        if migrations.is_empty() {
            return Ok(None);
        }
        let migrations = migrations.into();
        let old = Arc::new(Schema::of_statements(&catalog.statements()?)?);
        let seeds = rows::load(catalog, &old, &[catalog.seeds()?])?;
        let new = sandbox::run(seeds, &migrations, self.limits, usable_schema).map_err(refusal)?;
        Ok(Some(Batch {
            migrations,
            limits: self.limits,
            old,
            new,
        }))
    }
}

impl Batch {
    fn apply(&self, catalog: &Catalog<'_>, say: impl FnMut(&str)) -> Result<(), SqlError> {
        if !self.migrations.iter().all(Migration::only_adds) {
            let attempt = self.attempt(catalog)?;
            // Or else a migration could read the clock, and spell a secret in how each restart ends.
            if catalog.has_failed(&attempt)? {
                return Err(refusal(
                    "they have failed on these same rows before, so they stay refused until a file, a limit or a row changes",
                ));
            }
            let moved = rows::migrate_each_label(catalog, self, say);
            if matches!(moved, Err(SqlError::Labelled(..))) {
                catalog.note_failure(&attempt)?;
            }
            rows::replace(catalog, &Catalog(&moved?))?;
        }
        let applied = self.migrations.iter();
        let applied = applied.map(|migration| (migration.name.as_str(), migration.digest.as_str()));
        catalog.note_migrations(applied, &self.new.statements)
    }

    /// Tells this attempt from one with other files, limits or rows.
    fn attempt(&self, catalog: &Catalog<'_>) -> Result<String, SqlError> {
        let digests: Vec<_> = self.migrations.iter().map(|own| &own.digest).collect();
        let attempt = (digests, self.limits, catalog.clock()?);
        Ok(digest_of(&format!("{attempt:?}")))
    }
}

impl Limits {
    fn too_slow(&self) -> String {
        format!(
            "the migrations may run for {:?} on one label's rows (`migration_timeout`)",
            self.timeout
        )
    }

    fn too_large(&self) -> String {
        format!(
            "a label may keep {} bytes in the database (`limits.storage`)",
            self.storage
        )
    }
}

fn atomically(
    connection: &Connection,
    say: impl FnMut(&str),
    plan: impl FnOnce(&Catalog<'_>) -> Result<Option<Batch>, SqlError>,
) -> Result<(), SqlError> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let catalog = Catalog(connection);
    let outcome = plan(&catalog)?.map_or(Ok(()), |batch| batch.apply(&catalog, say));
    // A failure on labelled rows has written only the note of itself.
    if matches!(outcome, Ok(()) | Err(SqlError::Labelled(..))) {
        transaction.commit()?;
    }
    outcome
}

/// The schema that migrations have left in `migrated`, once an empty view of it has been made.
fn usable_schema(migrated: Tables) -> Result<Arc<Schema>, SqlError> {
    let schema = Arc::new(Schema::of_statements(&Schema::statements_of(
        &migrated.database,
    )?)?);
    // The host tells its own triggers, and SQLite's tables, by these prefixes.
    let is_reserved = |name: &&String| {
        let lower = name.to_ascii_lowercase();
        (lower.starts_with("difc ") || lower.starts_with("pragma_"))
            && !migrated.schema.names.contains(name)
    };
    if let Some(name) = schema.names.iter().find(is_reserved) {
        return Err(SqlError::Sql(format!("the name `{name}` is reserved")));
    }
    let view = Connection::open_in_memory()?;
    snapshot::create(&view, &schema)?;
    Ok(Tables::new(view, schema, ids_of(0), Progress::default())?.schema)
}

/// In a temporary file that has no name.
fn scratch_catalog() -> Result<Connection, SqlError> {
    let scratch = Connection::open("")?;
    scratch.execute_batch(&format!("BEGIN; {}", FORMAT.steps.concat()))?;
    Ok(scratch)
}

/// For a cause that has no secrecy. The app chose its words, so they are made fit for a terminal.
fn refusal(cause: impl ToString) -> SqlError {
    let mut cause = cause.to_string();
    cause.truncate(cause.floor_char_boundary(MAX_ERROR_BYTES));
    SqlError::Sql(printable(&cause).into_owned())
}
