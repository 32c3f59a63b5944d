//! Erasing all that is under some tags, for good.

use std::fs::File;
use std::io::{self, ErrorKind};

use cap_primitives::fs as beneath;
use difc_audit::log as audit;
use difc_error::Error;
use difc_store::AdminRequestKind;

use super::draft::Staging;
use super::mounts::{self, Folder};
use super::progress::Progress;
use super::{Holdings, deep, in_database, unusable};

impl Holdings<'_> {
    /// Returns how many items went. No guest can write under the tags meanwhile, and none that
    /// started before can write there again.
    pub(crate) fn erase(&self, expected: u64) -> Result<u64, Error> {
        let mut progress = Progress::new("Erasing", Some(expected));
        let erased = self
            .ask_hosts(AdminRequestKind::BeginErasure)
            .and_then(|_| self.erase_stores(&mut progress))
            .and_then(|()| self.erase_files(&mut progress));
        let reopened = self.ask_hosts(AdminRequestKind::EndErasure);
        erased.and(reopened)?;
        // Last, when the hosts have written out the records that were waiting.
        let log = &self.policy.settings.audit;
        audit::erase_text(log, &self.tags).map_err(|cause| unusable(log, &cause))?;
        Ok(progress.done)
    }

    fn erase_stores(&self, progress: &mut Progress) -> Result<(), Error> {
        let mut shares = self.store.with_snapshot(|store| store.partitions())?;
        let queued = self
            .store
            .with_snapshot(|store| store.queued_in(&shares, &self.tags))?;
        progress.advance(self.store.erase_queued(queued)?);
        shares.retain(|share| share.label.is_under(&self.tags));
        self.store
            .erase(shares, |entries| progress.advance(entries))?;
        for (name, database) in &self.databases {
            let labels = database
                .shares()
                .map_err(in_database(name))?
                .into_iter()
                .map(|share| share.label);
            let labels = labels.filter(|label| label.is_under(&self.tags)).collect();
            database
                .erase(labels, |rows| progress.advance(rows))
                .map_err(in_database(name))?;
        }
        Ok(())
    }

    fn erase_files(&self, progress: &mut Progress) -> Result<(), Error> {
        // It may hold the file that an import was placing when it was killed.
        let staging = Staging::path(self.policy);
        if staging.exists() {
            Staging::hold(self.policy).map_err(|cause| unusable(&staging, &cause))?;
        }
        let folders = mounts::folders(self.policy, &self.tags)?;
        let mut emptied = Vec::new();
        mounts::walk(&folders, &self.tags, |item| {
            progress.advance(1);
            if item.metadata.is_dir() {
                emptied.push((item.folder.path(), item.path));
                return Ok(());
            }
            harmless(deep::near(item.root, &item.path, beneath::remove_file))
                .map_err(|cause| unusable(&item.full_path(), &cause))
        })?;
        for (root, path) in emptied.iter().rev() {
            harmless(
                File::open(root).and_then(|root| deep::near(&root, path, beneath::remove_dir)),
            )
            .map_err(|cause| unusable(&root.join(path), &cause))?;
        }
        folders
            .iter()
            .filter(|folder| folder.label.is_under(&self.tags))
            .try_for_each(remove_own)
    }
}

/// Removes the folders that the host made for its placeholders.
fn remove_own(folder: &Folder<'_>) -> Result<(), Error> {
    let made = folder
        .below
        .ancestors()
        .filter(|path| !path.as_os_str().is_empty());
    made.map(|path| folder.mount.host.root.join(path))
        .try_for_each(|path| {
            harmless(std::fs::remove_dir(&path)).map_err(|cause| unusable(&path, &cause))
        })
}

/// A folder stays if it holds another label's mount.
fn harmless(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|cause| match cause.kind() {
        ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty => Ok(()),
        _ => Err(cause),
    })
}
