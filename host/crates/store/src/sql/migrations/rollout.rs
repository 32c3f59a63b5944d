//! Taking every label through new migrations, while guests go on writing.
//!
//! The results go into a new generation of the catalog, which nothing reads yet. Labels that write
//! meanwhile are done again. Writers wait only for the last few of those, and for the switch.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_label::Label;
use difc_monitor::is_visible;
use parking_lot::Mutex;

use super::label_run::LabelRun;
use super::migrator::{Migrated, Migrator};
use super::scratch::{TableVersions, Tables};
use super::script::{Migration, digest_of};
use super::{Batch, Plan, refusal};
use crate::sql::catalog::{
    Catalog, Change, Definition, SEEDS_SLOT, Share, Storage, cost, seeds_label,
};
use crate::sql::{SqlError, ids};
use crate::visibility::{self, Probe};

/// The host's own work on a label's result may take this long for each row that the label sees.
const TIME_PER_ROW: Duration = Duration::from_millis(1);
/// Writers can wait this long for the last round.
const BRIEF: Duration = Duration::from_millis(200);
const MAX_ROUNDS: usize = 8;
/// How much goes into the new generation at a time. A label counts as several entries.
const ENTRIES_PER_STEP: usize = 2000;
const ENTRIES_PER_LABEL: usize = 8;

/// A database that is ready to switch to its new migrations. Dropping it discards the work.
pub struct Prepared {
    /// The files that are passed over because format 1 did.
    pub passed_over: Vec<String>,
    storage: Arc<Storage>,
    era: i64,
    /// None if nothing is to change.
    definition: Option<Definition>,
    /// None if no stored row changes.
    rollout: Option<Rollout>,
}

struct Rollout {
    batch: Batch,
    migrator: Arc<Mutex<Migrator>>,
    generation: i64,
    /// Tells this attempt from one with other files, limits or rows.
    attempt: String,
    /// By the id of the label's old share, and by the keys under which a reader finds that.
    migrated: HashMap<i64, Arc<Migrated>>,
    keys: BTreeSet<(Vec<u8>, i64)>,
    /// The size of the old seeds, until the new ones are written.
    old_seeds_bytes: Option<i64>,
}

/// What goes into the new generation next.
enum Write {
    /// Removes what an earlier round wrote for the label.
    Clear(Label),
    Add(Share, Vec<(i64, Change)>),
}

type Sink<'a> = &'a mut dyn FnMut(Vec<Write>) -> Result<(), SqlError>;

