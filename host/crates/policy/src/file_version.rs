//! Noticing that a file has changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A file's inode, length and time of change, or None if there is no such file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion(Option<(u64, u64, i64, i64)>);

impl FileVersion {
    pub const MISSING: Self = Self(None);

    pub fn of(path: &Path) -> Self {
        Self(
            path.metadata()
                .ok()
                .map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())),
        )
    }
}
