//! Reading, writing and seeking, and the other calls on an open file.

use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorStat, ErrorCode, HostDescriptor,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, StreamError};

use super::Call;
use super::abi::{AGAIN, BADF, INVAL, Outcome, SPIPE, new_times};
use super::descriptors::{APPEND, Entry, Kind, NONBLOCK};

/// What one call moves at most. A guest's library asks again for the rest.
const MAX_TRANSFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Direction {
    Reading,
    Writing,
}

impl Call<'_> {
    pub(super) async fn fd_read(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        result: u32,
    ) -> Outcome {
        let buffers = self.memory.buffers(buffers, count)?;
        let bytes = match *self.entry(fd)? {
            Entry {
                kind: Kind::Stdin,
                handle,
                flags,
            } => self.read_stdin(handle, flags, room(&buffers)).await?,
            _ => {
                let (file, position) =
                    (self.file(fd, Direction::Reading)?, self.position(fd).await?);
                let (bytes, _) = self
                    .guest
                    .read(file, room(&buffers) as u64, position)
                    .await?;
                self.set_position(fd, Some(position.saturating_add(bytes.len() as u64)))?;
                bytes.into()
            }
        };
        self.scatter(&bytes, &buffers, result)
    }

    pub(super) async fn fd_pread(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        offset: u64,
        result: u32,
    ) -> Outcome {
        self.seekable(fd)?;
        let (file, buffers) = (
            self.file(fd, Direction::Reading)?,
            self.memory.buffers(buffers, count)?,
        );
        let (bytes, _) = self.guest.read(file, room(&buffers) as u64, offset).await?;
        self.scatter(&bytes, &buffers, result)
    }

    pub(super) async fn fd_write(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        result: u32,
    ) -> Outcome {
        let bytes = self.gather(buffers, count)?;
        let written = match *self.entry(fd)? {
            Entry {
                kind: Kind::Output(_),
                handle,
                ..
            } => {
                let stream = self
                    .guest
                    .table
                    .get_mut(&Resource::<DynOutputStream>::new_borrow(handle))?;
                let mut bytes = Bytes::from(bytes);
                bytes.truncate(stream.write_ready().await?);
                stream.write(bytes.clone())?;
                bytes.len()
            }
            Entry { flags, .. } if flags & APPEND != 0 => {
                let written = self.append(fd, bytes).await?;
                self.set_position(fd, None)?;
                written
            }
            _ => {
                let (file, position) =
                    (self.file(fd, Direction::Writing)?, self.position(fd).await?);
                let written = self.guest.write(file, bytes, position).await?;
                self.set_position(fd, Some(position.saturating_add(written)))?;
                written as usize
            }
        };
        self.memory.put_size(result, written)
    }

    pub(super) async fn fd_pwrite(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        offset: u64,
        result: u32,
    ) -> Outcome {
        self.seekable(fd)?;
        let (file, bytes) = (
            self.file(fd, Direction::Writing)?,
            self.gather(buffers, count)?,
        );
        let written = match self.entry(fd)?.flags & APPEND {
            0 => self.guest.write(file, bytes, offset).await? as usize,
            // As on Linux.
            _ => self.append(fd, bytes).await?,
        };
        self.memory.put_size(result, written)
    }

    pub(super) async fn fd_seek(
        &mut self,
        fd: u32,
        offset: i64,
        whence: u32,
        result: u32,
    ) -> Outcome {
        self.seekable(fd)?;
        let position = match whence {
            0 => 0,
            1 => self.position(fd).await?,
            2 => self.stat(fd).await?.size,
            _ => return Err(INVAL),
        };
        let position = position
            .checked_add_signed(offset)
            .filter(|position| i64::try_from(*position).is_ok())
            .ok_or(INVAL)?;
        self.set_position(fd, Some(position))?;
        self.memory.put_words(result, [position])
    }

    pub(super) async fn fd_tell(&mut self, fd: u32, result: u32) -> Outcome {
        self.fd_seek(fd, 0, 1, result).await
    }

    pub(super) async fn fd_advise(
        &mut self,
        fd: u32,
        offset: u64,
        length: u64,
        advice: u32,
    ) -> Outcome {
        use Advice::{DontNeed, NoReuse, Normal, Random, Sequential, WillNeed};
        let file = self.file_or_folder(fd)?;
        let advice = *[Normal, Sequential, Random, WillNeed, DontNeed, NoReuse]
            .get(advice as usize)
            .ok_or(INVAL)?;
        Ok(self.guest.advise(file, offset, length, advice).await?)
    }

    pub(super) async fn fd_sync(&mut self, fd: u32) -> Outcome {
        let file = self.file_or_folder(fd)?;
        Ok(self.guest.sync(file).await?)
    }

    pub(super) async fn fd_datasync(&mut self, fd: u32) -> Outcome {
        let file = self.file_or_folder(fd)?;
        Ok(self.guest.sync_data(file).await?)
    }

    pub(super) async fn fd_filestat_get(&mut self, fd: u32, result: u32) -> Outcome {
        let stream = match self.entry(fd)?.kind {
            Kind::Stdin => None,
            Kind::Output(stream) => Some(stream),
            _ => {
                let (stat, file) = (self.stat(fd).await?, self.file_or_folder(fd)?);
                let inode = self.guest.metadata_hash(file).await?.lower;
                return self.memory.put_filestat(result, &stat, inode);
            }
        };
        let kind = super::abi::filetype(self.type_of_stream(stream));
        self.memory.put_words(result, [0, 0, kind, 0, 0, 0, 0, 0])
    }

    pub(super) async fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Outcome {
        let file = self.file_or_folder(fd)?;
        if matches!(self.entry(fd)?.kind, Kind::File { writes: false, .. }) {
            return Err(INVAL);
        }
        Ok(self.guest.set_size(file, size).await?)
    }

    pub(super) async fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        accessed: u64,
        modified: u64,
        which: u32,
    ) -> Outcome {
        let (file, [accessed, modified]) = (
            self.file_or_folder(fd)?,
            new_times(accessed, modified, which)?,
        );
        Ok(self.guest.set_times(file, accessed, modified).await?)
    }

    async fn read_stdin(&mut self, handle: u32, flags: u32, room: usize) -> Outcome<Bytes> {
        let stream = self
            .guest
            .table
            .get_mut(&Resource::<DynInputStream>::new_borrow(handle))?;
        let read = match flags & NONBLOCK {
            0 if room > 0 => stream.blocking_read(room).await,
            _ => stream.read(room),
        };
        match read {
            Ok(bytes) if bytes.is_empty() && room > 0 => Err(AGAIN),
            Err(StreamError::Closed) => Ok(Bytes::new()),
            read => Ok(read?),
        }
    }

    async fn append(&mut self, fd: u32, bytes: Vec<u8>) -> Outcome<usize> {
        let (file, length) = (self.file(fd, Direction::Writing)?, bytes.len());
        let stream = self.guest.append_via_stream(file)?;
        let mut stream = self.guest.table.delete(stream)?;
        match stream.blocking_write_and_flush(bytes.into()).await {
            // A callee has raised the guest since the stream was made.
            Err(StreamError::Closed) => Err(ErrorCode::Access.into()),
            written => Ok(written.map(|()| length)?),
        }
    }

    fn file(&mut self, fd: u32, direction: Direction) -> Outcome<Resource<Descriptor>> {
        match (&self.entry(fd)?.kind, direction) {
            (Kind::File { reads: true, .. }, Direction::Reading)
            | (Kind::File { writes: true, .. }, Direction::Writing) => self.file_or_folder(fd),
            _ => Err(BADF),
        }
    }

    fn seekable(&mut self, fd: u32) -> Outcome<&mut Option<u64>> {
        match &mut self.entry(fd)?.kind {
            Kind::File { position, .. } => Ok(position),
            Kind::Folder { .. } => Err(BADF),
            Kind::Stdin | Kind::Output(_) => Err(SPIPE),
        }
    }

    /// The size is asked for only when it is needed, since to learn it is to read the file.
    async fn position(&mut self, fd: u32) -> Outcome<u64> {
        match *self.seekable(fd)? {
            Some(position) => Ok(position),
            None => Ok(self.stat(fd).await?.size),
        }
    }

    fn set_position(&mut self, fd: u32, position: Option<u64>) -> Outcome {
        *self.seekable(fd)? = position;
        Ok(())
    }

    async fn stat(&mut self, fd: u32) -> Outcome<DescriptorStat> {
        let file = self.file_or_folder(fd)?;
        Ok(self.guest.stat(file).await?)
    }

    fn gather(&mut self, buffers: u32, count: u32) -> Outcome<Vec<u8>> {
        let buffers = self.memory.buffers(buffers, count)?;
        let mut bytes = Vec::with_capacity(room(&buffers));
        for (start, length) in buffers.into_iter().filter(|(_, length)| *length > 0) {
            let left = (MAX_TRANSFER_BYTES - bytes.len()) as u32;
            bytes.extend_from_slice(self.memory.bytes(start, length.min(left))?);
        }
        Ok(bytes)
    }

    fn scatter(&mut self, bytes: &[u8], buffers: &[(u32, u32)], result: u32) -> Outcome {
        let mut rest = bytes;
        for (start, length) in buffers {
            let (part, after) = rest.split_at(rest.len().min(*length as usize));
            if !part.is_empty() {
                self.memory.put(*start, part)?;
            }
            rest = after;
        }
        self.memory.put_size(result, bytes.len())
    }
}

fn room(buffers: &[(u32, u32)]) -> usize {
    let lengths = buffers.iter().map(|(_, length)| *length as usize);
    lengths.sum::<usize>().min(MAX_TRANSFER_BYTES)
}
