//! A copy of one memory, which snapshots are differences from.

pub(crate) const PAGE_BYTES: usize = 4096;
pub(crate) const WASM_PAGE_BYTES: usize = 1 << 16;

static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];

/// Reads as zeros past its end, as memory that has just grown does.
#[derive(Clone)]
pub(crate) struct Image {
    /// None for a page of zeros.
    pages: Vec<Option<Box<[u8; PAGE_BYTES]>>>,
}

impl Image {
    pub(crate) fn of(memory: &[u8]) -> Self {
        let pages = memory.as_chunks().0.iter();
        Self {
            pages: pages
                .map(|page| (*page != ZEROS).then(|| Box::new(*page)))
                .collect(),
        }
    }

    pub(crate) fn wasm_pages(&self) -> u32 {
        (self.pages.len() * PAGE_BYTES / WASM_PAGE_BYTES) as u32
    }

    pub(crate) fn page(&self, index: usize) -> &[u8; PAGE_BYTES] {
        self.pages
            .get(index)
            .and_then(Option::as_deref)
            .unwrap_or(&ZEROS)
    }

    /// Appends the bytes from `start` up to `end`.
    pub(crate) fn copy_to(&self, output: &mut Vec<u8>, mut start: usize, end: usize) {
        while start < end {
            let offset = start % PAGE_BYTES;
            let length = (end - start).min(PAGE_BYTES - offset);
            output.extend_from_slice(
                self.page(start / PAGE_BYTES)
                    .get(offset..offset + length)
                    .unwrap_or_default(),
            );
            start += length;
        }
    }

    pub(crate) fn write(&mut self, at: usize, mut bytes: &[u8]) {
        let pages_needed = (at + bytes.len()).div_ceil(PAGE_BYTES);
        self.pages.resize(self.pages.len().max(pages_needed), None);
        let mut offset = at % PAGE_BYTES;
        for page in self
            .pages
            .iter_mut()
            .take(pages_needed)
            .skip(at / PAGE_BYTES)
        {
            let (_, room) = page
                .get_or_insert_with(|| Box::new(ZEROS))
                .split_at_mut(offset);
            let (now, later) = bytes.split_at(bytes.len().min(room.len()));
            room.split_at_mut(now.len()).0.copy_from_slice(now);
            (bytes, offset) = (later, 0);
        }
    }
}
