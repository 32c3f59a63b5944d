//! A file with what one large label sees, which the views at and above that label share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use difc_monitor::is_visible;
use parking_lot::Mutex;
use rusqlite::Connection;
use tempfile::TempPath;

use super::SqlError;
use super::catalog::{Catalog, Share, ids_of};
use super::schema::{Schema, define};
use super::statement::trigger_with_ids;
use super::tables::{Progress, Tables};
use crate::StoreError;

/// A view can hold this many bytes of rows by itself at little cost.
pub(super) const SMALL_BYTES: i64 = 256 << 10;
const MAX_KEPT: usize = 64;

/// It never changes, and its file goes when its last view does.
pub(super) struct Snapshot {
    pub(super) file: TempPath,
    pub(super) progress: Progress,
    pub(super) bytes: i64,
    writes: i64,
}

/// One era's snapshots, by share, the least recently used first.
pub(super) struct Snapshots {
    folder: PathBuf,
    kept: Mutex<hashlink::LinkedHashMap<i64, Latest>>,
}

type Latest = Arc<Mutex<Option<Arc<Snapshot>>>>;

impl Snapshots {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            kept: Mutex::default(),
        }
    }

    /// That of the highest of `visible` whose own rows are at least a quarter of what it sees. So
    /// no label costs more than four times its own rows in copies of others'.
    pub(super) fn best(
        &self,
        catalog: &Catalog<'_>,
        schema: &Arc<Schema>,
        visible: &[Share],
    ) -> Result<Option<Arc<Snapshot>>, SqlError> {
        let mut large: Vec<_> = visible
            .iter()
            .filter(|share| share.bytes > SMALL_BYTES)
            .collect();
        large.sort_by_key(|share| std::cmp::Reverse(share.height()));
        for top in large {
            let below: Vec<_> = visible
                .iter()
                .filter(|share| is_visible(&share.label, &top.label))
                .cloned()
                .collect();
            let total = |of: fn(&Share) -> i64| below.iter().map(of).sum::<i64>();
            if top.bytes * 4 < total(|share| share.bytes) {
                continue;
            }
            let latest = self.latest(top.id);
            let mut latest = latest.lock();
            // One that is newer than this reader's moment would be ahead of its other rows.
            let lag = latest
                .as_ref()
                .map(|snapshot| total(|share| share.writes) - snapshot.writes);
            if lag.is_some_and(|lag| lag < 0) {
                return Err(SqlError::Stale);
            }
            if lag.is_none_or(|lag| lag > total(|share| share.entries) / 8) {
                *latest = Some(Arc::new(self.make(catalog, schema, &below)?));
            }
            return Ok(latest.clone());
        }
        Ok(None)
    }

    fn latest(&self, share: i64) -> Latest {
        let mut kept = self.kept.lock();
        let latest = kept.remove(&share).unwrap_or_default();
        kept.insert(share, latest.clone());
        if kept.len() > MAX_KEPT {
            kept.pop_front();
        }
        latest
    }

    fn make(
        &self,
        catalog: &Catalog<'_>,
        schema: &Arc<Schema>,
        shares: &[Share],
    ) -> Result<Snapshot, SqlError> {
        let file = tempfile::NamedTempFile::new_in(&self.folder)
            .map_err(|cause| StoreError::Unavailable(cause.to_string()))?;
        let file = file.into_temp_path();
        let database = Connection::open(&file)?;
        database.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; BEGIN")?;
        create(&database, schema)?;
        let mut tables = Tables::new(database, schema.clone(), ids_of(0), Progress::default())?;
        tables.catch_up(catalog, shares)?;
        tables.run("COMMIT")?;
        Ok(Snapshot {
            file,
            progress: tables.progress,
            bytes: shares.iter().map(|share| share.bytes).sum(),
            writes: shares.iter().map(|share| share.writes).sum(),
        })
    }
}

/// Makes the schema as guests use it.
pub(super) fn create(database: &Connection, schema: &Schema) -> rusqlite::Result<()> {
    schema
        .statements
        .iter()
        .try_for_each(|sql| define(database, &trigger_with_ids(sql, schema)))
}
