//! Writing a file so that a command which is killed leaves no part of it behind.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use cap_primitives::fs::{self as beneath, OpenOptions, OpenOptionsExt};
use difc_policy::Policy;
use difc_system::private_file;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat, renameat};
use rustix::io::Errno;

use crate::mounts::none_if_missing;

/// A temporary name is this prefix and sixteen hexadecimal digits.
const PREFIX: &str = ".difc-import-";
const STAGED: &str = "draft";

/// A file that has no name until it is whole.
pub struct AtomicFile<'a> {
    pub file: File,
    folder: &'a File,
    /// A temporary name, on a file system that has no unnamed files, such as NFS.
    name: Option<PathBuf>,
}

/// A folder beside the store. Only a rename replaces a file in one step, and that takes a name,
/// which a new file gets here, out of every guest's reach. One command at a time locks the folder.
pub(crate) struct Staging(File);

impl<'a> AtomicFile<'a> {
    pub fn new(folder: &'a File, mode: u32) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let (file, name) = match openat(folder, ".", flags, Mode::from_raw_mode(mode)) {
            Err(Errno::NOTSUP) => {
                let (name, mut options) = (new_name(), OpenOptions::new());
                options.write(true).create_new(true).mode(mode);
                (beneath::open(folder, &name, &options)?, Some(name))
            }
            nameless => (nameless?.into(), None),
        };
        Ok(Self { file, folder, name })
    }

    /// Fails if the name is taken.
    pub fn create(&self, name: &Path) -> io::Result<()> {
        Ok(self.link(self.folder, name)?)
    }

    pub(crate) fn create_or_replace(mut self, name: &Path, staging: &Staging) -> io::Result<()> {
        if self.name.is_none() {
            match self.link(self.folder, name) {
                Err(Errno::EXIST) => {}
                created => return Ok(created?),
            }
            match self.link(&staging.0, STAGED.as_ref()) {
                Err(Errno::XDEV) => {}
                staged => {
                    let placed =
                        staged.and_then(|()| renameat(&staging.0, STAGED, self.folder, name));
                    return staging.clear().and(placed.map_err(Into::into));
                }
            }
            let own = new_name();
            self.create(&own)?;
            self.name = Some(own);
        }
        let own = self.name.as_deref().unwrap_or(name);
        beneath::rename(self.folder, own, self.folder, name)
    }

    fn link(&self, folder: &File, name: &Path) -> Result<(), Errno> {
        let open = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        linkat(CWD, open, folder, name, AtFlags::SYMLINK_FOLLOW)
    }
}

impl Drop for AtomicFile<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = beneath::remove_file(self.folder, name);
        }
    }
}

impl Staging {
    /// Waits for the lock, and removes any file that a killed command left in the folder.
    pub(crate) fn lock(policy: &Policy) -> io::Result<Self> {
        let path = Self::path(policy);
        private_file::create_folder(&path)?;
        let staging = Self(File::open(path)?);
        staging.0.lock()?;
        staging.clear().map(|()| staging)
    }

    pub(crate) fn path(policy: &Policy) -> PathBuf {
        policy.settings.store_file.with_extension("imports")
    }

    /// Removes the temporary files that a killed import left in `folder`.
    pub(crate) fn sweep(&self, folder: &File) -> io::Result<()> {
        let is_temporary = |name: &str| {
            name.strip_prefix(PREFIX)
                .is_some_and(|rest| rest.len() == 16 && hex::decode(rest).is_ok())
        };
        for entry in beneath::read_base_dir(folder)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(is_temporary) && entry.file_type()?.is_file()
            {
                none_if_missing(entry.remove_file())?;
            }
        }
        Ok(())
    }

    fn clear(&self) -> io::Result<()> {
        none_if_missing(beneath::remove_file(&self.0, STAGED.as_ref())).map(drop)
    }
}

fn new_name() -> PathBuf {
    format!("{PREFIX}{:016x}", rand::random::<u64>()).into()
}
