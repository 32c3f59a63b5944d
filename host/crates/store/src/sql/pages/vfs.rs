//! A SQLite connection whose file is whichever [`Pages`] it has been given.
//!
//! Opening a connection and parsing its schema take far longer than a lookup. So labels take turns
//! at a few connections, and each turn swaps the file beneath SQLite. SQLite drops all that it has
//! cached when the file's change counter moves, and after a swap the counter always has.

#![allow(
    unsafe_code,
    reason = "SQLite's files can be replaced only through its C interface"
)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, ErrorKind};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};
use std::{ptr, slice};

use parking_lot::Mutex;
use rusqlite::ffi::{self, SQLITE_OK, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};
use rusqlite::{Connection, OpenFlags};

use super::{Layer, PAGE_BYTES, Pages};

const NAME: &CStr = c"difc-pages";
/// The offset and the length of what SQLite compares at the start of each transaction.
const CHANGE_COUNTER: (i64, c_int) = (24, 16);
/// 1970, in SQLite's milliseconds since the start of the Julian period.
const UNIX_EPOCH: i64 = 210_866_760_000_000;

pub(crate) struct PagedConnection {
    sqlite: Connection,
    port: Arc<Port>,
    /// The version of the pages that SQLite may have cached.
    cached: u64,
}

type Port = Mutex<Attached>;

#[derive(Default)]
struct Attached {
    pages: Option<Pages>,
    /// Whether SQLite has yet to learn that its cache is of other pages.
    is_swapped: bool,
}

#[repr(C)]
struct OpenFile {
    base: sqlite3_file,
    port: *const Port,
}

thread_local! {
    /// The port of the connection that this thread is opening.
    static OPENING: Cell<Option<Arc<Port>>> = const { Cell::new(None) };
    static STOPPED_AT: Cell<Option<jiff::Timestamp>> = const { Cell::new(None) };
}

/// From now on, `'now'` is always `time` in this thread's statements.
pub(crate) fn stop_clock(time: jiff::Timestamp) {
    STOPPED_AT.set(Some(time));
}

impl PagedConnection {
    pub(crate) fn open(pages: &Pages) -> rusqlite::Result<Self> {
        static IS_REGISTERED: OnceLock<Option<()>> = OnceLock::new();
        crate::sql::meter_allocations();
        IS_REGISTERED.get_or_init(register);
        let port = Arc::new(Mutex::new(Attached {
            pages: Some(pages.clone()),
            is_swapped: false,
        }));
        OPENING.set(Some(port.clone()));
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let sqlite = Connection::open_with_flags_and_vfs("pages", flags, NAME);
        OPENING.set(None);
        let sqlite = sqlite?;
        sqlite.execute_batch(&format!(
            "PRAGMA temp_store = MEMORY; PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = MEMORY;
             PRAGMA synchronous = OFF; PRAGMA cache_size = -1024"
        ))?;
        Ok(Self {
            sqlite,
            port,
            cached: 0,
        })
    }

    /// Whether it last had these pages, as they are now.
    pub(crate) fn has_cached(&self, pages: &Pages) -> bool {
        self.cached == pages.0.lock().version
    }

    /// The pages must have the schema of those that it was opened on.
    pub(crate) fn attach(&mut self, pages: &Pages) {
        let mut port = self.port.lock();
        port.is_swapped |= !self.has_cached(pages);
        port.pages = Some(pages.clone());
    }

    /// Returns false if a transaction is open. SQLite would then trust its cache, so the connection
    /// must be dropped.
    pub(crate) fn detach(&mut self) -> bool {
        let pages = self.port.lock().pages.take();
        self.cached = pages.map_or(0, |pages| pages.0.lock().version);
        self.sqlite.is_autocommit() && !self.sqlite.is_busy()
    }
}

impl Deref for PagedConnection {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.sqlite
    }
}

impl DerefMut for PagedConnection {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.sqlite
    }
}

/// Like the system's VFS, except for its files and its clock.
fn register() -> Option<()> {
    // SAFETY: SQLite's default VFS is static, and the functions that are kept ignore their first
    // argument. The copy is leaked, so it outlives its registration.
    unsafe {
        let vfs = Box::leak(Box::new(sqlite3_vfs {
            szOsFile: size_of::<OpenFile>() as c_int,
            pNext: ptr::null_mut(),
            zName: NAME.as_ptr(),
            xOpen: Some(open),
            xDelete: Some(delete),
            xAccess: Some(access),
            xFullPathname: Some(full_path),
            xCurrentTimeInt64: Some(now),
            ..*ffi::sqlite3_vfs_find(ptr::null()).as_ref()?
        }));
        (ffi::sqlite3_vfs_register(vfs, 0) == SQLITE_OK).then_some(())
    }
}

static METHODS: sqlite3_io_methods = sqlite3_io_methods {
    iVersion: 1,
    xClose: Some(close),
    xRead: Some(read),
    xWrite: Some(write),
    xTruncate: Some(truncate),
    xSync: Some(succeed),
    xFileSize: Some(size),
    xLock: Some(succeed),
    xUnlock: Some(succeed),
    xCheckReservedLock: Some(is_reserved),
    xFileControl: Some(control),
    xSectorSize: Some(no_features),
    xDeviceCharacteristics: Some(no_features),
    xShmMap: None,
    xShmLock: None,
    xShmBarrier: None,
    xShmUnmap: None,
    xFetch: None,
    xUnfetch: None,
};

