//! Where a file's own label is kept: in an extended attribute, or in its mode. Each of these blocks.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use difc_label::{Label, TagSet};
use difc_monitor::FileLabel;
use difc_policy::FileLabels;
use rustix::fs::{
    AtFlags, CWD, Mode, OFlags, XattrFlags, fchmod, fgetxattr, fsetxattr, linkat, openat,
};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

const ATTRIBUTE: &str = "user.difc.label";
const FORMAT: u32 = 1;
/// What fits beside an inode on ext4.
const MAX_ATTRIBUTE_BYTES: usize = 4000;
/// Copies lose extended attributes far more often than modes, so this mode says that there was one.
const LABELLED_MODE: Mode = Mode::RWXU;

/// The attribute, as JSON.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    secrecy: TagSet,
    integrity: TagSet,
}

pub fn read(file: &File, kind: FileLabels) -> io::Result<FileLabel> {
    let mode = Mode::from_raw_mode(file.metadata()?.mode());
    let mut text = [0; MAX_ATTRIBUTE_BYTES];
    Ok(match kind {
        FileLabels::Mount => FileLabel::None,
        FileLabels::Mode => FileLabel::Mode {
            others_read: mode.contains(Mode::ROTH),
            others_write: mode.contains(Mode::WOTH),
        },
        FileLabels::Stored => match fgetxattr(file, ATTRIBUTE, &mut text) {
            Ok(length) => text
                .get(..length)
                .and_then(parse)
                .map_or(FileLabel::Lost, FileLabel::Stored),
            Err(Errno::NODATA | Errno::NOTSUP) if mode != LABELLED_MODE => FileLabel::None,
            Err(_) => FileLabel::Lost,
        },
    })
}

/// Makes an empty file that has its label before it has its name.
pub(super) fn create(root: &File, path: &str, label: &Label) -> io::Result<()> {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    let folder = cap_primitives::fs::open_dir(root, Path::new(folder))?;
    let file = File::from(openat(
        &folder,
        ".",
        OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC,
        LABELLED_MODE,
    )?);
    write(&file, label)?;
    file.sync_all()?;
    let nameless = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(
        CWD,
        nameless,
        &folder,
        name,
        AtFlags::SYMLINK_FOLLOW,
    )?)
}

pub fn write(file: &File, label: &Label) -> io::Result<()> {
    let stored = Stored {
        version: FORMAT,
        secrecy: label.secrecy().clone(),
        integrity: label.integrity().clone(),
    };
    let text = serde_json::to_vec(&stored)?;
    if text.len() > MAX_ATTRIBUTE_BYTES {
        return Err(io::Error::other(format!(
            "a file's label may have at most {MAX_ATTRIBUTE_BYTES} bytes"
        )));
    }
    fchmod(file, LABELLED_MODE)?;
    Ok(fsetxattr(file, ATTRIBUTE, &text, XattrFlags::CREATE)?)
}

/// Under `integrity_from`, gives a new file the integrity of whoever was allowed to make it.
pub(super) fn make_private(file: &File) -> io::Result<()> {
    Ok(fchmod(file, Mode::RUSR | Mode::WUSR)?)
}

fn parse(text: &[u8]) -> Option<Label> {
    let Stored {
        version,
        secrecy,
        integrity,
    } = serde_json::from_slice(text).ok()?;
    (version == FORMAT && !secrecy.is_everything()).then(|| Label::new(secrecy, integrity))
}
