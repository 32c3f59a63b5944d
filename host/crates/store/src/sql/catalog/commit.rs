//! Adding a transaction to a label's log, and deleting what is no longer needed.
//!
//! Other labels' writes wait while one is written. So large work goes in short steps, and a large
//! commit's entries count only from its last step on.

use std::sync::Arc;
use std::time::Instant;

use difc_label::{Label, TagSet};

use super::entries::ENTRIES_PER_STEP;
use super::{Catalog, Change, Content, Share, Storage, cost};
use crate::sql::SqlError;
use crate::transfer::then_pause;

const BYTES_PER_STEP: i64 = 1 << 20;
/// A log may hold this much in removals, or as much as in rows. The newer half always stays, so
/// that a view which is in use does not have to start again.
const REMOVED_BYTES: i64 = 256 << 10;

/// It is refused as stale unless the label is still as the writer saw it.
pub(crate) struct Commit {
    pub(crate) label: Label,
    pub(crate) slot: i64,
    pub(crate) generation: i64,
    pub(crate) changed: i64,
    /// The sequence of the first change.
    pub(crate) first: i64,
    pub(crate) changes: Vec<Change>,
    pub(crate) last_ids: Vec<(String, i64)>,
}

impl Commit {
    /// The sequence for a write that follows `seen`. Between labels that have not seen each other's
    /// writes, the clock decides which was later.
    pub(crate) fn sequence_after(seen: i64) -> i64 {
        jiff::Timestamp::now().as_microsecond().max(seen + 1)
    }

    /// By how many bytes the label's share will grow.
    pub(crate) fn growth(changes: &[Change]) -> i64 {
        let growth = |change: &Change| {
            let is_kept = i64::from(change.content != Content::Removal);
            is_kept * cost(&change.key, &change.content)
                - change.replaces.map_or(0, |old| old.bytes)
        };
        changes.iter().map(growth).sum()
    }

    /// For a writer that has the whole database to itself.
    pub(crate) fn write_whole(&self, catalog: &Catalog<'_>) -> Result<Share, SqlError> {
        let (mut start, mut share) = self.step(catalog, 0, 1)?;
        while start < self.changes.len() {
            (start, share) = self.step(catalog, start, 1)?;
        }
        Ok(share)
    }

    /// Writes the changes from `start` on, and returns where the next step starts.
    fn step(
        &self,
        catalog: &Catalog<'_>,
        start: usize,
        writer: i64,
    ) -> Result<(usize, Share), SqlError> {
        if catalog.generation != self.generation {
            return Err(SqlError::Stale);
        }
        let mut share = catalog.enrol(&self.label, self.slot)?;
        if (share.slot, share.changed) != (self.slot, self.changed)
            || (start > 0 && share.writer != writer)
        {
            return Err(SqlError::Stale);
        }
        if start == 0 && share.writer != 0 {
            catalog.delete_between(share.id, (share.changed, i64::MAX), false)?;
        }
        let (rest, mut bytes) = (self.changes.get(start..).unwrap_or_default(), 0);
        let fits = |change: &&Change| {
            let before = bytes;
            bytes += cost(&change.key, &change.content);
            before < BYTES_PER_STEP
        };
        let step = rest.iter().take(ENTRIES_PER_STEP as usize).take_while(fits);
        let step: Vec<_> = step.collect();
        let end = start + step.len();
        catalog.append(share.id, (self.first + start as i64..).zip(step))?;
        share.writer = writer;
        if end == self.changes.len() {
            self.finish(catalog, &mut share, start == 0)?;
        }
        catalog.save(&share).map(|()| (end, share))
    }

    fn finish(
        &self,
        catalog: &Catalog<'_>,
        share: &mut Share,
        is_small: bool,
    ) -> Result<(), SqlError> {
        for change in &self.changes {
            let is_removal = change.content == Content::Removal;
            share.entries += i64::from(!is_removal) - i64::from(change.replaces.is_some());
            share.removed_bytes += i64::from(is_removal) * cost(&change.key, &change.content);
        }
        share.last_ids.extend(self.last_ids.iter().cloned());
        share.bytes += Self::growth(&self.changes);
        share.writes += self.changes.len() as i64;
        share.writer = 0;
        share.changed = self.first + self.changes.len() as i64 - 1;
        let replaces = (self.changes.iter()).any(|change| change.replaces.is_some());
        if share.tidied == self.changed && (is_small || !replaces) {
            if replaces {
                catalog.delete_replaced(share.id, share.tidied, share.changed)?;
            }
            share.tidied = share.changed;
        }
        Ok(())
    }
}

impl Storage {
    /// Returns once the commit is durable. `check` runs in each step, and may refuse it.
    pub(crate) fn commit(
        &self,
        commit: &Arc<Commit>,
        deadline: Instant,
        check: impl Fn(&Catalog<'_>) -> Result<(), SqlError> + Clone + Send + Sync + 'static,
    ) -> Result<Share, SqlError> {
        let (writer, mut start) = (rand::random_range(1..i64::MAX), 0);
        loop {
            let (own, check) = (commit.clone(), check.clone());
            let step = move |catalog: &Catalog<'_>| {
                check(catalog).and_then(|()| own.step(catalog, start, writer))
            };
            let (end, share) = self.write(Some(&commit.label), deadline, step)?;
            if end == commit.changes.len() {
                // The next commit does what this one could not.
                let _ = self.shorten_log(&share, deadline);
                return Ok(share);
            }
            start = end;
        }
    }

