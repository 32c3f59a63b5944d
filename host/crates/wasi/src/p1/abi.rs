//! WASI 0.1's error numbers and layouts, and the guest's memory.

use wasmtime::component::ResourceTableError;
use wasmtime::format_err;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, ErrorCode, NewTimestamp,
};
use wasmtime_wasi::p2::{FsError, StreamError};

pub(super) const AGAIN: Fault = Fault::Errno(6);
pub(super) const BADF: Fault = Fault::Errno(8);
pub(super) const ILSEQ: Fault = Fault::Errno(25);
pub(super) const INVAL: Fault = Fault::Errno(28);
pub(super) const IO: Fault = Fault::Errno(29);
pub(super) const MFILE: Fault = Fault::Errno(33);
pub(super) const NAMETOOLONG: Fault = Fault::Errno(37);
pub(super) const NOMEM: Fault = Fault::Errno(48);
pub(super) const NOTDIR: Fault = Fault::Errno(54);
pub(super) const NOTSOCK: Fault = Fault::Errno(57);
pub(super) const NOTSUP: Fault = Fault::Errno(58);
pub(super) const OVERFLOW: Fault = Fault::Errno(61);
pub(super) const PIPE: Fault = Fault::Errno(64);
pub(super) const SPIPE: Fault = Fault::Errno(70);

const MAX_PATH_BYTES: u32 = 4096;
const MAX_BUFFERS: u32 = 1024;
const NANOSECONDS: u64 = 1_000_000_000;

pub(super) enum Fault {
    Errno(u16),
    Trap(wasmtime::Error),
}

pub(super) type Outcome<T = ()> = Result<T, Fault>;

/// A pointer outside it traps, as WASI specifies.
pub(super) struct Memory<'a>(pub(super) &'a mut [u8]);

impl Memory<'_> {
    pub(super) fn bytes(&mut self, start: u32, length: u32) -> Outcome<&mut [u8]> {
        let bytes = self
            .0
            .get_mut(start as usize..)
            .and_then(|rest| rest.get_mut(..length as usize));
        bytes.ok_or_else(|| Fault::Trap(format_err!("passed a pointer outside its memory")))
    }

    pub(super) fn put(&mut self, start: u32, bytes: &[u8]) -> Outcome {
        self.bytes(start, narrow(bytes.len())?)?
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

    pub(super) fn words(&mut self, start: u32, count: u32) -> Outcome<Vec<u64>> {
        let (words, _) = self
            .bytes(start, count.checked_mul(8).ok_or(INVAL)?)?
            .as_chunks();
        Ok(words.iter().copied().map(u64::from_le_bytes).collect())
    }

    /// The start and length of each of a list of buffers.
    pub(super) fn buffers(&mut self, start: u32, count: u32) -> Outcome<Vec<(u32, u32)>> {
        let words = self.words(start, count.min(MAX_BUFFERS))?;
        Ok(words
            .into_iter()
            .map(|word| (word as u32, (word >> 32) as u32))
            .collect())
    }

    pub(super) fn path(&mut self, start: u32, length: u32) -> Outcome<String> {
        match self.bytes(start, length)? {
            _ if length > MAX_PATH_BYTES => Err(NAMETOOLONG),
            bytes => Ok(std::str::from_utf8(bytes).map_err(|_| ILSEQ)?.to_owned()),
        }
    }

    pub(super) fn put_filestat(
        &mut self,
        start: u32,
        stat: &DescriptorStat,
        inode: u64,
    ) -> Outcome {
        let [accessed, modified, changed] = [
            stat.data_access_timestamp,
            stat.data_modification_timestamp,
            stat.status_change_timestamp,
        ]
        .map(|time| time.map_or(0, nanoseconds));
        self.put_words(
            start,
            [
                1,
                inode,
                filetype(stat.type_),
                stat.link_count,
                stat.size,
                accessed,
                modified,
                changed,
            ],
        )
    }
}

pub(super) fn narrow(size: usize) -> Outcome<u32> {
    size.try_into().map_err(|_| OVERFLOW)
}

