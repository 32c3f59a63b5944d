//! Opens and reads that the kernel can answer from memory. They run on the guest's own thread,
//! which saves two hops between threads. Each gives None instead of waiting or failing, and the
//! caller then takes the general way.

use std::io::IoSliceMut;

use difc_monitor::{Permit, Read};
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::{ReadWriteFlags, preadv2};
use wasmtime_wasi::OpenMode;
use wasmtime_wasi::filesystem::{Descriptor, Dir, File};
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorStat, PathFlags};

use super::metadata;

/// A longer copy would keep other guests from the thread.
const MAX_READ_BYTES: u64 = 64 << 10;

pub(super) fn open(
    _: &Permit<Read>,
    folder: &Descriptor,
    flags: PathFlags,
    path: &str,
) -> Option<Descriptor> {
    let Descriptor::Dir(folder) = folder else {
        return None;
    };
    let follow = match flags.contains(PathFlags::SYMLINK_FOLLOW) {
        true => OFlags::empty(),
        false => OFlags::NOFOLLOW,
    };
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS | ResolveFlags::CACHED;
    let open = |how| {
        openat2(
            &*folder.dir,
            path,
            how | follow | OFlags::CLOEXEC,
            Mode::empty(),
            resolve,
        )
        .ok()
    };
    // Whoever is at the other end of a pipe or a device would feel it being opened.
    let kind = FileType::from_raw_mode(fstat(open(OFlags::PATH)?).ok()?.st_mode);
    Some(match kind {
        FileType::RegularFile => Descriptor::File(File::new(
            open(OFlags::RDONLY)?.into(),
            folder.perms,
            OpenMode::READ,
            false,
        )),
        FileType::Directory => {
            let opened = open(OFlags::RDONLY | OFlags::DIRECTORY)?;
            Descriptor::Dir(Dir::new(opened.into(), folder.perms, OpenMode::READ, false))
        }
        _ => return None,
    })
}

/// An open file's inode is in memory.
pub(super) fn stat(_: &Permit<Read>, descriptor: &Descriptor) -> Option<DescriptorStat> {
    let Descriptor::File(file) = descriptor else {
        return None;
    };
    Some(metadata::of_file(&file.file.metadata().ok()?))
}

pub(super) fn read(
    _: &Permit<Read>,
    descriptor: &Descriptor,
    length: u64,
    offset: u64,
) -> Option<(Vec<u8>, bool)> {
    // To `preadv2`, an offset of -1 is the file's own cursor.
    let (Descriptor::File(file), 1..=MAX_READ_BYTES, Ok(_)) =
        (descriptor, length, i64::try_from(offset))
    else {
        return None;
    };
    let read = |buffer: &mut [u8], offset| {
        let buffers = &mut [IoSliceMut::new(buffer)];
        preadv2(&*file.file, buffers, offset, ReadWriteFlags::NOWAIT).ok()
    };
    let mut bytes = vec![0; length as usize];
    let count = read(&mut bytes, offset)?;
    // A read that stopped short of the end would show which pages another label has touched.
    if (1..bytes.len()).contains(&count) && read(&mut [0], offset + count as u64)? != 0 {
        return None;
    }
    bytes.truncate(count);
    Some((bytes, count == 0))
}
