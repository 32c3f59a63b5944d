//! Counting what SQLite allocates for one statement. Its own limit is one for the whole process,
//! under which one label's query would fail another's.

#![allow(
    unsafe_code,
    reason = "SQLite's allocator can be replaced only through its C interface"
)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use rusqlite::ffi::{self, sqlite3_mem_methods};

/// SQLite's own.
struct Allocator {
    allocate: unsafe extern "C" fn(c_int) -> *mut c_void,
    reallocate: unsafe extern "C" fn(*mut c_void, c_int) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    size: unsafe extern "C" fn(*mut c_void) -> c_int,
}

static INNER: OnceLock<Allocator> = OnceLock::new();

thread_local! {
    /// None unless this thread is running a guest's statement.
    static BYTES_LEFT: Cell<Option<i64>> = const { Cell::new(None) };
}

/// Call it before any other use of SQLite. Returns false if the embedding program used it first.
pub fn install() -> bool {
    static IS_INSTALLED: OnceLock<bool> = OnceLock::new();
    *IS_INSTALLED.get_or_init(|| wrap_allocator().is_some())
}

/// In `work`, SQLite's memory may grow by at most `bytes`.
pub(crate) fn within<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    BYTES_LEFT.set(Some(bytes as i64));
    let outcome = work();
    BYTES_LEFT.set(None);
    outcome
}

fn wrap_allocator() -> Option<()> {
    let succeeded = |status| (status == ffi::SQLITE_OK).then_some(());
    // SAFETY: all zeroes is a table of null pointers, which SQLite then fills. Once it is in use it
    // refuses the call and changes nothing.
    let mut methods: sqlite3_mem_methods = unsafe {
        let mut methods = std::mem::zeroed();
        succeeded(ffi::sqlite3_config(
            ffi::SQLITE_CONFIG_GETMALLOC,
            &raw mut methods,
        ))?;
        methods
    };
    let inner = Allocator {
        allocate: methods.xMalloc.replace(allocate)?,
        reallocate: methods.xRealloc.replace(reallocate)?,
        free: methods.xFree.replace(free)?,
        size: methods.xSize?,
    };
    INNER.set(inner).ok()?;
    // SAFETY: SQLite copies the table, whose functions pass every block to and from its own.
    unsafe {
        succeeded(ffi::sqlite3_config(
            ffi::SQLITE_CONFIG_MALLOC,
            &raw const methods,
        ))?;
        // Its own count takes a lock that all threads share.
        succeeded(ffi::sqlite3_config(
            ffi::SQLITE_CONFIG_MEMSTATUS,
            0 as c_int,
        ))
    }
}

fn spend(bytes: c_int) -> bool {
    match BYTES_LEFT.get().map(|left| left - i64::from(bytes)) {
        Some(left) if left < 0 => false,
        left => {
            BYTES_LEFT.set(left);
            true
        }
    }
}

unsafe extern "C" fn allocate(bytes: c_int) -> *mut c_void {
    let inner = INNER.get().filter(|_| spend(bytes));
    // SAFETY: the argument is SQLite's own.
    inner.map_or(std::ptr::null_mut(), |inner| unsafe {
        (inner.allocate)(bytes)
    })
}

unsafe extern "C" fn reallocate(block: *mut c_void, bytes: c_int) -> *mut c_void {
    // SAFETY: SQLite passes only live blocks, all of which came from `INNER`.
    unsafe {
        let inner = INNER
            .get()
            .filter(|inner| spend(bytes - (inner.size)(block)));
        inner.map_or(std::ptr::null_mut(), |inner| {
            (inner.reallocate)(block, bytes)
        })
    }
}

unsafe extern "C" fn free(block: *mut c_void) {
    if let Some(inner) = INNER.get() {
        // SAFETY: as in `reallocate`.
        unsafe {
            spend(-(inner.size)(block));
            (inner.free)(block);
        }
    }
}
