//! Opens and reads that the kernel can answer from memory. They run on the guest's own thread,
//! which saves two hops between threads. Each gives None instead of waiting or failing, and the
//! caller then takes the general way.

use std::fs::File;
use std::io::IoSliceMut;

use rustix::fs::{FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::{ReadWriteFlags, preadv2};

use super::Kind;
use super::open::Opened;

pub(super) fn open(folder: &File, path: &str, follow: bool) -> Option<Opened> {
    let flags = match follow {
        true => OFlags::CLOEXEC,
        false => OFlags::CLOEXEC | OFlags::NOFOLLOW,
    };
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS | ResolveFlags::CACHED;
    let open = |how| openat2(folder, path, how | flags, Mode::empty(), resolve).ok();
    // Whoever is at the other end of a pipe or a device would feel it being opened.
    let (how, kind) = match FileType::from_raw_mode(fstat(open(OFlags::PATH)?).ok()?.st_mode) {
        FileType::RegularFile => (OFlags::RDONLY, Kind::File),
        FileType::Directory => (OFlags::RDONLY | OFlags::DIRECTORY, Kind::Folder),
        _ => return None,
    };
    Some((open(how)?.into(), kind))
}

pub(super) fn read(file: &File, length: usize, offset: u64) -> Option<Vec<u8>> {
    // To `preadv2`, an offset of -1 is the file's own cursor.
    if length == 0 || i64::try_from(offset).is_err() {
        return None;
    }
    let read = |buffer: &mut [u8], offset| {
        let buffers = &mut [IoSliceMut::new(buffer)];
        preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT).ok()
    };
    let mut bytes = vec![0; length];
    let count = read(&mut bytes, offset)?;
    // A read that stopped short of the end would show which pages another label has touched.
    if (1..length).contains(&count) && read(&mut [0], offset + count as u64)? != 0 {
        return None;
    }
    bytes.truncate(count);
    Some(bytes)
}