impl Prepared {
    pub(super) fn new(
        storage: &Arc<Storage>,
        plan: impl FnOnce(&Catalog<'_>) -> Result<Option<Plan>, SqlError>,
        mut say: impl FnMut(&str),
    ) -> Result<Self, SqlError> {
        let mut prepared =
            storage.read(|catalog| Self::planned(storage, catalog, plan(catalog)?))?;
        for _ in 0..MAX_ROUNDS {
            let (started, era) = (Instant::now(), prepared.era);
            let Some(rollout) = &mut prepared.rollout else {
                break;
            };
            let generation = rollout.generation;
            let mut sink = |writes: Vec<Write>| {
                storage.step(move |catalog| write(&catalog.at_generation(generation), &writes))
            };
            let outcome = storage.read(|catalog| match catalog.era == era {
                true => rollout.round(catalog, &mut sink, &mut say),
                false => Err(SqlError::Stale),
            });
            outcome.inspect_err(|cause| prepared.note_failure(cause))?;
            if started.elapsed() < BRIEF {
                break;
            }
        }
        Ok(prepared)
    }

    /// Switches all of them, or none. They are in one store. An error comes with the place of the
    /// database at fault, and is `Stale` if another host has migrated that one meanwhile.
    pub fn commit_all(all: &mut [Self]) -> Result<(), (usize, SqlError)> {
        let mut changing: Vec<_> = (0..)
            .zip(all)
            .filter(|(_, own)| own.definition.is_some())
            .collect();
        let storages: Vec<_> = changing
            .iter()
            .map(|(_, own)| own.storage.clone())
            .collect();
        let Some(mut at_fault) = changing.first().map(|(place, _)| *place) else {
            return Ok(());
        };
        let outcome = Storage::write_together(&storages, |catalogs| {
            for ((place, own), catalog) in changing.iter_mut().zip(catalogs) {
                at_fault = *place;
                own.switch(catalog)?;
            }
            Ok(())
        });
        for (place, own) in changing {
            match &outcome {
                Ok(()) => own.rollout = None,
                Err(cause) if place == at_fault => own.note_failure(cause),
                _ => {}
            }
        }
        outcome.map_err(|cause| (at_fault, cause))
    }

    fn planned(
        storage: &Arc<Storage>,
        catalog: &Catalog<'_>,
        plan: Option<Plan>,
    ) -> Result<Self, SqlError> {
        let mut definition = catalog.definition()?;
        let (is_changed, mut rollout) = (plan.is_some(), None);
        if let Some(Plan { batch, passed_over }) = plan {
            definition.passed_over = passed_over;
            if let Some(batch) = batch {
                let applied = batch.migrations.iter();
                (definition.migrations)
                    .extend(applied.map(|own| (own.name.clone(), own.digest.clone())));
                definition.statements = batch.seed_run.engine.schema.statements();
                if !batch.migrations.iter().all(Migration::only_adds) {
                    rollout = Some(Rollout::new(
                        catalog,
                        batch,
                        definition.failed_attempt.as_ref(),
                    )?);
                }
            }
        }
        Ok(Self {
            passed_over: definition.passed_over.clone().unwrap_or_default(),
            storage: storage.clone(),
            era: catalog.era,
            definition: is_changed.then_some(definition),
            rollout,
        })
    }

    fn switch(&mut self, catalog: &Catalog<'_>) -> Result<(), SqlError> {
        let definition = self.definition.as_ref().filter(|_| catalog.era == self.era);
        let (definition, mut new) = (definition.ok_or(SqlError::Stale)?, *catalog);
        if let Some(rollout) = &mut self.rollout {
            new = catalog.at_generation(rollout.generation);
            rollout.round(catalog, &mut |writes| write(&new, &writes), &mut |_| ())?;
        }
        new.redefine(definition)
    }

    fn note_failure(&self, cause: &SqlError) {
        if let (Some(rollout), SqlError::Labelled(..)) = (&self.rollout, cause) {
            let attempt = rollout.attempt.clone();
            let _ = self
                .storage
                .step(move |catalog| catalog.note_failure(&attempt));
        }
    }
}

impl Drop for Prepared {
    /// What this leaves goes with the next migration. It asks the catalog, since a commit that
    /// ended in an error may still have happened.
    fn drop(&mut self) {
        let Some(generation) = self.rollout.as_ref().map(|rollout| rollout.generation) else {
            return;
        };
        let mut is_unused = false;
        let _ = Storage::write_together(std::slice::from_ref(&self.storage), |catalogs| {
            is_unused = catalogs
                .iter()
                .all(|catalog| catalog.generation != generation);
            Ok(())
        });
        if is_unused && self.storage.retire_generation(generation).is_ok() {
            let _ = self.storage.delete_retired(|_| ());
        }
    }
}

impl Rollout {
    fn new(catalog: &Catalog<'_>, batch: Batch, failed: Option<&String>) -> Result<Self, SqlError> {
        let digests: Vec<_> = batch.migrations.iter().map(|own| &own.digest).collect();
        let rows: Vec<_> = (catalog.all_shares()?.iter())
            .map(|share| (share.id, share.changed))
            .collect();
        let attempt = digest_of(&format!("{:?}", (digests, batch.limits, rows)));
        // Or else a migration could read the clock, and spell a secret in how each restart ends.
        if failed == Some(&attempt) {
            return Err(refusal(
                "they have failed on these same rows before, so they stay refused until a file, a limit or a row changes",
            ));
        }
        Ok(Self {
            migrator: Arc::new(Mutex::new(Migrator::new(batch.seed_run.clone()))),
            batch,
            generation: catalog.new_generation(),
            attempt,
            migrated: HashMap::new(),
            keys: BTreeSet::new(),
            old_seeds_bytes: Some(
                catalog
                    .share_in_slot(SEEDS_SLOT)?
                    .map_or(0, |seeds| seeds.bytes),
            ),
        })
    }

