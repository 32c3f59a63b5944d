//! Opening a mount's folder on the guest's first look, and making it on its first use.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use difc_monitor::{Object, Subject};
use difc_policy::{Mount, Segment, directory_name};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::files::Disk;

pub(super) async fn open(
    object: &Object<Mount>,
    subject: &Subject,
    disk: &Disk,
) -> io::Result<File> {
    let mount = object.grant().clone();
    let name = |segment: &Segment| match segment {
        Segment::Name(name) => Some(name.clone()),
        Segment::Filled(placeholder) => {
            Some(directory_name(subject.bindings().get(placeholder)?).into())
        }
    };
    let names: Option<Vec<_>> = mount.host.below.iter().map(name).collect();
    let names = names.ok_or(Errno::ACCESS)?;
    // That a folder exists can be seen at its label, so a guest above that does not make one.
    let may_create = subject.may_influence(object);
    let job = disk.start(move || walk(&mount.host.root, &names, may_create));
    job.result().await.inspect_err(|cause| {
        if may_create || cause.kind() != io::ErrorKind::NotFound {
            let location = &object.grant().location;
            subject.failed(
                &format!("could not open the folder of {location}: {cause}"),
                "",
            );
        }
    })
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