    /// Retires every share of `generation`.
    pub(crate) fn retire_generation(&self, generation: i64) -> Result<(), SqlError> {
        let shares = self.read(|catalog| catalog.at_generation(generation).all_shares())?;
        self.retire(generation, &shares)
    }

    pub(crate) fn retire(&self, generation: i64, shares: &[Share]) -> Result<(), SqlError> {
        for some in shares.chunks(ENTRIES_PER_STEP as usize / 4) {
            let some = some.to_vec();
            self.step(move |catalog| {
                let catalog = catalog.at_generation(generation);
                some.iter().try_for_each(|share| catalog.retire(share))
            })?;
        }
        Ok(())
    }

    /// Deletes the retired shares, and the generations of past eras. `advance` is told how many
    /// entries each step deleted.
    pub(crate) fn delete_retired(&self, mut advance: impl FnMut(u64)) -> Result<(), SqlError> {
        let past = self.read(|catalog| {
            let mut all = catalog.generations()?;
            all.retain(|other| *other != catalog.generation && other >> 32 <= catalog.era);
            Ok(all)
        })?;
        (past.into_iter()).try_for_each(|generation| self.retire_generation(generation))?;
        let mut ids = self.read(|catalog| catalog.retired())?;
        while !ids.is_empty() {
            let next = ids.iter().rev().take(ENTRIES_PER_STEP as usize / 4);
            let next: Vec<_> = next.copied().collect();
            let (finished, deleted) = self.step(move |catalog| delete_some(catalog, &next))?;
            ids.truncate(ids.len() - finished);
            advance(deleted);
        }
        Ok(())
    }

    /// A write that no guest waits for, so it leaves time for those that one does.
    pub(crate) fn step<T: Send + 'static>(
        &self,
        work: impl Fn(&Catalog<'_>) -> Result<T, SqlError> + Send + Sync + 'static,
    ) -> Result<T, SqlError> {
        // No guest has this label, so on PostgreSQL none waits for its lock.
        let label = Label::new(TagSet::everything(), TagSet::everything());
        then_pause(|| self.write(Some(&label), Instant::now() + Self::PATIENCE, work))
    }

    fn shorten_log(&self, share: &Share, deadline: Instant) -> Result<(), SqlError> {
        let allowed = share.bytes.max(REMOVED_BYTES);
        let wanted = match share.removed_bytes > allowed {
            true => allowed / 2,
            false => i64::MAX,
        };
        let mut is_done = share.tidied == share.changed && wanted == i64::MAX;
        while !is_done {
            let label = share.label.clone();
            let step = move |catalog: &Catalog<'_>| shorten(catalog, &label, wanted);
            is_done = self.write(Some(&share.label), deadline, step)?;
        }
        Ok(())
    }
}

/// One step. A removal goes only after the row that it removes. Returns whether that was the last.
fn shorten(catalog: &Catalog<'_>, label: &Label, removed_bytes: i64) -> Result<bool, SqlError> {
    let Some(mut share) = catalog.share_of(label)? else {
        return Ok(true);
    };
    let step_after = |sequence| {
        let end = catalog.end_of_step(share.id, sequence)?;
        Ok::<_, SqlError>(end.unwrap_or(i64::MAX).min(share.changed))
    };
    if share.tidied < share.changed {
        let until = step_after(share.tidied)?;
        catalog.delete_replaced(share.id, share.tidied, until)?;
        share.tidied = until;
    } else if share.removed_bytes > removed_bytes && share.purged < share.changed {
        let until = step_after(share.purged)?;
        let costs = catalog.delete_between(share.id, (share.purged, until), true)?;
        share.removed_bytes -= costs.iter().sum::<i64>();
        share.purged = until;
    } else {
        return Ok(true);
    }
    catalog.save(&share).map(|()| false)
}

/// Returns how many of the shares are gone, and how many entries.
fn delete_some(catalog: &Catalog<'_>, ids: &[i64]) -> Result<(usize, u64), SqlError> {
    let mut deleted = 0;
    for (finished, id) in ids.iter().enumerate() {
        if deleted >= ENTRIES_PER_STEP as u64 {
            return Ok((finished, deleted));
        }
        let end = catalog.end_of_step(*id, 0)?;
        let range = (0, end.unwrap_or(i64::MAX));
        catalog.delete_between(*id, range, true)?;
        deleted += catalog.delete_between(*id, range, false)?.len() as u64;
        if end.is_some() {
            return Ok((finished, deleted));
        }
        (catalog.tx).run("DELETE FROM sql_labels WHERE id = ?1", &[id])?;
    }
    Ok((ids.len(), deleted))
}
