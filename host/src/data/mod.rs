//! The operator's control over stored data, by tag: listing, exporting, importing and erasing it.
//! All of it blocks.

mod archive;
mod deep;
mod draft;
mod erase;
mod export;
#[cfg(feature = "internals")]
pub(crate) mod fuzzing;
mod hosts;
mod import;
mod inventory;
mod mounts;
mod names;
mod progress;
mod restore;

use std::path::Path;
use std::sync::Arc;

pub(crate) use draft::Draft;
pub(crate) use import::import;
pub(crate) use inventory::Inventory;
pub(crate) use names::Meaning;

use difc_error::Error;
use difc_label::TagSet;
use difc_policy::{Policy, directory_value};
use difc_store::Store;
use difc_store::sql::{DatabaseFile, SqlError};

/// All that a policy's hosts have stored under some tags.
pub(crate) struct Holdings<'a> {
    policy: &'a Policy,
    tags: TagSet,
    pub(crate) meaning: Meaning,
    store: Arc<Store>,
    /// By name, those that the policy no longer has included.
    databases: Vec<(String, DatabaseFile)>,
}

impl<'a> Holdings<'a> {
    pub(crate) fn open(policy: &'a Policy, tags: TagSet) -> Result<Self, Error> {
        let (store, folder) = (Store::open(policy)?, policy.settings.databases_folder());
        let files = match folder.read_dir() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            files => files
                .and_then(Iterator::collect)
                .map_err(|cause| unusable(&folder, &cause))?,
        };
        let mut names: Vec<_> = files
            .iter()
            .filter_map(|file| directory_value(file.file_name().to_str()?.strip_suffix(".db")?))
            .collect();
        names.sort();
        let open = |name: String| {
            DatabaseFile::open(&policy.settings.database_file(&name))
                .map_err(in_database(&name))
                .map(|file| (name.clone(), file))
        };
        let mut holdings = Self {
            policy,
            tags,
            meaning: Meaning::default(),
            store,
            databases: names.into_iter().map(open).collect::<Result<_, _>>()?,
        };
        if holdings.tags.iter().any(|tag| !tag.is_family()) {
            let (in_use, store) = (holdings.tags_in_use()?, || Ok(holdings.store.clone()));
            holdings.meaning = Meaning::of(policy, &holdings.tags, &in_use, store)?;
            holdings.tags = holdings.meaning.tags.clone();
        }
        Ok(holdings)
    }
}

fn unusable(path: &Path, cause: &std::io::Error) -> Error {
    Error::failed(format!(
        "cannot use {}: {cause}",
        path.display().to_string().escape_debug()
    ))
}

fn in_database(name: &str) -> impl Fn(SqlError) -> Error {
    move |cause| Error::failed(format!("cannot use the database `{name}`: {cause}"))
}
