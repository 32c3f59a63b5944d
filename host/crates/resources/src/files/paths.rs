//! Operations on a path that take more than one decision: those that may meet a file with a label of
//! its own, and those that name two folders.

use std::io;

use difc_label::Label;
use difc_monitor::{Denied, Read, Status, Write};
use difc_policy::FileLabels;
use rustix::io::Errno;

use super::{Descriptor, FileKind, NewTime, OpenOptions, Stat, Unlocked, UnlockedPath};
use super::{errno, refused};

impl Descriptor {
    pub async fn open(&self, path: String, options: OpenOptions) -> io::Result<Self> {
        if self.has_labelled_files() {
            self.open_labelled(path, options).await
        } else if options.writes() {
            self.unlock_path::<Write>(path)?.open(options).await
        } else {
            self.unlock_path::<Read>(path)?.open(options).await
        }
    }

    pub async fn stat_at(&self, path: String, follow: bool) -> io::Result<Stat> {
        let again = self.has_labelled_files().then(|| path.clone());
        let stat = self.unlock_path::<Read>(path)?.stat(follow).await?;
        let Some(path) = again.filter(|_| stat.kind == FileKind::File) else {
            return Ok(stat);
        };
        let file = self.find_to_read(&path, follow).await?;
        let file = file.decide::<Read>(&path).map_err(refused)?;
        file.stat().await
    }

    pub async fn set_times_at(
        &self,
        path: String,
        follow: bool,
        accessed: NewTime,
        modified: NewTime,
    ) -> io::Result<()> {
        if self.has_labelled_files()
            && (self.unlock_path::<Status>(path.clone())?)
                .names_a_file(follow)
                .await?
        {
            let file = self.find_to_read(&path, follow).await?;
            let file = file.decide::<Write>(&path).map_err(refused)?;
            return file.set_times(accessed, modified).await;
        }
        let target = self.unlock_path::<Write>(path)?;
        target.set_times(follow, accessed, modified).await
    }

    pub async fn link(&self, old: String, follow: bool, to: &Self, new: String) -> io::Result<()> {
        let (from, new) = self.unlock_move(to, new)?;
        new.link_from(from, old, follow).await
    }

    pub async fn rename(&self, old: String, to: &Self, new: String) -> io::Result<()> {
        let (from, new) = self.unlock_move(to, new)?;
        new.rename_from(from, old).await
    }

    /// Makes an empty file that has `label`.
    pub async fn create_labelled(
        &self,
        path: String,
        label: Label,
    ) -> Result<io::Result<()>, Denied> {
        self.subject().require_above(self.object(), &label)?;
        let target = self.decide::<Write>(&path)?.at(path);
        Ok(target.create_labelled(label).await)
    }

    /// A file's label can be known at its mount's.
    pub async fn label_of(&self, path: String) -> Result<io::Result<Label>, Denied> {
        let target = self.decide::<Read>(&path)?.at(path);
        let found = target.find(OpenOptions::to_read(true)).await;
        Ok(found.map(|file| file.object().label()))
    }

    fn has_labelled_files(&self) -> bool {
        self.object().grant().files != FileLabels::Mount
    }

    /// A file that exists is opened under its own label. Making one is a write to its folder.
    async fn open_labelled(&self, path: String, options: OpenOptions) -> io::Result<Self> {
        let is_read_only = !self.object().grant().writable;
        if (options.create && options.exclusive) || (options.writes() && is_read_only) {
            return self.create_unlabelled(path, options).await;
        }
        let write = options.write || options.truncate;
        let lookup = OpenOptions { write, ..options };
        let found = match write {
            true => self.unlock_path::<Status>(path.clone())?.find(lookup).await,
            false => self.unlock_path::<Read>(path.clone())?.find(lookup).await,
        };
        let file = match found {
            Err(error) if options.create && errno(&error) == Errno::NOENT => {
                return self.create_unlabelled(path, options).await;
            }
            found => found?,
        };
        // Opening a file raises the guest to the file's label, even if nothing more is done with it.
        if write {
            let unlocked = file.decide::<Write>(&path).map_err(refused)?;
            if options.truncate {
                unlocked.set_size(0).await?;
            }
        } else {
            file.decide::<Read>(&path).map_err(refused)?;
        }
        Ok(file)
    }

    /// Never opens a file that another has made meanwhile, since that may have a label.
    async fn create_unlabelled(&self, path: String, mut options: OpenOptions) -> io::Result<Self> {
        options.exclusive = true;
        self.unlock_path::<Write>(path)?.open(options).await
    }

    async fn find_to_read(&self, path: &str, follow: bool) -> io::Result<Self> {
        let target = self.unlock_path::<Status>(path.to_owned())?;
        target.find(OpenOptions::to_read(follow)).await
    }

    fn unlock_move<'a>(
        &'a self,
        to: &'a Self,
        new: String,
    ) -> io::Result<(Unlocked<'a, Write>, UnlockedPath<'a, Write>)> {
        let allowed = self
            .subject()
            .move_between(self.object(), to.object(), &new);
        let from = allowed.and_then(|()| self.decide(&new)).map_err(refused)?;
        Ok((from, to.unlock_path(new)?))
    }
}
