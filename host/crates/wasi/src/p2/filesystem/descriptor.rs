//! The methods of `descriptor`, each a read or a write of its mount.

use difc_monitor::{Read, Status, Write};
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, HostDescriptor, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsResult, ReaddirIterator};

use super::stream::{Reader, Writer};
use super::{Checked, Fd, Handle, Opening, cached, metadata, retyped};
use crate::Guest;

impl HostDescriptor for Guest {
    async fn open_at(
        &mut self,
        folder: Fd,
        path_flags: PathFlags,
        path: String,
        open_flags: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let opening = Opening {
            path_flags,
            path,
            how: open_flags,
            flags,
        };
        let handle = match self.has_labelled_files(&folder)? {
            true => self.open_labelled(&folder, opening).await?,
            false => Handle::of(
                self.handle(&folder)?.mount.clone(),
                self.open(&folder, opening).await?,
            ),
        };
        self.hand_out(handle)
    }

    fn read_via_stream(&mut self, file: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let (mut checked, fd) = self.check_file::<Read>(&file)?;
        let stream = checked.wasi().read_via_stream(fd, offset)?;
        let (stream, mount) = (
            checked.table.delete(stream)?,
            self.handle(&file)?.mount.clone(),
        );
        Ok(self
            .table
            .push(Reader::boxed(stream, self.tracker.clone(), mount))?)
    }

    fn write_via_stream(&mut self, file: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        let (mut checked, fd) = self.check_file::<Write>(&file)?;
        let stream = checked.wasi().write_via_stream(fd, offset)?;
        self.hand_out_writer(&file, checked, stream)
    }

    fn append_via_stream(&mut self, file: Fd) -> FsResult<Resource<DynOutputStream>> {
        let (mut checked, fd) = self.check_file::<Write>(&file)?;
        let stream = checked.wasi().append_via_stream(fd)?;
        self.hand_out_writer(&file, checked, stream)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<ReaddirIterator>> {
        let (mut checked, fd) = self.check::<Read>(&fd, "").await?;
        let entries = checked.wasi().read_directory(fd).await?;
        let entries = checked.table.delete(entries)?;
        self.hand_out_listing(entries)
    }

    /// Language runtimes ask this of every mount at start, so it must not be a look inside.
    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(match self.handle(&fd)?.opened {
            Some(Descriptor::File(_)) => DescriptorType::RegularFile,
            _ => DescriptorType::Directory,
        })
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        let Handle { mount, opened, .. } = self.handle(&fd)?;
        match (opened, mount.grant().writable) {
            (None, true) => Ok(DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY),
            (None, false) => Ok(DescriptorFlags::READ),
            (Some(_), _) => {
                let (mut checked, fd) = self.check::<Status>(&fd, "").await?;
                checked.wasi().get_flags(fd).await
            }
        }
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        if let Some(read) = self.if_cached(&fd, "", |permit, file| {
            cached::read(permit, file, length, offset)
        })? {
            return Ok(read);
        }
        let (mut checked, fd) = self.check::<Read>(&fd, "").await?;
        checked.wasi().read(fd, length, offset).await
    }

