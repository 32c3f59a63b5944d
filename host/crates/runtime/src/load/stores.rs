//! Opens the store and the databases that a policy's domains use. Each function here blocks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_audit::Audit;
use difc_audit::terminal::{Terminal, printable};
use difc_error::Error;
use difc_monitor::Erasures;
use difc_policy::{Policy, Problem, directory_value};
use difc_store::Store;
use difc_store::sql::{self, Database, MigrationLimits, Migrations, Prepared, SqlError, Storage};
use difc_wasi::HostResources;

const SAY_EVERY: Duration = Duration::from_secs(2);
/// A guest that must answer at once still has a schema to make.
const LEAST_MIGRATION_TIMEOUT: Duration = Duration::from_secs(5);

/// A database's migrations, under the highest limits of any domain that is granted it.
pub fn migrations_of(
    policy: &Policy,
    database: &Arc<difc_policy::Database>,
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
    Migrations::list(database, limits).map_err(|cause| refusal(policy, database, &cause))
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
    let Some(store) = services.store.get() else {
        return Ok(());
    };
    refuse_local_databases(policy, store)?;
    // If the first watcher started this, it could tell whether another label's had been there before.
    if !policy.routes.is_empty() {
        store.hear_other_hosts();
    }
    if !policy.databases.is_empty() && !sql::meter_allocations() {
        terminal.warn("this program used SQLite before the host started, so `limits.memory` cannot bound a running statement");
    }
    let failed = |granted: &difc_policy::Database, error| match error {
        SqlError::Store(cause) => Error::failed(match store.is_shared() {
            true => format!("cannot open {} in the store: {cause}", granted.location),
            false => {
                let file = policy.settings.database_file(&granted.name);
                format!("cannot open the database {}: {cause}", file.display())
            }
        }),
        error => {
            if let SqlError::Labelled(label, cause) = &error {
                audit.report_failed_migration(granted, label, cause);
            }
            refusal(policy, granted, &error)
        }
    };
    let mut all = Vec::new();
    for granted in &policy.databases {
        let known = services.databases.read().get(&granted.name).cloned();
        let open = || {
            let cache = policy.settings.database_cache(&granted.name);
            Database::open(
                database_storage(policy, store, &granted.name)?,
                &cache,
                erasures.clone(),
            )
        };
        let database = known
            .map_or_else(open, Ok)
            .map_err(|error| failed(granted, error))?;
        all.push((granted, database, migrations_of(policy, granted)?));
    }
    loop {
        match migrate(&all, terminal) {
            Ok(()) => break,
            // Another host has got there first.
            Err((_, SqlError::Stale)) => {}
            Err((granted, error)) => return Err(failed(granted, error)),
        }
    }
    for (granted, database, _) in all {
        // The schema has changed, so nothing may stop the new code now.
        if !services.databases.read().contains_key(&granted.name)
            && let Err(cause) = database.warm_up()
        {
            terminal.warn(&format!(
                "cannot prepare the cache of {}: {cause}",
                granted.location
            ));
        }
        database.announce_in(store, &granted.name);
        let own = database.clone();
        let _ = difc_system::threads::spawn("tidy", move || drop(own.tidy()));
        (services.databases.write()).insert(granted.name.clone(), database);
    }
    Ok(())
}

/// Where the database `name` is kept. It is made if it is not there.
pub fn database_storage(
    policy: &Policy,
    store: &Arc<Store>,
    name: &str,
) -> Result<Storage, SqlError> {
    match store.is_shared() {
        true => Storage::in_postgres(store, name),
        false => Storage::in_file(&policy.settings.database_file(name)),
    }
}

/// The names of the databases that have a file on this machine, whether or not the policy has them.
pub fn local_databases(policy: &Policy) -> Result<Vec<String>, Error> {
    let folder = policy.settings.databases_folder();
    let files: Vec<_> = match folder.read_dir() {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        files => (files.and_then(Iterator::collect))
            .map_err(|cause| Error::failed(format!("cannot use {}: {cause}", folder.display())))?,
    };
    let name =
        |file: &std::fs::DirEntry| directory_value(file.file_name().to_str()?.strip_suffix(".db")?);
    Ok(files.iter().filter_map(name).collect())
}

/// With PostgreSQL, a database's file would be left out in silence.
pub fn refuse_local_databases(policy: &Policy, store: &Store) -> Result<(), Error> {
    match local_databases(policy)?
        .first()
        .filter(|_| store.is_shared())
    {
        None => Ok(()),
        Some(name) => Err(Error::failed(format!(
            "{} holds a database on this machine, but the store is PostgreSQL; move it there with `difc-host data move POLICY`",
            policy.settings.database_file(name).display()
        ))),
    }
}

type Opened<'a> = (&'a Arc<difc_policy::Database>, Arc<Database>, Migrations);

/// Applies the new migrations of all of the databases, or of none.
fn migrate<'a>(
    all: &[Opened<'a>],
    terminal: &Terminal,
) -> Result<(), (&'a difc_policy::Database, SqlError)> {
    let mut prepared = Vec::new();
    for (granted, database, migrations) in all {
        let mut said = Instant::now();
        let say = |progress: &str| {
            if said.elapsed() > SAY_EVERY {
                terminal.say(&format!("Migrating {}: {progress}", granted.location));
                said = Instant::now();
            }
        };
        prepared.push(
            (migrations.prepare(database.storage(), say)).map_err(|error| (&***granted, error))?,
        );
    }
    let outcome = Prepared::commit_all(&mut prepared);
    for (place, ((granted, ..), own)) in all.iter().zip(&prepared).enumerate() {
        match &outcome {
            Err((at_fault, error)) if *at_fault == place => return Err((granted, error.clone())),
            Err(_) => {}
            Ok(()) => own.passed_over.iter().for_each(|name| {
                terminal.warn(&format!("{} was made without {}, which is still passed over; to apply it, give it a new name",
                    granted.location,
                    printable(name)
                ));
            }),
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
