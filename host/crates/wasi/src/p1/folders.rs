//! `fd_readdir`. A cookie is a place in the listing that was taken when the guest began at cookie 0.

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorType, DirectoryEntry, ErrorCode, HostDescriptor, HostDirectoryEntryStream, PathFlags,
};

use super::Call;
use super::abi::{NOMEM, Outcome, filetype};
use super::descriptors::Kind;
use difc_resources::memory::Charge;

pub(super) struct Listing {
    entries: Vec<DirectoryEntry>,
    _charge: Charge,
}

impl Call<'_> {
    pub(super) async fn fd_readdir(
        &mut self,
        fd: u32,
        start: u32,
        length: u32,
        cookie: u64,
        result: u32,
    ) -> Outcome {
        let folder = self.folder(fd)?.rep();
        self.memory.bytes(start, length)?;
        let listing = match self.listing(fd)?.take().filter(|_| cookie != 0) {
            Some(listing) => listing,
            None => self.list(folder).await?,
        };
        let mut records = Vec::new();
        for (place, entry) in listing
            .entries
            .iter()
            .enumerate()
            .skip(cookie.try_into().unwrap_or(usize::MAX))
        {
            if records.len() >= length as usize {
                break;
            }
            // What lies above a mount is out of sight.
            let path = if entry.name == ".." { "." } else { &entry.name };
            let identity = self.guest.metadata_hash_at(
                Resource::new_borrow(folder),
                PathFlags::empty(),
                path.to_owned(),
            );
            let inode = identity.await.map_or(0, |identity| identity.lower);
            let head = [
                place as u64 + 1,
                inode,
                entry.name.len() as u64 | filetype(entry.type_) << 32,
            ];
            records.extend(
                head.map(u64::to_le_bytes)
                    .as_flattened()
                    .iter()
                    .chain(entry.name.as_bytes()),
            );
        }
        *self.listing(fd)? = Some(listing);
        // A full buffer says that there may be more, so the last record may be cut short.
        records.truncate(length as usize);
        self.memory.put(start, &records)?;
        self.memory.put_size(result, records.len())
    }

    fn listing(&mut self, fd: u32) -> Outcome<&mut Option<Listing>> {
        match &mut self.entry(fd)?.kind {
            Kind::Folder { listing, .. } => Ok(listing),
            _ => Err(ErrorCode::NotDirectory.into()),
        }
    }

    async fn list(&mut self, folder: u32) -> Outcome<Listing> {
        let dots = |name: &str| DirectoryEntry {
            type_: DescriptorType::Directory,
            name: name.to_owned(),
        };
        let mut entries = vec![dots("."), dots("..")];
        let stream = self
            .guest
            .read_directory(Resource::new_borrow(folder))
            .await?;
        let ending = loop {
            match self
                .guest
                .read_directory_entry(Resource::new_borrow(stream.rep()))
                .await
            {
                Ok(Some(entry)) => entries.push(entry),
                // It was removed while the host listed the folder.
                Err(error) if error.downcast_ref() == Some(&ErrorCode::NoEntry) => {}
                ending => break ending,
            }
        };
        HostDirectoryEntryStream::drop(self.guest, stream)?;
        ending?;
        let names: usize = entries.iter().map(|entry| entry.name.len()).sum();
        let _charge = self
            .guest
            .memory
            .charge(names + size_of_val(entries.as_slice()))
            .ok_or(NOMEM)?;
        Ok(Listing { entries, _charge })
    }
}
