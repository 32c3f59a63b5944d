//! The stored form of a database: each label's own rows and deletions, and nothing of any other's.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use difc_label::{Label, TagSet};
use difc_monitor::{Permit, Take, is_visible};
use rusqlite::{Connection, OptionalExtension, params};
use sha2::{Digest, Sha256};

use super::SqlError;
use crate::schema::{self, Format};
use crate::visibility::{self, Ranked};

/// Stands for the rows that migrations insert, which every label sees.
pub(super) const SEEDS: i64 = 0;
/// A label's generated ids are its slot, and then this many bits. They stay below 2^53, so that
/// JavaScript's numbers hold them.
const ID_BITS: u32 = 26;
/// The public label has all of these, so its ids run from 1 to 2^32.
const PUBLIC_SLOTS: i64 = 1 << 6;
const SLOTS: i64 = 1 << 27;
/// What a row is charged beyond its key and value.
const ROW_OVERHEAD: i64 = 64;
/// Up to this many labels, asking for each beats reading every label's entry for a key.
const MAX_LABELS_TO_PROBE: usize = 32;

pub(super) const FORMAT: Format = Format {
    what: "database",
    // "DIFQ".
    application: 0x4449_4651,
    page_bytes: 2048,
    steps: &["
        -- `changed` is the sequence of its last write, and `writes` counts the rows that it has written.
        -- `last_ids` is a JSON object, with the last id that it has generated in each table.
        CREATE TABLE labels (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            secrecy TEXT NOT NULL,
            integrity TEXT NOT NULL,
            slot INTEGER NOT NULL UNIQUE,
            changed INTEGER NOT NULL DEFAULT 0,
            writes INTEGER NOT NULL DEFAULT 0,
            entries INTEGER NOT NULL DEFAULT 0,
            bytes INTEGER NOT NULL DEFAULT 0,
            last_ids TEXT NOT NULL DEFAULT '{}',
            UNIQUE (secrecy, integrity)
        ) STRICT;
        INSERT INTO labels (id, secrecy, integrity, slot) VALUES (0, '', '*', -1);
        -- `key` and `value` are in postcard's encoding. A null `value` is a deletion.
        CREATE TABLE entries (
            tbl TEXT NOT NULL,
            key BLOB NOT NULL,
            label INTEGER NOT NULL,
            sequence INTEGER NOT NULL,
            value BLOB,
            PRIMARY KEY (tbl, key, label)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX by_label ON entries (label, sequence);
        CREATE TABLE migrations (name TEXT NOT NULL, sha256 TEXT NOT NULL) STRICT;
        CREATE TABLE statements (sql TEXT NOT NULL) STRICT;
        -- `era` moves when rows change other than by a guest's write.
        CREATE TABLE clock (sequence INTEGER NOT NULL, era INTEGER NOT NULL, salt BLOB NOT NULL) STRICT;
        INSERT INTO clock VALUES (0, 0, randomblob(32));
    ", "
        -- The files that format 1 did not read and that are not to run, as a JSON list.
        -- It is null until the host has compared the folder with a database that had that format.
        ALTER TABLE clock ADD passed_over TEXT;
        UPDATE clock SET passed_over = '[]' WHERE NOT EXISTS (SELECT 1 FROM migrations);
        -- A digest of the last attempt to migrate that failed on labelled rows.
        ALTER TABLE clock ADD failed_attempt TEXT;
    "],
};

pub(super) struct Catalog<'a>(pub(super) &'a Connection);

/// One label's share of a database.
#[derive(Clone)]
pub(super) struct Share {
    pub(super) id: i64,
    pub(super) label: Label,
    pub(super) slot: i64,
    pub(super) changed: i64,
    pub(super) writes: i64,
    pub(super) entries: i64,
    pub(super) bytes: i64,
    pub(super) last_ids: BTreeMap<String, i64>,
}

pub(super) struct Entry<'a> {
    pub(super) share: &'a Share,
    pub(super) sequence: i64,
    pub(super) value: Option<Vec<u8>>,
}

pub(super) struct Change {
    pub(super) table: String,
    pub(super) key: Vec<u8>,
    /// None deletes.
    pub(super) value: Option<Vec<u8>>,
}

