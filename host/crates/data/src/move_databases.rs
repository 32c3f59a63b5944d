//! Moving this machine's SQL databases into PostgreSQL.

use std::io::ErrorKind;

use difc_error::Error;
use difc_label::TagSet;
use difc_policy::{Policy, StoreUrl};
use difc_runtime::local_databases;
use difc_store::sql::{Storage, StoredDatabase};

use crate::export::export_database;
use crate::{database_error, import, path_error};

/// A file is deleted only once all of its rows are in the store, so this can be run again after any
/// failure. `moved` is told each database's name, and how many rows were new there.
pub fn move_databases(
    policy: &Policy,
    may_overwrite: bool,
    mut moved: impl FnMut(&str, u64) -> Result<(), Error>,
) -> Result<usize, Error> {
    let settings = &policy.settings;
    if !matches!(settings.store, StoreUrl::Postgres(_)) {
        return Err(Error::invalid(
            "databases can move only to PostgreSQL, and `store.url` does not name that",
        ));
    }
    let names = local_databases(policy)?;
    for name in &names {
        let (file, folder) = (settings.database_file(name), settings.databases_folder());
        let archive =
            tempfile::tempfile_in(&folder).map_err(|cause| path_error(&folder, &cause))?;
        let (local, cache) = (
            Storage::in_unused_file(&file),
            settings.database_cache(name),
        );
        export_database(
            name,
            &StoredDatabase::new(local.map_err(database_error(name))?, &cache),
            &archive,
        )?;
        let written = import(policy, TagSet::everything(), archive, may_overwrite)?.written;
        for path in ["db", "db-wal", "db-shm"].map(|kind| file.with_extension(kind)) {
            match std::fs::remove_file(&path) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(path_error(&path, &cause));
                }
                _ => {}
            }
        }
        // The next host to start sweeps what this leaves.
        let _ = std::fs::remove_dir_all(cache);
        moved(name, written)?;
    }
    Ok(names.len())
}
