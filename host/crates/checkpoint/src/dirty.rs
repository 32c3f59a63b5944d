//! Which pages of a memory may have been written. Comparing the others would fault them all in.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::image::PAGE_BYTES;

// Bits of an entry in Linux's `/proc/self/pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const FILE_BACKED: u64 = 1 << 61;

/// None where the system has no page map, and then every page is compared.
pub(crate) struct PageMap(Option<File>);

impl PageMap {
    pub(crate) fn open() -> Self {
        let file = File::open("/proc/self/pagemap").ok();
        let map = Self(file.filter(|_| rustix::param::page_size() == PAGE_BYTES));
        // Some sandboxes offer the file and fill it with zeros.
        let written = std::hint::black_box(vec![1_u8; 2 * PAGE_BYTES]);
        let page = written.get(written.as_ptr().align_offset(PAGE_BYTES)..);
        let works = page.and_then(|page| map.read(page.get(..PAGE_BYTES)?)) == Some(vec![0]);
        Self(map.0.filter(|_| works))
    }

    /// A memory is a private mapping, so a page that is absent, or still its file's, is as it was
    /// when it was mapped.
    pub(crate) fn maybe_written(&self, memory: &[u8]) -> Vec<usize> {
        self.read(memory)
            .unwrap_or_else(|| (0..memory.len() / PAGE_BYTES).collect())
    }

    fn read(&self, memory: &[u8]) -> Option<Vec<usize>> {
        let address = Some(memory.as_ptr().addr()).filter(|address| address % PAGE_BYTES == 0)?;
        let mut entries = vec![0; memory.len() / PAGE_BYTES * 8];
        self.0
            .as_ref()?
            .read_exact_at(&mut entries, (address / PAGE_BYTES * 8) as u64)
            .ok()?;
        let is_own =
            |entry: u64| entry & SWAPPED != 0 || entry & (PRESENT | FILE_BACKED) == PRESENT;
        let entries = entries
            .as_chunks()
            .0
            .iter()
            .map(|entry| u64::from_ne_bytes(*entry));
        Some(
            entries
                .enumerate()
                .filter(|(_, entry)| is_own(*entry))
                .map(|(page, _)| page)
                .collect(),
        )
    }
}