/// Journals and temporary tables are in memory, so a connection opens just one file.
unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    _: ffi::sqlite3_filename,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    let port = OPENING.take().map(Arc::into_raw);
    let base = sqlite3_file {
        pMethods: port.map_or(ptr::null(), |_| &raw const METHODS),
    };
    let opened = OpenFile {
        base,
        port: port.unwrap_or_default(),
    };
    // SAFETY: `file` has `szOsFile` bytes, and `granted` is null or points to an integer.
    unsafe {
        file.cast::<OpenFile>().write(opened);
        if let Some(granted) = granted.as_mut() {
            *granted = flags;
        }
    }
    port.map_or(ffi::SQLITE_CANTOPEN, |_| SQLITE_OK)
}

unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    // SAFETY: `open` made the pointer, and SQLite closes a file once.
    drop(unsafe { Arc::from_raw((*file.cast::<OpenFile>()).port) });
    SQLITE_OK
}

/// `work` is also told whether the pages have been swapped, and returns SQLite's code.
///
/// # Safety
///
/// `open` has filled `file`, and it is not closed.
unsafe fn with_pages(
    file: *mut sqlite3_file,
    work: impl FnOnce(&mut Layer, &mut bool) -> io::Result<c_int>,
) -> c_int {
    // SAFETY: the file holds a count of the port until it is closed.
    let mut port = unsafe { &*(*file.cast::<OpenFile>()).port }.lock();
    let Attached { pages, is_swapped } = &mut *port;
    match (pages.as_ref()).map(|pages| work(&mut pages.0.lock(), is_swapped)) {
        Some(Ok(code)) => code,
        Some(Err(cause)) if cause.kind() == ErrorKind::QuotaExceeded => ffi::SQLITE_NOMEM,
        _ => ffi::SQLITE_IOERR,
    }
}

unsafe extern "C" fn read(
    file: *mut sqlite3_file,
    into: *mut c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: SQLite passes an open file and room for `length` bytes, which are set before use.
    unsafe {
        into.write_bytes(0, length as usize);
        let into = slice::from_raw_parts_mut(into.cast::<u8>(), length as usize);
        with_pages(file, |pages, is_swapped| {
            if (offset, length) == CHANGE_COUNTER && std::mem::take(is_swapped) {
                // No real header has more free pages than pages.
                into.iter_mut().rev().take(4).for_each(|byte| *byte = 0xff);
                return Ok(SQLITE_OK);
            }
            match offset as u64 >= pages.bytes {
                true => Ok(ffi::SQLITE_IOERR_SHORT_READ),
                false => pages.read(offset as u64, into).map(|()| SQLITE_OK),
            }
        })
    }
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    from: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: SQLite passes an open file and `length` bytes.
    unsafe {
        let page = slice::from_raw_parts(from.cast::<u8>(), length as usize);
        with_pages(file, |pages, _| {
            pages.write(offset as u64, page).map(|()| SQLITE_OK)
        })
    }
}

unsafe extern "C" fn truncate(file: *mut sqlite3_file, bytes: i64) -> c_int {
    // SAFETY: SQLite passes an open file.
    unsafe {
        with_pages(file, |pages, _| {
            pages.truncate(bytes as u64);
            Ok(SQLITE_OK)
        })
    }
}

unsafe extern "C" fn size(file: *mut sqlite3_file, bytes: *mut i64) -> c_int {
    // SAFETY: SQLite passes an open file and a place for the answer.
    unsafe {
        with_pages(file, |pages, _| {
            bytes.write(pages.bytes as i64);
            Ok(SQLITE_OK)
        })
    }
}

unsafe extern "C" fn is_reserved(_: *mut sqlite3_file, answer: *mut c_int) -> c_int {
    // SAFETY: SQLite passes a place for the answer.
    unsafe { answer.write(0) };
    SQLITE_OK
}

unsafe extern "C" fn access(
    _: *mut sqlite3_vfs,
    _: *const c_char,
    _: c_int,
    exists: *mut c_int,
) -> c_int {
    // SAFETY: SQLite passes a place for the answer.
    unsafe { exists.write(0) };
    SQLITE_OK
}

unsafe extern "C" fn full_path(
    _: *mut sqlite3_vfs,
    _: *const c_char,
    _: c_int,
    into: *mut c_char,
) -> c_int {
    // SAFETY: SQLite passes room for the system's longest path.
    unsafe { into.copy_from(NAME.as_ptr(), NAME.count_bytes() + 1) };
    SQLITE_OK
}

unsafe extern "C" fn now(_: *mut sqlite3_vfs, answer: *mut i64) -> c_int {
    let time = STOPPED_AT.get().unwrap_or_else(jiff::Timestamp::now);
    // SAFETY: SQLite passes a place for the answer.
    unsafe { answer.write(UNIX_EPOCH + time.as_millisecond()) };
    SQLITE_OK
}

extern "C" fn delete(_: *mut sqlite3_vfs, _: *const c_char, _: c_int) -> c_int {
    SQLITE_OK
}

extern "C" fn succeed(_: *mut sqlite3_file, _: c_int) -> c_int {
    SQLITE_OK
}

extern "C" fn control(_: *mut sqlite3_file, _: c_int, _: *mut c_void) -> c_int {
    ffi::SQLITE_NOTFOUND
}

extern "C" fn no_features(_: *mut sqlite3_file) -> c_int {
    0
}