    /// Does each label whose result is missing or out of date, from the lowest up.
    fn round(
        &mut self,
        catalog: &Catalog<'_>,
        sink: Sink<'_>,
        say: &mut dyn FnMut(&str),
    ) -> Result<(), SqlError> {
        let (mut shares, salt) = (catalog.all_shares()?, catalog.salt()?);
        shares.retain(|share| share.slot != SEEDS_SLOT);
        let ids: HashSet<_> = shares.iter().map(|share| share.id).collect();
        let erased = self.migrated.extract_if(|id, _| !ids.contains(id));
        let erased: Vec<_> = erased.map(|(_, own)| own.label.clone()).collect();
        let mut queue = Queue {
            writes: Vec::new(),
            size: 0,
            sink,
        };
        (erased.iter()).try_for_each(|label| queue.push(Write::Clear(label.clone())))?;
        if let Some(bytes) = self.old_seeds_bytes.take() {
            queue.add(self.seeds(bytes)?)?;
        }
        let mut redone = HashSet::new();
        for (count, share) in shares.iter().enumerate() {
            let known = self.migrated.get(&share.id).cloned();
            if let Some(known) = &known {
                let is_below = |other: &Label| is_visible(other, &share.label);
                let has_new_lower = || {
                    erased.iter().any(is_below)
                        || (!redone.is_empty()
                            && self.below(share).iter().any(|own| redone.contains(&own.id)))
                };
                if known.changed == share.changed && !(known.reads_lower && has_new_lower()) {
                    continue;
                }
                queue.push(Write::Clear(share.label.clone()))?;
            }
            say(&format!("{count} of {} labels", shares.len()));
            queue.add(self.migrate(share, tables_of(catalog, share)?, &salt)?)?;
            redone.insert(share.id);
        }
        queue.flush()
    }

    fn seeds(&self, old_bytes: i64) -> Result<(Share, Tables), SqlError> {
        let (mut seeds, mut bytes) = (self.batch.seed_run.seeds.clone(), 0);
        let entries = seeds.values_mut().flatten();
        for ((key, (sequence, content)), number) in entries.zip(1..) {
            (*sequence, bytes) = (number, bytes + cost(key, content));
        }
        if bytes > old_bytes && bytes.unsigned_abs() > self.batch.limits.storage {
            return Err(refusal(self.batch.limits.too_large()));
        }
        let share = Share {
            label: seeds_label(),
            slot: SEEDS_SLOT,
            ..Share::default()
        };
        Ok((share, seeds))
    }

    fn migrate(
        &mut self,
        share: &Share,
        own: Tables,
        salt: &[u8],
    ) -> Result<(Share, Tables), SqlError> {
        let (lower, limits) = (self.below(share), self.batch.limits);
        let seeds = self
            .batch
            .seed_run
            .seeds
            .values()
            .map(|own| own.len() as i64);
        let rows = share.entries
            + seeds
                .chain(lower.iter().map(|own| own.entries))
                .sum::<i64>();
        let time = limits.timeout + TIME_PER_ROW * u32::try_from(rows).unwrap_or(u32::MAX);
        let ids = ids::range(salt, &share.label, share.slot, self.batch.has_small_ids);
        let result = Migrated {
            id: share.id,
            label: share.label.clone(),
            changed: share.changed,
            entries: share.entries,
            versions: TableVersions::default(),
            sources: Default::default(),
            reads_lower: false,
        };
        let (migrator, old) = (self.migrator.clone(), share.clone());
        let outcome = self.batch.worker.run(time, move |place| {
            let mut run = LabelRun {
                migrator: &mut migrator.lock(),
                share: old,
                own,
                lower: &lower,
                ids,
                limits,
                deadline: Instant::now() + time,
                place,
                result,
            };
            run.run().map(|()| (run.result, run.share, run.own))
        });
        let (result, new, own) =
            outcome.map_err(|cause| match share.label.secrecy().is_empty() {
                true => refusal(format!("on the public rows: {cause}")),
                false => SqlError::Labelled(share.label.clone(), cause),
            })?;
        let keys = visibility::search_keys("", share.label.secrecy());
        self.keys
            .extend(keys.into_iter().map(|key| (key, share.id)));
        self.migrated.insert(share.id, Arc::new(result));
        Ok((new, own))
    }

