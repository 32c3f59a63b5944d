//! Between WASI 0.2's records and those of `difc-resources`.

use std::time::Duration;

use difc_resources::files::{self, Entry, FileKind, NewTime, OpenOptions, Stat};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};

use crate::p2::clocks::datetime;

pub(super) fn follows(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

pub(super) fn open_options(path: PathFlags, how: OpenFlags, flags: DescriptorFlags) -> OpenOptions {
    OpenOptions {
        follow: follows(path),
        read: flags.contains(DescriptorFlags::READ),
        write: flags.contains(DescriptorFlags::WRITE),
        create: how.contains(OpenFlags::CREATE),
        exclusive: how.contains(OpenFlags::EXCLUSIVE),
        truncate: how.contains(OpenFlags::TRUNCATE),
        directory: how.contains(OpenFlags::DIRECTORY),
        sync: flags.intersects(
            DescriptorFlags::FILE_INTEGRITY_SYNC
                | DescriptorFlags::DATA_INTEGRITY_SYNC
                | DescriptorFlags::REQUESTED_WRITE_SYNC,
        ),
    }
}

pub(super) fn new_time(time: NewTimestamp) -> NewTime {
    match time {
        NewTimestamp::NoChange => NewTime::Unchanged,
        NewTimestamp::Now => NewTime::Now,
        NewTimestamp::Timestamp(time) => {
            let fraction = Duration::from_nanos(time.nanoseconds.into());
            NewTime::At(Duration::from_secs(time.seconds).saturating_add(fraction))
        }
    }
}

pub(super) fn advice(advice: Advice) -> files::Advice {
    match advice {
        Advice::Normal => files::Advice::Normal,
        Advice::Sequential => files::Advice::Sequential,
        Advice::Random => files::Advice::Random,
        Advice::WillNeed => files::Advice::WillNeed,
        Advice::DontNeed => files::Advice::DontNeed,
        Advice::NoReuse => files::Advice::NoReuse,
    }
}

pub(super) fn stat(stat: Stat) -> DescriptorStat {
    DescriptorStat {
        type_: descriptor_type(stat.kind),
        link_count: stat.links,
        size: stat.size,
        data_access_timestamp: stat.accessed.map(datetime),
        data_modification_timestamp: stat.modified.map(datetime),
        status_change_timestamp: stat.created.map(datetime),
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
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Folder => DescriptorType::Directory,
        FileKind::Symlink => DescriptorType::SymbolicLink,
        FileKind::BlockDevice => DescriptorType::BlockDevice,
        FileKind::CharacterDevice => DescriptorType::CharacterDevice,
        FileKind::Other => DescriptorType::Unknown,
    }
}
