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
mod move_databases;
mod progress;
mod resolve_tags;
mod restore;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub(crate) use atomic_file::AtomicFile;
pub(crate) use import::import;
pub(crate) use inventory::Inventory;
pub(crate) use move_databases::move_databases;
pub(crate) use resolve_tags::ResolvedTags;

use difc_error::Error;
use difc_label::TagSet;
use difc_policy::Policy;
use difc_runtime::{database_storage, local_databases, refuse_local_databases};
use difc_store::Store;
use difc_store::sql::{SqlError, Storage, StoredDatabase};

/// All that a policy's hosts have stored under some tags.
pub(crate) struct StoredData<'a> {
    policy: &'a Policy,
    tags: TagSet,
    pub(crate) resolved: ResolvedTags,
    store: Arc<Store>,
    /// Each database by name, even if the policy no longer has that database.
    databases: BTreeMap<String, StoredDatabase>,
}

impl<'a> StoredData<'a> {
    pub(crate) fn open(policy: &'a Policy, tags: TagSet) -> Result<Self, Error> {
        let stored = Self::open_for_import(policy, tags)?;
        refuse_local_databases(policy, &stored.store).map(|()| stored)
    }

    /// It leaves out any database that has yet to move to PostgreSQL.
    fn open_for_import(policy: &'a Policy, tags: TagSet) -> Result<Self, Error> {
        let store = Store::open(policy)?;
        let names = match store.is_shared() {
            true => Storage::names_in_postgres(&store)
                .map_err(|cause| Error::failed(format!("cannot use the store: {cause}")))?,
            false => local_databases(policy)?,
        };
        let open = |name: String| Ok((name.clone(), open_database(policy, &store, &name)?));
        let databases = names.into_iter().map(open).collect::<Result<_, Error>>()?;
        let mut stored = Self {
            policy,
            tags,
            resolved: ResolvedTags::default(),
            store,
            databases,
        };
        if stored.tags.iter().any(|tag| !tag.is_family()) {
            let (in_use, store) = (stored.tags_in_use()?, || Ok(stored.store.clone()));
            stored.resolved = ResolvedTags::resolve(policy, &stored.tags, &in_use, store)?;
            stored.tags = stored.resolved.tags.clone();
        }
        Ok(stored)
    }
}

fn open_database(policy: &Policy, store: &Arc<Store>, name: &str) -> Result<StoredDatabase, Error> {
    let storage = database_storage(policy, store, name).map_err(database_error(name))?;
    Ok(StoredDatabase::new(
        storage,
        &policy.settings.database_cache(name),
    ))
}

fn path_error(path: &Path, cause: &std::io::Error) -> Error {
    let path = path.display().to_string();
    Error::failed(format!("cannot use {}: {cause}", path.escape_debug()))
}

fn database_error(name: &str) -> impl Fn(SqlError) -> Error {
    move |cause| Error::failed(format!("cannot use the database `{name}`: {cause}"))
}
