//! The operator's way to every label's rows: reading, restoring and erasing them. All of it blocks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use difc_label::{Label, TagSet};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::catalog::{
    Catalog, Change, Commit, Content, Entry, SEEDS_SLOT, Share, Storage, Stored, cost,
};
use super::cell::{Cell, Key, Row, decode, encode};
use super::view::snapshots;
use super::{History, Migrations, SqlError};
use crate::transfer::then_pause;

const LABELS_PER_STEP: usize = 500;

pub struct StoredDatabase {
    storage: Arc<Storage>,
    /// The folder of its snapshots on this machine.
    cache: PathBuf,
    indexes: Arc<Mutex<HashMap<Label, Index>>>,
}

/// A database as of one moment.
pub struct Snapshot<'a>(&'a Catalog<'a>);

/// One label's share of a database, without its rows.
#[derive(Clone)]
pub struct ShareHead {
    pub label: Label,
    /// Which range its generated ids come from.
    pub slot: i64,
    /// For each table, the last of them that it has used.
    pub last_ids: Vec<(String, i64)>,
    pub rows: i64,
    pub bytes: i64,
}

#[derive(Clone)]
pub struct StoredRow {
    pub label: Label,
    pub table: String,
    pub rowid: Option<i64>,
    /// Empty if the row id is its key.
    pub primary: Vec<Cell>,
    /// None for a deletion.
    pub cells: Option<Vec<Cell>>,
}

/// A share's entries by table and key, each with a digest of its content. The log has no such index.
#[derive(Default)]
struct Index {
    /// The share's id and `changed`.
    as_of: (i64, i64),
    entries: HashMap<(String, Vec<u8>), (Stored, [u8; 32])>,
}

impl ShareHead {
    /// Whether it holds the rows that migrations inserted.
    pub fn is_seeds(&self) -> bool {
        self.slot == SEEDS_SLOT
    }
}

impl StoredDatabase {
    pub fn new(storage: Storage, cache: &Path) -> Self {
        Self {
            storage: Arc::new(storage),
            cache: cache.to_owned(),
            indexes: Arc::default(),
        }
    }

    pub fn look<T>(&self, look: impl FnOnce(&Snapshot<'_>) -> T) -> Result<T, SqlError> {
        self.storage.read(|catalog| Ok(look(&Snapshot(catalog))))
    }

    pub fn history(&self) -> Result<History, SqlError> {
        self.look(|snapshot| snapshot.history())?
    }

    /// Those of guests.
    pub fn shares(&self) -> Result<Vec<ShareHead>, SqlError> {
        let all = self.look(|snapshot| snapshot.shares())??;
        Ok(all.into_iter().filter(|share| !share.is_seeds()).collect())
    }

    /// Whether its label has the same row under its key. None if it has nothing there.
    pub fn holds(&self, row: &StoredRow) -> Result<Option<bool>, SqlError> {
        let (mut indexes, (place, content)) = (self.indexes.lock(), row.parts()?);
        if !indexes.contains_key(&row.label) {
            indexes.clear();
            let read = |catalog: &Catalog<'_>| {
                Index::of(catalog, &catalog.share_of(&row.label)?.unwrap_or_default())
            };
            indexes.insert(row.label.clone(), self.storage.read(read)?);
        }
        let held = indexes
            .get(&row.label)
            .and_then(|index| index.entries.get(&place));
        Ok(held.map(|(_, own)| *own == digest(&content)))
    }

    /// Whether the rows that its migrations inserted are just these.
    pub fn has_seeds(&self, rows: &[StoredRow]) -> Result<bool, SqlError> {
        let count = (self.storage)
            .read(|catalog| catalog.share_in_slot(SEEDS_SLOT))?
            .map_or(0, |own| own.entries);
        let mut is_same = count == rows.len() as i64;
        for row in rows {
            is_same = is_same && self.holds(row)? == Some(true);
        }
        Ok(is_same)
    }

    /// Applies those of an archive's migrations that it has not had.
    pub fn migrate(
        &self,
        all: &Migrations,
        archived: &History,
        passed_over: Option<&[String]>,
    ) -> Result<(), SqlError> {
        self.indexes.lock().clear();
        all.catch_up(&self.storage, archived, passed_over)
    }

