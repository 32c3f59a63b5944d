//! Like a database's file, except that copies share each page until one of them changes it.

mod heap;
mod vfs;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

pub(super) use heap::Heap;
pub(super) use vfs::{PagedConnection, stop_clock};

pub(super) const PAGE_BYTES: u64 = 4096;

/// A clone is another handle to the same pages.
#[derive(Clone)]
pub(super) struct Pages(Arc<Mutex<Layer>>);

struct Layer {
    heap: Arc<Heap>,
    base: Base,
    /// The heap's slot for each page that differs from the base's.
    slots: HashMap<u32, u32>,
    bytes: u64,
    /// Writes past this size fail, as on a full disk.
    most_bytes: u64,
    /// No other contents, of these pages or of any others, have had this number.
    version: u64,
}

enum Base {
    Nothing,
    Pages(Pages),
    /// The file is open only while the pages are in use, since there may be thousands of them.
    File(Arc<Path>, Option<File>),
}

impl Pages {
    pub(super) fn empty(heap: &Arc<Heap>) -> Self {
        Self::over(heap, Base::Nothing, 0)
    }

    /// A copy of the first `bytes` of a file that never changes.
    pub(super) fn over_file(heap: &Arc<Heap>, path: Arc<Path>, bytes: u64) -> Self {
        Self::over(heap, Base::File(path, None), bytes)
    }

    /// A copy. The original must not change from now on.
    pub(super) fn fork(&self) -> Self {
        let layer = self.0.lock();
        Self::over(&layer.heap, Base::Pages(self.clone()), layer.bytes)
    }

    pub(super) fn bytes(&self) -> u64 {
        self.0.lock().bytes
    }

    /// How many pages it does not share.
    pub(super) fn own_count(&self) -> usize {
        self.0.lock().slots.len()
    }

    pub(super) fn limit_growth(&self, bytes: Option<u64>) {
        let mut layer = self.0.lock();
        layer.most_bytes = bytes.map_or(u64::MAX, |bytes| layer.bytes.saturating_add(bytes));
    }

    /// Fails if the base's file is gone. Otherwise the pages stay readable until `close_base`.
    pub(super) fn open_base(&self) -> io::Result<()> {
        match &mut self.0.lock().base {
            Base::File(path, file) => opened(path, file).map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn close_base(&self) {
        if let Base::File(_, file) = &mut self.0.lock().base {
            *file = None;
        }
    }

    pub(super) fn copy_to(&self, output: &mut impl Write) -> io::Result<()> {
        let (mut layer, mut page) = (self.0.lock(), [0; PAGE_BYTES as usize]);
        for offset in (0..layer.bytes).step_by(page.len()) {
            layer.read(offset, &mut page)?;
            output.write_all(&page)?;
        }
        Ok(())
    }

    fn over(heap: &Arc<Heap>, base: Base, bytes: u64) -> Self {
        Self(Arc::new(Mutex::new(Layer {
            heap: heap.clone(),
            base,
            slots: HashMap::new(),
            bytes,
            most_bytes: u64::MAX,
            version: new_version(),
        })))
    }
}

impl Layer {
    /// SQLite never reads across the end of a page. A page that was never written is all zeroes.
    fn read(&mut self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        if offset % PAGE_BYTES + into.len() as u64 > PAGE_BYTES {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        match (self.slots.get(&page_at(offset)), &mut self.base) {
            (Some(slot), _) => self.heap.read(*slot, offset % PAGE_BYTES, into),
            (None, Base::Pages(base)) => base.0.lock().read(offset, into),
            (None, Base::File(path, file)) => {
                let count = opened(path, file)?.read_at(into, offset)?;
                into.get_mut(count..).unwrap_or_default().fill(0);
                Ok(())
            }
            (None, Base::Nothing) => {
                into.fill(0);
                Ok(())
            }
        }
    }

    fn write(&mut self, offset: u64, page: &[u8]) -> io::Result<()> {
        // Part of a page would leave the rest of its slot to another view's rows.
        if (offset % PAGE_BYTES, page.len() as u64) != (0, PAGE_BYTES) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        if offset >= self.most_bytes {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        self.version = new_version();
        let slot = (self.slots.remove(&page_at(offset))).unwrap_or_else(|| self.heap.allocate());
        (self.heap.write(slot, page)).inspect_err(|_| self.heap.free([slot]))?;
        self.slots.insert(page_at(offset), slot);
        self.bytes = self.bytes.max(offset + PAGE_BYTES);
        Ok(())
    }

    fn truncate(&mut self, bytes: u64) {
        (self.bytes, self.version) = (bytes, new_version());
        let cut = self.slots.extract_if(|page, _| *page >= page_at(bytes));
        self.heap.free(cut.map(|(_, slot)| slot));
        self.slots.shrink_to(2 * self.slots.len());
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        self.heap.free(self.slots.values().copied());
    }
}

fn opened<'a>(path: &Path, file: &'a mut Option<File>) -> io::Result<&'a File> {
    let open = file.take().map_or_else(|| File::open(path), Ok)?;
    Ok(file.insert(open))
}

fn page_at(offset: u64) -> u32 {
    (offset / PAGE_BYTES) as u32
}

fn new_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}
