//! The methods of `descriptor`.

use difc_monitor::{Read, Status, Write};
use difc_resources::files::Descriptor;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, HostDescriptor, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsResult, ReaddirIterator};

use super::convert::{self, follows, new_time};
use super::{Fd, get};
use crate::Guest;
use crate::link::retyped;
use crate::p2::io::{input, output};

impl HostDescriptor for Guest {
    async fn open_at(
        &mut self,
        folder: Fd,
        path_flags: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let options = convert::open_options(path_flags, how, flags);
        let opened = get(&self.table, &folder)?.open(path, options).await?;
        Ok(retyped(&self.table.push(opened)?))
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let reader = get(&self.table, &fd)?.reader(offset)?;
        Ok(self.table.push(input(reader))?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        let writer = get(&self.table, &fd)?.writer(Some(offset))?;
        Ok(self.table.push(output(writer))?)
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        let writer = get(&self.table, &fd)?.writer(None)?;
        Ok(self.table.push(output(writer))?)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<ReaddirIterator>> {
        let folder = get(&self.table, &fd)?.unlock::<Read>()?;
        let listing = folder.list(&mut self.listings).await?;
        Ok(retyped(&self.table.push(listing)?))
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(match get(&self.table, &fd)?.is_folder() {
            true => DescriptorType::Directory,
            false => DescriptorType::RegularFile,
        })
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        let descriptor = get(&self.table, &fd)?;
        let mode = descriptor.access_mode()?;
        let write = match (mode.write, descriptor.is_folder()) {
            (false, _) => DescriptorFlags::empty(),
            (true, false) => DescriptorFlags::WRITE,
            (true, true) => DescriptorFlags::MUTATE_DIRECTORY,
        };
        Ok(match mode.read {
            true => write | DescriptorFlags::READ,
            false => write,
        })
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let file = get(&self.table, &fd)?.unlock::<Read>()?;
        let length = length.try_into().unwrap_or(usize::MAX);
        let bytes = file.read(length, offset).await?;
        let is_at_end = bytes.is_empty();
        Ok((bytes, is_at_end))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let file = get(&self.table, &fd)?.unlock::<Write>()?;
        Ok(file.write(bytes, offset).await? as u64)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let file = get(&self.table, &fd)?.unlock::<Write>()?;
        Ok(file.set_size(size).await?)
    }

    async fn advise(&mut self, fd: Fd, offset: u64, length: u64, advice: Advice) -> FsResult<()> {
        let file = get(&self.table, &fd)?.unlock::<Status>()?;
        Ok(file.advise(offset, length, convert::advice(advice)).await?)
    }

    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        let file = get(&self.table, &fd)?.unlock::<Status>()?;
        Ok(file.sync().await?)
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        let file = get(&self.table, &fd)?.unlock::<Status>()?;
        Ok(file.sync_data().await?)
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        let file = get(&self.table, &fd)?.unlock::<Read>()?;
        Ok(convert::stat(file.stat().await?))
    }

    async fn stat_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        let folder = get(&self.table, &fd)?;
        Ok(convert::stat(folder.stat_at(path, follows(flags)).await?))
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        let link = get(&self.table, &fd)?.unlock_path::<Read>(path)?;
        Ok(link.read_link().await?)
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        let file = get(&self.table, &fd)?.unlock::<Read>()?;
        Ok(convert::hash(file.stat().await?.identity))
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        let target = get(&self.table, &fd)?.unlock_path::<Read>(path)?;
        Ok(convert::hash(target.identity(follows(flags)).await?))
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        match (self.metadata_hash(a).await, self.metadata_hash(b).await) {
            (Ok(a), Ok(b)) => Ok((a.lower, a.upper) == (b.lower, b.upper)),
            (Err(error), _) | (_, Err(error)) => error.downcast().map(|_| false),
        }
    }

    async fn set_times(
        &mut self,
        fd: Fd,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let file = get(&self.table, &fd)?.unlock::<Write>()?;
        let [accessed, modified] = [accessed, modified].map(new_time);
        Ok(file.set_times(accessed, modified).await?)
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let [accessed, modified] = [accessed, modified].map(new_time);
        let set = get(&self.table, &fd)?.set_times_at(path, follows(flags), accessed, modified);
        Ok(set.await?)
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let target = get(&self.table, &fd)?.unlock_path::<Write>(path)?;
        Ok(target.create_folder().await?)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let target = get(&self.table, &fd)?.unlock_path::<Write>(path)?;
        Ok(target.remove_folder().await?)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let target = get(&self.table, &fd)?.unlock_path::<Write>(path)?;
        Ok(target.remove_file().await?)
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let link = get(&self.table, &fd)?.unlock_path::<Write>(path)?;
        Ok(link.create_symlink(target).await?)
    }

    async fn link_at(
        &mut self,
        from: Fd,
        flags: PathFlags,
        old: String,
        to: Fd,
        new: String,
    ) -> FsResult<()> {
        let (from, to) = (get(&self.table, &from)?, get(&self.table, &to)?);
        Ok(from.link(old, follows(flags), to, new).await?)
    }

    async fn rename_at(&mut self, from: Fd, old: String, to: Fd, new: String) -> FsResult<()> {
        let (from, to) = (get(&self.table, &from)?, get(&self.table, &to)?);
        Ok(from.rename(old, to, new).await?)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Descriptor>(&fd))?;
        Ok(())
    }
}
