//! Control over stored data, by tag: listing, exporting, importing and erasing it. The operator
//! reaches all of it, and an owner only what they accept in whole. Every call blocks.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod atomic_file;
mod erase;
mod export;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod hosts;
mod import;
mod inventory;
mod long_paths;
mod mounts;
mod move_databases;
mod owned;
mod progress;
mod resolve_tags;
mod restore;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use atomic_file::AtomicFile;
pub use import::{Imported, import};
pub use inventory::{Inventory, Usage};
pub use move_databases::move_databases;
pub use owned::{delete_document, erase_account};
pub use resolve_tags::ResolvedTags;

use difc_error::Error;
use difc_label::{Label, TagSet};
use difc_monitor::{Permit, Read};
use difc_policy::Policy;
use difc_runtime::{database_storage, local_databases, refuse_local_databases};
use difc_store::sql::{SqlError, Storage, StoredDatabase};
use difc_store::{Partition, Store};

use progress::Progress;

/// All that a policy's hosts have stored under some tags.
pub struct StoredData<'a> {
    policy: &'a Policy,
    tags: TagSet,
    pub resolved: ResolvedTags,
    /// What the owner who asks may see. None for the operator.
    sight: Option<Permit<Read>>,
    store: Arc<Store>,
    /// Each database by name, even if the policy no longer has that database.
    databases: BTreeMap<String, StoredDatabase>,
}

impl<'a> StoredData<'a> {
    pub fn open(policy: &'a Policy, tags: TagSet) -> Result<Self, Error> {
        let stored = Self::open_for_import(policy, tags)?;
        refuse_local_databases(policy, &stored.store).map(|()| stored)
    }

    fn shows(&self, label: &Label) -> bool {
        label.is_under(&self.tags) && self.sight.as_ref().is_none_or(|sight| sight.sees(label))
    }

    /// A file whose label is lost may be anyone's.
    fn hides(&self, item: &mounts::Item<'_>) -> bool {
        self.sight.is_some() && item.is_label_lost
    }

    fn shows_partition(&self, partition: &Partition) -> bool {
        self.shows(&partition.label) && (self.sight.is_none() || partition.is_for_owners())
    }

    /// The gaps between a store's numbers would tell an owner how much other labels have written.
    fn order_to_show(&self, order: i64) -> i64 {
        self.sight.as_ref().map_or(order, |_| 0)
    }

    /// A running host's terminal is not told how much a user has.
    fn progress(&self, doing: &'static str, total: Option<u64>) -> Progress {
        Progress::new(doing, total).shown_if(self.sight.is_none())
    }

    fn in_store(policy: &'a Policy, store: Arc<Store>, tags: TagSet) -> Result<Self, Error> {
        let names = match store.is_shared() {
            true => Storage::names_in_postgres(&store)
                .map_err(|cause| Error::failed(format!("cannot use the store: {cause}")))?,
            false => local_databases(policy)?,
        };
        let open = |name: String| Ok((name.clone(), open_database(policy, &store, &name)?));
        let databases = names.into_iter().map(open).collect::<Result<_, Error>>()?;
        Ok(Self {
            policy,
            tags,
            resolved: ResolvedTags::default(),
            sight: None,
            store,
            databases,
        })
    }

    /// It leaves out any database that has yet to move to PostgreSQL.
    fn open_for_import(policy: &'a Policy, tags: TagSet) -> Result<Self, Error> {
        let mut stored = Self::in_store(policy, Store::open(policy)?, tags)?;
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
