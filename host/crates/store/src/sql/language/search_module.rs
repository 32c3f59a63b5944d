//! FTS5, except that it answers no query such as `MATCH '*reads'`. Those give its own counters,
//! which show when a view was built, and so what other labels have been doing.

#![allow(
    unsafe_code,
    reason = "a virtual table's module can be wrapped only through SQLite's C interface"
)]

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::OnceLock;

use rusqlite::ffi::{
    self, SQLITE_OK, fts5_api, sqlite3_module, sqlite3_value, sqlite3_vtab_cursor,
};
use rusqlite::{Connection, Error, Result};

/// A view's tables use this in the place of `fts5`.
pub(crate) const NAME: &CStr = c"difc_fts5";

/// FTS5's own module, and the copy that guests get.
static MODULES: OnceLock<[sqlite3_module; 2]> = OnceLock::new();

pub(crate) fn install(database: &Connection) -> Result<()> {
    if MODULES.get().is_none() {
        find_module()?;
    }
    let [_, guarded] = MODULES.get().ok_or(Error::InvalidQuery)?;
    // SAFETY: the module is static. FTS5 gives its own module the connection's API as client data,
    // and that lasts as long as the connection.
    succeeded(unsafe {
        let api = api_of(database)?.cast();
        ffi::sqlite3_create_module_v2(database.handle(), NAME.as_ptr(), guarded, api, None)
    })
}

/// SQLite has no call that returns a module, but a function of FTS5's is given the running cursor.
fn find_module() -> Result<()> {
    let database = Connection::open_in_memory()?;
    // SAFETY: the API belongs to `database`, which is open, and it copies the name.
    succeeded(unsafe {
        let api = api_of(&database)?;
        let create = (*api).xCreateFunction.ok_or(Error::InvalidQuery)?;
        create(
            api,
            c"note".as_ptr(),
            ptr::null_mut(),
            Some(note_module),
            None,
        )
    })?;
    database.execute_batch("CREATE VIRTUAL TABLE t USING fts5 (a); INSERT INTO t VALUES ('a')")?;
    database.query_row("SELECT note(t) FROM t('a')", [], |_| Ok(()))
}

unsafe extern "C" fn note_module(
    _: *const ffi::Fts5ExtensionApi,
    context: *mut ffi::Fts5Context,
    _: *mut ffi::sqlite3_context,
    _: c_int,
    _: *mut *mut sqlite3_value,
) {
    // SAFETY: FTS5's context is its cursor, which starts with SQLite's, as every cursor must.
    let own = unsafe { *(*(*context.cast::<sqlite3_vtab_cursor>()).pVtab).pModule };
    let guarded = sqlite3_module {
        xFilter: Some(filter),
        ..own
    };
    MODULES.get_or_init(|| [own, guarded]);
}

/// `plan` has a letter for each value, which digits may follow. `M` is for a value to match.
unsafe extern "C" fn filter(
    cursor: *mut sqlite3_vtab_cursor,
    number: c_int,
    plan: *const c_char,
    count: c_int,
    values: *mut *mut sqlite3_value,
) -> c_int {
    let Some(filter) = MODULES.get().and_then(|[own, _]| own.xFilter) else {
        return ffi::SQLITE_ERROR;
    };
    // SAFETY: SQLite passes a live cursor and `count` values, and with any values, FTS5's own plan.
    // The table's message is SQLite's to free.
    unsafe {
        let letters = match count {
            0 => &[],
            _ => CStr::from_ptr(plan).to_bytes(),
        };
        let kinds = letters.iter().filter(|letter| !letter.is_ascii_digit());
        for (_, at) in kinds
            .zip(0..count as usize)
            .filter(|(kind, _)| **kind == b'M')
        {
            let value = *values.add(at);
            // A blob may wrap text, with a locale.
            if ffi::sqlite3_value_type(value) == ffi::SQLITE_BLOB
                || ffi::sqlite3_value_text(value).as_ref() == Some(&b'*')
            {
                let message = &mut (*(*cursor).pVtab).zErrMsg;
                ffi::sqlite3_free((*message).cast());
                *message = ffi::sqlite3_mprintf(
                    c"fts5: a query must be text, and may not start with *".as_ptr(),
                );
                return ffi::SQLITE_ERROR;
            }
        }
        filter(cursor, number, plan, count, values)
    }
}

fn api_of(database: &Connection) -> Result<*mut fts5_api> {
    let (mut statement, mut api) = (ptr::null_mut(), ptr::null_mut::<fts5_api>());
    // SAFETY: this is how FTS5's manual gets the API. The statement is gone before `api` is.
    unsafe {
        let (sql, kind) = (c"SELECT fts5(?1)".as_ptr(), c"fts5_api_ptr".as_ptr());
        let handle = database.handle();
        succeeded(ffi::sqlite3_prepare_v2(
            handle,
            sql,
            -1,
            &raw mut statement,
            ptr::null_mut(),
        ))?;
        ffi::sqlite3_bind_pointer(statement, 1, (&raw mut api).cast(), kind, None);
        ffi::sqlite3_step(statement);
        succeeded(ffi::sqlite3_finalize(statement))?;
    }
    (!api.is_null()).then_some(api).ok_or(Error::InvalidQuery)
}

fn succeeded(code: c_int) -> Result<()> {
    match code {
        SQLITE_OK => Ok(()),
        _ => Err(Error::SqliteFailure(ffi::Error::new(code), None)),
    }
}
