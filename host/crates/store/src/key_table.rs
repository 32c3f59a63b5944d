//! Searching a table of labels' keys, on either backend. Buckets and SQL each have one.

use difc_label::TagSet;

use crate::Result;
use crate::transaction::{Transaction, listed};
use crate::visibility::{self, Found, Probe};

/// The statements for one table. `key_table!` makes them.
pub(crate) struct KeyTable {
    pub(crate) one_probe: &'static str,
    pub(crate) all_probes: &'static str,
}

/// Takes the table's name, and the name of its column of ids.
macro_rules! key_table {
    ($table:literal, $id:literal) => {
        $crate::key_table::KeyTable {
            // SQLite would plan the statement again for each value of a bare parameter in `LIMIT`.
            one_probe: concat!(
                "SELECT key, ", $id, " FROM ", $table, " WHERE key >= ?1 AND key < ?2 ORDER BY key LIMIT ?3 + 0"
            ),
            all_probes: concat!(
                "SELECT number - 1, found.*
                FROM unnest(string_to_array(?1, ','), string_to_array(?2, ',')::bigint[]) WITH ORDINALITY AS probe (prefix, most, number),
                LATERAL (SELECT key, ", $id, " FROM ", $table, "
                    WHERE key >= decode(prefix, 'hex') AND key < decode(prefix || 'ff', 'hex') ORDER BY key LIMIT most
                ) AS found"
            ),
        }
    };
}
pub(crate) use key_table;

impl KeyTable {
    /// The ids of the labels in `scope` whose secrecy is within `held`, and rarely others.
    pub(crate) fn search(
        &self,
        tx: &dyn Transaction,
        scope: &str,
        held: &TagSet,
    ) -> Result<Vec<i64>> {
        let look_up =
            |probe: &Probe| tx.all(self.one_probe, &[&probe.prefix, &probe.end(), &probe.limit]);
        visibility::search(scope, held, |probes| match tx.is_sqlite() {
            true => probes.iter().map(look_up).collect(),
            false => self.look_up_together(tx, probes),
        })
    }

    fn look_up_together(&self, tx: &dyn Transaction, probes: &[Probe]) -> Result<Vec<Found>> {
        let prefixes = listed(probes.iter().map(|probe| hex::encode(&probe.prefix)));
        let limits = listed(probes.iter().map(|probe| probe.limit));
        let mut answers = vec![Found::new(); probes.len()];
        for (number, key, id) in tx.all::<(u32, _, _)>(self.all_probes, &[&prefixes, &limits])? {
            if let Some(found) = answers.get_mut(number as usize) {
                found.push((key, id));
            }
        }
        Ok(answers)
    }
}
