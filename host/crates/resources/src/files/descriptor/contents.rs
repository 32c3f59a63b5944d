//! What each effect may do with an open file or folder.

use std::fs::{File, FileTimes};
use std::io::{self, IoSlice, Write as _};
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;

use cap_primitives::fs::{DirEntry, Metadata, OpenOptions};
use difc_monitor::{Read, Status, Write};
use rustix::fs::{Advice, OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{Errno, ReadWriteFlags, pread, pwritev2, retry_on_intr};

use super::{Unlocked, cached};
use crate::files::{Entry, FileKind, Listing, NewTime, Stat, quota};
use crate::memory::MemoryBudget;
use crate::streams::CHUNK_BYTES;

impl Unlocked<'_, Read> {
    /// Gives at most one chunk, and nothing at the end of the file.
    pub async fn read(self, length: usize, offset: u64) -> io::Result<Vec<u8>> {
        let file = self.file()?;
        if !self.inner.disk.may_block
            && let Some(bytes) = cached::read(file, length.min(CHUNK_BYTES), offset)
        {
            return Ok(bytes);
        }
        self.run(file, move |file| read(file, length, offset)).await
    }

    pub async fn stat(self) -> io::Result<Stat> {
        let metadata = match self.file() {
            // An open file's inode is in memory.
            Ok(file) => Metadata::from_file(file)?,
            Err(_) => self.run(self.opened().await?, Metadata::from_file).await?,
        };
        Ok(Stat::new(&metadata, &self.inner.disk))
    }

    /// The host holds the entries, so they count against `budget` until they are dropped.
    pub async fn list(self, budget: &mut MemoryBudget) -> io::Result<Listing> {
        let list = move |folder: &File| {
            let entries = cap_primitives::fs::read_base_dir(folder)?;
            Ok(entries
                .filter_map(|entry| entry.map(describe).transpose())
                .collect())
        };
        Listing::new(self.run(self.folder().await?, list).await?, budget)
    }
}

impl Unlocked<'_, Write> {
    /// Returns how many of the bytes were written.
    pub async fn write(self, bytes: Vec<u8>, offset: u64) -> io::Result<usize> {
        let end = offset.saturating_add(bytes.len() as u64);
        (self.grow(move |_| end, move |file| file.write_at(&bytes, offset))).await
    }

    pub async fn append(self, bytes: Vec<u8>) -> io::Result<()> {
        let added = bytes.len() as u64;
        (self.grow(
            move |length| length + added,
            move |file| append(file, &bytes),
        ))
        .await
    }

    pub async fn set_size(self, size: u64) -> io::Result<()> {
        (self.grow(move |_| size, move |file| file.set_len(size))).await
    }

    async fn grow<T: Send + 'static>(
        self,
        end: impl FnOnce(u64) -> u64 + Send + 'static,
        write: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (shared, quota) = (self.file()?.clone(), self.quota());
        let work = move |file: &File| quota::grow(quota.as_ref(), &shared, end, || write(file));
        self.run(self.file()?, work).await
    }

    pub async fn set_times(self, accessed: NewTime, modified: NewTime) -> io::Result<()> {
        let (file, times) = (self.opened().await?, FileTimes::new());
        let times = (accessed.resolve()?).map_or(times, |time| times.set_accessed(time));
        let times = (modified.resolve()?).map_or(times, |time| times.set_modified(time));
        self.run(file, move |file| file.set_times(times)).await
    }
}

impl Unlocked<'_, Status> {
    pub async fn sync(self) -> io::Result<()> {
        self.sync_with(File::sync_all).await
    }

    pub async fn sync_data(self) -> io::Result<()> {
        self.sync_with(File::sync_data).await
    }

    pub async fn advise(self, offset: u64, length: u64, advice: Advice) -> io::Result<()> {
        let length = NonZeroU64::new(length);
        let advise = move |file: &File| Ok(rustix::fs::fadvise(file, offset, length, advice)?);
        self.run(self.file()?, advise).await
    }

    async fn sync_with(self, sync: fn(&File) -> io::Result<()>) -> io::Result<()> {
        if let Ok(file) = self.file() {
            return self.run(file, sync).await;
        }
        // Without `openat2`, a folder may have been opened with `O_PATH`, which cannot sync.
        let reopen = move |folder: &File| {
            let options = OpenOptions::new().read(true).clone();
            sync(&cap_primitives::fs::open(folder, ".".as_ref(), &options)?)
        };
        self.run(self.opened().await?, reopen).await
    }
}

/// None for a name that is not UTF-8, which no guest could use, and for a file that has just been
/// removed. Most guests stop at a listing's first error, so one entry must not cause one.
fn describe(entry: DirEntry) -> Option<Entry> {
    let name = entry.file_name().into_string().ok()?;
    let kind = match entry.metadata() {
        Ok(metadata) => FileKind::of(metadata.file_type()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return None,
        Err(_) => FileKind::Other,
    };
    Some(Entry { kind, name })
}

pub(super) fn read(file: &File, length: usize, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length.min(CHUNK_BYTES)];
    let count = retry_on_intr(|| pread(file, bytes.as_mut_slice(), offset))?;
    bytes.truncate(count);
    Ok(bytes)
}

/// The kernel finds the end, so two guests that append at once do not overwrite each other.
pub(super) fn append(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match pwritev2(file, &[IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
            Err(Errno::NOSYS | Errno::NOTSUP) => {
                let flags = fcntl_getfl(file)?;
                fcntl_setfl(file, flags | OFlags::APPEND)?;
                let written = file.write_all(bytes);
                fcntl_setfl(file, flags)?;
                return written;
            }
            Err(cause) => return Err(cause.into()),
        }
    }
    Ok(())
}
