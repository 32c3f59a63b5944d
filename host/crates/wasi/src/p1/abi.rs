//! WASI 0.1's error numbers and layouts, and the guest's memory.

use std::io;
use std::time::Duration;

use difc_resources::files::{FileKind, NewTime, Stat, errno};
use difc_resources::streams::StreamError;
use rustix::io::Errno;
use wasmtime::format_err;

use super::Snapshot;
use crate::clocks::nanoseconds;

pub(super) const AGAIN: Fault = Fault::Errno(6);
pub(super) const BADF: Fault = Fault::Errno(8);
pub(super) const ILSEQ: Fault = Fault::Errno(25);
pub(super) const INVAL: Fault = Fault::Errno(28);
pub(super) const IO: Fault = Fault::Errno(29);
pub(super) const MFILE: Fault = Fault::Errno(33);
pub(super) const NAMETOOLONG: Fault = Fault::Errno(37);
pub(super) const NOTDIR: Fault = Fault::Errno(54);
pub(super) const NOTSOCK: Fault = Fault::Errno(57);
pub(super) const NOTSUP: Fault = Fault::Errno(58);
pub(super) const OVERFLOW: Fault = Fault::Errno(61);
pub(super) const PIPE: Fault = Fault::Errno(64);
pub(super) const SPIPE: Fault = Fault::Errno(70);

const MAX_PATH_BYTES: u32 = 4096;
const MAX_BUFFERS: u32 = 1024;

pub(super) enum Fault {
    Errno(u16),
    Trap(wasmtime::Error),
}

pub(super) type Outcome<T = ()> = Result<T, Fault>;

/// A pointer outside it traps, as WASI specifies.
pub(super) struct Memory<'a>(pub(super) &'a mut [u8]);

impl Memory<'_> {
    pub(super) fn bytes(&self, start: u32, length: u32) -> Outcome<&[u8]> {
        let rest = self.0.get(start as usize..);
        (rest.and_then(|rest| rest.get(..length as usize))).ok_or_else(out_of_bounds)
    }

    pub(super) fn bytes_mut(&mut self, start: u32, length: u32) -> Outcome<&mut [u8]> {
        let rest = self.0.get_mut(start as usize..);
        (rest.and_then(|rest| rest.get_mut(..length as usize))).ok_or_else(out_of_bounds)
    }

    pub(super) fn put(&mut self, start: u32, bytes: &[u8]) -> Outcome {
        self.bytes_mut(start, narrow(bytes.len())?)?
            .copy_from_slice(bytes);
        Ok(())
    }

    pub(super) fn put_size(&mut self, start: u32, size: usize) -> Outcome {
        self.put(start, &narrow(size)?.to_le_bytes())
    }

    /// Every field of a record that the host writes starts a word, so each is given as words.
    pub(super) fn put_words<const N: usize>(&mut self, start: u32, words: [u64; N]) -> Outcome {
        self.put(start, words.map(u64::to_le_bytes).as_flattened())
    }

    pub(super) fn words(&self, start: u32, count: u32) -> Outcome<Vec<u64>> {
        let (words, _) = self
            .bytes(start, count.checked_mul(8).ok_or(INVAL)?)?
            .as_chunks();
        Ok(words.iter().copied().map(u64::from_le_bytes).collect())
    }

    /// The start and length of each of a list of buffers.
    pub(super) fn buffers(&self, start: u32, count: u32) -> Outcome<Vec<(u32, u32)>> {
        let words = self.words(start, count.min(MAX_BUFFERS))?;
        Ok(words
            .into_iter()
            .map(|word| (word as u32, (word >> 32) as u32))
            .collect())
    }

    pub(super) fn path(&self, start: u32, length: u32) -> Outcome<String> {
        match self.bytes(start, length)? {
            _ if length > MAX_PATH_BYTES => Err(NAMETOOLONG),
            bytes => Ok(std::str::from_utf8(bytes).map_err(|_| ILSEQ)?.to_owned()),
        }
    }

    pub(super) fn put_filestat(&mut self, snapshot: Snapshot, start: u32, stat: &Stat) -> Outcome {
        let [accessed, modified, created] =
            [stat.accessed, stat.modified, stat.created].map(|time| time.map_or(0, nanoseconds));
        let ([inode, _], kind, links, size) =
            (stat.identity, filetype(stat.kind), stat.links, stat.size);
        let fields = [1, inode, kind, links, size, accessed, modified, created];
        self.put_filestat_fields(snapshot, start, fields)
    }

    pub(super) fn put_filestat_fields(
        &mut self,
        snapshot: Snapshot,
        start: u32,
        fields: [u64; 8],
    ) -> Outcome {
        let [
            device,
            inode,
            kind,
            links,
            size,
            accessed,
            modified,
            created,
        ] = fields;
        match snapshot {
            Snapshot::Preview1 => self.put_words(start, fields),
            // Its link count has 32 bits, and shares a word with the type.
            Snapshot::Unstable => self.put_words(
                start,
                [
                    device,
                    inode,
                    kind | links << 32,
                    size,
                    accessed,
                    modified,
                    created,
                ],
            ),
        }
    }
}

pub(super) fn narrow(size: usize) -> Outcome<u32> {
    size.try_into().map_err(|_| OVERFLOW)
}

pub(super) fn filetype(kind: FileKind) -> u64 {
    match kind {
        FileKind::Other => 0,
        FileKind::BlockDevice => 1,
        FileKind::CharacterDevice => 2,
        FileKind::Folder => 3,
        FileKind::File => 4,
        FileKind::Symlink => 7,
    }
}

/// `which` has two bits for each time: "to this" and "to now".
pub(super) fn new_times(accessed: u64, modified: u64, which: u32) -> Outcome<[NewTime; 2]> {
    let one = |time: u64, bits: u32| match bits {
        0 => Ok(NewTime::Unchanged),
        1 => Ok(NewTime::At(Duration::from_nanos(time))),
        2 => Ok(NewTime::Now),
        _ => Err(INVAL),
    };
    Ok([one(accessed, which & 3)?, one(modified, which >> 2)?])
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Errno(match errno(&error) {
            Errno::ACCESS => 2,
            Errno::ALREADY => 7,
            Errno::BADF => 8,
            Errno::BUSY => 10,
            Errno::EXIST => 20,
            Errno::FBIG => 22,
            Errno::ILSEQ => 25,
            Errno::INPROGRESS => 26,
            Errno::INTR => 27,
            Errno::INVAL => 28,
            Errno::ISDIR => 31,
            Errno::LOOP => 32,
            Errno::MLINK => 34,
            Errno::NAMETOOLONG => 37,
            Errno::NOENT => 44,
            Errno::NOMEM => 48,
            Errno::NOSPC => 51,
            Errno::NOTDIR => 54,
            Errno::NOTEMPTY => 55,
            Errno::NOTSUP => 58,
            Errno::OVERFLOW => 61,
            Errno::PERM => 63,
            Errno::PIPE => 64,
            Errno::SPIPE => 70,
            _ => return IO,
        })
    }
}

impl From<StreamError> for Fault {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Closed => PIPE,
            StreamError::NotReady => AGAIN,
            StreamError::Failed(cause) => cause.into(),
        }
    }
}

fn out_of_bounds() -> Fault {
    Fault::Trap(format_err!("passed a pointer outside its memory"))
}
