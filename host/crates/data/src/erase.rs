//! Erasing all that is under some tags, for good.

use std::fs::File;
use std::io::{self, ErrorKind};

use cap_primitives::fs as beneath;
use difc_audit::log as audit;
use difc_error::Error;
use difc_store::{AdminRequestKind, OutputLog};

use crate::atomic_file::Staging;
use crate::mounts::{self, Folder};
use crate::progress::Progress;
use crate::{StoredData, database_error, long_paths, path_error};

impl StoredData<'_> {
    /// Returns how many items were erased. No guest can write under the tags meanwhile, and none that
    /// started before can write there again.
    pub fn erase(&self, expected: u64) -> Result<u64, Error> {
        self.erase_and(expected, || Ok(()))
    }

    /// As `erase`. `finish` runs once all is gone, before anything can be written there again.
    pub(crate) fn erase_and(
        &self,
        expected: u64,
        finish: impl FnOnce() -> Result<(), Error>,
    ) -> Result<u64, Error> {
        let mut progress = self.progress("Erasing", Some(expected));
        let erased = self
            .send_admin_request(AdminRequestKind::BeginErasure)
            // Files go first, since on a full disk the stores need the room that they leave.
            .and_then(|_| self.erase_files(&mut progress))
            .and_then(|()| self.erase_stores(&mut progress))
            // Last, so that an owner whose erasure failed can try again.
            .and_then(|()| Ok(difc_owners::forget(&self.store, &self.tags)?))
            .and_then(|()| finish());
        let reopened = self.send_admin_request(AdminRequestKind::EndErasure);
        erased.and(reopened)?;
        // The log comes last, when the hosts have written out the records that were waiting.
        let output = self.policy.settings.output_file();
        let cleared = OutputLog::erase_in(&output, &self.tags);
        if let (Err(cause), None) = (cleared, &self.sight) {
            return Err(Error::failed(format!(
                "cannot erase from {}: {cause}",
                output.display()
            )));
        }
        let log = &self.policy.settings.audit;
        match audit::erase_text(log, &self.tags) {
            // An owner can do nothing about the log. Their host has tried too, and warned its operator.
            Err(cause) if self.sight.is_none() => Err(path_error(log, &cause)),
            _ => Ok(progress.done),
        }
    }

    fn erase_stores(&self, progress: &mut Progress) -> Result<(), Error> {
        let (mut partitions, queued) = self.store.list_for(&self.tags)?;
        progress.advance(self.store.erase_queued(queued)?);
        partitions.retain(|partition| partition.label.is_under(&self.tags));
        (self.store).erase(partitions, |entries| progress.advance(entries))?;
        for (name, database) in &self.databases {
            database
                .erase(&self.tags, |rows| progress.advance(rows))
                .map_err(database_error(name))?;
        }
        Ok(())
    }

    fn erase_files(&self, progress: &mut Progress) -> Result<(), Error> {
        // The staging folder may hold the file that an import was placing when it was killed.
        let staging = Staging::path(self.policy);
        if staging.exists() {
            Staging::lock(self.policy).map_err(|cause| path_error(&staging, &cause))?;
        }
        let folders = mounts::folders(self.policy, &self.tags)?;
        let mut emptied = Vec::new();
        mounts::walk(&folders, &self.tags, |item| {
            progress.advance(1);
            if item.metadata.is_dir() {
                emptied.push((item.folder.path(), item.path));
                return Ok(());
            }
            ignore_missing_or_shared(long_paths::shorten(
                item.root,
                &item.path,
                beneath::remove_file,
            ))
            .map_err(|cause| path_error(&item.full_path(), &cause))
        })?;
        for (root, path) in emptied.iter().rev() {
            ignore_missing_or_shared(
                File::open(root)
                    .and_then(|root| long_paths::shorten(&root, path, beneath::remove_dir)),
            )
            .map_err(|cause| path_error(&root.join(path), &cause))?;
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
            ignore_missing_or_shared(std::fs::remove_dir(&path))
                .map_err(|cause| path_error(&path, &cause))
        })
}

/// A folder stays if it holds another label's mount.
fn ignore_missing_or_shared(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|cause| match cause.kind() {
        ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty => Ok(()),
        _ => Err(cause),
    })
}
