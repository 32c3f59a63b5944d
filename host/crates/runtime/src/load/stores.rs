//! Opens the store and the databases that a policy's domains use. Each function here blocks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_audit::Audit;
use difc_audit::terminal::printable;
use difc_error::Error;
use difc_monitor::Erasures;
use difc_policy::{Policy, Problem};
use difc_store::Store;
use difc_store::sql::{self, Database, MigrationLimits, Migrations, SqlError};
use difc_wasi::HostResources;

const SAY_EVERY: Duration = Duration::from_secs(2);
/// A guest that must answer at once still has a schema to make.
const LEAST_MIGRATION_TIMEOUT: Duration = Duration::from_secs(5);

/// A database's migrations, under the highest limits of any domain that is granted it.
pub fn migrations_of(
    policy: &Policy,
    database: &difc_policy::Database,
) -> Result<Migrations, Error> {
    let users = policy
        .domains
        .iter()
        .filter(|domain| (domain.databases.iter()).any(|granted| granted.name == database.name));
    let most = users
        .map(|domain| domain.limits)
        .reduce(|mut most, own| {
            most.timeout = most.timeout.max(own.timeout);
            most.memory = most.memory.max(own.memory);
            most.storage = most.storage.max(own.storage);
            most
        })
        .unwrap_or_default();
    let limits = MigrationLimits {
        timeout: (database.migration_timeout).unwrap_or(most.timeout.max(LEAST_MIGRATION_TIMEOUT)),
        memory: most.memory,
        storage: most.storage,
    };
    Migrations::list(&database.migrations, limits)
        .map_err(|cause| refusal(policy, database, &cause))
}

/// Checks each database's migrations, and applies none.
pub(crate) fn check(policy: &Policy) -> Result<(), Error> {
    policy.databases.iter().try_for_each(|database| {
        migrations_of(policy, database)?
            .check(&policy.settings.database_file(&database.name))
            .map_err(|cause| refusal(policy, database, &cause))
    })
}

pub(crate) fn open(
    policy: &Policy,
    services: &HostResources,
    audit: &Audit,
    erasures: &Arc<Erasures>,
) -> Result<(), Error> {
    let terminal = audit.terminal();
    if services.store.get().is_none() && !policy.is_standalone() {
        let _ = services.store.set(Store::open(policy)?);
    }
    for database in &policy.databases {
        if !sql::meter_allocations() {
            terminal.warn("this program used SQLite before the host started, so `limits.memory` cannot bound a running statement");
        }
        let (file, mut said) = (
            policy.settings.database_file(&database.name),
            Instant::now(),
        );
        let say = |progress: &str| {
            if said.elapsed() > SAY_EVERY {
                terminal.say(&format!("Migrating {}: {progress}", database.location));
                said = Instant::now();
            }
        };
        let failed = |error| match error {
            SqlError::Store(cause) => Error::failed(format!(
                "cannot open the database {}: {cause}",
                file.display()
            )),
            error => {
                if let SqlError::Labelled(label, cause) = &error {
                    audit.report_failed_migration(database, label, cause);
                }
                refusal(policy, database, &error)
            }
        };
        let migrations = migrations_of(policy, database)?;
        for name in Database::migrate(&file, &migrations, say).map_err(failed)? {
            terminal.warn(&format!("{} was made without {}, which is still passed over; to apply it, give it a new name",
                database.location,
                printable(&name)
            ));
        }
        if !services.databases.read().contains_key(&database.name) {
            let opened = Database::open(&file, erasures.clone()).map_err(failed)?;
            (services.databases.write()).insert(database.name.clone(), opened);
        }
    }
    Ok(())
}

fn refusal(policy: &Policy, database: &difc_policy::Database, cause: &SqlError) -> Error {
    policy.refusal(&Problem::new(
        database.migrations_span.clone(),
        format!(
            "cannot apply the migrations of {}: {cause}",
            database.location
        ),
    ))
}
