//! The operator's control over stored data, by tag: listing, exporting, importing and erasing it.
//! Every call blocks.

mod atomic_file;
mod erase;
mod export;
#[cfg(feature = "internals")]
pub(crate) mod fuzzing;
mod hosts;
mod import;
mod inventory;
mod long_paths;
mod mounts;
mod progress;
mod resolve_tags;
mod restore;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub(crate) use atomic_file::AtomicFile;
pub(crate) use import::import;
pub(crate) use inventory::Inventory;
pub(crate) use resolve_tags::ResolvedTags;

use difc_error::Error;
use difc_label::TagSet;
use difc_policy::{Policy, directory_value};
use difc_store::Store;
use difc_store::sql::{DatabaseFile, SqlError};

/// All that a policy's hosts have stored under some tags.
pub(crate) struct StoredData<'a> {
    policy: &'a Policy,
    tags: TagSet,
    pub(crate) resolved: ResolvedTags,
    store: Arc<Store>,
    /// Each database file by name, even if the policy no longer has that database.
    databases: BTreeMap<String, DatabaseFile>,
}

impl<'a> StoredData<'a> {
    pub(crate) fn open(policy: &'a Policy, tags: TagSet) -> Result<Self, Error> {
        let (store, folder) = (Store::open(policy)?, policy.settings.databases_folder());
        let files = match folder.read_dir() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            files => files
                .and_then(Iterator::collect)
                .map_err(|cause| path_error(&folder, &cause))?,
        };
        let names = (files.iter())
            .filter_map(|file| directory_value(file.file_name().to_str()?.strip_suffix(".db")?));
        let open = |name: String| {
            let file = DatabaseFile::open(&policy.settings.database_file(&name));
            Ok((name.clone(), file.map_err(database_error(&name))?))
        };
        let mut stored = Self {
            policy,
            tags,
            resolved: ResolvedTags::default(),
            store,
            databases: names.map(open).collect::<Result<_, Error>>()?,
        };
        if stored.tags.iter().any(|tag| !tag.is_family()) {
            let (in_use, store) = (stored.tags_in_use()?, || Ok(stored.store.clone()));
            stored.resolved = ResolvedTags::resolve(policy, &stored.tags, &in_use, store)?;
            stored.tags = stored.resolved.tags.clone();
        }
        Ok(stored)
    }
}

fn path_error(path: &Path, cause: &std::io::Error) -> Error {
    let path = path.display().to_string();
    Error::failed(format!("cannot use {}: {cause}", path.escape_debug()))
}

fn database_error(name: &str) -> impl Fn(SqlError) -> Error {
    move |cause| Error::failed(format!("cannot use the database `{name}`: {cause}"))
}
