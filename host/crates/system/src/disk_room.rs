//! Room on a disk that guests may not have, so that the host can still start, read and erase.

use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, StatVfs};

use crate::private_file;

const RESERVE_BYTES: u64 = 32 << 20;
/// Guests stop this far from the end, so they cannot take the reserve once it is given up.
const MARGIN_BYTES: u64 = 2 * RESERVE_BYTES;

/// A file that holds room against other programs, and is removed once the disk is full.
pub struct Reserve(PathBuf);

/// Whether a guest may add `bytes` to this disk.
pub fn fits_a_guests(disk: &StatVfs, bytes: u64) -> bool {
    // Some file systems do not know their size.
    disk.f_blocks == 0 || free_bytes(disk) >= bytes.saturating_add(margin(disk))
}

/// Whether guests may add to the disk that `file` is on, or would be.
pub fn has_room_beside(file: &Path) -> bool {
    let disk = file
        .parent()
        .and_then(|folder| rustix::fs::statvfs(folder).ok());
    disk.is_none_or(|disk| fits_a_guests(&disk, 0))
}

impl Reserve {
    pub fn beside(file: &Path) -> Self {
        Self(file.with_extension("reserve"))
    }

    /// Makes or removes the file as the disk needs, and returns whether guests may add data. Blocks.
    pub fn adjust(&self) -> bool {
        let Some(Ok(disk)) = self.0.parent().map(rustix::fs::statvfs) else {
            return true;
        };
        let (free, margin) = (free_bytes(&disk), margin(&disk));
        if free < margin / 4 {
            let _ = std::fs::remove_file(&self.0);
        } else if free > 2 * margin && !self.0.exists() {
            let fill = |file| {
                Ok(rustix::fs::fallocate(
                    file,
                    FallocateFlags::empty(),
                    0,
                    margin / 2,
                )?)
            };
            let _ = private_file::create(&self.0).and_then(fill);
        }
        fits_a_guests(&disk, 0)
    }
}

fn free_bytes(disk: &StatVfs) -> u64 {
    disk.f_bavail.saturating_mul(disk.f_frsize)
}

/// A small disk would otherwise be all margin.
fn margin(disk: &StatVfs) -> u64 {
    MARGIN_BYTES.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 8)
}