    /// Whether another label makes its ids from the same range.
    pub fn has_rival(&self, head: &ShareHead) -> Result<bool, SqlError> {
        let holder = self
            .storage
            .read(|catalog| catalog.share_in_slot(head.slot))?;
        Ok(holder.is_some_and(|holder| holder.label != head.label))
    }

    /// No last id goes back.
    pub fn enrol(&self, heads: &[ShareHead]) -> Result<(), SqlError> {
        for some in heads.chunks(LABELS_PER_STEP).map(<[_]>::to_vec) {
            self.exclusively(move |catalog| {
                for head in &some {
                    let mut share = catalog.enrol(&head.label, head.slot)?;
                    for (table, id) in head.last_ids.iter().filter(|_| share.slot == head.slot) {
                        let last = share.last_ids.entry(table.clone()).or_insert(*id);
                        *last = (*last).max(*id);
                    }
                    catalog.save(&share)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Writes them in order, as later than all that it holds. Their labels are enrolled.
    pub fn restore(&self, rows: Vec<StoredRow>) -> Result<(), SqlError> {
        let indexes = self.indexes.clone();
        self.exclusively(move |catalog| {
            let (mut indexes, mut latest) = (indexes.lock(), 0);
            for rows in rows.chunk_by(|one, next| one.label == next.label) {
                let label = rows
                    .first()
                    .map(|row| row.label.clone())
                    .unwrap_or_default();
                let share = catalog.share_of(&label)?.ok_or_else(SqlError::damaged)?;
                let index = indexes.entry(label).or_default();
                if index.as_of != (share.id, share.changed) {
                    *index = Index::of(catalog, &share)?;
                }
                let parts = rows
                    .iter()
                    .map(StoredRow::parts)
                    .collect::<Result<_, _>>()?;
                latest = index.write(catalog, &share, latest, parts)?;
            }
            Ok(())
        })
    }

    /// Puts `rows` in the place of those that its migrations inserted, all at once.
    pub fn replace_seeds(&self, head: &ShareHead, rows: Vec<StoredRow>) -> Result<(), SqlError> {
        let label = head.label.clone();
        self.exclusively(move |catalog| {
            let share = catalog.enrol(&label, SEEDS_SLOT)?;
            let mut index = Index::of(catalog, &share)?;
            let old = index
                .entries
                .keys()
                .map(|place| Ok((place.clone(), Content::Removal)));
            let parts = old.chain(rows.iter().map(StoredRow::parts));
            let parts: HashMap<_, _> = parts.collect::<Result<_, _>>()?;
            index
                .write(catalog, &share, 0, parts.into_iter().collect())
                .map(drop)
        })
    }

    /// `advance` is told how many rows each step removed.
    pub fn erase(&self, tags: &TagSet, advance: impl FnMut(u64)) -> Result<(), SqlError> {
        // A migration may be writing another generation, or may switch to it.
        let find = |catalog: &Catalog<'_>| {
            for generation in catalog.generations()? {
                let mut shares = catalog.at_generation(generation).all_shares()?;
                shares.retain(|share| share.slot != SEEDS_SLOT && share.label.is_under(tags));
                if !shares.is_empty() {
                    return Ok(Some((generation, shares)));
                }
            }
            Ok(None)
        };
        while let Some((generation, shares)) = self.storage.read(find)? {
            self.storage.retire(generation, &shares)?;
        }
        self.storage.delete_retired(advance)?;
        (self.storage).read(|catalog| snapshots::sweep(&self.cache, catalog))?;
        self.storage.scrub()
    }

    fn exclusively(
        &self,
        work: impl Fn(&Catalog<'_>) -> Result<(), SqlError> + Send + Sync + 'static,
    ) -> Result<(), SqlError> {
        then_pause(|| {
            self.storage
                .write(None, Instant::now() + Storage::PATIENCE, work)
        })
    }
}

impl Snapshot<'_> {
    pub fn history(&self) -> Result<History, SqlError> {
        Ok(self.0.definition()?.migrations)
    }

    /// The files that are not to run, if that has been settled since the database had format 1.
    pub fn passed_over(&self) -> Result<Option<Vec<String>>, SqlError> {
        Ok(self.0.definition()?.passed_over)
    }

    /// The seeds come first, if there are any.
    pub fn shares(&self) -> Result<Vec<ShareHead>, SqlError> {
        let head = |share: Share| ShareHead {
            last_ids: share.last_ids.into_iter().collect(),
            label: share.label,
            slot: share.slot,
            rows: share.entries,
            bytes: share.bytes,
        };
        Ok(self.0.all_shares()?.into_iter().map(head).collect())
    }

    /// `visit` is given each with its place in the order of writes, and returns whether to go on.
    pub fn each_row(
        &self,
        label: &Label,
        mut visit: impl FnMut(StoredRow, i64) -> bool,
    ) -> Result<(), SqlError> {
        let share = self.0.share_of(label)?.unwrap_or_default();
        let visited = self.0.each_entry(&share, |entry| {
            let sequence = entry.sequence;
            visit(StoredRow::of(label, entry)?, sequence)
                .then_some(())
                .ok_or(SqlError::Stale)
        });
        visited.or_else(|error| matches!(error, SqlError::Stale).then_some(()).ok_or(error))
    }
}

type Parts = ((String, Vec<u8>), Content);

impl Index {
    fn of(catalog: &Catalog<'_>, share: &Share) -> Result<Self, SqlError> {
        let mut entries = HashMap::new();
        catalog.each_entry(
            share,
            |Entry {
                 table,
                 key,
                 sequence,
                 content,
             }| {
                let bytes = cost(&key, &content);
                entries.insert((table, key), (Stored { sequence, bytes }, digest(&content)));
                Ok(())
            },
        )?;
        Ok(Self {
            as_of: (share.id, share.changed),
            entries,
        })
    }

    /// Returns the last sequence that it has used, which is above `latest`.
    fn write(
        &mut self,
        catalog: &Catalog<'_>,
        share: &Share,
        latest: i64,
        parts: Vec<Parts>,
    ) -> Result<i64, SqlError> {
        if parts.is_empty() {
            return Ok(latest);
        }
        let (first, mut changes) = (
            Commit::sequence_after(latest.max(share.changed)),
            Vec::new(),
        );
        self.as_of = (0, 0);
        for ((place, content), sequence) in parts.into_iter().zip(first..) {
            let bytes = cost(&place.1, &content);
            let old = (self.entries).insert(
                place.clone(),
                (Stored { sequence, bytes }, digest(&content)),
            );
            changes.push(Change {
                table: place.0,
                key: place.1,
                content,
                replaces: old.map(|(stored, _)| stored),
            });
        }
        let commit = Commit {
            label: share.label.clone(),
            slot: share.slot,
            generation: catalog.generation,
            changed: share.changed,
            first,
            changes,
            last_ids: Vec::new(),
        };
        self.as_of = (share.id, commit.write_whole(catalog)?.changed);
        Ok(self.as_of.1)
    }
}

impl StoredRow {
    fn of(
        label: &Label,
        Entry {
            table,
            key,
            content,
            ..
        }: Entry,
    ) -> Result<Self, SqlError> {
        let row: Option<Row> = content.row().map(decode).transpose()?;
        let (rowid, primary) = match decode(&key)? {
            Key::Rowid(rowid) => (Some(rowid), Vec::new()),
            Key::Columns(primary) => (row.as_ref().and_then(|row| row.rowid), primary),
        };
        Ok(Self {
            label: label.clone(),
            table,
            rowid,
            primary,
            cells: row.map(|row| row.cells),
        })
    }

    fn parts(&self) -> Result<Parts, SqlError> {
        let row = self.cells.clone().map(|cells| Row {
            rowid: self.rowid,
            cells,
        });
        let key = encode(&Key::of(self.rowid, self.primary.iter().cloned()))?;
        let row = row.as_ref().map(encode).transpose()?;
        Ok((
            (self.table.clone(), key),
            row.map_or(Content::Deletion, Content::Row),
        ))
    }
}

fn digest(content: &Content) -> [u8; 32] {
    Sha256::digest(content.row().unwrap_or_default()).into()
}
