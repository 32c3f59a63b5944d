//! Labelled SQL (rule 12).
//!
//! A statement runs in a real SQLite database that holds only the rows that its label may see, so
//! nothing that SQL can do reaches a hidden one. That *view* is a cache. What lasts is the
//! *catalog*, where each label keeps the rows that it has written or deleted.

mod catalog;
mod cell;
mod costly;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod guard;
mod guarded_session;
mod meter;
mod migrations;
mod row_work;
mod schema;
mod scratch;
mod session;
mod snapshot;
mod statement;
mod tables;
mod transfer;
mod view;
mod views;
mod words;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::ErrorCode;
use tokio::sync::Semaphore;

pub use cell::Cell;
pub use guarded_session::{GuardedSession, OpenSessions, UnlockedSession};
pub use meter::install as meter_allocations;
pub use migrations::{History, Limits as MigrationLimits, Migrations};
pub use session::SavedSession;
pub use transfer::{DatabaseFile, ShareHead, StoredRow};

use difc_label::Label;
use difc_monitor::{Erasures, Permit, Take};

use super::StoreError;
use super::sqlite::SqliteFile;
use catalog::{Catalog, Change, FORMAT, Share};
use schema::Schema;
use scratch::Scratch;
use snapshot::Snapshots;
use view::View;
use views::Views;

/// Statements that may run at once, each on a thread.
const MAX_WORKERS: usize = 64;
/// How long a write by another process may go unseen.
const TRUSTED_FOR: Duration = Duration::from_millis(2);

pub struct Database {
    file: SqliteFile,
    era: Mutex<Option<Arc<Era>>>,
    views: Views,
    workers: Arc<Semaphore>,
    /// The sequence of the last write that this process knows of.
    latest: AtomicI64,
    last_read: Mutex<Instant>,
    scratch: Scratch,
    erasures: Arc<Erasures>,
}

/// What holds from one migration, import or erasure to the next.
struct Era {
    number: i64,
    schema: Arc<Schema>,
    snapshots: Snapshots,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub deadline: Instant,
    pub memory: usize,
    pub storage: u64,
}

#[derive(Default)]
pub struct Answer {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

/// One connection's.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Counts {
    pub last_rowid: i64,
    pub changes: u64,
    total_changes: u64,
}

#[derive(Clone, Debug)]
pub enum SqlError {
    /// The statement is wrong, or broke a constraint. The text may quote labelled data.
    Sql(String),
    /// A migration failed on the rows that this label sees. The text has that label.
    Labelled(Label, String),
    /// It met a limit of size.
    Full(String),
    /// It ran out of time.
    Late,
    /// What it read is out of date, so it must read again.
    Stale,
    Store(StoreError),
}

impl Database {
    /// Blocks.
    pub fn open(path: &Path, erasures: Arc<Erasures>) -> Result<Arc<Self>, SqlError> {
        let connection = super::schema::open_for_writing(path, &FORMAT)?;
        Ok(Arc::new(Self {
            file: SqliteFile::start(path, connection)?,
            erasures,
            era: Mutex::default(),
            views: Views::default(),
            workers: Arc::new(Semaphore::new(MAX_WORKERS)),
            latest: AtomicI64::new(0),
            last_read: Mutex::new(Instant::now()),
            scratch: Scratch::beside(path)
                .map_err(|cause| StoreError::Unavailable(cause.to_string()))?,
        }))
    }

    /// Blocks, and applies the migrations that are new. `say` is told how far they have come. Views
    /// follow when they are next used. Returns the files that are passed over.
    pub fn migrate(
        path: &Path,
        migrations: &Migrations,
        say: impl FnMut(&str),
    ) -> Result<Vec<String>, SqlError> {
        migrations.apply(&super::schema::open_for_writing(path, &FORMAT)?, say)
    }

    /// Drops every copy of its rows that is not in use.
    pub fn forget(&self) {
        *self.era.lock() = None;
        self.views.clear();
    }

    fn is_current(&self, view: &View) -> bool {
        let mut last_read = self.last_read.lock();
        if last_read.elapsed() > TRUSTED_FOR {
            let Ok((sequence, _)) = self.file.read_now(|connection| Catalog(connection).clock())
            else {
                return false;
            };
            self.latest.fetch_max(sequence, SeqCst);
            *last_read = Instant::now();
        }
        !view.in_transaction() && view.as_of >= self.latest.load(SeqCst)
    }

