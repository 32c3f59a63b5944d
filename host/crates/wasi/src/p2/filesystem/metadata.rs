//! Rule 14 for files: no metadata that another label's activity can change.

use std::fs::File;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use cap_primitives::fs::{FollowSymlinks, Metadata, MetadataExt};
use difc_monitor::{Permit, Read};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, PathFlags,
};

use super::Files;

impl Files {
    /// A higher reader moves the access time, and a link count tells of names out of sight.
    pub(super) fn shown(&self, stat: DescriptorStat) -> DescriptorStat {
        match self.hides_traces {
            true => without_traces(stat),
            false => stat,
        }
    }
}

fn without_traces(stat: DescriptorStat) -> DescriptorStat {
    DescriptorStat {
        link_count: 1,
        data_access_timestamp: Some(Datetime {
            seconds: 0,
            nanoseconds: 0,
        }),
        ..stat
    }
}

/// As Wasmtime describes a regular file.
pub(super) fn of_file(metadata: &std::fs::Metadata) -> DescriptorStat {
    let moment = |time: std::io::Result<SystemTime>| {
        let since = time.ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(Datetime {
            seconds: since.as_secs(),
            nanoseconds: since.subsec_nanos(),
        })
    };
    without_traces(DescriptorStat {
        type_: DescriptorType::RegularFile,
        link_count: 1,
        size: metadata.len(),
        data_access_timestamp: None,
        data_modification_timestamp: moment(metadata.modified()),
        status_change_timestamp: moment(metadata.created()),
    })
}

/// What guests take for an inode number. Real ones count every label's files, so they are keyed;
/// and they are reused, so the time of birth keeps a new file from matching a deleted one.
pub(super) async fn identity(
    _: Permit<Read>,
    files: &Files,
    descriptor: Descriptor,
    inside: Option<(PathFlags, String)>,
) -> FsResult<MetadataHashValue> {
    let file: Arc<File> = match (descriptor, &inside) {
        (Descriptor::Dir(folder), _) => folder.dir,
        (Descriptor::File(file), None) => file.file,
        (Descriptor::File(_), Some(_)) => return Err(ErrorCode::NotDirectory.into()),
    };
    let read = move || match inside {
        None => Metadata::from_file(&file),
        Some((flags, path)) => stat(&file, flags, &path),
    };
    let metadata = files.wait_for(read).await?;
    let born = metadata.created().ok().map(|time| time.into_std());
    let half = |which: u8| {
        files
            .identity_key
            .hash_one((which, metadata.dev(), metadata.ino(), born))
    };
    Ok(MetadataHashValue {
        lower: half(0),
        upper: half(1),
    })
}

pub(super) fn stat(folder: &File, flags: PathFlags, path: &str) -> std::io::Result<Metadata> {
    let follow = match flags.contains(PathFlags::SYMLINK_FOLLOW) {
        true => FollowSymlinks::Yes,
        false => FollowSymlinks::No,
    };
    cap_primitives::fs::stat(folder, Path::new(path), follow)
}
