//! Putting stored entries into a view's tables. The outcome depends only on the entries, never on
//! when or in which order they were put in.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use difc_label::Label;
use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::sql::SqlError;
use crate::sql::catalog::{Catalog, Content, Entry, Share, Stored, cost};
use crate::sql::cell::decode;
use crate::sql::language::guard::Guard;
use crate::sql::pages::{PagedConnection, Pages};
use crate::sql::schema::bookkeeping::{LABELS, OWNERS};
use crate::sql::schema::{Schema, Table};

/// A SQLite database with some shares' rows in it.
pub(crate) struct Loaded {
    pub(crate) pages: Pages,
    pub(crate) progress: Progress,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// For each share, its label, and the sequence up to which its entries are in.
    pub(crate) seen: HashMap<i64, (Label, i64)>,
    /// For each table that has any, how many rivals it has, and how many of those are read beside it.
    pub(crate) rivals: BTreeMap<usize, i64>,
    pub(crate) beside: BTreeMap<usize, i64>,
}

/// A stored row has been through its triggers and checks once already, so this connection has none.
pub(super) struct Loader(PagedConnection);

pub(crate) struct Loading<'a> {
    pub(super) database: &'a Connection,
    schema: &'a Schema,
    pub(super) progress: &'a mut Progress,
}

impl Loaded {
    pub(super) fn new(pages: Pages) -> Self {
        Self {
            pages,
            progress: Progress::default(),
        }
    }

    /// A copy. The original must not change from now on.
    pub(crate) fn fork(&self) -> Self {
        Self {
            pages: self.pages.fork(),
            progress: self.progress.clone(),
        }
    }
}

impl Progress {
    pub(crate) fn label(&self, share: i64) -> Result<&Label, SqlError> {
        let found = self.seen.get(&share).ok_or_else(SqlError::damaged);
        found.map(|(label, _)| label)
    }

    pub(crate) fn tables_with_rows_beside(&self) -> BTreeSet<usize> {
        self.beside.keys().copied().collect()
    }

    pub(super) fn sequence(&self, share: &Share) -> i64 {
        self.seen
            .get(&share.id)
            .map_or(0, |(_, sequence)| *sequence)
    }

    /// Whether it holds nothing but what `shares` hold, and their logs lead on from there.
    pub(super) fn leads_to(&self, shares: &[Share]) -> bool {
        let leads = |share: &&Share| {
            self.seen.get(&share.id).is_some_and(|(label, sequence)| {
                *label == share.label && (share.purged..=share.changed).contains(sequence)
            })
        };
        shares.iter().filter(leads).count() == self.seen.len()
    }

    pub(super) fn is_behind(&self, shares: &[Share]) -> bool {
        shares
            .iter()
            .any(|share| self.sequence(share) < share.changed)
    }
}

impl Loader {
    pub(super) fn open(schema: &Schema, empty: &Pages) -> Result<Self, SqlError> {
        let mut database = PagedConnection::open(empty)?;
        database
            .execute_batch("PRAGMA journal_mode = OFF; PRAGMA ignore_check_constraints = ON")?;
        Guard::install(&mut database)?;
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, i32::MAX)?;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
        // Temporary triggers stay on.
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        for index in &schema.search_indexes {
            database.execute_batch(&index.triggers)?;
        }
        database.set_prepared_statement_cache_capacity(128);
        Ok(Self(database))
    }

    pub(super) fn load(
        &mut self,
        schema: &Schema,
        rows: &mut Loaded,
        fill: impl FnOnce(&mut Loading<'_>) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        self.0.attach(&rows.pages);
        self.0.prepare_cached("BEGIN")?.execute([])?;
        fill(&mut Loading {
            database: &self.0,
            schema,
            progress: &mut rows.progress,
        })?;
        self.0.prepare_cached("COMMIT")?.execute([])?;
        self.0.detach().then_some(()).ok_or_else(SqlError::damaged)
    }
}