    /// Blocks. Brings `old` up to date, or makes a new view.
    fn current_view(&self, mut old: Option<View>, permit: &Permit<Take>) -> Result<View, SqlError> {
        old.as_mut().map(View::roll_back).transpose()?;
        let is_usable = |view: &mut View| !view.is_overgrown() && self.is_current(view);
        if let Some(view) = old.take_if(is_usable) {
            return Ok(view);
        }
        loop {
            let view = self.file.read_now(|connection| {
                let catalog = Catalog(connection);
                let (era, visible) = (self.era(&catalog)?, catalog.visible_to(permit)?);
                match old
                    .take()
                    .filter(|view| Arc::ptr_eq(&view.era, &era) && !view.is_overgrown())
                {
                    Some(mut view) => view
                        .catch_up(&catalog, permit.label(), &visible)
                        .map(|()| view),
                    None => View::open(&catalog, era, permit.label(), &visible),
                }
            });
            if !matches!(view, Err(SqlError::Stale)) {
                return view;
            }
        }
    }

    fn era(&self, catalog: &Catalog<'_>) -> Result<Arc<Era>, SqlError> {
        let ((_, number), mut known) = (catalog.clock()?, self.era.lock());
        match &*known {
            Some(era) if era.number == number => Ok(era.clone()),
            Some(era) if era.number > number => Err(SqlError::Stale),
            _ => {
                let schema = Arc::new(Schema::of_statements(&catalog.statements()?)?);
                let snapshots = Snapshots::new(self.scratch.path());
                Ok(known
                    .insert(Arc::new(Era {
                        number,
                        schema,
                        snapshots,
                    }))
                    .clone())
            }
        }
    }

    /// Blocks. Makes `changes` durable at the permit's label, unless another process has written there since
    /// `view` was brought up to date.
    fn store(
        &self,
        permit: &Permit<Take>,
        view: &mut View,
        changes: Vec<Change>,
        quota: u64,
    ) -> Result<Share, SqlError> {
        let (label, used_ids) = (permit.label().clone(), view.used_ids());
        let (slot, own_change, era) = (view.slot, view.own_change, view.era.number);
        let (erasures, since) = (self.erasures.clone(), permit.since());
        let share = self.file.write_at_once(move |batch| {
            if erasures.forbid(&label, since) {
                return Err(SqlError::Sql(StoreError::erased().to_string()));
            }
            let catalog = Catalog(batch.connection);
            let mut share = catalog.enrol(&label, slot)?;
            if share.slot != slot {
                return Err(SqlError::Stale);
            }
            if (share.changed, catalog.clock()?.1) != (own_change, era) {
                return Err(SqlError::busy());
            }
            let before = share.bytes;
            changes
                .iter()
                .try_for_each(|change| catalog.put(&mut share, change, batch.tick()))?;
            if share.bytes > before && share.bytes.unsigned_abs() > quota {
                return Err(SqlError::Full(format!(
                    "this label may keep {quota} bytes in the database (`limits.storage`)"
                )));
            }
            catalog.save(&mut share, &used_ids).map(|()| share)
        })?;
        self.latest.fetch_max(share.changed, SeqCst);
        Ok(share)
    }
}

impl SqlError {
    fn busy() -> Self {
        Self::Sql("database is locked".to_owned())
    }

    fn damaged() -> Self {
        Self::Store(StoreError::Unavailable(
            "the database is damaged".to_owned(),
        ))
    }
}

impl super::writer::WriteError for SqlError {
    fn as_store_failure(&self) -> Option<StoreError> {
        match self {
            Self::Store(failure) => Some(failure.clone()),
            _ => None,
        }
    }
}

impl From<StoreError> for SqlError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<rusqlite::Error> for SqlError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{
            CannotOpen, DatabaseBusy, DatabaseCorrupt, DiskFull, NotADatabase,
            OperationInterrupted, SystemIoFailure,
        };
        match (error.sqlite_error_code(), error) {
            (Some(OperationInterrupted), _) => Self::Late,
            (Some(ErrorCode::OutOfMemory), _) => {
                Self::Full("a statement may use no more than `limits.memory`".to_owned())
            }
            (
                Some(
                    CannotOpen | DatabaseBusy | DatabaseCorrupt | DiskFull | NotADatabase
                    | SystemIoFailure,
                ),
                error,
            ) => Self::Store(error.into()),
            (_, rusqlite::Error::SqlInputError { msg, .. }) => Self::Sql(msg),
            (_, error) => Self::Sql(error.to_string()),
        }
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sql(text) | Self::Full(text) => f.write_str(text),
            Self::Labelled(..) => {
                f.write_str("a migration fails on labelled rows, so nothing was changed")
            }
            Self::Late => f.write_str("the statement ran past `limits.timeout`"),
            Self::Stale => f.write_str("the database changed meanwhile"),
            Self::Store(error) => error.fmt(f),
        }
    }
}
