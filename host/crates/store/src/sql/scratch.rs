//! A folder for one process's snapshots. The next to look removes one whose process has died.

use std::fs::File;
use std::io;
use std::path::Path;

use difc_system::private_file;
use tempfile::TempDir;

pub(super) struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub(super) fn beside(database: &Path) -> io::Result<Self> {
        let all = database.with_extension("snapshots");
        private_file::create_folder(&all)?;
        // So that no other process finds this one's folder before it is locked.
        let turn = File::open(&all)?;
        turn.lock()?;
        sweep_folder(&all)?;
        let folder = TempDir::new_in(&all)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub(super) fn sweep_beside(database: &Path) -> io::Result<()> {
        Self::beside(database).map(drop)
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn sweep_folder(all: &Path) -> io::Result<()> {
    for entry in all.read_dir()? {
        let path = entry?.path();
        if File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            std::fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}
