//! Opening a path. Only here does an open file get its label.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_fs_ext::OpenOptionsFollowExt;
use difc_monitor::{FileLabel, Object, Read, Write};
use difc_policy::{FileLabels, Mount};
use rustix::io::Errno;

use super::names::{following, refuse_special};
use super::{AccessMode, Descriptor, Inner, Kind, UnlockedPath, cached};
use crate::files::{label_attribute, quota, refused};

/// The flags of `openat`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct OpenOptions {
    /// Whether to follow a link that is the last part of the path.
    pub follow: bool,
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub directory: bool,
    /// Any of `O_SYNC` and its like, none of which is supported.
    pub sync: bool,
}

pub(super) type Opened = (File, Kind);

impl OpenOptions {
    pub(in crate::files) fn to_read(follow: bool) -> Self {
        Self {
            follow,
            read: true,
            ..Self::default()
        }
    }

    pub(in crate::files) fn writes(self) -> bool {
        self.write || self.create || self.truncate
    }

    fn changing_nothing(self) -> Self {
        Self {
            create: false,
            truncate: false,
            ..self
        }
    }

    fn mode(self) -> AccessMode {
        AccessMode {
            read: self.read || !self.write,
            write: self.writes(),
        }
    }
}

impl UnlockedPath<'_, Read> {
    /// For what has its folder's label.
    pub(in crate::files) async fn open(self, options: OpenOptions) -> io::Result<Descriptor> {
        let (parent, inner) = (self.folder.descriptor, self.folder.inner);
        let mut options = options.changing_nothing();
        options.write = false;
        let is_plain = options == OpenOptions::to_read(options.follow);
        let quick = match is_plain && !inner.disk.may_block {
            true => cached::open(self.folder.folder().await?, &self.path, options.follow),
            false => None,
        };
        let opened = match quick {
            Some(opened) => opened,
            None => (self.run(move |folder, path| open(folder, path, options))).await?,
        };
        Ok(parent.child(parent.object().clone(), opened, options, inner))
    }
}

impl UnlockedPath<'_, Write> {
    /// For what has its folder's label, which a new file has.
    pub(in crate::files) async fn open(self, options: OpenOptions) -> io::Result<Descriptor> {
        let (parent, inner) = (self.folder.descriptor, self.folder.inner);
        self.folder.folder().await?;
        let quota = self.folder.quota();
        let mode_is_label = parent.object().grant().files == FileLabels::Mode;
        let work = move |folder: &File, path: &Path| {
            let is_new =
                || cap_primitives::fs::stat(folder, path, following(options.follow)).is_err();
            let quota = quota.filter(|_| options.create && is_new());
            let (file, kind) = quota::add_name(quota.as_ref(), || open(folder, path, options))?;
            if mode_is_label && kind == Kind::File {
                label_attribute::make_private(&file)?;
            }
            Ok((file, kind))
        };
        let opened = self.run(work).await?;
        Ok(parent.child(parent.object().clone(), opened, options, inner))
    }
}

impl<E> UnlockedPath<'_, E> {
    /// Opens what exists, changes nothing, and puts it behind its own label. The label is read from
    /// the open file, never from its path, so a link or a rename in between makes no difference.
    pub(in crate::files) async fn find(self, options: OpenOptions) -> io::Result<Descriptor> {
        let (parent, inner) = (self.folder.descriptor, self.folder.inner);
        let (labels, path) = (parent.object().grant().files, self.path.clone());
        let mut options = options.changing_nothing();
        options.exclusive = false;
        let work = move |folder: &File, path: &Path| {
            let opened = open(folder, path, options)?;
            Ok(match &opened {
                (file, Kind::File) => (label_attribute::read(file, labels)?, opened),
                _ => (FileLabel::None, opened),
            })
        };
        let (label, opened) = self.run(work).await?;
        let object = parent.subject().file(parent.object(), label, &path);
        Ok(parent.child(object.map_err(refused)?, opened, options, inner))
    }
}

impl Descriptor {
    fn child(
        &self,
        object: Object<Mount>,
        (file, kind): Opened,
        options: OpenOptions,
        parent: &Inner,
    ) -> Self {
        let inner = Inner {
            file: Arc::new(file).into(),
            root: (self.root_of(parent).filter(|_| object.grant().writable)).cloned(),
            mode: options.mode(),
            disk: parent.disk.clone(),
        };
        Self {
            guarded: object.guard(inner),
            tracker: self.tracker.clone(),
            kind,
        }
    }
}

fn open(folder: &File, path: &Path, options: OpenOptions) -> io::Result<Opened> {
    refuse_special(folder, path, options.follow)?;
    if options.sync {
        return Err(Errno::NOTSUP.into());
    }
    if options.directory && (options.create || options.exclusive || options.truncate) {
        return Err(Errno::INVAL.into());
    }
    let mut how = cap_primitives::fs::OpenOptions::new();
    how.read(options.mode().read)
        .write(options.mode().write)
        .create(options.create)
        .create_new(options.create && options.exclusive)
        .truncate(options.truncate)
        .follow(following(options.follow));
    let file = cap_primitives::fs::open(folder, path, &how)?;
    match file.metadata()?.is_dir() {
        true => Ok((file, Kind::Folder)),
        false if options.directory => Err(Errno::NOTDIR.into()),
        false => Ok((file, Kind::File)),
    }
}
