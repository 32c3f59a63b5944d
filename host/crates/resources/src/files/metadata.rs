//! What a guest is told of files. Under rule 14, that is nothing that another label's activity can change.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_primitives::fs::{FileType, FileTypeExt, Metadata, MetadataExt};
use rustix::io::Errno;

use super::Disk;
use crate::memory::{Charge, MemoryBudget};

/// Each time is counted from 1970, and is None if it is earlier or unknown.
pub struct Stat {
    pub kind: FileKind,
    pub links: u64,
    pub size: u64,
    pub accessed: Option<Duration>,
    pub modified: Option<Duration>,
    pub created: Option<Duration>,
    /// What guests take for an inode number.
    pub identity: [u64; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    File,
    Folder,
    Symlink,
    BlockDevice,
    CharacterDevice,
    Other,
}

/// A folder's entries, which are read whole and so need no further check.
pub struct Listing {
    pub entries: VecDeque<io::Result<Entry>>,
    _charge: Charge,
}

pub struct Entry {
    pub kind: FileKind,
    pub name: String,
}

#[derive(Clone, Copy)]
pub enum NewTime {
    Unchanged,
    Now,
    /// Counted from 1970.
    At(Duration),
}

impl Stat {
    pub(super) fn new(metadata: &Metadata, disk: &Disk) -> Self {
        let since_1970 = |time: io::Result<cap_primitives::time::SystemTime>| {
            time.ok()?.into_std().duration_since(UNIX_EPOCH).ok()
        };
        // A higher reader moves the access time, and a link count tells of names out of sight.
        let (links, accessed) = match disk.hides_traces {
            true => (1, Some(Duration::ZERO)),
            false => (metadata.nlink(), since_1970(metadata.accessed())),
        };
        let created = since_1970(metadata.created());
        // Inode numbers count every label's files, so they are hashed with a key. They are also
        // reused, so the time of birth keeps a new file from matching a deleted one.
        let inode = (metadata.dev(), metadata.ino(), created);
        Self {
            kind: FileKind::of(metadata.file_type()),
            links,
            size: metadata.len(),
            accessed,
            modified: since_1970(metadata.modified()),
            created,
            identity: [0_u8, 1].map(|half| disk.identity_key.hash_one((half, inode))),
        }
    }
}

impl FileKind {
    pub(super) fn of(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Symlink,
            _ if kind.is_block_device() => Self::BlockDevice,
            _ if kind.is_char_device() => Self::CharacterDevice,
            _ => Self::Other,
        }
    }
}

impl Listing {
    pub(super) fn new(
        entries: Vec<io::Result<Entry>>,
        budget: &mut MemoryBudget,
    ) -> io::Result<Self> {
        let names = entries.iter().flatten().map(|entry| entry.name.len());
        let bytes = names.sum::<usize>() + size_of_val(entries.as_slice());
        Ok(Self {
            _charge: budget.charge(bytes).ok_or(Errno::NOMEM)?,
            entries: entries.into(),
        })
    }
}

impl NewTime {
    pub(super) fn resolve(self) -> io::Result<Option<SystemTime>> {
        Ok(match self {
            Self::Unchanged => None,
            Self::Now => Some(SystemTime::now()),
            Self::At(time) => Some(UNIX_EPOCH.checked_add(time).ok_or(Errno::OVERFLOW)?),
        })
    }
}
