//! Opening a mount's folder on the guest's first look, and making it on its first use.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use difc_monitor::{Effect, Object, Permit, Subject};
use difc_policy::{Mount, Segment, directory_name};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use wasmtime_wasi::filesystem::{Descriptor, Dir};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::{FsPerms, OpenMode};

use super::Files;

pub(super) async fn open<E: Effect>(
    _: &Permit<E>,
    object: &Object<Mount>,
    subject: &Subject,
    files: &Files,
) -> FsResult<Descriptor> {
    let mount = object.grant().clone();
    let name = |segment: &Segment| match segment {
        Segment::Name(name) => Some(name.clone()),
        Segment::Filled(placeholder) => {
            Some(directory_name(subject.bindings().get(placeholder)?).into())
        }
    };
    let names: Option<Vec<_>> = mount.host.below.iter().map(name).collect();
    let names = names.ok_or(ErrorCode::Access)?;
    // That a folder exists can be seen at its label, so a guest above that does not make one.
    let may_create = subject.may_influence(object);
    let (perms, mode) = match mount.writable {
        true => (FsPerms::ReadWrite, OpenMode::READ | OpenMode::WRITE),
        false => (FsPerms::ReadOnly, OpenMode::READ),
    };
    match files
        .wait_for(move || walk(&mount.host.root, &names, may_create))
        .await
    {
        Ok(folder) => Ok(Descriptor::Dir(Dir::new(
            folder,
            perms,
            mode,
            files.may_block,
        ))),
        Err(cause) => {
            if may_create || cause.kind() != io::ErrorKind::NotFound {
                let summary = format!(
                    "could not open the folder of {}: {cause}",
                    object.grant().site
                );
                subject.failed(&summary, "");
            }
            Err(cause.into())
        }
    }
}

/// Follows no link below `root`: one could lead to a folder with another label.
fn walk(root: &Path, names: &[OsString], may_create: bool) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = rustix::fs::open(root, flags, Mode::empty())?;
    for name in names {
        let open = || rustix::fs::openat(&folder, name, flags, Mode::empty());
        folder = match open() {
            Err(Errno::NOENT) if may_create => match rustix::fs::mkdirat(&folder, name, Mode::RWXU)
            {
                Ok(()) | Err(Errno::EXIST) => open()?,
                Err(cause) => return Err(cause.into()),
            },
            opened => opened?,
        };
    }
    Ok(folder.into())
}
