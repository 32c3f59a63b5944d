//! Putting an archive's file, link or folder back into its mount.

use std::collections::HashSet;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cap_primitives::fs::{self as beneath, DirBuilderExt, DirOptions};
use difc_error::Error;
use difc_policy::{FileLabels, Policy};
use difc_resources::files::label_attribute;
use difc_store::archive::{ItemKind, ItemRecord, Reader};
use difc_system::private_file;

use crate::atomic_file::{AtomicFile, Staging};
use crate::mounts::{Folder, Item, none_if_missing};
use crate::path_error;

/// Where an archived item goes.
pub(crate) struct ItemDestination<'a> {
    record: &'a ItemRecord,
    folder: Folder<'a>,
    path: PathBuf,
}

/// What the items of one import share.
pub(crate) struct RestoreState {
    staging: Staging,
    /// The folders that hold no earlier import's temporary file.
    swept: HashSet<PathBuf>,
}

impl RestoreState {
    pub(crate) fn begin(policy: &Policy) -> Result<Self, Error> {
        Ok(Self {
            staging: Staging::lock(policy)
                .map_err(|cause| path_error(&Staging::path(policy), &cause))?,
            swept: HashSet::new(),
        })
    }
}

impl<'a> ItemDestination<'a> {
    /// Refuses a place where the item would get another label than it had.
    pub(crate) fn of(policy: &'a Policy, record: &'a ItemRecord) -> Result<Self, Error> {
        let unfit = |why: &str| {
            Error::invalid(format!(
                "cannot import into [mount.{}]: {why}",
                record.mount.escape_debug()
            ))
        };
        let mount = policy
            .mounts
            .iter()
            .find(|mount| mount.name == record.mount)
            .ok_or_else(|| unfit("the policy has no such table"))?;
        let found = Folder::containing(
            mount,
            &record.path.path(),
            &record.label.tags().cloned().collect(),
        );
        let (folder, path) = found
            .filter(|(_, path)| path.file_name().is_some())
            .ok_or_else(|| unfit("a path in the archive does not fit its `host`"))?;
        let label = match &record.kind {
            ItemKind::File {
                own_label: Some(own),
            } if mount.files == FileLabels::Stored => folder.label.join(own),
            _ => folder.label.clone(),
        };
        match label == record.label {
            true => Ok(Self {
                record,
                folder,
                path,
            }),
            false => Err(unfit(&format!(
                "a file that was labelled {} would be {label}",
                record.label
            ))),
        }
    }

    /// Whether the item at this path equals the archived one. None if the path is free.
    pub(crate) fn is_there(&self, archive: &mut Reader) -> Result<Option<bool>, Error> {
        let Some(root) = none_if_missing(File::open(self.folder.path())).map_err(self.failed())?
        else {
            return Ok(None);
        };
        let Some(mut item) = none_if_missing(Item::at(&self.folder, &root, self.path.clone()))
            .map_err(self.failed())?
        else {
            return Ok(None);
        };
        Ok(Some(match &self.record.kind {
            ItemKind::Folder => item.metadata.is_dir(),
            ItemKind::Link { to } => item.link_target().is_ok_and(|own| own == to.path()),
            ItemKind::File { .. }
                if !item.metadata.is_file() || item.label != self.record.label =>
            {
                false
            }
            ItemKind::File { .. } => {
                let (mut file, mut is_same) = (item.open().map_err(self.failed())?, true);
                archive.contents(|bytes| {
                    let mut own = vec![0; bytes.len()];
                    is_same = is_same && file.read_exact(&mut own).is_ok() && own == bytes;
                    Ok(())
                })?;
                is_same && file.read(&mut [0]).is_ok_and(|more| more == 0)
            }
        }))
    }

    pub(crate) fn restore(
        &self,
        archive: &mut Reader,
        state: &mut RestoreState,
    ) -> Result<(), Error> {
        let parent = self.open_parent().map_err(self.failed())?;
        let path = self.folder.path().join(&self.path);
        if state.swept.insert(path.with_file_name("")) {
            state.staging.sweep(&parent).map_err(self.failed())?;
        }
        let name = Path::new(self.path.file_name().unwrap_or_default());
        let clear = || none_if_missing(beneath::remove_file(&parent, name));
        match &self.record.kind {
            ItemKind::Folder => clear().and_then(|_| {
                beneath::create_dir(
                    &parent,
                    name,
                    DirOptions::new().mode(self.record.mode | 0o700),
                )
            }),
            ItemKind::Link { to } => {
                clear().and_then(|_| beneath::symlink_contents(to.path(), &parent, name))
            }
            ItemKind::File { own_label } => {
                // Where files have labels, no guest can open one with this mode until it has its own.
                let mut new_file = AtomicFile::new(&parent, 0o700).map_err(self.failed())?;
                if let Some(label) = own_label {
                    label_attribute::write(&new_file.file, label).map_err(self.failed())?;
                }
                archive.contents(|bytes| new_file.file.write_all(bytes).map_err(self.failed()))?;
                self.finish(&new_file.file)
                    .and_then(|()| new_file.create_or_replace(name, &state.staging))
            }
        }
        .map_err(self.failed())
    }

    fn finish(&self, file: &File) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(self.record.mode & 0o777))?;
        let since_1970 =
            std::time::Duration::try_from(self.record.modified.as_duration()).unwrap_or_default();
        file.set_modified(std::time::UNIX_EPOCH + since_1970)?;
        file.sync_all()
    }

    /// A file with a label of its own can be selected without the folders that lead to it.
    fn open_parent(&self) -> io::Result<File> {
        private_file::create_folder(&self.folder.path())?;
        let mut parent = File::open(self.folder.path())?;
        for name in self.path.parent().into_iter().flatten().map(Path::new) {
            if none_if_missing(beneath::open_dir_nofollow(&parent, name))?.is_none() {
                beneath::create_dir(&parent, name, &DirOptions::new())?;
            }
            parent = beneath::open_dir_nofollow(&parent, name)?;
        }
        Ok(parent)
    }

    fn failed(&self) -> impl Fn(io::Error) -> Error {
        |cause| path_error(&self.folder.path().join(&self.path), &cause)
    }
}
