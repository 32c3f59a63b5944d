//! An unnamed file of pages. Views keep their rows here, so that they take no memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::PAGE_BYTES;

pub(crate) struct Heap {
    file: File,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    count: u32,
    /// Free slots that still hold a view's rows.
    freed: Vec<u32>,
    /// Free slots that have been overwritten.
    blank: Vec<u32>,
}

impl Heap {
    pub(crate) fn new_in(folder: &Path) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            file: tempfile::tempfile_in(folder)?,
            slots: Mutex::default(),
        }))
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        let slots = self.slots.lock();
        (u64::from(slots.count) - (slots.freed.len() + slots.blank.len()) as u64) * PAGE_BYTES
    }

    /// Overwrites what the free slots still hold.
    pub(crate) fn scrub(&self) -> io::Result<()> {
        let freed = std::mem::take(&mut self.slots.lock().freed);
        let zeroes = [0; PAGE_BYTES as usize];
        let outcome = freed.iter().try_for_each(|slot| self.write(*slot, &zeroes));
        self.slots.lock().blank.extend(freed);
        outcome
    }

    pub(super) fn allocate(&self) -> u32 {
        let mut slots = self.slots.lock();
        let free = slots.freed.pop().or_else(|| slots.blank.pop());
        free.unwrap_or_else(|| {
            slots.count += 1;
            slots.count - 1
        })
    }

    pub(super) fn free(&self, slots: impl IntoIterator<Item = u32>) {
        self.slots.lock().freed.extend(slots);
    }

    pub(super) fn read(&self, slot: u32, offset: u64, into: &mut [u8]) -> io::Result<()> {
        (self.file).read_exact_at(into, u64::from(slot) * PAGE_BYTES + offset)
    }

    pub(super) fn write(&self, slot: u32, page: &[u8]) -> io::Result<()> {
        self.file.write_all_at(page, u64::from(slot) * PAGE_BYTES)
    }
}