    /// The other labels that `share` sees, the lowest first.
    fn below(&self, share: &Share) -> Vec<Arc<Migrated>> {
        let look_up = |probe: &Probe| {
            let found = self
                .keys
                .range((probe.prefix.clone(), i64::MIN)..(probe.end(), i64::MIN));
            found.take(probe.limit as usize).cloned().collect()
        };
        let Ok(ids) = visibility::search("", share.label.secrecy(), |probes| {
            Ok::<_, Infallible>(probes.iter().map(look_up).collect())
        });
        let found = ids.iter().filter_map(|id| self.migrated.get(id));
        let found = found.filter(|own| own.id != share.id && is_visible(&own.label, &share.label));
        let mut found: Vec<_> = found.cloned().collect();
        found.sort_by_cached_key(|own| Share::order_of(&own.label));
        found
    }
}

/// Gathers writes into steps of one size.
struct Queue<'a> {
    writes: Vec<Write>,
    size: usize,
    sink: Sink<'a>,
}

impl Queue<'_> {
    fn add(&mut self, (old, tables): (Share, Tables)) -> Result<(), SqlError> {
        let mut share = Share {
            label: old.label,
            slot: old.slot,
            last_ids: old.last_ids,
            ..Share::default()
        };
        let mut entries = Vec::new();
        for (table, own) in tables {
            for (key, (sequence, content)) in own {
                share.bytes += cost(&key, &content);
                share.changed = share.changed.max(sequence);
                let (table, replaces) = (table.clone(), None);
                entries.push((
                    sequence,
                    Change {
                        table,
                        key,
                        content,
                        replaces,
                    },
                ));
            }
        }
        entries.sort_unstable_by_key(|(sequence, _)| *sequence);
        let count = entries.len() as i64;
        (share.entries, share.writes, share.tidied) = (count, count, share.changed);
        let mut entries = entries.into_iter();
        loop {
            self.push(Write::Add(
                share.clone(),
                entries.by_ref().take(ENTRIES_PER_STEP).collect(),
            ))?;
            if entries.len() == 0 {
                return Ok(());
            }
        }
    }

    fn push(&mut self, write: Write) -> Result<(), SqlError> {
        self.size += ENTRIES_PER_LABEL;
        if let Write::Add(_, entries) = &write {
            self.size += entries.len();
        }
        self.writes.push(write);
        match self.size >= ENTRIES_PER_STEP {
            true => self.flush(),
            false => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<(), SqlError> {
        match std::mem::take(&mut self.size) {
            0 => Ok(()),
            _ => (self.sink)(std::mem::take(&mut self.writes)),
        }
    }
}

fn write(catalog: &Catalog<'_>, writes: &[Write]) -> Result<(), SqlError> {
    for write in writes {
        match write {
            Write::Clear(label) => {
                (catalog.share_of(label)?.iter()).try_for_each(|old| catalog.retire(old))?
            }
            Write::Add(share, entries) => {
                let id = catalog.enrol(&share.label, share.slot)?.id;
                catalog.append(
                    id,
                    entries.iter().map(|(sequence, change)| (*sequence, change)),
                )?;
                catalog.save(&Share {
                    id,
                    ..share.clone()
                })?;
            }
        }
    }
    Ok(())
}

pub(super) fn tables_of(catalog: &Catalog<'_>, share: &Share) -> Result<Tables, SqlError> {
    let mut tables = Tables::new();
    catalog.each_entry(share, |entry| {
        (tables.entry(entry.table).or_default()).insert(entry.key, (entry.sequence, entry.content));
        Ok(())
    })?;
    Ok(tables)
}
