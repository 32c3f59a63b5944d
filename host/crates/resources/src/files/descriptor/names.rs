//! What each effect may do with a name in a folder. `cap-primitives` keeps every path inside.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_primitives::fs::{self as sandboxed, DirOptions, FollowSymlinks, Metadata, SystemTimeSpec};
use cap_primitives::time::SystemTime;
use difc_label::Label;
use difc_monitor::{Read, Status, Write};
use rustix::io::Errno;

use super::{Unlocked, UnlockedPath};
use crate::files::{NewTime, Stat, label_attribute, quota};

impl UnlockedPath<'_, Read> {
    pub async fn read_link(self) -> io::Result<String> {
        let target = self.run(sandboxed::read_link).await?.into_os_string();
        Ok(target.into_string().or(Err(Errno::ILSEQ))?)
    }

    /// A file's identity has its mount's label, as its name does.
    pub async fn identity(self, follow: bool) -> io::Result<[u64; 2]> {
        Ok(self.stat(follow).await?.identity)
    }

    /// The size and times of a labelled file are above this view, so the caller must not show them.
    pub(in crate::files) async fn stat(self, follow: bool) -> io::Result<Stat> {
        let disk = &self.folder.inner.disk;
        let found = self.run(move |folder, path| stat(folder, path, follow));
        Ok(Stat::new(&found.await?, disk))
    }
}

impl UnlockedPath<'_, Status> {
    pub(in crate::files) async fn names_a_file(self, follow: bool) -> io::Result<bool> {
        if !self.folder.descriptor.is_folder() {
            return Ok(false);
        }
        let is_file = |found: Metadata| found.is_file();
        (self.run(move |folder, path| Ok(stat(folder, path, follow).is_ok_and(is_file)))).await
    }
}

impl UnlockedPath<'_, Write> {
    pub async fn create_folder(self) -> io::Result<()> {
        (self.add_name(|folder, path| sandboxed::create_dir(folder, path, &DirOptions::new())))
            .await
    }

    pub async fn remove_folder(self) -> io::Result<()> {
        self.run(sandboxed::remove_dir).await
    }

    pub async fn remove_file(self) -> io::Result<()> {
        self.run(sandboxed::remove_file).await
    }

    pub async fn create_symlink(self, target: String) -> io::Result<()> {
        (self.add_name(move |folder, path| sandboxed::symlink(target.as_ref(), folder, path))).await
    }

    pub(in crate::files) async fn create_labelled(self, label: Label) -> io::Result<()> {
        if self.folder.folder().await.is_err() {
            return Err(io::Error::other("the mount's folder cannot be opened"));
        }
        let path = self.path.clone();
        (self.add_name(move |folder, _| label_attribute::create(folder, &path, &label))).await
    }

    /// The caller has made sure that the path is no file with a label of its own.
    pub(in crate::files) async fn set_times(
        self,
        follow: bool,
        accessed: NewTime,
        modified: NewTime,
    ) -> io::Result<()> {
        let absolute = |time| SystemTimeSpec::Absolute(SystemTime::from_std(time));
        let accessed = accessed.resolve()?.map(absolute);
        let modified = modified.resolve()?.map(absolute);
        let set = move |folder: &File, path: &Path| match follow {
            // This one opens the file.
            true => refuse_special(folder, path, true)
                .and_then(|()| sandboxed::set_times(folder, path, accessed, modified)),
            false => sandboxed::set_times_nofollow(folder, path, accessed, modified),
        };
        self.run(set).await
    }

    pub(in crate::files) async fn link_from(
        self,
        from: Unlocked<'_, Write>,
        old: String,
        follow: bool,
    ) -> io::Result<()> {
        let from = self.source(&from).await?;
        let link = move |to: &File, new: &Path| match follow {
            true => Err(Errno::INVAL.into()),
            false => sandboxed::hard_link(&from, old.as_ref(), to, new),
        };
        self.add_name(link).await
    }

    pub(in crate::files) async fn rename_from(
        self,
        from: Unlocked<'_, Write>,
        mut old: String,
    ) -> io::Result<()> {
        // Only a folder may get a name that ends in a slash. `cap-primitives` looks at the old name alone.
        if self.path.ends_with('/') && !old.is_empty() {
            old.push('/');
        }
        let from = self.source(&from).await?;
        (self.run(move |to, new| sandboxed::rename(&from, old.as_ref(), to, new))).await
    }

    /// The folder that a link or a rename comes from. What comes from another mount's counts here from now on.
    async fn source(&self, from: &Unlocked<'_, Write>) -> io::Result<Arc<File>> {
        let (folder, _) = (from.folder().await?.clone(), self.folder.folder().await?);
        let (own, other) = (self.folder.descriptor.object(), from.descriptor.object());
        if let Some(quota) = self
            .folder
            .quota()
            .filter(|_| own.grant().location.path() != other.grant().location.path())
        {
            self.folder
                .run(&folder, move |_| quota.recount_soon())
                .await?;
        }
        Ok(folder)
    }

    async fn add_name(
        self,
        make: impl FnOnce(&File, &Path) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        self.folder.folder().await?;
        let quota = self.folder.quota();
        (self.run(move |folder, path| quota::add_name(quota.as_ref(), || make(folder, path)))).await
    }
}

impl<E> UnlockedPath<'_, E> {
    pub(super) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&File, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let Self { folder, path } = self;
        let work = move |folder: &File| work(folder, path.as_ref());
        folder.run(folder.folder().await?, work).await
    }
}

/// Whoever is at the other end of a pipe or a device would feel it being opened.
pub(super) fn refuse_special(folder: &File, path: &Path, follow: bool) -> io::Result<()> {
    match stat(folder, path, follow) {
        Ok(found) if !(found.is_file() || found.is_dir() || found.is_symlink()) => {
            Err(Errno::NOTSUP.into())
        }
        _ => Ok(()),
    }
}

pub(super) fn following(follow: bool) -> FollowSymlinks {
    match follow {
        true => FollowSymlinks::Yes,
        false => FollowSymlinks::No,
    }
}

fn stat(folder: &File, path: &Path, follow: bool) -> io::Result<Metadata> {
    sandboxed::stat(folder, path, following(follow))
}
