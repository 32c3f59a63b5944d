//! `wasi:filesystem`. Under each of Wasmtime's resource types, the table holds one of `difc-resources`.

mod convert;
mod descriptor;

use std::sync::Arc;

use difc_monitor::Object;
use difc_policy::Mount;
use difc_resources::files::{Descriptor, Listing};
use wasmtime::Result;
use wasmtime::component::{Resource, ResourceTable, ResourceTableError};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, DirectoryEntry, ErrorCode, HostDirectoryEntryStream,
};
use wasmtime_wasi::p2::{FsError, FsResult, ReaddirIterator};

use crate::Guest;
use crate::link::retyped;

type Fd = Resource<types::Descriptor>;

pub(crate) fn hand_out_root(guest: &mut Guest, mount: Object<Mount>) -> Result<Fd> {
    let root = Descriptor::root(mount, &guest.tracker, &guest.host.disk);
    Ok(retyped(&guest.table.push(root)?))
}

/// Which of the domain's mounts the handle at `index` is the root of, if it is one.
pub(crate) fn mount_at(guest: &Guest, index: u32) -> Option<usize> {
    let root = get(&guest.table, &Fd::new_borrow(index)).ok()?.as_root()?;
    (guest.subject().domain().mounts.iter()).position(|mount| Arc::ptr_eq(mount, root))
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> Result<Vec<(Fd, String)>> {
        let subject = self.subject();
        let hand_out = |mount: Object<Mount>| {
            let path = mount.grant().guest.clone();
            Ok((hand_out_root(self, mount)?, path))
        };
        subject.mounts().map(hand_out).collect()
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> Result<Option<ErrorCode>> {
        let cause = self.table.get(&error)?.downcast_ref::<std::io::Error>();
        Ok(cause.map(ErrorCode::from))
    }
}

impl HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<ReaddirIterator>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing = self.table.get_mut(&retyped::<Listing>(&stream))?;
        Ok(listing.entries.pop_front().transpose()?.map(convert::entry))
    }

    fn drop(&mut self, stream: Resource<ReaddirIterator>) -> Result<()> {
        self.table.delete(retyped::<Listing>(&stream))?;
        Ok(())
    }
}

fn get<'a>(table: &'a ResourceTable, fd: &Fd) -> Result<&'a Descriptor, ResourceTableError> {
    table.get(&retyped(fd))
}
