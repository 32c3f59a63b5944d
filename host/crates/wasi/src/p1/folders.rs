//! `fd_readdir`. A cookie is a place in the listing that was taken when the guest began at cookie 0.

use std::io;

use difc_monitor::Read;
use difc_resources::files::{Descriptor, Entry, FileKind, Listing, errno};
use difc_resources::memory::MemoryBudget;

use super::Syscall;
use super::abi::{BADF, NOTDIR, Outcome, filetype};
use super::descriptors::Kind;

impl Syscall<'_> {
    pub(super) async fn fd_readdir(
        &mut self,
        fd: u32,
        start: u32,
        length: u32,
        cookie: u64,
        result: u32,
    ) -> Outcome {
        let (folder, kept) = match &mut self.guest.descriptors.get_mut(fd)?.kind {
            Kind::Folder {
                descriptor,
                listing,
            } => (&*descriptor, listing),
            Kind::File { .. } => return Err(NOTDIR),
            Kind::Stdin(_) | Kind::Output(..) => return Err(BADF),
        };
        self.memory.bytes(start, length)?;
        let earlier = kept.take().filter(|_| cookie != 0);
        let listing = kept.insert(match earlier {
            Some(listing) => listing,
            None => list(folder, &mut self.guest.memory).await?,
        });
        let mut records = Vec::new();
        let skipped = cookie.try_into().unwrap_or(usize::MAX);
        for (place, entry) in listing.entries.iter().enumerate().skip(skipped) {
            let (Ok(Entry { kind, name }), true) = (entry, records.len() < length as usize) else {
                break;
            };
            let inode = inode(folder, name).await.unwrap_or(0);
            let head = [
                place as u64 + 1,
                inode,
                name.len() as u64 | filetype(*kind) << 32,
            ];
            records.extend(head.map(u64::to_le_bytes).as_flattened());
            records.extend(name.as_bytes());
        }
        // A full buffer says that there may be more, so the last record may be cut short.
        records.truncate(length as usize);
        self.memory.put(start, &records)?;
        self.memory.put_size(result, records.len())
    }
}

/// No entry of the listing is an error.
async fn list(folder: &Descriptor, budget: &mut MemoryBudget) -> io::Result<Listing> {
    let mut listing = folder.unlock::<Read>()?.list(budget).await?;
    let entries = &mut listing.entries;
    if let Some(error) = entries.iter().find_map(|entry| entry.as_ref().err()) {
        return Err(errno(error).into());
    }
    for name in ["..", "."].map(String::from) {
        let kind = FileKind::Folder;
        entries.push_front(Ok(Entry { kind, name }));
    }
    Ok(listing)
}

async fn inode(folder: &Descriptor, name: &str) -> io::Result<u64> {
    // What lies above a mount is out of sight.
    let path = if name == ".." { "." } else { name };
    let target = folder.unlock_path::<Read>(path.to_owned())?;
    target.identity(false).await.map(|[inode, _]| inode)
}
