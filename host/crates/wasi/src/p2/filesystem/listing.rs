//! A folder's entries, which are read whole when it is opened and so need no further check.

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DirectoryEntry, ErrorCode, HostDirectoryEntryStream,
};
use wasmtime_wasi::p2::{FsResult, ReaddirIterator};

use super::retyped;
use crate::Guest;

type Entry = FsResult<DirectoryEntry>;

struct Listing {
    entries: std::vec::IntoIter<Entry>,
    bytes: usize,
}

impl Guest {
    /// The host holds an instance's open listings, so together they may take `limits.memory`.
    pub(super) fn hand_out_listing(
        &mut self,
        entries: ReaddirIterator,
    ) -> FsResult<Resource<ReaddirIterator>> {
        let entries: Vec<_> = entries.into_iter().collect();
        let names = entries.iter().flatten().map(|entry| entry.name.len());
        let bytes = names.sum::<usize>() + size_of_val(entries.as_slice());
        if self.listed_bytes + bytes > self.subject().domain().limits.memory {
            return Err(ErrorCode::InsufficientMemory.into());
        }
        let entries = entries.into_iter();
        let listing = self.table.push(Listing { entries, bytes })?;
        self.listed_bytes += bytes;
        Ok(retyped(&listing))
    }
}

impl HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<ReaddirIterator>,
    ) -> FsResult<Option<DirectoryEntry>> {
        self.table
            .get_mut(&retyped::<Listing>(&stream))?
            .entries
            .next()
            .transpose()
    }

    fn drop(&mut self, stream: Resource<ReaddirIterator>) -> wasmtime::Result<()> {
        self.listed_bytes -= self.table.delete(retyped::<Listing>(&stream))?.bytes;
        Ok(())
    }
}
