//! The calls that take a path.
#![allow(clippy::too_many_arguments, reason = "the signatures are WASI's")]

use difc_monitor::{Effect, Read, Write};
use difc_resources::files::{OpenOptions, UnlockedPath};

use super::Syscall;
use super::abi::{MFILE, Outcome, new_times};
use super::descriptors::{APPEND, Kind, NONBLOCK, RIGHT_TO_READ, RIGHT_TO_WRITE};

/// `dsync`, `rsync` and `sync`.
const SYNC_FLAGS: u32 = 2 | 8 | 16;

impl Syscall<'_> {
    pub(super) async fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        how: u32,
        rights: u64,
        _inherited: u64,
        flags: u32,
        result: u32,
    ) -> Outcome {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        self.memory.bytes(result, 4)?;
        let write = rights & RIGHT_TO_WRITE != 0;
        let options = OpenOptions {
            follow: follows(lookup),
            read: rights & RIGHT_TO_READ != 0 || !write,
            write,
            create: how & 1 != 0,
            directory: how & 2 != 0,
            exclusive: how & 4 != 0,
            truncate: how & 8 != 0,
            sync: flags & SYNC_FLAGS != 0,
        };
        let descriptor = folder.open(path, options).await?;
        let kind = match descriptor.is_folder() {
            true => Kind::Folder {
                descriptor,
                listing: None,
            },
            false => Kind::File {
                descriptor,
                reads: options.read,
                writes: write,
                position: Some(0),
            },
        };
        let opened = (self.guest.descriptors).add(flags & (APPEND | NONBLOCK), kind);
        self.memory.put(result, &opened.ok_or(MFILE)?.to_le_bytes())
    }

    pub(super) async fn path_create_directory(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Outcome {
        let target = self.unlock_path::<Write>(fd, path, length)?;
        Ok(target.create_folder().await?)
    }

    pub(super) async fn path_remove_directory(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Outcome {
        let target = self.unlock_path::<Write>(fd, path, length)?;
        Ok(target.remove_folder().await?)
    }

    pub(super) async fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Outcome {
        let target = self.unlock_path::<Write>(fd, path, length)?;
        Ok(target.remove_file().await?)
    }

    pub(super) async fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        result: u32,
    ) -> Outcome {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        let stat = folder.stat_at(path, follows(lookup)).await?;
        self.memory.put_filestat(self.snapshot, result, &stat)
    }

    pub(super) async fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        which: u32,
    ) -> Outcome {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        let [accessed, modified] = new_times(accessed, modified, which)?;
        let set = folder.set_times_at(path, follows(lookup), accessed, modified);
        Ok(set.await?)
    }

    pub(super) async fn path_link(
        &mut self,
        from: u32,
        lookup: u32,
        old: u32,
        old_length: u32,
        to: u32,
        new: u32,
        new_length: u32,
    ) -> Outcome {
        let (from, old) = (self.folder(from)?, self.memory.path(old, old_length)?);
        let (to, new) = (self.folder(to)?, self.memory.path(new, new_length)?);
        Ok(from.link(old, follows(lookup), to, new).await?)
    }

    pub(super) async fn path_rename(
        &mut self,
        from: u32,
        old: u32,
        old_length: u32,
        to: u32,
        new: u32,
        new_length: u32,
    ) -> Outcome {
        let (from, old) = (self.folder(from)?, self.memory.path(old, old_length)?);
        let (to, new) = (self.folder(to)?, self.memory.path(new, new_length)?);
        Ok(from.rename(old, to, new).await?)
    }

    pub(super) async fn path_symlink(
        &mut self,
        target: u32,
        target_length: u32,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Outcome {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        let target = self.memory.path(target, target_length)?;
        let link = folder.unlock_path::<Write>(path)?;
        Ok(link.create_symlink(target).await?)
    }

    pub(super) async fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        start: u32,
        room: u32,
        result: u32,
    ) -> Outcome {
        let link = self.unlock_path::<Read>(fd, path, length)?;
        let mut target = link.read_link().await?.into_bytes();
        target.truncate(room as usize);
        self.memory.put(start, &target)?;
        self.memory.put_size(result, target.len())
    }

    fn unlock_path<E: Effect>(
        &self,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Outcome<UnlockedPath<'_, E>> {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        Ok(folder.unlock_path(path)?)
    }
}

fn follows(lookup: u32) -> bool {
    lookup & 1 != 0
}
