//! The calls that take a path.
#![allow(clippy::too_many_arguments, reason = "the signatures are WASI's")]

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorType, HostDescriptor, OpenFlags, PathFlags,
};

use super::Call;
use super::abi::{Outcome, new_times};
use super::descriptors::{APPEND, Kind, NONBLOCK, RIGHT_TO_READ, RIGHT_TO_WRITE};

impl Call<'_> {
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
        let writes = rights & RIGHT_TO_WRITE != 0;
        let reads = rights & RIGHT_TO_READ != 0 || !writes;
        let hows = [
            OpenFlags::CREATE,
            OpenFlags::DIRECTORY,
            OpenFlags::EXCLUSIVE,
            OpenFlags::TRUNCATE,
        ];
        let how = (0..)
            .zip(hows)
            .filter(|(bit, _)| how >> bit & 1 != 0)
            .fold(OpenFlags::empty(), |all, (_, one)| all | one);
        let modes = [
            (reads, DescriptorFlags::READ),
            (writes, DescriptorFlags::WRITE),
            (flags & 2 != 0, DescriptorFlags::DATA_INTEGRITY_SYNC),
            (flags & 8 != 0, DescriptorFlags::REQUESTED_WRITE_SYNC),
            (flags & 16 != 0, DescriptorFlags::FILE_INTEGRITY_SYNC),
        ];
        let mode = modes
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .fold(DescriptorFlags::empty(), |all, (_, one)| all | one);
        let handle = self
            .guest
            .open_at(folder, following(lookup), path, how, mode)
            .await?
            .rep();
        let kind = match self.guest.get_type(Resource::new_borrow(handle)).await? {
            DescriptorType::Directory => Kind::Folder {
                mount: None,
                listing: None,
            },
            _ => Kind::File {
                reads,
                writes,
                position: Some(0),
            },
        };
        let opened = self
            .descriptors()
            .add(handle, flags & (APPEND | NONBLOCK), kind);
        self.memory.put(result, &opened.to_le_bytes())
    }

    pub(super) async fn path_create_directory(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Outcome {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        Ok(self.guest.create_directory_at(folder, path).await?)
    }

    pub(super) async fn path_remove_directory(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Outcome {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        Ok(self.guest.remove_directory_at(folder, path).await?)
    }

    pub(super) async fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Outcome {
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        Ok(self.guest.unlink_file_at(folder, path).await?)
    }

    pub(super) async fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        result: u32,
    ) -> Outcome {
        let (folder, again, path) = (
            self.folder(fd)?,
            self.folder(fd)?,
            self.memory.path(path, length)?,
        );
        let stat = self
            .guest
            .stat_at(folder, following(lookup), path.clone())
            .await?;
        let inode = self
            .guest
            .metadata_hash_at(again, following(lookup), path)
            .await?
            .lower;
        self.memory.put_filestat(result, &stat, inode)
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
        Ok(self
            .guest
            .set_times_at(folder, following(lookup), path, accessed, modified)
            .await?)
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
        Ok(self
            .guest
            .link_at(from, following(lookup), old, to, new)
            .await?)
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
        Ok(self.guest.rename_at(from, old, to, new).await?)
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
        Ok(self.guest.symlink_at(folder, target, path).await?)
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
        let (folder, path) = (self.folder(fd)?, self.memory.path(path, length)?);
        let mut target = self.guest.readlink_at(folder, path).await?.into_bytes();
        target.truncate(room as usize);
        self.memory.put(start, &target)?;
        self.memory.put_size(result, target.len())
    }
}

fn following(lookup: u32) -> PathFlags {
    match lookup & 1 {
        0 => PathFlags::empty(),
        _ => PathFlags::SYMLINK_FOLLOW,
    }
}
