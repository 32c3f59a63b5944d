//! Taking every label's rows through new migrations.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::{Batch, refusal, sandbox, scratch_catalog};
use crate::sql::SqlError;
use crate::sql::catalog::{Catalog, Change, Share, ids_of};
use crate::sql::cell::{Key, Row, encode};
use crate::sql::schema::{self, Schema, Table};
use crate::sql::tables::{Progress, Tables, read_row};

/// Storing a label's result may take this long for each row that it had, beyond the time limit.
const TIME_PER_ROW: Duration = Duration::from_millis(1);

/// Runs the migrations on all that each label sees, from the lowest label up. Returns a catalog in
/// which each label has the rows where its result differs from that of the labels below it.
pub(super) fn migrate_each_label(
    catalog: &Catalog<'_>,
    batch: &Batch,
    mut say: impl FnMut(&str),
) -> Result<Connection, SqlError> {
    let (moved, shares) = (scratch_catalog()?, catalog.all_shares()?);
    let (mut sequence, _) = catalog.clock()?;
    for (done, share) in shares.iter().enumerate() {
        say(&format!("{done} of {} labels", shares.len()));
        migrate_label(catalog, &Catalog(&moved), batch, share, &mut sequence).map_err(|cause| {
            let cause = match cause {
                SqlError::Late => batch.limits.too_slow(),
                cause => cause.to_string(),
            };
            match share.label.secrecy().is_empty() {
                true => refusal(format!("on the public rows: {cause}")),
                false => SqlError::Labelled(share.label.clone(), cause),
            }
        })?;
    }
    moved.execute("UPDATE clock SET sequence = ?", [sequence])?;
    Ok(moved)
}

/// Gives each label of `catalog` its rows in `moved`, in place of those that it had.
pub(super) fn replace(catalog: &Catalog<'_>, moved: &Catalog<'_>) -> Result<(), SqlError> {
    catalog
        .0
        .execute_batch("DELETE FROM entries; UPDATE labels SET entries = 0, bytes = 0")?;
    for from in moved.all_shares()? {
        let mut to = catalog.enrol(&from.label, from.slot)?;
        moved.each_entry(from.id, |change, sequence| {
            catalog.put(&mut to, &change, sequence)
        })?;
        catalog.save(&mut to, &[])?;
    }
    let (sequence, _) = moved.clock()?;
    catalog
        .0
        .execute("UPDATE clock SET sequence = ?", [sequence])?;
    Ok(())
}

/// In a temporary file, with the schema as it was written.
pub(super) fn load(
    catalog: &Catalog<'_>,
    schema: &Arc<Schema>,
    shares: &[Share],
) -> Result<Tables, SqlError> {
    let database = Connection::open("")?;
    database.execute_batch("BEGIN")?;
    (schema.statements.iter()).try_for_each(|sql| schema::define(&database, sql))?;
    let mut tables = Tables::new(database, schema.clone(), ids_of(0), Progress::default())?;
    tables.catch_up(catalog, shares)?;
    tables.run("COMMIT")?;
    Ok(tables)
}

fn migrate_label(
    catalog: &Catalog<'_>,
    moved: &Catalog<'_>,
    batch: &Batch,
    share: &Share,
    sequence: &mut i64,
) -> Result<(), SqlError> {
    let visible = catalog.visible_at(&share.label)?;
    let before = load(catalog, &batch.old, &visible)?;
    let migrated = sandbox::run(before, &batch.migrations, batch.limits, Ok)?;
    let lower = load(moved, &batch.new, &moved.visible_at(&share.label)?)?;
    let owned = catalog.keys_after(share.id, 0, u32::MAX)?.into_iter();
    let rows: i64 = visible.iter().map(|share| share.entries).sum();
    let mover = Mover {
        share,
        migrated: &migrated,
        lower: &lower,
        owned: owned.map(|(table, key, _)| (table, key)).collect(),
        deadline: Instant::now()
            + batch.limits.timeout
            + TIME_PER_ROW * u32::try_from(rows).unwrap_or(u32::MAX),
    };
    let mut target = moved.enrol(&share.label, share.slot)?;
    for table in &batch.new.tables {
        mover.diff(table, |change| {
            *sequence += 1;
            moved.put(&mut target, &change, *sequence)?;
            match target.bytes > share.bytes && target.bytes.unsigned_abs() > batch.limits.storage {
                true => Err(SqlError::Full(batch.limits.too_large())),
                false => Ok(()),
            }
        })?;
    }
    moved.save(&mut target, &[])
}

struct Mover<'a> {
    share: &'a Share,
    migrated: &'a Tables,
    lower: &'a Tables,
    /// The tables and keys that the label had written.
    owned: HashSet<(String, Vec<u8>)>,
    deadline: Instant,
}

impl Mover<'_> {
    fn diff(
        &self,
        table: &Table,
        mut put: impl FnMut(Change) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let ids = ids_of(self.share.slot);
        let mut last_id = *ids.start() - 1;
        self.each_row(self.migrated, table, |_, row| {
            last_id = row
                .rowid
                .filter(|id| ids.contains(id))
                .map_or(last_id, |id| id.max(last_id));
            Ok(())
        })?;
        self.each_row(self.migrated, table, |mut key, mut row| {
            let is_owned = self.owned.contains(&(table.name.clone(), key.clone()));
            match self.lower.row(table, &key)? {
                Some(lower) if lower.cells == row.cells && !is_owned => return Ok(()),
                Some(lower) => row.rowid = lower.rowid,
                // A table that was rebuilt numbers its rows from 1, as every other label's does.
                None if !table.has_id_column
                    && (!is_owned || !table.primary.is_empty())
                    && row.rowid.is_some_and(|id| !ids.contains(&id)) =>
                {
                    last_id += 1;
                    row.rowid = Some(last_id);
                    key = key_of(table, &row)?;
                }
                None => {}
            }
            put(Change {
                table: table.name.clone(),
                key,
                value: Some(encode(&row)?),
            })
        })?;
        self.each_row(self.lower, table, |key, _| {
            let kept = self.migrated.row(table, &key)?;
            match kept.map(|row| key_of(table, &row)).transpose()?.as_ref() == Some(&key) {
                true => Ok(()),
                false => put(Change {
                    table: table.name.clone(),
                    key,
                    value: None,
                }),
            }
        })
    }

    fn each_row(
        &self,
        tables: &Tables,
        table: &Table,
        mut visit: impl FnMut(Vec<u8>, Row) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let mut select = tables.database.prepare(&table.select())?;
        for row in select.query_map([], |row| read_row(table, row))? {
            if Instant::now() > self.deadline {
                return Err(SqlError::Late);
            }
            let row = row?;
            visit(key_of(table, &row)?, row)?;
        }
        Ok(())
    }
}

fn key_of(table: &Table, row: &Row) -> Result<Vec<u8>, SqlError> {
    encode(&Key::of(
        row.rowid,
        table
            .primary
            .iter()
            .filter_map(|at| row.cells.get(*at))
            .cloned(),
    ))
}
