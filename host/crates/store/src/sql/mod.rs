//! Labelled SQL (rule 12).
//!
//! A statement runs in a real SQLite database that holds only the rows that its label may see, so
//! nothing that SQL can do reaches a hidden one. That *view* is a cache. What lasts is the
//! *catalog*, where each label keeps a log of the rows that it has written.
//!
//! | Modules | Job |
//! |---|---|
//! | `cell`, `ids`, `catalog` | What is stored |
//! | `schema`, `language` | The app's tables, and its statements |
//! | `pages`, `view` | A label's own database |
//! | `database`, `work`, `session`, `guarded_session` | A guest's connection |
//! | `migrations`, `transfer` | The operator's work on every label's rows |

mod catalog;
mod cell;
mod database;
mod error;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod guarded_session;
mod ids;
mod language;
mod migrations;
mod pages;
mod schema;
mod session;
mod transfer;
mod view;
mod work;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

pub use catalog::Storage;
pub use cell::Cell;
pub use database::Database;
pub use error::SqlError;
pub use guarded_session::{GuardedSession, OpenSessions, UnlockedSession};
pub use language::meter::install as meter_allocations;
pub use migrations::{History, Limits as MigrationLimits, Migrations, Prepared};
pub use session::SavedSession;
pub use transfer::{ShareHead, Snapshot, StoredDatabase, StoredRow};

/// False only if the statement surely reads.
pub fn may_write(sql: &str) -> bool {
    language::statement::Statement::may_write(sql)
}

#[derive(Clone)]
pub struct Limits {
    pub deadline: Instant,
    /// Set once nobody waits for the answer, which ends the statement as its deadline would.
    pub is_abandoned: Option<Arc<AtomicBool>>,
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
