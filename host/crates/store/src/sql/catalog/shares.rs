//! The labels that have written to a database.

use std::collections::BTreeMap;

use difc_label::{Label, TagSet};
use difc_monitor::{Permit, Take};
use rusqlite::types::{FromSql, Value};

use super::{Catalog, from_json, to_json};
use crate::key_table::key_table;
use crate::sql::SqlError;
use crate::transaction::{Parameter, listed};
use crate::visibility;

/// The slot of the rows that migrations insert.
pub(crate) const SEEDS_SLOT: i64 = -1;

macro_rules! select {
    ($condition:literal) => {
        concat!(
            "SELECT id, secrecy, integrity, slot, changed, writes, entries, bytes, last_ids, removed_bytes, purged, tidied, writer
             FROM sql_labels WHERE db = ?1 AND generation = ?2 ",
            $condition
        )
    };
}

/// One label's share of a database.
#[derive(Clone, Default)]
pub(crate) struct Share {
    pub(crate) id: i64,
    pub(crate) label: Label,
    /// Which range its generated ids come from.
    pub(crate) slot: i64,
    /// The sequence of its last committed entry.
    pub(crate) changed: i64,
    /// How many entries it has ever written.
    pub(crate) writes: i64,
    pub(crate) entries: i64,
    pub(crate) bytes: i64,
    /// For each table, the last id that it has generated.
    pub(crate) last_ids: BTreeMap<String, i64>,
    /// The size of the removals in its log, which the label does not pay for.
    pub(crate) removed_bytes: i64,
    /// Removals up to this sequence are gone, so a view that is further behind must start again.
    pub(crate) purged: i64,
    /// What the entries up to this sequence replace is gone.
    pub(crate) tidied: i64,
    /// Names the unfinished commit whose entries follow `changed`, or is 0.
    pub(crate) writer: i64,
}

/// Every label sees what has this one.
pub(crate) fn seeds_label() -> Label {
    Label::new(TagSet::default(), TagSet::everything())
}

/// A label with all of another's secrecy and more is higher. Seeds are the lowest of all.
pub(crate) fn height_of(label: &Label) -> i64 {
    let (secrecy, families) = (label.secrecy(), label.secrecy().iter());
    match secrecy.is_everything() {
        true => i64::MAX,
        false if secrecy.is_empty() && label.integrity().is_everything() => -1,
        false => (families.filter(|tag| tag.is_family()).count() << 32 | secrecy.len()) as i64,
    }
}

impl Share {
    /// Each label sorts after all that flow to it.
    pub(crate) fn order_of(label: &Label) -> (i64, i64) {
        (
            height_of(label),
            -height_of(&Label::secret(label.integrity().clone())),
        )
    }
}

