//! Mounts, and the files and folders in them.
//!
//! A guest holds [`Descriptor`]s. One does nothing until the monitor unlocks it for an effect, and the
//! [`Unlocked`] view then has only that effect's methods. Only `descriptor` and the modules inside it
//! can reach an open file. Errors are the operating system's, and a refusal is `EACCES`.

mod descriptor;
mod disk;
pub mod label_attribute;
mod metadata;
mod paths;
mod quota;

use std::io;

use rustix::io::Errno;

pub use descriptor::{
    AccessMode, Descriptor, FileReader, FileWriter, OpenOptions, Unlocked, UnlockedPath,
};
pub use disk::Disk;
pub use metadata::{Entry, FileKind, Listing, NewTime, Stat};
pub use rustix::fs::Advice;

/// The number of an error. `cap-primitives` makes some that have only a kind.
pub fn errno(error: &io::Error) -> Errno {
    Errno::from_io_error(error).unwrap_or(match error.kind() {
        io::ErrorKind::NotFound => Errno::NOENT,
        io::ErrorKind::PermissionDenied => Errno::PERM,
        io::ErrorKind::AlreadyExists => Errno::EXIST,
        io::ErrorKind::InvalidInput => Errno::INVAL,
        _ => Errno::IO,
    })
}

fn refused(_: difc_monitor::Denied) -> io::Error {
    Errno::ACCESS.into()
}
