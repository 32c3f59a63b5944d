//! The guest's numbered descriptors. Each counts against `limits.handles`.

use std::collections::BTreeSet;

use difc_audit::terminal::Stream;
use difc_resources::files::{Descriptor, FileKind, Listing};
use difc_resources::stdio::Stdin;
use wasmtime::component::ResourceTableError;

use super::Syscall;
use super::abi::{BADF, INVAL, NAMETOOLONG, NOTDIR, Outcome, filetype, narrow};
use crate::Guest;
use crate::process::Output;

pub(super) const APPEND: u32 = 1;
pub(super) const NONBLOCK: u32 = 4;
pub(super) const RIGHT_TO_READ: u64 = 1 << 1;
pub(super) const RIGHT_TO_WRITE: u64 = 1 << 6;
const RIGHT_TO_POLL: u64 = 1 << 27;
/// Rights are reported and not kept, since the mount decides. Only reading and writing are checked.
const ALL_RIGHTS: u64 = (1 << 28) - 1;
/// Bits 9 to 26, less `fd_filestat_set_size` and `path_filestat_set_size`.
const FOLDER_RIGHTS: u64 = ((1 << 27) - (1 << 9)) & !(1 << 22 | 1 << 19);

#[derive(Default)]
pub(crate) struct Descriptors {
    entries: Vec<Option<Entry>>,
    free: BTreeSet<u32>,
    limit: usize,
}

pub(super) struct Entry {
    pub(super) flags: u32,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Stdin(Stdin),
    Output(Stream, Output),
    File {
        descriptor: Descriptor,
        reads: bool,
        writes: bool,
        /// None at the end of the file, after an append.
        position: Option<u64>,
    },
    Folder {
        descriptor: Descriptor,
        listing: Option<Listing>,
    },
}

/// Gives a module its standard streams and its mounts.
pub fn open_descriptors(guest: &mut Guest) -> wasmtime::Result<()> {
    let subject = guest.subject();
    let empty = || Stdin::of_request(None, &guest.tracker);
    let stdin = Kind::Stdin(guest.stdin().unwrap_or_else(empty));
    let outputs = [Stream::Stdout, Stream::Stderr].map(|own| Kind::Output(own, guest.output(own)));
    let mounts = subject.mounts().map(|mount| Kind::Folder {
        descriptor: Descriptor::root(mount, &guest.tracker, &guest.host.disk),
        listing: None,
    });
    guest.descriptors.limit = subject.domain().limits.handles;
    for kind in [stdin].into_iter().chain(outputs).chain(mounts) {
        (guest.descriptors.add(0, kind)).ok_or(ResourceTableError::Full)?;
    }
    Ok(())
}

impl Descriptors {
    /// Takes the lowest free number, if the limit leaves one.
    pub(super) fn add(&mut self, flags: u32, kind: Kind) -> Option<u32> {
        if self.free.is_empty() && self.entries.len() < self.limit {
            self.free.insert(self.entries.len().try_into().ok()?);
            self.entries.push(None);
        }
        let fd = self.free.pop_first()?;
        *self.entries.get_mut(fd as usize)? = Some(Entry { flags, kind });
        Some(fd)
    }

    pub(super) fn get_mut(&mut self, fd: u32) -> Outcome<&mut Entry> {
        let place = self.entries.get_mut(fd as usize);
        place.and_then(Option::as_mut).ok_or(BADF)
    }
}

impl Syscall<'_> {
    pub(super) fn entry(&self, fd: u32) -> Outcome<&Entry> {
        let place = self.guest.descriptors.entries.get(fd as usize);
        place.and_then(Option::as_ref).ok_or(BADF)
    }

    pub(super) fn entry_mut(&mut self, fd: u32) -> Outcome<&mut Entry> {
        self.guest.descriptors.get_mut(fd)
    }

    pub(super) fn file_or_folder(&self, fd: u32) -> Outcome<&Descriptor> {
        match &self.entry(fd)?.kind {
            Kind::File { descriptor, .. } | Kind::Folder { descriptor, .. } => Ok(descriptor),
            Kind::Stdin(_) | Kind::Output(..) => Err(BADF),
        }
    }

    pub(super) fn folder(&self, fd: u32) -> Outcome<&Descriptor> {
        (Some(self.file_or_folder(fd)?).filter(|own| own.is_folder())).ok_or(NOTDIR)
    }

    /// How a standard stream looks to `isatty`.
    pub(super) fn type_of_stream(&self, stream: Option<Stream>) -> FileKind {
        match self.guest.has_terminal(stream) {
            true => FileKind::CharacterDevice,
            false => FileKind::Other,
        }
    }

    pub(super) async fn fd_close(&mut self, fd: u32) -> Outcome {
        let all = &mut self.guest.descriptors;
        (all.entries.get_mut(fd as usize).and_then(Option::take)).ok_or(BADF)?;
        all.free.insert(fd);
        Ok(())
    }

    pub(super) async fn fd_renumber(&mut self, from: u32, to: u32) -> Outcome {
        self.entry(from)?;
        if from != to {
            self.fd_close(to).await?;
            let all = &mut self.guest.descriptors;
            all.entries.swap(from as usize, to as usize);
            all.free.remove(&to);
            all.free.insert(from);
        }
        Ok(())
    }

    pub(super) async fn fd_fdstat_get(&mut self, fd: u32, result: u32) -> Outcome {
        let entry = self.entry(fd)?;
        let flags = u64::from(entry.flags);
        let (kind, rights, inherited) = match entry.kind {
            Kind::Stdin(_) => (self.type_of_stream(None), RIGHT_TO_READ | RIGHT_TO_POLL, 0),
            Kind::Output(stream, _) => (
                self.type_of_stream(Some(stream)),
                RIGHT_TO_WRITE | RIGHT_TO_POLL,
                0,
            ),
            Kind::Folder { .. } => (FileKind::Folder, FOLDER_RIGHTS, ALL_RIGHTS),
            Kind::File { reads, writes, .. } => {
                let lacked =
                    (u64::from(!reads) * RIGHT_TO_READ) | (u64::from(!writes) * RIGHT_TO_WRITE);
                let of_folders = FOLDER_RIGHTS & !(1 << 21 | 1 << 23);
                (FileKind::File, ALL_RIGHTS & !of_folders & !lacked, 0)
            }
        };
        self.memory
            .put_words(result, [filetype(kind) | flags << 16, rights, inherited])
    }

    pub(super) async fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Outcome {
        self.entry_mut(fd)?.flags = Some(flags)
            .filter(|flags| flags & !(APPEND | NONBLOCK) == 0)
            .ok_or(INVAL)?;
        Ok(())
    }

    pub(super) async fn fd_prestat_get(&mut self, fd: u32, result: u32) -> Outcome {
        let length = narrow(self.mount_name(fd)?.len())?;
        self.memory
            .put(result, [0, length].map(u32::to_le_bytes).as_flattened())
    }

    pub(super) async fn fd_prestat_dir_name(
        &mut self,
        fd: u32,
        start: u32,
        length: u32,
    ) -> Outcome {
        match self.mount_name(fd)? {
            name if name.len() > length as usize => Err(NAMETOOLONG),
            name => self.memory.put(start, name.as_bytes()),
        }
    }

    fn mount_name(&self, fd: u32) -> Outcome<String> {
        let mount = self.file_or_folder(fd)?.as_root().ok_or(BADF)?;
        Ok(mount.guest.clone())
    }
}
