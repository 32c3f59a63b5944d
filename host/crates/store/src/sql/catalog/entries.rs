//! A label's log. A later entry for a key takes the place of an earlier one.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Catalog, Share};
use crate::sql::SqlError;
use crate::transaction::Parameter;

/// What an entry is charged beyond its key and value.
const ENTRY_OVERHEAD: i64 = 64;
const ENTRIES_PER_PAGE: i64 = 512;
const ENTRIES_PER_INSERT: usize = 32;
/// Other writers wait during a step, so it is short.
pub(super) const ENTRIES_PER_STEP: i64 = 2000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Content {
    Row(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The label has deleted another label's row, which this hides from it.
    Deletion,
    /// The label no longer has anything under the key. Only views that have the old entry need this.
    Removal,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) table: String,
    pub(crate) key: Vec<u8>,
    pub(crate) sequence: i64,
    pub(crate) content: Content,
}

/// An entry that has yet to get its sequence.
pub(crate) struct Change {
    pub(crate) table: String,
    pub(crate) key: Vec<u8>,
    pub(crate) content: Content,
    pub(crate) replaces: Option<Stored>,
}

/// What a view remembers of an entry, so that replacing it takes no search.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    pub(crate) sequence: i64,
    pub(crate) bytes: i64,
}

impl Content {
    pub(crate) fn row(&self) -> Option<&[u8]> {
        match self {
            Self::Row(bytes) => Some(bytes),
            _ => None,
        }
    }
}

pub(crate) fn cost(key: &[u8], content: &Content) -> i64 {
    ENTRY_OVERHEAD + (key.len() + content.row().map_or(0, <[u8]>::len)) as i64
}

impl Catalog<'_> {
    /// The committed entries after `sequence`, in order.
    pub(crate) fn each_entry_after(
        &self,
        share: &Share,
        mut sequence: i64,
        mut visit: impl FnMut(Entry) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        while sequence < share.changed {
            let page: Vec<(_, _, _, Option<_>, bool)> = self.tx.all(
                "SELECT sequence, tbl, key, value, is_removal FROM sql_rows
                 WHERE label = ?1 AND sequence > ?2 AND sequence <= ?3 ORDER BY sequence LIMIT CAST(?4 AS bigint)",
                &[&share.id, &sequence, &share.changed, &ENTRIES_PER_PAGE],
            )?;
            sequence = page.last().map_or(share.changed, |(last, ..)| *last);
            for (sequence, table, key, value, is_removal) in page {
                let content = match is_removal {
                    true => Content::Removal,
                    false => value.map_or(Content::Deletion, Content::Row),
                };
                visit(Entry {
                    table,
                    key,
                    sequence,
                    content,
                })?;
            }
        }
        Ok(())
    }

    /// Just one entry for each key, and no removals.
    pub(crate) fn each_entry(
        &self,
        share: &Share,
        mut visit: impl FnMut(Entry) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let replaced: Vec<(i64,)> = self.tx.all(
            "SELECT replaces FROM sql_rows WHERE label = ?1 AND sequence > ?2 AND sequence <= ?3 ORDER BY replaces",
            &[&share.id, &share.tidied, &share.changed],
        )?;
        self.each_entry_after(share, 0, |entry| {
            let is_replaced = replaced.binary_search(&(entry.sequence,)).is_ok();
            match is_replaced || entry.content == Content::Removal {
                true => Ok(()),
                false => visit(entry),
            }
        })
    }

    /// Adds to the log of the share `id`. They count once its `changed` has reached them.
    pub(crate) fn append<'c>(
        &self,
        id: i64,
        changes: impl Iterator<Item = (i64, &'c Change)>,
    ) -> Result<(), SqlError> {
        static ONE: LazyLock<String> = LazyLock::new(|| insert_of(1));
        static MANY: LazyLock<String> = LazyLock::new(|| insert_of(ENTRIES_PER_INSERT));
        let columns = |(sequence, change): (i64, &'c Change)| {
            let is_removal = i64::from(change.content == Content::Removal);
            let replaces = change.replaces.map_or(0, |old| old.sequence);
            (sequence, change, change.content.row(), is_removal, replaces)
        };
        let rows: Vec<_> = changes.map(columns).collect();
        let (many, rest) = rows.as_chunks::<ENTRIES_PER_INSERT>();
        let many = many.iter().map(|rows| (MANY.as_str(), rows.as_slice()));
        for (insert, rows) in many.chain(rest.chunks(1).map(|row| (ONE.as_str(), row))) {
            let mut parameters: Vec<&dyn Parameter> = vec![&id];
            for (sequence, Change { table, key, .. }, value, is_removal, replaces) in rows {
                let row: [&dyn Parameter; 6] = [sequence, table, key, value, is_removal, replaces];
                parameters.extend(row);
            }
            self.tx.run(insert, &parameters)?;
        }
        Ok(())
    }

    /// Deletes the entries that those in `after..=until` replace.
    pub(super) fn delete_replaced(&self, id: i64, after: i64, until: i64) -> Result<(), SqlError> {
        self.tx.run(
            "DELETE FROM sql_rows WHERE label = ?1 AND sequence IN
             (SELECT replaces FROM sql_rows WHERE label = ?1 AND sequence > ?2 AND sequence <= ?3)",
            &[&id, &after, &until],
        )?;
        Ok(())
    }

    /// The sequence that ends a step of the entries after `sequence`, if there are that many.
    pub(super) fn end_of_step(&self, id: i64, sequence: i64) -> Result<Option<i64>, SqlError> {
        let end = self.tx.first(
            "SELECT sequence FROM sql_rows WHERE label = ?1 AND sequence > ?2 ORDER BY sequence LIMIT 1 OFFSET ?3",
            &[&id, &sequence, &ENTRIES_PER_STEP],
        )?;
        Ok(end.map(|(end,)| end))
    }

    /// Deletes the entries in `after..=until`, or only the removals. Returns what each would cost as a removal.
    pub(super) fn delete_between(
        &self,
        id: i64,
        (after, until): (i64, i64),
        only_removals: bool,
    ) -> Result<Vec<i64>, SqlError> {
        let deleted = self.tx.all(
            "DELETE FROM sql_rows WHERE label = ?1 AND sequence > ?2 AND sequence <= ?3 AND is_removal >= ?4
             RETURNING length(key)",
            &[&id, &after, &until, &i64::from(only_removals)],
        )?;
        let costs = deleted.into_iter().map(|(length,): (i64,)| length);
        Ok(costs.map(|length| length + ENTRY_OVERHEAD).collect())
    }
}

fn insert_of(count: usize) -> String {
    let row = |row: usize| {
        let columns = (2..8).map(|column| format!(", ?{}", 6 * row + column));
        format!("(?1{})", columns.collect::<String>())
    };
    let rows: Vec<_> = (0..count).map(row).collect();
    format!("INSERT INTO sql_rows VALUES {}", rows.join(", "))
}
