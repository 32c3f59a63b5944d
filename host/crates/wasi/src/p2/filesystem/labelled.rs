//! Files with a label of their own. The label is read from the open file, never from its path, so
//! a link or a rename in between changes nothing.

use difc_label::Label;
use difc_monitor::{Denied, Effect, FileLabel, Object, Read, Status, Write};
use difc_policy::{FileLabels, Mount};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::{Checked, Fd, Handle, Opening, marks, metadata};
use crate::Guest;

impl Guest {
    pub(super) fn has_labelled_files(&self, folder: &Fd) -> FsResult<bool> {
        Ok(self.handle(folder)?.mount.grant().files != FileLabels::Mount)
    }

    /// A file that exists is opened under its own label. Making one is a write to its folder.
    pub(super) async fn open_labelled(
        &mut self,
        folder: &Fd,
        opening: Opening,
    ) -> FsResult<Handle> {
        let mount = &self.handle(folder)?.mount;
        if opening
            .how
            .contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE)
            || (opening.writes() && !mount.grant().writable)
        {
            return self.create_unlabelled(folder, opening).await;
        }
        let (truncates, path) = (opening.how.contains(OpenFlags::TRUNCATE), &opening.path);
        let mut harmless = opening.clone();
        harmless.how = opening.how & OpenFlags::DIRECTORY;
        if truncates {
            harmless.flags |= DescriptorFlags::WRITE;
        }
        let writes = harmless.flags.contains(DescriptorFlags::WRITE);
        let found = match writes {
            true => self.find::<Status>(folder, harmless).await,
            false => self.find::<Read>(folder, harmless).await,
        };
        let (file, opened) = match found {
            Err(error)
                if opening.how.contains(OpenFlags::CREATE) && is(&error, ErrorCode::NoEntry) =>
            {
                return self.create_unlabelled(folder, opening).await;
            }
            found => found?,
        };
        if writes {
            let permit = self
                .tracker
                .access::<Write>(&file, path)
                .map_err(super::denied)?;
            if truncates {
                let mut checked = self.host.files.checked();
                let fd = checked.admit(permit, opened.clone())?;
                checked.wasi().set_size(fd, 0).await?;
            }
        } else {
            let _opened = self
                .tracker
                .access::<Read>(&file, path)
                .map_err(super::denied)?;
        }
        Ok(Handle::of(file, opened))
    }

    pub(super) async fn is_file(
        &mut self,
        folder: &Fd,
        flags: PathFlags,
        path: &str,
    ) -> FsResult<bool> {
        let (_looked, Descriptor::Dir(folder)) = self.look::<Status>(folder, path).await? else {
            return Ok(false);
        };
        let path = path.to_owned();
        let found = self
            .host
            .files
            .wait_for(move || metadata::stat(&folder.dir, flags, &path));
        Ok(found.await.is_ok_and(|found| found.is_file()))
    }

    /// Checks one use of the file at `path`.
    pub(super) async fn check_labelled<E: Effect>(
        &mut self,
        folder: &Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<(Checked, Fd)> {
        let (file, opened) = self
            .find::<Status>(folder, Opening::to_read(flags, &path))
            .await?;
        let mut checked = self.host.files.checked();
        let fd = checked.admit(
            self.tracker
                .access::<E>(&file, &path)
                .map_err(super::denied)?,
            opened,
        )?;
        Ok((checked, fd))
    }

    /// `path` is within `mount`.
    pub(crate) async fn create_labelled(
        &mut self,
        mount: Object<Mount>,
        path: String,
        label: Label,
    ) -> Result<std::io::Result<()>, Denied> {
        self.subject().require_above(&mount, &label)?;
        let permit = self.tracker.access::<Write>(&mount, &path)?;
        let files = &self.host.files;
        Ok(
            match super::root::open(&permit, &mount, &self.subject(), files).await {
                Ok(Descriptor::Dir(root)) => {
                    files
                        .wait_for(move || marks::create(permit, &root.dir, &path, &label))
                        .await
                }
                _ => Err(std::io::Error::other("the mount's folder cannot be opened")),
            },
        )
    }

    /// A file's label can be known at its mount's.
    pub(crate) async fn label_of(
        &mut self,
        mount: Object<Mount>,
        path: &str,
    ) -> Result<FsResult<Label>, Denied> {
        let _looked = self.tracker.access::<Read>(&mount, path)?;
        let root = match self.hand_out_root(mount) {
            Ok(root) => root,
            Err(trap) => return Ok(Err(FsError::trap(trap))),
        };
        let found = self
            .find::<Read>(&root, Opening::to_read(PathFlags::SYMLINK_FOLLOW, path))
            .await;
        let _ = HostDescriptor::drop(self, root);
        Ok(found.map(|(file, _)| file.label()))
    }

    /// Looks `opening.path` up, which is an `E` of the folder. The opening must change nothing.
    async fn find<E: Effect>(
        &mut self,
        folder: &Fd,
        opening: Opening,
    ) -> FsResult<(Object<Mount>, Descriptor)> {
        let (checked, fd) = self.check::<E>(folder, &opening.path).await?;
        let mount = self.handle(folder)?.mount.clone();
        let (kind, path) = (mount.grant().files, opening.path.clone());
        let open = move || {
            let opened = checked.open_plain(&fd, opening)?;
            let marks = match &opened {
                Descriptor::File(file) => marks::read(&file.file, kind)?,
                Descriptor::Dir(_) => FileLabel::None,
            };
            Ok::<_, FsError>((marks, opened))
        };
        let (marks, opened) = self.host.files.wait_for(open).await?;
        Ok((
            self.subject()
                .file(&mount, marks, &path)
                .map_err(super::denied)?,
            opened,
        ))
    }

    /// Never opens a file that another has made meanwhile, since that may have a label.
    async fn create_unlabelled(&mut self, folder: &Fd, mut opening: Opening) -> FsResult<Handle> {
        opening.how |= OpenFlags::EXCLUSIVE;
        let opened = self.open(folder, opening).await?;
        let mount = self.handle(folder)?.mount.clone();
        if let (FileLabels::Mode, Descriptor::File(file)) = (mount.grant().files, &opened) {
            marks::make_private(&file.file)?;
        }
        Ok(Handle::of(mount, opened))
    }
}

impl Opening {
    fn to_read(path_flags: PathFlags, path: &str) -> Self {
        Self {
            path_flags,
            path: path.to_owned(),
            how: OpenFlags::empty(),
            flags: DescriptorFlags::READ,
        }
    }
}

fn is(error: &FsError, code: ErrorCode) -> bool {
    error.downcast_ref() == Some(&code)
}
