//! Bringing a database up to its folder of migrations, all or none. All of it blocks.
//!
//! Migrations come with the app, so they are as untrusted as its component.
//!
//! | Modules | Job |
//! |---|---|
//! | `folder`, `names`, `order`, `markers`, `script`, `history` | Which statements are new |
//! | `sandbox`, `temporary`, `stage`, `seed_run` | Running them on no guest's rows |
//! | `scratch`, `migrator`, `transaction`, `label_run`, `copy` | Taking one label's rows through them |
//! | `worker`, `rollout` | Doing that for every label, while guests go on writing |

mod copy;
mod folder;
#[cfg(feature = "internals")]
pub(super) mod fuzzing;
mod history;
mod label_run;
mod markers;
mod migrator;
mod names;
mod order;
mod rollout;
mod sandbox;
mod scratch;
mod script;
mod seed_run;
mod stage;
mod temporary;
mod transaction;
mod worker;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use history::History;
pub use rollout::Prepared;

use difc_audit::terminal::printable;
use difc_policy::Database as Granted;

use super::SqlError;
use super::catalog::{self, Catalog, Definition, SEEDS_SLOT, Storage};
use super::schema::Schema;
use folder::Folder;
use script::Migration;
use seed_run::SeedRun;
use worker::Worker;

const MAX_ERROR_BYTES: usize = 1024;

pub struct Migrations {
    folder: Folder,
    database: Arc<Granted>,
    limits: Limits,
}

/// For the run on one label's rows.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Duration,
    pub memory: usize,
    pub storage: u64,
}

/// Migrations that a database has yet to have, and that have run on its seeds.
struct Batch {
    migrations: Arc<[Migration]>,
    seed_run: Arc<SeedRun>,
    limits: Limits,
    has_small_ids: bool,
    worker: Worker,
}

/// What a database is to become.
struct Plan {
    batch: Option<Batch>,
    passed_over: Option<Vec<String>>,
}

impl Migrations {
    pub fn list(database: &Arc<Granted>, limits: Limits) -> Result<Self, SqlError> {
        super::meter_allocations();
        Ok(Self {
            folder: Folder::list(&database.migrations).map_err(refusal)?,
            database: database.clone(),
            limits,
        })
    }

    /// Tries those that the database at `path` has not had, on no guest's rows. It changes nothing.
    pub fn check(&self, path: &Path) -> Result<(), SqlError> {
        catalog::read_unchanged(path, |catalog| self.plan(catalog).map(drop))
    }

    /// Takes every label's rows through the new ones. Nothing counts until [`Prepared::commit_all`].
    /// `say` is told how far it has come.
    pub fn prepare(
        &self,
        storage: &Arc<Storage>,
        say: impl FnMut(&str),
    ) -> Result<Prepared, SqlError> {
        let mut prepared = Prepared::new(storage, |catalog| self.plan(catalog), say)?;
        (prepared.passed_over).retain(|name| self.folder.files.contains_key(name));
        Ok(prepared)
    }

    /// Checks that rows which were written under `archived` can go into a database that has had `applied`.
    pub fn fit(&self, archived: &History, applied: &History) -> Result<(), SqlError> {
        self.missing(archived, applied).map(drop)
    }

    /// Applies those of `archived` that the database has not had, as they ran where it was written.
    pub(super) fn catch_up(
        &self,
        storage: &Arc<Storage>,
        archived: &History,
        passed_over: Option<&[String]>,
    ) -> Result<(), SqlError> {
        let plan = |catalog: &Catalog<'_>| {
            let definition = catalog.definition()?;
            let missing = self.missing(archived, &definition.migrations)?;
            let batch = self.run_on_seeds(catalog, &definition, missing)?;
            Ok(batch.is_some().then(|| Plan {
                batch,
                passed_over: match definition.migrations.is_empty() {
                    true => passed_over.map(<[_]>::to_vec),
                    false => definition.passed_over,
                },
            }))
        };
        let mut prepared = [Prepared::new(storage, plan, |_| ())?];
        Prepared::commit_all(&mut prepared).map_err(|(_, cause)| cause)?;
        storage.delete_retired(|_| ())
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

    /// None if nothing is to change.
    fn plan(&self, catalog: &Catalog<'_>) -> Result<Option<Plan>, SqlError> {
        let definition = catalog.definition()?;
        let without = |passed_over: &[String]| {
            let pending = self.folder.pending(&definition.migrations, passed_over);
            Ok::<_, SqlError>(Plan {
                batch: self.run_on_seeds(catalog, &definition, pending.map_err(refusal)?)?,
                passed_over: Some(passed_over.to_vec()),
            })
        };
        let plan = match &definition.passed_over {
            Some(passed_over) => without(passed_over)?,
            // A database of format 1 may have been given its subfolders' tables in some other way.
            None => {
                let unread = self.folder.unread_by_format_1(&definition.migrations);
                let (unread, doubtful) = unread.map_err(refusal)?;
                match without(&doubtful) {
                    Err(cause) if doubtful != unread => without(&unread).map_err(|_| cause)?,
                    plan => plan?,
                }
            }
        };
        self.check_named_tables(&plan, &definition)?;
        Ok((plan.batch.is_some() || definition.passed_over.is_none()).then_some(plan))
    }

    /// A mistyped name would leave its table open.
    fn check_named_tables(&self, plan: &Plan, old: &Definition) -> Result<(), SqlError> {
        let Granted {
            private_copies,
            closed_to_public,
            ..
        } = &*self.database;
        for (key, names) in [
            ("private_copies", private_copies),
            ("closed_to_public", closed_to_public),
        ] {
            let schema = match &plan.batch {
                _ if names.is_empty() => continue,
                Some(batch) => batch.seed_run.engine.schema.clone(),
                None => Schema::of_statements(&old.statements)?.into(),
            };
            if let Some(name) = names.iter().find(|name| schema.find(name).is_none()) {
                return Err(refusal(format!(
                    "they make no table `{name}`, which `{key}` names"
                )));
            }
        }
        Ok(())
    }

    /// Every label gets the schema that results here, so it depends on no guest's rows.
    fn run_on_seeds(
        &self,
        catalog: &Catalog<'_>,
        old: &Definition,
        migrations: Vec<Migration>,
    ) -> Result<Option<Batch>, SqlError> {
        if migrations.is_empty() {
            return Ok(None);
        }
        let seeds = catalog.share_in_slot(SEEDS_SLOT)?.unwrap_or_default();
        let (seeds, old) = (rollout::tables_of(catalog, &seeds)?, old.statements.clone());
        let (migrations, limits): (Arc<[_]>, _) = (migrations.into(), self.limits);
        let (worker, own) = (
            Worker::start(migrations.clone(), limits)?,
            migrations.clone(),
        );
        let seed_run = worker.run(limits.timeout, move |place| {
            seed_run::run_on_seeds(&old, seeds, &own, limits, place)
        });
        Ok(Some(Batch {
            seed_run: Arc::new(seed_run.map_err(refusal)?),
            migrations,
            limits,
            has_small_ids: self.database.small_ids,
            worker,
        }))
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

/// For a cause that has no secrecy. The app chose its words, so they are made fit for a terminal.
fn refusal(cause: impl ToString) -> SqlError {
    let mut cause = cause.to_string();
    cause.truncate(cause.floor_char_boundary(MAX_ERROR_BYTES));
    SqlError::Sql(printable(&cause).into_owned())
}
