//! Reaching files in folders that a guest has nested too deeply for a system call to take the path.

use std::fs::File;
use std::io;
use std::path::Path;

use cap_primitives::fs as beneath;

/// Half of Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 2048;

/// Gives `act` a folder within `root` from which the rest of `path` is short enough.
pub(crate) fn shorten<T>(
    root: &File,
    path: &Path,
    act: impl FnOnce(&File, &Path) -> io::Result<T>,
) -> io::Result<T> {
    let (mut folder, mut rest) = (None, path.iter());
    while rest.as_path().as_os_str().len() > MAX_PATH_BYTES {
        let Some(name) = rest.next() else { break };
        folder = Some(beneath::open_dir_nofollow(
            folder.as_ref().unwrap_or(root),
            name.as_ref(),
        )?);
    }
    act(folder.as_ref().unwrap_or(root), rest.as_path())
}
