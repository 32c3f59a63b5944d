//! Entries of different labels that have a key or a unique value in common (rule 12).
//!
//! Each such value is a *claim*. A row is hidden if a label above its own has one of its claims.
//! Otherwise it is in its table if it comes last in all of its claims, and else beside the table.

use std::collections::{BTreeMap, BTreeSet};

use difc_label::Label;
use rusqlite::{Connection, OptionalExtension, Params, params, params_from_iter};
use sha2::{Digest, Sha256};

use super::loader::{Loading, owner_of, set_owner};
use crate::sql::catalog::{Content, Stored, height_of};
use crate::sql::cell::{Cell, Row, decode, encode};
use crate::sql::schema::Table;
use crate::sql::schema::bookkeeping::{CLAIMS, KEY, RIVALS, SHARE};
use crate::sql::{SqlError, ids};

/// A key, and a share.
pub(super) type Name = (Vec<u8>, i64);
type Names = BTreeSet<Name>;

/// A rival's states, as they are kept in its view.
const IN_TABLE: i64 = 0;
const BESIDE: i64 = 1;
const HIDDEN: i64 = 2;
const DELETION: i64 = 3;

struct Rival {
    name: Name,
    label: Label,
    stored: Stored,
    state: i64,
    claims: Vec<Vec<u8>>,
}

/// Each rival with `key`: its share, its entry, and whether that is a row.
pub(super) fn with_key(
    database: &Connection,
    table: &Table,
    key: &[u8],
) -> Result<Vec<(i64, Stored, bool)>, SqlError> {
    let select = format!(
        "SELECT share, sequence, bytes, state != {DELETION} FROM {RIVALS} WHERE tbl = ? AND key = ?"
    );
    let found = all(database, &select, params![table.number as i64, key])?.into_iter();
    Ok(
        (found.map(|(share, sequence, bytes, is_row)| (share, Stored { sequence, bytes }, is_row)))
            .collect(),
    )
}

/// A share's deletions that hide no row, each with its table's number and its key.
pub(crate) fn idle_deletions(
    database: &Connection,
    share: i64,
) -> Result<Vec<(usize, Vec<u8>, Stored)>, SqlError> {
    let select = format!(
        "SELECT tbl, key, sequence, bytes FROM {RIVALS} AS own WHERE share = ? AND state = {DELETION} AND NOT EXISTS
         (SELECT 1 FROM {RIVALS} WHERE tbl = own.tbl AND key = own.key AND state != {DELETION})"
    );
    let found = all::<(u32, _, _, _)>(database, &select, [share])?.into_iter();
    Ok((found
        .map(|(table, key, sequence, bytes)| (table as usize, key, Stored { sequence, bytes })))
    .collect())
}

/// The keys of a table's hidden rows.
pub(crate) fn hidden_keys(database: &Connection, table: &Table) -> Result<Vec<Vec<u8>>, SqlError> {
    let select = format!("SELECT DISTINCT key FROM {RIVALS} WHERE tbl = ? AND state = {HIDDEN}");
    let found = all(database, &select, [table.number as i64])?.into_iter();
    Ok(found.map(|(key,)| key).collect())
}

