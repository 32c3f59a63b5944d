//! The guest's numbered descriptors, each of which stands for one handle.

use std::collections::BTreeSet;

use difc_audit::terminal::Stream;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::cli::stdin::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorType, HostDescriptor};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use super::Call;
use super::abi::{BADF, INVAL, NAMETOOLONG, NOTDIR, Outcome, filetype, narrow};
use super::folders::Listing;
use crate::Guest;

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
}

pub(super) struct Entry {
    /// Its place in the guest's table.
    pub(super) handle: u32,
    pub(super) flags: u32,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Stdin,
    Output(Stream),
    File {
        reads: bool,
        writes: bool,
        /// None at the end of the file, after an append.
        position: Option<u64>,
    },
    Folder {
        mount: Option<String>,
        listing: Option<Listing>,
    },
}

impl Guest {
    /// Gives a module its standard streams and its mounts.
    pub fn open_descriptors(&mut self) -> wasmtime::Result<()> {
        let mut all = Descriptors::default();
        all.add(self.get_stdin()?.rep(), 0, Kind::Stdin);
        for stream in [Stream::Stdout, Stream::Stderr] {
            all.add(self.console_stream(stream)?.rep(), 0, Kind::Output(stream));
        }
        for (root, name) in self.get_directories()? {
            all.add(
                root.rep(),
                0,
                Kind::Folder {
                    mount: Some(name),
                    listing: None,
                },
            );
        }
        self.descriptors = Some(Box::new(all));
        Ok(())
    }
}

impl Descriptors {
    /// Takes the lowest free number.
    pub(super) fn add(&mut self, handle: u32, flags: u32, kind: Kind) -> u32 {
        let fd = self.free.pop_first().unwrap_or(self.entries.len() as u32);
        let entry = Some(Entry {
            handle,
            flags,
            kind,
        });
        match self.entries.get_mut(fd as usize) {
            Some(place) => *place = entry,
            None => self.entries.push(entry),
        }
        fd
    }

    fn take(&mut self, fd: u32) -> Outcome<Entry> {
        let entry = self
            .entries
            .get_mut(fd as usize)
            .and_then(Option::take)
            .ok_or(BADF)?;
        self.free.insert(fd);
        Ok(entry)
    }
}

impl Call<'_> {
    pub(super) fn descriptors(&mut self) -> &mut Descriptors {
        self.guest.descriptors.get_or_insert_default()
    }

    pub(super) fn entry(&mut self, fd: u32) -> Outcome<&mut Entry> {
        self.descriptors()
            .entries
            .get_mut(fd as usize)
            .and_then(Option::as_mut)
            .ok_or(BADF)
    }

    pub(super) fn file_or_folder(&mut self, fd: u32) -> Outcome<Resource<Descriptor>> {
        match self.entry(fd)? {
            Entry {
                kind: Kind::Stdin | Kind::Output(_),
                ..
            } => Err(BADF),
            entry => Ok(Resource::new_borrow(entry.handle)),
        }
    }

    pub(super) fn folder(&mut self, fd: u32) -> Outcome<Resource<Descriptor>> {
        match self.entry(fd)?.kind {
            Kind::File { .. } => Err(NOTDIR),
            _ => self.file_or_folder(fd),
        }
    }

    /// How a standard stream looks to `isatty`.
    pub(super) fn type_of_stream(&self, stream: Option<Stream>) -> DescriptorType {
        match self.guest.has_terminal(stream) {
            true => DescriptorType::CharacterDevice,
            false => DescriptorType::Unknown,
        }
    }

    pub(super) async fn fd_close(&mut self, fd: u32) -> Outcome {
        let Entry { handle, kind, .. } = self.descriptors().take(fd)?;
        match kind {
            Kind::Stdin => drop(
                self.guest
                    .table
                    .delete(Resource::<DynInputStream>::new_own(handle))?,
            ),
            Kind::Output(_) => drop(
                self.guest
                    .table
                    .delete(Resource::<DynOutputStream>::new_own(handle))?,
            ),
            _ => HostDescriptor::drop(self.guest, Resource::new_own(handle))?,
        }
        Ok(())
    }

    pub(super) async fn fd_renumber(&mut self, from: u32, to: u32) -> Outcome {
        self.entry(from)?;
        if from != to {
            self.fd_close(to).await?;
            let all = self.descriptors();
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
            Kind::Stdin => (self.type_of_stream(None), RIGHT_TO_READ | RIGHT_TO_POLL, 0),
            Kind::Output(stream) => (
                self.type_of_stream(Some(stream)),
                RIGHT_TO_WRITE | RIGHT_TO_POLL,
                0,
            ),
            Kind::Folder { .. } => (DescriptorType::Directory, FOLDER_RIGHTS, ALL_RIGHTS),
            Kind::File { reads, writes, .. } => {
                let lacked =
                    (u64::from(!reads) * RIGHT_TO_READ) | (u64::from(!writes) * RIGHT_TO_WRITE);
                let of_folders = FOLDER_RIGHTS & !(1 << 21 | 1 << 23);
                (
                    DescriptorType::RegularFile,
                    ALL_RIGHTS & !of_folders & !lacked,
                    0,
                )
            }
        };
        self.memory
            .put_words(result, [filetype(kind) | flags << 16, rights, inherited])
    }

    pub(super) async fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Outcome {
        self.entry(fd)?.flags = Some(flags)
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

    fn mount_name(&mut self, fd: u32) -> Outcome<String> {
        match &self.entry(fd)?.kind {
            Kind::Folder {
                mount: Some(name), ..
            } => Ok(name.clone()),
            _ => Err(BADF),
        }
    }
}
