//! Reading, writing and seeking, and the other calls on an open file.

use bytes::Bytes;
use difc_monitor::{Read, Status, Write};
use difc_resources::files::{Advice, Descriptor, Stat};
use difc_resources::streams::{CHUNK_BYTES, Source, StreamError};

use super::abi::{AGAIN, BADF, INVAL, NOTSUP, Outcome, SPIPE, filetype, new_times};
use super::descriptors::{APPEND, Kind, NONBLOCK};
use super::{Snapshot, Syscall};

impl Syscall<'_> {
    pub(super) async fn fd_read(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        result: u32,
    ) -> Outcome {
        let buffers = self.memory.buffers(buffers, count)?;
        let entry = self.entry_mut(fd)?;
        if let Kind::Stdin(stdin) = &mut entry.kind {
            let bytes = read_stdin(stdin, entry.flags, room(&buffers)).await?;
            return self.scatter(&bytes, &buffers, result);
        }
        self.readable(fd)?;
        let position = self.position(fd).await?;
        let file = self.readable(fd)?.unlock::<Read>()?;
        let bytes = file.read(room(&buffers), position).await?;
        *self.cursor(fd)? = Some(position.saturating_add(bytes.len() as u64));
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
        self.cursor(fd)?;
        let (file, buffers) = (self.readable(fd)?, self.memory.buffers(buffers, count)?);
        let bytes = file.unlock::<Read>()?.read(room(&buffers), offset).await?;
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
        let (entry, mut written) = (self.entry_mut(fd)?, bytes.len());
        if let Kind::Output(_, output) = &mut entry.kind {
            output.sink().write_when_ready(bytes.into()).await?;
        } else if entry.flags & APPEND != 0 {
            self.writable(fd)?.unlock::<Write>()?.append(bytes).await?;
            *self.cursor(fd)? = None;
        } else {
            self.writable(fd)?;
            let position = self.position(fd).await?;
            let file = self.writable(fd)?.unlock::<Write>()?;
            written = file.write(bytes, position).await?;
            *self.cursor(fd)? = Some(position.saturating_add(written as u64));
        }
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
        self.cursor(fd)?;
        let (file, bytes) = (self.writable(fd)?, self.gather(buffers, count)?);
        let (file, flags, length) = (file.unlock::<Write>()?, self.entry(fd)?.flags, bytes.len());
        let written = match flags & APPEND {
            0 => file.write(bytes, offset).await?,
            // As on Linux, the offset does not count.
            _ => file.append(bytes).await.map(|()| length)?,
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
        self.cursor(fd)?;
        let position = match (self.snapshot, whence) {
            (Snapshot::Preview1, 0) | (Snapshot::Unstable, 2) => 0,
            (Snapshot::Preview1, 1) | (Snapshot::Unstable, 0) => self.position(fd).await?,
            (Snapshot::Preview1, 2) | (Snapshot::Unstable, 1) => self.stat(fd).await?.size,
            _ => return Err(INVAL),
        };
        let position = position
            .checked_add_signed(offset)
            .filter(|position| i64::try_from(*position).is_ok())
            .ok_or(INVAL)?;
        *self.cursor(fd)? = Some(position);
        self.memory.put_words(result, [position])
    }

    pub(super) async fn fd_tell(&mut self, fd: u32, result: u32) -> Outcome {
        let position = self.position(fd).await?;
        *self.cursor(fd)? = Some(position);
        self.memory.put_words(result, [position])
    }

    /// The host does not offer it, but a wrong descriptor gets the error that POSIX gives it.
    pub(super) async fn fd_allocate(&mut self, fd: u32, _offset: u64, _length: u64) -> Outcome {
        self.cursor(fd)?;
        self.writable(fd).and(Err(NOTSUP))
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
        Ok(file
            .unlock::<Status>()?
            .advise(offset, length, advice)
            .await?)
    }

    pub(super) async fn fd_sync(&mut self, fd: u32) -> Outcome {
        let file = self.file_or_folder(fd)?;
        Ok(file.unlock::<Status>()?.sync().await?)
    }

    pub(super) async fn fd_datasync(&mut self, fd: u32) -> Outcome {
        let file = self.file_or_folder(fd)?;
        Ok(file.unlock::<Status>()?.sync_data().await?)
    }

    pub(super) async fn fd_filestat_get(&mut self, fd: u32, result: u32) -> Outcome {
        let stream = match self.entry(fd)?.kind {
            Kind::Stdin(_) => None,
            Kind::Output(stream, _) => Some(stream),
            _ => {
                let stat = self.stat(fd).await?;
                return self.memory.put_filestat(self.snapshot, result, &stat);
            }
        };
        let kind = filetype(self.type_of_stream(stream));
        (self.memory).put_filestat_fields(self.snapshot, result, [0, 0, kind, 0, 0, 0, 0, 0])
    }

    pub(super) async fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Outcome {
        let file = self.file_or_folder(fd)?;
        if matches!(self.entry(fd)?.kind, Kind::File { writes: false, .. }) {
            return Err(INVAL);
        }
        Ok(file.unlock::<Write>()?.set_size(size).await?)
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
        Ok(file
            .unlock::<Write>()?
            .set_times(accessed, modified)
            .await?)
    }

    fn readable(&self, fd: u32) -> Outcome<&Descriptor> {
        match self.entry(fd)?.kind {
            Kind::File { reads: true, .. } => self.file_or_folder(fd),
            _ => Err(BADF),
        }
    }

    fn writable(&self, fd: u32) -> Outcome<&Descriptor> {
        match self.entry(fd)?.kind {
            Kind::File { writes: true, .. } => self.file_or_folder(fd),
            _ => Err(BADF),
        }
    }

    fn cursor(&mut self, fd: u32) -> Outcome<&mut Option<u64>> {
        match &mut self.entry_mut(fd)?.kind {
            Kind::File { position, .. } => Ok(position),
            Kind::Folder { .. } => Err(BADF),
            Kind::Stdin(_) | Kind::Output(..) => Err(SPIPE),
        }
    }

    /// The size is asked for only when it is needed, since to learn it is to read the file.
    async fn position(&mut self, fd: u32) -> Outcome<u64> {
        match *self.cursor(fd)? {
            Some(position) => Ok(position),
            None => Ok(self.stat(fd).await?.size),
        }
    }

    async fn stat(&mut self, fd: u32) -> Outcome<Stat> {
        let file = self.file_or_folder(fd)?.unlock::<Read>()?;
        Ok(file.stat().await?)
    }

    fn gather(&self, buffers: u32, count: u32) -> Outcome<Vec<u8>> {
        let buffers = self.memory.buffers(buffers, count)?;
        let mut bytes = Vec::with_capacity(room(&buffers));
        for (start, length) in buffers.into_iter().filter(|(_, length)| *length > 0) {
            let left = (CHUNK_BYTES - bytes.len()) as u32;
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

async fn read_stdin(stdin: &mut dyn Source, flags: u32, room: usize) -> Outcome<Bytes> {
    let read = match flags & NONBLOCK {
        0 if room > 0 => stdin.read_when_ready(room).await,
        _ => stdin.read(room),
    };
    match read {
        Ok(bytes) if bytes.is_empty() && room > 0 => Err(AGAIN),
        Err(StreamError::Closed) => Ok(Bytes::new()),
        read => Ok(read?),
    }
}

/// One call moves at most one chunk. A guest's library asks again for the rest.
fn room(buffers: &[(u32, u32)]) -> usize {
    let lengths = buffers.iter().map(|(_, length)| *length as usize);
    lengths.sum::<usize>().min(CHUNK_BYTES)
}