impl Loading<'_> {
    /// An entry that cannot simply go into the table. Those whose state may change join `affected`.
    pub(super) fn add_rival(
        &mut self,
        table: &Table,
        name: Name,
        stored: Stored,
        content: &Content,
        affected: &mut Names,
    ) -> Result<(), SqlError> {
        let (sql, (key, share)) = (&table.sql().rivals, &name);
        let (mut claims, mut clashing, mut state) = (Vec::new(), vec![key.clone()], DELETION);
        if let Some(row) = content.row() {
            let row: Row = decode(row)?;
            let insert = table.insert_sql(&sql.table, row.cells.len(), &[KEY, SHARE]);
            let values = table.values(row).into_iter();
            let values = values.chain([Cell::Blob(key.clone()), Cell::Integer(*share)]);
            self.run(&insert, params_from_iter(values))?;
            claims = self.blobs(&sql.claims, params![key, share])?;
            clashing.append(&mut self.blobs(&sql.clashing, params![key, share])?);
            state = HIDDEN;
        }
        for key in clashing {
            self.enlist(table, &key, affected)?;
        }
        self.record(table, name, stored, state, claims, affected)
    }

    /// For a row that has just gone into a table with rivals.
    pub(super) fn enlist_if_claimed(
        &mut self,
        table: &Table,
        key: &[u8],
        affected: &mut Names,
    ) -> Result<(), SqlError> {
        let select = format!("SELECT 1 FROM {CLAIMS} WHERE tbl = ? AND claim = ?");
        for claim in self
            .claims_in_table(table, key)?
            .into_iter()
            .chain([key_claim(key)])
        {
            if (self.database.prepare_cached(&select)?)
                .exists(params![table.number as i64, claim])?
            {
                return self.enlist(table, key, affected);
            }
        }
        Ok(())
    }

    /// Leaves its row in the table, if it is there.
    pub(super) fn withdraw_rival(
        &mut self,
        table: &Table,
        name: &Name,
        affected: &mut Names,
    ) -> Result<(), SqlError> {
        let Some(rival) = self.rival(table, name)? else {
            return Ok(());
        };
        let ((key, share), number) = (name, table.number as i64);
        let (height, level) = rank(&rival.label);
        let delete = format!(
            "DELETE FROM {CLAIMS} WHERE (tbl, claim, height, level, sequence, share, key) = (?, ?, ?, ?, ?, ?, ?)"
        );
        for claim in &rival.claims {
            self.run(
                &delete,
                params![
                    number,
                    claim,
                    height,
                    level,
                    rival.stored.sequence,
                    share,
                    key
                ],
            )?;
        }
        let delete = format!("DELETE FROM {RIVALS} WHERE tbl = ? AND key = ? AND share = ?");
        self.run(&delete, params![number, key, share])?;
        self.run(&table.sql().rivals.delete, params![key, share])?;
        count(&mut self.progress.rivals, table, -1);
        count(
            &mut self.progress.beside,
            table,
            -i64::from(rival.state == BESIDE),
        );
        self.add_affected(table, &rival, affected)
    }

    /// Gives each of `affected` the state that it should now have.
    pub(super) fn settle(&mut self, table: &Table, affected: Names) -> Result<(), SqlError> {
        let mut moves = Vec::new();
        for name in &affected {
            if let Some(rival) = self
                .rival(table, name)?
                .filter(|rival| rival.state != DELETION)
            {
                moves.push((self.due_state(table, &rival)?, rival));
            }
        }
        // Rows leave the table before others take their places.
        moves.sort_by_key(|((state, _), _)| *state == IN_TABLE);
        for ((state, is_alone), rival) in moves {
            let state = self.set_state(table, &rival, state)?;
            if is_alone && state == IN_TABLE {
                self.withdraw_rival(table, &rival.name, &mut Names::new())?;
            }
        }
        Ok(())
    }

    /// Also whether no other entry has any of its claims.
    fn due_state(&self, table: &Table, rival: &Rival) -> Result<(i64, bool), SqlError> {
        let (height, level) = rank(&rival.label);
        let (mut state, mut is_alone) = (IN_TABLE, true);
        for claim in &rival.claims {
            for condition in ["height > ?3 AND ?4 NOTNULL", "height = ?3 AND level = ?4"] {
                let mut select = self.database.prepare_cached(&claimants(condition))?;
                let found = params![table.number as i64, claim, height, level];
                for other in select.query_map(found, |row| row.try_into())? {
                    let (_, share, sequence): (Vec<u8>, i64, i64) = other?;
                    let other = (self.progress.label(share)?, sequence);
                    if hides(other, (&rival.label, rival.stored.sequence)) {
                        return Ok((HIDDEN, false));
                    }
                }
            }
            let last = self.last_two(table, claim)?;
            is_alone &= last.len() == 1;
            if last.first() != Some(&rival.name) {
                state = BESIDE;
            }
        }
        Ok((state, is_alone))
    }

    /// Returns the state that it has got. A row that the table refuses stays beside it.
    fn set_state(&mut self, table: &Table, rival: &Rival, mut state: i64) -> Result<i64, SqlError> {
        let (sql, (key, share)) = (&table.sql().rivals, &rival.name);
        if state == rival.state {
            return Ok(state);
        }
        if rival.state == IN_TABLE {
            table.delete(self.database, key)?;
            set_owner(self.database, table, key, None)?;
        } else if state == IN_TABLE {
            match self.run(&sql.copy_in, params![key, share])? {
                0 => state = BESIDE,
                _ => set_owner(self.database, table, key, Some((*share, rival.stored)))?,
            }
        }
        let more_beside = i64::from(state == BESIDE) - i64::from(rival.state == BESIDE);
        if more_beside != 0 {
            self.run(&sql.set_beside, params![key, share, state == BESIDE])?;
            count(&mut self.progress.beside, table, more_beside);
        }
        let update =
            format!("UPDATE {RIVALS} SET state = ? WHERE tbl = ? AND key = ? AND share = ?");
        self.run(&update, params![state, table.number as i64, key, share])?;
        Ok(state)
    }

    /// Makes the table's row with `key` a rival, if there is such a row and it is not one yet.
    fn enlist(&mut self, table: &Table, key: &[u8], affected: &mut Names) -> Result<(), SqlError> {
        let Some((share, stored)) = owner_of(self.database, table, key)? else {
            return Ok(());
        };
        let name = (key.to_vec(), share);
        if self.rival(table, &name)?.is_some() {
            return Ok(());
        }
        let (copy, mut values) = Table::key_values(&table.sql().rivals.copy_out, key)?;
        values.extend([Cell::Blob(key.to_vec()), Cell::Integer(share)]);
        self.run(copy, params_from_iter(values))?;
        let claims = self.claims_in_table(table, key)?;
        self.record(table, name, stored, IN_TABLE, claims, affected)
    }

    fn record(
        &mut self,
        table: &Table,
        name: Name,
        stored: Stored,
        state: i64,
        mut claims: Vec<Vec<u8>>,
        affected: &mut Names,
    ) -> Result<(), SqlError> {
        let ((key, share), number) = (&name, table.number as i64);
        let label = self.progress.label(*share)?.clone();
        let (height, level) = rank(&label);
        claims.push(key_claim(key));
        let insert = format!("INSERT INTO {CLAIMS} VALUES (?, ?, ?, ?, ?, ?, ?)");
        for claim in &claims {
            self.run(
                &insert,
                params![number, claim, height, level, stored.sequence, share, key],
            )?;
        }
        let insert = format!("INSERT INTO {RIVALS} VALUES (?, ?, ?, ?, ?, ?, ?)");
        self.run(
            &insert,
            params![
                number,
                key,
                share,
                stored.sequence,
                stored.bytes,
                state,
                encode(&claims)?
            ],
        )?;
        count(&mut self.progress.rivals, table, 1);
        affected.insert(name.clone());
        let rival = Rival {
            name,
            label,
            stored,
            state,
            claims,
        };
        self.add_affected(table, &rival, affected)
    }

    /// Those that `rival` hides, and those that it may follow or precede as the last of a claim.
    fn add_affected(
        &self,
        table: &Table,
        rival: &Rival,
        affected: &mut Names,
    ) -> Result<(), SqlError> {
        let (height, level) = rank(&rival.label);
        for claim in &rival.claims {
            for condition in ["height < ?3 AND ?4 NOTNULL", "height = ?3 AND level = ?4"] {
                let found = params![table.number as i64, claim, height, level];
                for (key, share, sequence) in all(self.database, &claimants(condition), found)? {
                    let other = (self.progress.label(share)?, sequence);
                    if hides((&rival.label, rival.stored.sequence), other) {
                        affected.insert((key, share));
                    }
                }
            }
            affected.extend(self.last_two(table, claim)?);
        }
        Ok(())
    }

    fn last_two(&self, table: &Table, claim: &[u8]) -> Result<Vec<Name>, SqlError> {
        let select = format!(
            "SELECT key, share FROM {CLAIMS} WHERE tbl = ? AND claim = ?
             ORDER BY height DESC, level DESC, sequence DESC, share DESC, key DESC LIMIT 2"
        );
        all(self.database, &select, params![table.number as i64, claim])
    }

    fn rival(&self, table: &Table, name: &Name) -> Result<Option<Rival>, SqlError> {
        let select = format!(
            "SELECT sequence, bytes, state, claims FROM {RIVALS} WHERE tbl = ? AND key = ? AND share = ?"
        );
        let found = all(
            self.database,
            &select,
            params![table.number as i64, name.0, name.1],
        )?
        .pop();
        let rival = |(sequence, bytes, state, claims): (_, _, _, Vec<u8>)| {
            Ok(Rival {
                name: name.clone(),
                label: self.progress.label(name.1)?.clone(),
                stored: Stored { sequence, bytes },
                state,
                claims: decode(&claims)?,
            })
        };
        found.map(rival).transpose()
    }

    fn claims_in_table(&self, table: &Table, key: &[u8]) -> Result<Vec<Vec<u8>>, SqlError> {
        let (select, values) = Table::key_values(&table.sql().rivals.claims_in_table, key)?;
        self.blobs(select, params_from_iter(values))
    }

    /// The columns of one row that are not null.
    fn blobs(&self, sql: &str, parameters: impl Params) -> Result<Vec<Vec<u8>>, SqlError> {
        let mut select = self.database.prepare_cached(sql)?;
        let width = select.column_count();
        let columns = |row: &rusqlite::Row<'_>| (0..width).map(|at| row.get(at)).collect();
        let row: Option<Vec<Option<_>>> = select.query_row(parameters, columns).optional()?;
        Ok(row.into_iter().flatten().flatten().collect())
    }

    fn run(&self, sql: &str, parameters: impl Params) -> Result<usize, SqlError> {
        Ok(self.database.prepare_cached(sql)?.execute(parameters)?)
    }
}

