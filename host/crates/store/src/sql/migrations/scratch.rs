//! What each label's tables held at each stage of a migration. A higher label's run needs that, and
//! there may be more of it than fits in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sql::SqlError;
use crate::sql::catalog::Content;
use crate::sql::cell::{decode, encode};

/// One label's entries in one table, each with its sequence, by key.
pub(super) type Entries = BTreeMap<Vec<u8>, (i64, Content)>;
/// By table.
pub(super) type Tables = BTreeMap<String, Entries>;

/// An unnamed file that only grows.
pub(super) struct ScratchFile {
    file: File,
    length: AtomicU64,
}

/// Where a value is in the scratch file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Extent(u64, usize);

/// A moment in the migrations: just before one stage, or just after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Side {
    Before,
    After,
}
pub(super) type Moment = (usize, Side);

/// One label's tables, from each moment at which they changed.
#[derive(Default)]
pub(super) struct TableVersions(BTreeMap<(String, Moment), Option<Extent>>);

impl ScratchFile {
    pub(super) fn new() -> Result<Self, SqlError> {
        Ok(Self {
            file: tempfile::tempfile()?,
            length: AtomicU64::new(0),
        })
    }

    pub(super) fn put(&self, value: &impl Serialize) -> Result<Extent, SqlError> {
        let bytes = encode(value)?;
        let offset = self.length.fetch_add(bytes.len() as u64, Relaxed);
        self.file.write_all_at(&bytes, offset)?;
        Ok(Extent(offset, bytes.len()))
    }

    pub(super) fn get<T: DeserializeOwned>(
        &self,
        Extent(offset, length): Extent,
    ) -> Result<T, SqlError> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        decode(&bytes)
    }
}

impl TableVersions {
    pub(super) fn set(
        &mut self,
        scratch: &ScratchFile,
        table: &str,
        moment: Moment,
        entries: Option<&Entries>,
    ) -> Result<(), SqlError> {
        let entries = entries.filter(|entries| !entries.is_empty());
        let extent = entries.map(|entries| scratch.put(entries)).transpose()?;
        self.0.insert((table.to_owned(), moment), extent);
        Ok(())
    }

    /// None if the table was empty.
    pub(super) fn at(&self, table: &str, moment: Moment) -> Option<Extent> {
        let ((name, _), extent) = self.0.range(..=(table.to_owned(), moment)).next_back()?;
        extent.filter(|_| name == table)
    }

    pub(super) fn forget_from(&mut self, stage: usize) {
        self.0.retain(|(_, (own, _)), _| *own < stage);
    }
}