impl Catalog<'_> {
    /// In [`Share::order_of`].
    pub(crate) fn all_shares(&self) -> Result<Vec<Share>, SqlError> {
        self.shares(select!(""), None).map(in_order)
    }

    pub(crate) fn largest_shares(&self, least_bytes: i64) -> Result<Vec<Share>, SqlError> {
        let select = select!("AND bytes >= ?3 ORDER BY bytes DESC LIMIT 4");
        self.shares(select, Some(&least_bytes))
    }

    pub(crate) fn visible_to(&self, permit: &Permit<Take>) -> Result<Vec<Share>, SqlError> {
        self.shares_within(permit.view(), |label| permit.sees(label))
    }

    /// `reader` only narrows the search. `sees` decides.
    pub(crate) fn shares_within(
        &self,
        reader: &Label,
        sees: impl Fn(&Label) -> bool,
    ) -> Result<Vec<Share>, SqlError> {
        let mut shares = Vec::new();
        match visibility::few_subsets(reader.secrecy()) {
            Some(levels) => {
                for level in &levels {
                    shares.append(&mut self.shares_at(level)?);
                }
            }
            None => shares = self.search(reader.secrecy())?,
        }
        shares.retain(|share| sees(&share.label));
        Ok(in_order(shares))
    }

    pub(crate) fn share_of(&self, label: &Label) -> Result<Option<Share>, SqlError> {
        let alike = self.shares_at(label.secrecy())?;
        Ok(alike.into_iter().find(|share| share.label == *label))
    }

    pub(crate) fn share_in_slot(&self, slot: i64) -> Result<Option<Share>, SqlError> {
        Ok(self.shares(select!("AND slot = ?3"), Some(&slot))?.pop())
    }

    /// Makes `label` a share if it has none. Stale if another label has taken `slot`.
    pub(crate) fn enrol(&self, label: &Label, slot: i64) -> Result<Share, SqlError> {
        if let Some(share) = self.share_of(label)? {
            return Ok(share);
        }
        let [secrecy, integrity] = [label.secrecy(), label.integrity()].map(TagSet::to_string);
        let made = self.tx.first(
            "INSERT INTO sql_labels (db, generation, secrecy, integrity, slot) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO NOTHING RETURNING id",
            &[&self.db, &self.generation, &secrecy, &integrity, &slot],
        )?;
        let (id,) = made.ok_or(SqlError::Stale)?;
        let share = Share {
            id,
            label: label.clone(),
            slot,
            ..Share::default()
        };
        self.index(&share).map(|()| share)
    }

    pub(crate) fn save(&self, share: &Share) -> Result<(), SqlError> {
        self.tx.run(
            "UPDATE sql_labels SET changed = ?2, writes = ?3, entries = ?4, bytes = ?5, last_ids = ?6,
                removed_bytes = ?7, purged = ?8, tidied = ?9, writer = ?10 WHERE id = ?1",
            &[
                &share.id,
                &share.changed,
                &share.writes,
                &share.entries,
                &share.bytes,
                &to_json(&share.last_ids)?,
                &share.removed_bytes,
                &share.purged,
                &share.tidied,
                &share.writer,
            ],
        )?;
        Ok(())
    }

    /// The share is gone at once, for every reader. Its entries wait for `delete_retired`.
    pub(crate) fn retire(&self, share: &Share) -> Result<(), SqlError> {
        self.unindex(share)?;
        let update = "UPDATE sql_labels SET generation = -1 - id WHERE id = ?1";
        Ok(self.tx.run(update, &[&share.id]).map(drop)?)
    }

    /// Those that any share has, apart from the retired ones.
    pub(crate) fn generations(&self) -> Result<Vec<i64>, SqlError> {
        let select = "SELECT DISTINCT generation FROM sql_labels WHERE db = ?1 AND generation >= 0";
        let all = self.tx.all(select, &[&self.db])?;
        Ok(all.into_iter().map(|(generation,)| generation).collect())
    }

    /// The ids of the shares that `retire` has left.
    pub(super) fn retired(&self) -> Result<Vec<i64>, SqlError> {
        let select = "SELECT id FROM sql_labels WHERE db = ?1 AND generation < 0";
        let all = self.tx.all(select, &[&self.db])?;
        Ok(all.into_iter().map(|(id,)| id).collect())
    }

    /// Files the labels of an earlier format, which had no keys.
    pub(super) fn index_old_labels(&self) -> Result<(), SqlError> {
        match (self.tx.run("SELECT id FROM sql_label_keys LIMIT 1", &[])?).is_empty() {
            true => (self.all_shares()?.iter()).try_for_each(|share| self.index(share)),
            false => Ok(()),
        }
    }

    fn index(&self, share: &Share) -> Result<(), SqlError> {
        self.for_each_key(share, "INSERT INTO sql_label_keys VALUES (?1, ?2)")
    }

    fn unindex(&self, share: &Share) -> Result<(), SqlError> {
        self.for_each_key(
            share,
            "DELETE FROM sql_label_keys WHERE key = ?1 AND id = ?2",
        )
    }

    fn for_each_key(&self, share: &Share, sql: &'static str) -> Result<(), SqlError> {
        for key in visibility::search_keys(&self.scope(), share.label.secrecy()) {
            self.tx.run(sql, &[&key, &share.id])?;
        }
        Ok(())
    }

    fn scope(&self) -> String {
        format!("{}\n{}", self.db, self.generation)
    }

    /// The shares whose secrecy is within `held`, and perhaps others.
    fn search(&self, held: &TagSet) -> Result<Vec<Share>, SqlError> {
        let ids = key_table!("sql_label_keys", "id").search(self.tx, &self.scope(), held)?;
        if !self.tx.is_sqlite() {
            let select = select!("AND id = ANY (string_to_array(?3, ',')::bigint[])");
            return self.shares(select, Some(&listed(ids.iter())));
        }
        let found = ids
            .iter()
            .map(|id| self.shares(select!("AND id = ?3"), Some(id)));
        Ok(found.collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn shares_at(&self, secrecy: &TagSet) -> Result<Vec<Share>, SqlError> {
        self.shares(select!("AND secrecy = ?3"), Some(&secrecy.to_string()))
    }

    fn shares(
        &self,
        select: &'static str,
        parameter: Option<&dyn Parameter>,
    ) -> Result<Vec<Share>, SqlError> {
        let parameters: [&dyn Parameter; 2] = [&self.db, &self.generation];
        let parameters: Vec<_> = parameters.into_iter().chain(parameter).collect();
        let rows = self.tx.run(select, &parameters)?;
        rows.iter().map(|row| parse(&mut row.iter())).collect()
    }
}

fn in_order(mut shares: Vec<Share>) -> Vec<Share> {
    shares.sort_by_cached_key(|share| (Share::order_of(&share.label), share.id));
    shares
}

fn parse(row: &mut std::slice::Iter<'_, Value>) -> Result<Share, SqlError> {
    fn next<T: FromSql>(row: &mut std::slice::Iter<'_, Value>) -> Result<T, SqlError> {
        let value = row.next().ok_or_else(SqlError::damaged)?;
        T::column_result(value.into()).map_err(|_| SqlError::damaged())
    }
    Ok(Share {
        id: next(row)?,
        label: visibility::parse_label(&next::<String>(row)?, &next::<String>(row)?)?,
        slot: next(row)?,
        changed: next(row)?,
        writes: next(row)?,
        entries: next(row)?,
        bytes: next(row)?,
        last_ids: from_json(&next::<String>(row)?)?,
        removed_bytes: next(row)?,
        purged: next(row)?,
        tidied: next(row)?,
        writer: next(row)?,
    })
}
