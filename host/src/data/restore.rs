//! Putting an archive's file, link or folder back into its mount.

use std::collections::HashSet;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cap_primitives::fs::{self as beneath, DirBuilderExt, DirOptions};
use difc_error::Error;
use difc_policy::{FileLabels, Policy};
use difc_system::private_file;
use difc_wasi::marks;

use super::archive::{ItemKind, ItemRecord, Reader};
use super::draft::{Draft, Staging};
use super::mounts::{Folder, Item, unless_gone};
use super::unusable;

pub(super) struct Placed<'a> {
    record: &'a ItemRecord,
    folder: Folder<'a>,
    path: PathBuf,
}

/// What the items of one import share.
pub(super) struct Restoring {
    staging: Staging,
    /// The folders that hold no earlier import's draft.
    swept: HashSet<PathBuf>,
}

impl Restoring {
    pub(super) fn begin(policy: &Policy) -> Result<Self, Error> {
        Ok(Self {
            staging: Staging::hold(policy)
                .map_err(|cause| unusable(&Staging::path(policy), &cause))?,
            swept: HashSet::new(),
        })
    }
}

impl<'a> Placed<'a> {
    /// Refuses a place where it would have another label than it had.
    pub(super) fn of(policy: &'a Policy, record: &'a ItemRecord) -> Result<Self, Error> {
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
        let found = Folder::holding(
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

    /// Whether what is in its place is the same. None if nothing is.
    pub(super) fn is_there(&self, archive: &mut Reader) -> Result<Option<bool>, Error> {
        let Some(root) = unless_gone(File::open(self.folder.path())).map_err(self.failed())? else {
            return Ok(None);
        };
        let Some(mut item) =
            unless_gone(Item::at(&self.folder, &root, self.path.clone())).map_err(self.failed())?
        else {
            return Ok(None);
        };
        Ok(Some(match &self.record.kind {
            ItemKind::Folder => item.metadata.is_dir(),
            ItemKind::Link { to } => {
                super::deep::near(&root, &self.path, beneath::read_link_contents)
                    .is_ok_and(|own| own == to.path())
            }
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

    pub(super) fn restore(
        &self,
        archive: &mut Reader,
        restoring: &mut Restoring,
    ) -> Result<(), Error> {
        let parent = self.open_parent().map_err(self.failed())?;
        let path = self.folder.path().join(&self.path);
        if restoring.swept.insert(path.with_file_name("")) {
            restoring.staging.sweep(&parent).map_err(self.failed())?;
        }
        let name = Path::new(self.path.file_name().unwrap_or_default());
        let clear = || unless_gone(beneath::remove_file(&parent, name));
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
                let mut draft = Draft::new(&parent, 0o700).map_err(self.failed())?;
                if let Some(label) = own_label {
                    marks::write(&draft.file, label).map_err(self.failed())?;
                }
                archive.contents(|bytes| draft.file.write_all(bytes).map_err(self.failed()))?;
                self.finish(&draft.file)
                    .and_then(|()| draft.create_or_replace(name, &restoring.staging))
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
            if unless_gone(beneath::open_dir_nofollow(&parent, name))?.is_none() {
                beneath::create_dir(&parent, name, &DirOptions::new())?;
            }
            parent = beneath::open_dir_nofollow(&parent, name)?;
        }
        Ok(parent)
    }

    fn failed(&self) -> impl Fn(io::Error) -> Error {
        |cause| unusable(&self.folder.path().join(&self.path), &cause)
    }
}