    async fn advise(&mut self, fd: Fd, offset: u64, length: u64, advice: Advice) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Status>(&fd, "").await?;
        checked.wasi().advise(fd, offset, length, advice).await
    }

    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Status>(&fd, "").await?;
        checked.wasi().sync(fd).await
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Status>(&fd, "").await?;
        checked.wasi().sync_data(fd).await
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        if let Some(stat) = self.if_cached(&fd, "", cached::stat)? {
            return Ok(stat);
        }
        let (mut checked, fd) = self.check::<Read>(&fd, "").await?;
        Ok(self.host.files.shown(checked.wasi().stat(fd).await?))
    }

    async fn stat_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        let (mut checked, folder) = self.check::<Read>(&fd, &path).await?;
        let mut stat = checked.wasi().stat_at(folder, flags, path.clone()).await?;
        if stat.type_ == DescriptorType::RegularFile && self.has_labelled_files(&fd)? {
            let (mut checked, file) = self.check_labelled::<Read>(&fd, flags, path).await?;
            stat = checked.wasi().stat(file).await?;
        }
        Ok(self.host.files.shown(stat))
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        let (mut checked, fd) = self.check::<Read>(&fd, &path).await?;
        checked.wasi().readlink_at(fd, path).await
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        let (permit, descriptor) = self.look(&fd, "").await?;
        metadata::identity(permit, &self.host.files, descriptor, None).await
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        let (permit, folder) = self.look(&fd, &path).await?;
        metadata::identity(permit, &self.host.files, folder, Some((flags, path))).await
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        match (self.metadata_hash(a).await, self.metadata_hash(b).await) {
            (Ok(a), Ok(b)) => Ok((a.lower, a.upper) == (b.lower, b.upper)),
            (Err(error), _) | (_, Err(error)) => error.downcast().map(|_| false),
        }
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let (mut checked, fd) = self.check::<Write>(&fd, "").await?;
        checked.wasi().write(fd, bytes, offset).await
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Write>(&fd, "").await?;
        checked.wasi().set_size(fd, size).await
    }

    async fn set_times(
        &mut self,
        fd: Fd,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Write>(&fd, "").await?;
        checked.wasi().set_times(fd, accessed, modified).await
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        if self.has_labelled_files(&fd)? && self.is_file(&fd, flags, &path).await? {
            let (mut checked, file) = self.check_labelled::<Write>(&fd, flags, path).await?;
            return checked.wasi().set_times(file, accessed, modified).await;
        }
        let (mut checked, fd) = self.check::<Write>(&fd, &path).await?;
        checked
            .wasi()
            .set_times_at(fd, flags, path, accessed, modified)
            .await
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Write>(&fd, &path).await?;
        checked.wasi().create_directory_at(fd, path).await
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Write>(&fd, &path).await?;
        checked.wasi().remove_directory_at(fd, path).await
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Write>(&fd, &path).await?;
        checked.wasi().unlink_file_at(fd, path).await
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let (mut checked, fd) = self.check::<Write>(&fd, &path).await?;
        checked.wasi().symlink_at(fd, target, path).await
    }

    async fn link_at(
        &mut self,
        from: Fd,
        flags: PathFlags,
        old: String,
        to: Fd,
        new: String,
    ) -> FsResult<()> {
        let (mut checked, from, to) = self.check_move(&from, &to, &new).await?;
        checked.wasi().link_at(from, flags, old, to, new).await
    }

    async fn rename_at(&mut self, from: Fd, old: String, to: Fd, new: String) -> FsResult<()> {
        let (mut checked, from, to) = self.check_move(&from, &to, &new).await?;
        checked.wasi().rename_at(from, old, to, new).await
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Handle>(&fd))?;
        Ok(())
    }
}

impl Guest {
    /// Opens what has its mount's label.
    pub(super) async fn open(&mut self, folder: &Fd, opening: Opening) -> FsResult<Descriptor> {
        let Opening {
            path_flags,
            path,
            how,
            flags,
        } = &opening;
        let quickly = |permit: &_, folder: &_| cached::open(permit, folder, *path_flags, path);
        if *how == OpenFlags::empty()
            && *flags == DescriptorFlags::READ
            && let Some(opened) = self.if_cached(folder, path, quickly)?
        {
            return Ok(opened);
        }
        let (checked, fd) = match opening.writes() {
            true => self.check::<Write>(folder, path).await?,
            false => self.check::<Read>(folder, path).await?,
        };
        self.host
            .files
            .wait_for(move || checked.open_plain(&fd, opening))
            .await
    }

    fn hand_out_writer(
        &mut self,
        file: &Fd,
        mut checked: Checked,
        stream: Resource<DynOutputStream>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let mount = self.handle(file)?.mount.clone();
        let stream = checked.table.delete(stream)?;
        Ok(self.table.push(Writer::boxed(
            stream,
            self.tracker.clone(),
            mount,
            checked.may_block,
        ))?)
    }
}