impl Catalog<'_> {
    /// The sequence of the last write, and the era.
    pub(super) fn clock(&self) -> Result<(i64, i64), SqlError> {
        Ok(self
            .0
            .prepare_cached("SELECT sequence, era FROM clock")?
            .query_row([], |row| row.try_into())?)
    }

    pub(super) fn statements(&self) -> Result<Vec<String>, SqlError> {
        let mut select = self
            .0
            .prepare("SELECT sql FROM statements ORDER BY rowid")?;
        Ok(select
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    /// The name and digest of each that has been applied.
    pub(super) fn migrations(&self) -> Result<Vec<(String, String)>, SqlError> {
        let mut select = self
            .0
            .prepare("SELECT name, sha256 FROM migrations ORDER BY rowid")?;
        Ok(select
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?)
    }

    /// Adds to them, and replaces the schema.
    pub(super) fn note_migrations<'a>(
        &self,
        applied: impl Iterator<Item = (&'a str, &'a str)>,
        statements: &[String],
    ) -> Result<(), SqlError> {
        self.0.execute_batch(
            "DELETE FROM statements;
             UPDATE clock SET era = era + 1, sequence = sequence + 1, failed_attempt = NULL",
        )?;
        for sql in statements {
            self.0.execute("INSERT INTO statements VALUES (?)", [sql])?;
        }
        for migration in applied {
            self.0
                .execute("INSERT INTO migrations VALUES (?, ?)", migration)?;
        }
        Ok(())
    }

    pub(super) fn note_failure(&self, attempt: &str) -> Result<(), SqlError> {
        self.0
            .execute("UPDATE clock SET failed_attempt = ?", [attempt])?;
        Ok(())
    }

    pub(super) fn has_failed(&self, attempt: &str) -> Result<bool, SqlError> {
        let mut select = self
            .0
            .prepare("SELECT 1 FROM clock WHERE failed_attempt = ?")?;
        Ok(select.exists([attempt])?)
    }

    /// None if it has format 1, or has not been served since it had.
    pub(super) fn passed_over(&self) -> Result<Option<Vec<String>>, SqlError> {
        if !self.0.column_exists(None, "clock", "passed_over")? {
            return Ok(None);
        }
        let names: Option<String> =
            self.0
                .query_row("SELECT passed_over FROM clock", [], |row| row.get(0))?;
        let names = names.map(|names| serde_json::from_str(&names));
        names.transpose().map_err(|_| SqlError::damaged())
    }

    pub(super) fn pass_over(&self, names: &[String]) -> Result<(), SqlError> {
        let names = serde_json::to_string(names).map_err(|_| SqlError::damaged())?;
        self.0
            .execute("UPDATE clock SET passed_over = ?", [names])?;
        Ok(())
    }

    /// Fills an empty catalog with what migrations alone have put in the file at `path`.
    pub(super) fn copy_all_but_guests_rows(&self, path: &Path) -> Result<(), SqlError> {
        let file = schema::open_unchanged(path, &FORMAT)?;
        let (_snapshot, stored) = (file.unchecked_transaction()?, Catalog(&file));
        let history = stored.migrations()?;
        let applied = history.iter().map(|(name, digest)| (&**name, &**digest));
        self.note_migrations(applied, &stored.statements()?)?;
        match stored.passed_over()? {
            Some(names) => self.pass_over(&names)?,
            None if history.is_empty() => {}
            None => self
                .0
                .execute_batch("UPDATE clock SET passed_over = NULL")?,
        }
        let mut seeds = self.seeds()?;
        stored.each_entry(SEEDS, |change, sequence| {
            self.put(&mut seeds, &change, sequence)
        })?;
        self.save(&mut seeds, &[])
    }

    pub(super) fn seeds(&self) -> Result<Share, SqlError> {
        let mut found = self.shares("id = ?1", Some(SEEDS.to_string()))?;
        found.pop().ok_or_else(SqlError::damaged)
    }

    /// Each comes after all that flow to it.
    pub(super) fn all_shares(&self) -> Result<Vec<Share>, SqlError> {
        let mut shares = self.shares("?1 IS NULL", None)?;
        shares.sort_by_key(Share::height);
        Ok(shares)
    }

    pub(super) fn visible_to(&self, permit: &Permit<Take>) -> Result<Vec<Share>, SqlError> {
        self.shares_within(permit.view(), |label| permit.sees(label))
    }

    /// For a migration, which the host runs once at each stored label.
    pub(super) fn visible_at(&self, reader: &Label) -> Result<Vec<Share>, SqlError> {
        self.shares_within(reader, |label| is_visible(label, reader))
    }

    /// `reader` only narrows the search. `sees` decides.
    fn shares_within(
        &self,
        reader: &Label,
        sees: impl Fn(&Label) -> bool,
    ) -> Result<Vec<Share>, SqlError> {
        let mut shares = match visibility::few_subsets(reader.secrecy()) {
            Some(levels) => {
                let at_level =
                    |level: &TagSet| self.shares("secrecy = ?1", Some(level.to_string()));
                levels
                    .iter()
                    .map(at_level)
                    .collect::<Result<Vec<_>, _>>()?
                    .concat()
            }
            None => self.all_shares()?,
        };
        shares.retain(|share| sees(&share.label));
        Ok(shares)
    }

    pub(super) fn share_of(&self, label: &Label) -> Result<Option<Share>, SqlError> {
        let alike = self.shares("secrecy = ?1", Some(label.secrecy().to_string()))?;
        Ok(alike.into_iter().find(|share| share.label == *label))
    }

    /// The slot that `label` has or would get. It is keyed, so it tells nothing of other labels.
    pub(super) fn slot_for(&self, label: &Label) -> Result<i64, SqlError> {
        match self.share_of(label)? {
            Some(share) => return Ok(share.slot),
            None if *label == Label::default() => return Ok(0),
            None => {}
        }
        let salt: Vec<u8> = self
            .0
            .query_row("SELECT salt FROM clock", [], |row| row.get(0))?;
        let mut digest = Sha256::digest([&salt, label.to_string().as_bytes()].concat());
        loop {
            let number = digest
                .iter()
                .take(7)
                .fold(0, |number, byte| number << 8 | i64::from(*byte));
            let slot = PUBLIC_SLOTS + number % (SLOTS - PUBLIC_SLOTS);
            if !self
                .0
                .prepare_cached("SELECT 1 FROM labels WHERE slot = ?")?
                .exists([slot])?
            {
                return Ok(slot);
            }
            digest = Sha256::digest(digest);
        }
    }

    /// The tables and keys that a label has written after `sequence`, each with its own sequence.
    pub(super) fn keys_after(
        &self,
        share: i64,
        sequence: i64,
        most: u32,
    ) -> Result<Vec<(String, Vec<u8>, i64)>, SqlError> {
        let mut select = self.0.prepare_cached("SELECT tbl, key, sequence FROM entries WHERE label = ? AND sequence > ? ORDER BY sequence LIMIT ?")?;
        Ok(select
            .query_map(params![share, sequence, most], |row| row.try_into())?
            .collect::<Result<_, _>>()?)
    }

    /// Rule 12: what a reader of `shares` finds under one key.
    pub(super) fn entry<'s>(
        &self,
        shares: &'s [Share],
        table: &str,
        key: &[u8],
    ) -> Result<Option<Entry<'s>>, SqlError> {
        let mut select = self.0.prepare_cached("SELECT label, sequence, value FROM entries WHERE tbl = ? AND key = ? AND label BETWEEN ? AND ?")?;
        let ranges = match shares.len() <= MAX_LABELS_TO_PROBE {
            true => shares.iter().map(|share| (share.id, share.id)).collect(),
            false => vec![(i64::MIN, i64::MAX)],
        };
        let mut visible = Vec::new();
        for (first, last) in ranges {
            for row in select.query_map(params![table, key, first, last], |row| row.try_into())? {
                let (id, sequence, value): (i64, _, _) = row?;
                visible.extend(
                    shares
                        .iter()
                        .find(|share| share.id == id)
                        .map(|share| Entry {
                            share,
                            sequence,
                            value,
                        }),
                );
            }
        }
        Ok(visibility::latest_unshadowed(visible))
    }

    /// In the order in which they were written.
    pub(super) fn each_entry(
        &self,
        share: i64,
        mut visit: impl FnMut(Change, i64) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let mut select = self.0.prepare_cached(
            "SELECT tbl, key, value, sequence FROM entries WHERE label = ? ORDER BY sequence",
        )?;
        for row in select.query_map([share], |row| row.try_into())? {
            let (table, key, value, sequence) = row?;
            visit(Change { table, key, value }, sequence)?;
        }
        Ok(())
    }

    /// Makes `label` a share if it has none. Stale if another label has taken `slot`.
    pub(super) fn enrol(&self, label: &Label, slot: i64) -> Result<Share, SqlError> {
        if let Some(share) = self.share_of(label)? {
            return Ok(share);
        }
        let mut insert = self.0.prepare_cached(
            "INSERT OR IGNORE INTO labels (secrecy, integrity, slot) VALUES (?, ?, ?)",
        )?;
        insert.execute(params![
            label.secrecy().to_string(),
            label.integrity().to_string(),
            slot
        ])?;
        self.share_of(label)?.ok_or(SqlError::Stale)
    }

    /// Updates `share` as well.
    pub(super) fn put(
        &self,
        share: &mut Share,
        change: &Change,
        sequence: i64,
    ) -> Result<(), SqlError> {
        let Change { table, key, value } = change;
        let mut measure = self.0.prepare_cached(
            "SELECT ifnull(length(value), 0) FROM entries WHERE tbl = ? AND key = ? AND label = ?",
        )?;
        let old: Option<i64> = measure
            .query_row(params![table, key, share.id], |row| row.get(0))
            .optional()?;
        let mut replace = self
            .0
            .prepare_cached("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)")?;
        replace.execute(params![table, key, share.id, sequence, value])?;
        share.bytes += value.as_ref().map_or(0, Vec::len) as i64
            - old.unwrap_or(-(ROW_OVERHEAD + key.len() as i64));
        share.entries += i64::from(old.is_none());
        share.writes += 1;
        share.changed = share.changed.max(sequence);
        Ok(())
    }

    /// No last id goes back.
    pub(super) fn save(
        &self,
        share: &mut Share,
        last_ids: &[(String, i64)],
    ) -> Result<(), SqlError> {
        for (table, id) in last_ids {
            let last = share.last_ids.entry(table.clone()).or_insert(*id);
            *last = (*last).max(*id);
        }
        let mut update = self.0.prepare_cached(
            "UPDATE labels SET changed = ?, writes = ?, entries = ?, bytes = ?, last_ids = ? WHERE id = ?",
        )?;
        update.execute(params![
            share.changed,
            share.writes,
            share.entries,
            share.bytes,
            serde_json::to_string(&share.last_ids).map_err(|_| SqlError::damaged())?,
            share.id,
        ])?;
        Ok(())
    }

    fn shares(&self, condition: &str, parameter: Option<String>) -> Result<Vec<Share>, SqlError> {
        let sql = format!(
            "SELECT id, secrecy, integrity, slot, changed, writes, entries, bytes, last_ids FROM labels WHERE {condition}"
        );
        let mut select = self.0.prepare_cached(&sql)?;
        type Columns = (i64, String, String, i64, i64, i64, i64, i64, String);
        let share = |row: rusqlite::Result<Columns>| {
            let (id, secrecy, integrity, slot, changed, writes, entries, bytes, last_ids) = row?;
            let label = visibility::parse_label(&secrecy, &integrity)?;
            Ok(Share {
                id,
                label,
                slot,
                changed,
                writes,
                entries,
                bytes,
                last_ids: serde_json::from_str(&last_ids).map_err(|_| SqlError::damaged())?,
            })
        };
        select
            .query_map([parameter], |row| row.try_into())?
            .map(share)
            .collect()
    }
}

impl Share {
    /// A label that flows to another has no greater height.
    pub(super) fn height(&self) -> impl Ord + use<> {
        let size = |tags: &TagSet| {
            (
                tags.is_everything(),
                tags.iter().filter(|tag| tag.is_family()).count(),
                tags.len(),
            )
        };
        (
            size(self.label.secrecy()),
            std::cmp::Reverse(size(self.label.integrity())),
        )
    }
}

impl Ranked for Entry<'_> {
    fn secrecy(&self) -> &TagSet {
        self.share.label.secrecy()
    }

    fn sequence(&self) -> i64 {
        self.sequence
    }
}

pub(super) fn ids_of(slot: i64) -> RangeInclusive<i64> {
    match slot {
        ..PUBLIC_SLOTS => 1..=(PUBLIC_SLOTS << ID_BITS) - 1,
        _ => (slot << ID_BITS) + 1..=((slot + 1) << ID_BITS) - 1,
    }
}
