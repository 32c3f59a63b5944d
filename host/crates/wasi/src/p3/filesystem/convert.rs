//! Between WASI 0.3's records and those of `difc-resources`.

use std::io;
use std::time::Duration;

use difc_resources::files::{self, AccessMode, Entry, FileKind, NewTime, OpenOptions, Stat};
use rustix::io::Errno;
use wasmtime_wasi::p3::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};

use crate::p3::clocks::instant;
use crate::tasks::HeapSize;

impl HeapSize for Advice {}
impl HeapSize for DescriptorFlags {}
impl HeapSize for NewTimestamp {}
impl HeapSize for OpenFlags {}
impl HeapSize for PathFlags {}

pub(super) fn follows(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

pub(super) fn open_options(path: PathFlags, how: OpenFlags, flags: DescriptorFlags) -> OpenOptions {
    let sync = DescriptorFlags::FILE_INTEGRITY_SYNC
        | DescriptorFlags::DATA_INTEGRITY_SYNC
        | DescriptorFlags::REQUESTED_WRITE_SYNC;
    OpenOptions {
        follow: follows(path),
        read: flags.contains(DescriptorFlags::READ),
        write: flags.contains(DescriptorFlags::WRITE),
        create: how.contains(OpenFlags::CREATE),
        exclusive: how.contains(OpenFlags::EXCLUSIVE),
        truncate: how.contains(OpenFlags::TRUNCATE),
        directory: how.contains(OpenFlags::DIRECTORY),
        sync: flags.intersects(sync),
    }
}

pub(super) fn flags(mode: AccessMode, is_folder: bool) -> DescriptorFlags {
    let all = [
        (mode.read, DescriptorFlags::READ),
        (mode.write && !is_folder, DescriptorFlags::WRITE),
        (mode.write && is_folder, DescriptorFlags::MUTATE_DIRECTORY),
    ];
    let set = all.into_iter().filter(|(is_set, _)| *is_set);
    set.fold(DescriptorFlags::empty(), |flags, (_, flag)| flags | flag)
}

/// The host keeps no time before 1970.
pub(super) fn new_time(time: NewTimestamp) -> io::Result<NewTime> {
    Ok(match time {
        NewTimestamp::NoChange => NewTime::Unchanged,
        NewTimestamp::Now => NewTime::Now,
        NewTimestamp::Timestamp(time) => {
            let seconds = Duration::from_secs(time.seconds.try_into().or(Err(Errno::OVERFLOW))?);
            NewTime::At(seconds.saturating_add(Duration::from_nanos(time.nanoseconds.into())))
        }
    })
}

pub(super) fn advice(advice: Advice) -> files::Advice {
    match advice {
        Advice::DontNeed => files::Advice::DontNeed,
        Advice::NoReuse => files::Advice::NoReuse,
        Advice::Normal => files::Advice::Normal,
        Advice::Random => files::Advice::Random,
        Advice::Sequential => files::Advice::Sequential,
        Advice::WillNeed => files::Advice::WillNeed,
    }
}

pub(super) fn stat(stat: Stat) -> DescriptorStat {
    DescriptorStat {
        type_: descriptor_type(stat.kind),
        link_count: stat.links,
        size: stat.size,
        data_access_timestamp: stat.accessed.map(instant),
        data_modification_timestamp: stat.modified.map(instant),
        status_change_timestamp: stat.created.map(instant),
    }
}

pub(super) fn hash([lower, upper]: [u64; 2]) -> MetadataHashValue {
    MetadataHashValue { lower, upper }
}

pub(super) fn entry(Entry { kind, name }: Entry) -> DirectoryEntry {
    let type_ = descriptor_type(kind);
    DirectoryEntry { type_, name }
}

fn descriptor_type(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::BlockDevice => DescriptorType::BlockDevice,
        FileKind::CharacterDevice => DescriptorType::CharacterDevice,
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Folder => DescriptorType::Directory,
        FileKind::Other => DescriptorType::Other(None),
        FileKind::Symlink => DescriptorType::SymbolicLink,
    }
}