pub(super) fn filetype(kind: DescriptorType) -> u64 {
    match kind {
        DescriptorType::Unknown | DescriptorType::Fifo => 0,
        DescriptorType::BlockDevice => 1,
        DescriptorType::CharacterDevice => 2,
        DescriptorType::Directory => 3,
        DescriptorType::RegularFile => 4,
        DescriptorType::Socket => 6,
        DescriptorType::SymbolicLink => 7,
    }
}

pub(super) fn nanoseconds(time: Datetime) -> u64 {
    (time.seconds.saturating_mul(NANOSECONDS)).saturating_add(time.nanoseconds.into())
}

/// `which` has two bits for each time: "to this" and "to now".
pub(super) fn new_times(accessed: u64, modified: u64, which: u32) -> Outcome<[NewTimestamp; 2]> {
    let one = |time: u64, bits: u32| match bits {
        0 => Ok(NewTimestamp::NoChange),
        1 => Ok(NewTimestamp::Timestamp(Datetime {
            seconds: time / NANOSECONDS,
            nanoseconds: (time % NANOSECONDS) as u32,
        })),
        2 => Ok(NewTimestamp::Now),
        _ => Err(INVAL),
    };
    Ok([one(accessed, which & 3)?, one(modified, which >> 2)?])
}

impl From<ErrorCode> for Fault {
    fn from(code: ErrorCode) -> Self {
        Self::Errno(match code {
            ErrorCode::Access => 2,
            ErrorCode::WouldBlock => 6,
            ErrorCode::Already => 7,
            ErrorCode::BadDescriptor => 8,
            ErrorCode::Busy => 10,
            ErrorCode::Deadlock => 16,
            ErrorCode::Quota => 19,
            ErrorCode::Exist => 20,
            ErrorCode::FileTooLarge => 22,
            ErrorCode::IllegalByteSequence => 25,
            ErrorCode::InProgress => 26,
            ErrorCode::Interrupted => 27,
            ErrorCode::Invalid => 28,
            ErrorCode::Io => 29,
            ErrorCode::IsDirectory => 31,
            ErrorCode::Loop => 32,
            ErrorCode::TooManyLinks => 34,
            ErrorCode::MessageSize => 35,
            ErrorCode::NameTooLong => 37,
            ErrorCode::NoDevice => 43,
            ErrorCode::NoEntry => 44,
            ErrorCode::NoLock => 46,
            ErrorCode::InsufficientMemory => 48,
            ErrorCode::InsufficientSpace => 51,
            ErrorCode::NotDirectory => 54,
            ErrorCode::NotEmpty => 55,
            ErrorCode::NotRecoverable => 56,
            ErrorCode::Unsupported => 58,
            ErrorCode::NoTty => 59,
            ErrorCode::NoSuchDevice => 60,
            ErrorCode::Overflow => 61,
            ErrorCode::NotPermitted => 63,
            ErrorCode::Pipe => 64,
            ErrorCode::ReadOnly => 69,
            ErrorCode::InvalidSeek => 70,
            ErrorCode::TextFileBusy => 74,
            ErrorCode::CrossDevice => 75,
        })
    }
}

impl From<FsError> for Fault {
    fn from(error: FsError) -> Self {
        error.downcast().map_or_else(Self::from, Self::from)
    }
}

impl From<StreamError> for Fault {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Closed => PIPE,
            StreamError::LastOperationFailed(cause) => cause
                .downcast_ref::<std::io::Error>()
                .map_or(IO, |cause| ErrorCode::from(cause).into()),
            StreamError::Trap(trap) => Self::Trap(trap),
        }
    }
}

impl From<wasmtime::Error> for Fault {
    fn from(trap: wasmtime::Error) -> Self {
        match trap.downcast_ref() {
            Some(ResourceTableError::Full) => MFILE,
            _ => Self::Trap(trap),
        }
    }
}

impl From<ResourceTableError> for Fault {
    fn from(error: ResourceTableError) -> Self {
        wasmtime::Error::from(error).into()
    }
}