impl Loading<'_> {
    /// Puts in what `shares` have written since it last did.
    pub(super) fn catch_up(
        &mut self,
        catalog: &Catalog<'_>,
        shares: &[Share],
    ) -> Result<(), SqlError> {
        for share in shares {
            let seen = self.progress.sequence(share);
            if seen < share.changed {
                self.begin_share(share.id, &share.label, share.changed)?;
                catalog.each_entry_after(share, seen, |entry| self.put(share.id, &entry))?;
            }
        }
        Ok(())
    }

    /// The share's entries up to `sequence` are about to be put in.
    pub(crate) fn begin_share(
        &mut self,
        share: i64,
        label: &Label,
        sequence: i64,
    ) -> Result<(), SqlError> {
        note_share(self.database, self.progress, share, label, sequence)
    }

    /// In place of what the share had under that key.
    pub(crate) fn put(&mut self, share: i64, entry: &Entry) -> Result<(), SqlError> {
        let Some(table) = self.schema.find(&entry.table) else {
            return Ok(());
        };
        let (key, has_rivals) = (&entry.key, self.progress.rivals.contains_key(&table.number));
        let mut affected = BTreeSet::new();
        let mut owner = owner_of(self.database, table, key)?.map(|(owner, _)| owner);
        if has_rivals {
            self.withdraw_rival(table, &(key.clone(), share), &mut affected)?;
        }
        if owner.take_if(|owner| *owner == share).is_some() {
            table.delete(self.database, key)?;
            set_owner(self.database, table, key, None)?;
        }
        let stored = Stored {
            sequence: entry.sequence,
            bytes: cost(key, &entry.content),
        };
        match &entry.content {
            Content::Removal => {}
            Content::Row(row)
                if owner.is_none() && table.insert(self.database, decode(row)?)? =>
            {
                set_owner(self.database, table, key, Some((share, stored)))?;
                if has_rivals {
                    self.enlist_if_claimed(table, key, &mut affected)?;
                }
            }
            content => {
                self.add_rival(table, (key.clone(), share), stored, content, &mut affected)?
            }
        }
        self.settle(table, affected)
    }

    pub(super) fn verify(&self) -> Result<(), SqlError> {
        for sql in self.schema.tables.iter().map(Table::sql) {
            let rivals = &sql.rivals;
            for sql in [
                &sql.insert,
                &rivals.claims,
                &rivals.clashing,
                &rivals.copy_in,
            ] {
                self.database.prepare(sql)?;
            }
        }
        Ok(())
    }
}

pub(super) fn note_share(
    database: &Connection,
    progress: &mut Progress,
    share: i64,
    label: &Label,
    sequence: i64,
) -> Result<(), SqlError> {
    if (progress.seen.insert(share, (label.clone(), sequence))).is_none() {
        let mut insert = database.prepare_cached(&format!("INSERT INTO {LABELS} VALUES (?, ?)"))?;
        insert.execute(params![share, label.secrecy().to_string()])?;
    }
    Ok(())
}

/// The share and the entry that the table's row came from.
pub(crate) fn owner_of(
    database: &Connection,
    table: &Table,
    key: &[u8],
) -> Result<Option<(i64, Stored)>, SqlError> {
    let select = format!("SELECT share, sequence, bytes FROM {OWNERS} WHERE tbl = ? AND key = ?");
    let found = (database.prepare_cached(&select)?)
        .query_row(params![table.number as i64, key], |row| row.try_into());
    Ok((found.optional()?).map(|(share, sequence, bytes)| (share, Stored { sequence, bytes })))
}

pub(super) fn set_owner(
    database: &Connection,
    table: &Table,
    key: &[u8],
    owner: Option<(i64, Stored)>,
) -> Result<(), SqlError> {
    let number = table.number as i64;
    match owner {
        Some((share, Stored { sequence, bytes })) => database
            .prepare_cached(&format!("REPLACE INTO {OWNERS} VALUES (?, ?, ?, ?, ?)"))?
            .execute(params![number, key, share, sequence, bytes]),
        None => database
            .prepare_cached(&format!("DELETE FROM {OWNERS} WHERE tbl = ? AND key = ?"))?
            .execute(params![number, key]),
    }?;
    Ok(())
}