/// Whether one entry, given by its label and its sequence, hides another with the same claim.
fn hides((label, sequence): (&Label, i64), (other, other_sequence): (&Label, i64)) -> bool {
    match label.secrecy() == other.secrecy() {
        false => other.secrecy().is_subset(label.secrecy()),
        true => {
            (height_of(label), sequence) > (height_of(other), other_sequence)
                && (label.flows_to(other) || other.flows_to(label))
        }
    }
}

/// Its height, and a number that stands for its secrecy.
fn rank(label: &Label) -> (i64, i64) {
    let digest = Sha256::digest(label.secrecy().to_string());
    (height_of(label), ids::number(&digest))
}

/// No index's claim starts like this.
fn key_claim(key: &[u8]) -> Vec<u8> {
    [&[0xff], key].concat()
}

fn claimants(condition: &str) -> String {
    format!(
        "SELECT key, share, sequence FROM {CLAIMS} WHERE tbl = ?1 AND claim = ?2 AND {condition}"
    )
}

fn count(counts: &mut BTreeMap<usize, i64>, table: &Table, more: i64) {
    match counts.get(&table.number).unwrap_or(&0) + more {
        0 => counts.remove(&table.number),
        sum => counts.insert(table.number, sum),
    };
}

pub(super) fn all<T>(
    database: &Connection,
    sql: &str,
    parameters: impl Params,
) -> Result<Vec<T>, SqlError>
where
    T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
{
    let mut select = database.prepare_cached(sql)?;
    let rows = select.query_map(parameters, |row| row.try_into())?;
    Ok(rows.collect::<Result<_, _>>()?)
}
