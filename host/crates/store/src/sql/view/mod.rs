//! One label's own SQLite database, which holds just the rows that the label sees. It is a cache:
//! whether it was kept or made anew changes nothing that a guest can see.
//!
//! | Module | Job |
//! |---|---|
//! | `engine` | The connections that views share |
//! | `loader`, `rivals` | Putting stored rows in |
//! | `runner`, `writes` | Running an app's statements, and finding what they changed |
//! | `snapshots`, `turns` | Which views are kept, on disk and between statements |

mod engine;
mod loader;
mod rivals;
mod runner;
pub(super) mod snapshots;
mod turns;
mod writes;

use std::sync::Arc;

use difc_label::{Label, TagSet};

pub(super) use engine::Engine;
pub(super) use loader::{Loaded, owner_of};
pub(super) use rivals::{hidden_keys, idle_deletions};
pub(super) use runner::{Plan, Runner};
pub(super) use turns::{Turn, Views};
pub(super) use writes::{MayWrite, Origin, Writer};

use super::catalog::{Catalog, Commit, Share};
use super::cell::Cell;
use super::pages::PAGE_BYTES;
use super::{Answer, Counts, Limits, SqlError, ids};
use snapshots::{Freshness, Snapshots};

/// No share has this id.
pub(super) const NO_SHARE: i64 = -1;

/// What holds from one migration to the next.
pub(super) struct Era {
    pub(super) number: i64,
    pub(super) generation: i64,
    pub(super) salt: Vec<u8>,
    pub(super) engine: Engine,
    pub(super) snapshots: Snapshots,
}

pub(super) struct View {
    pub(super) era: Arc<Era>,
    rows: Loaded,
    /// Its own label's share, as it is stored or as it will start.
    pub(super) own: Share,
    /// The last sequence of any share that it sees.
    latest: i64,
    /// The database's last commit when it was brought up to date, if that is known.
    pub(super) as_of: Option<i64>,
    /// Its ranges of ids, usual and small.
    ids: [ids::Ids; 2],
    tags: Arc<str>,
    /// Past this many pages of its own, a new view on a newer snapshot is smaller.
    most_pages: usize,
    /// Set while its label has the turn.
    runner: Option<Runner>,
}

impl View {
    /// It writes at `label`, and sees `visible`, which is what flows to `reader`.
    pub(super) fn open(
        catalog: &Catalog<'_>,
        era: Arc<Era>,
        [label, reader]: [&Label; 2],
        visible: &[Share],
        freshness: Freshness,
    ) -> Result<Self, SqlError> {
        let slot = match visible.iter().find(|share| share.label == *label) {
            Some(own) => own.slot,
            None => ids::free_slot(catalog, &era.salt, label)?,
        };
        let rows = (era.snapshots).start(catalog, &era.engine, reader, visible, freshness)?;
        let shared_pages = (rows.pages.bytes() / PAGE_BYTES) as usize;
        let mut view = Self {
            rows,
            own: Share {
                id: NO_SHARE,
                label: label.clone(),
                slot,
                ..Share::default()
            },
            latest: 0,
            as_of: None,
            ids: [false, true].map(|is_small| ids::range(&era.salt, label, slot, is_small)),
            tags: label.secrecy().to_string().into(),
            most_pages: 0,
            runner: None,
            era,
        };
        view.catch_up(catalog, visible)?;
        view.most_pages = 2 * view.rows.pages.own_count() + shared_pages / 4 + 256;
        Ok(view)
    }

    /// Whether it is still worth keeping, and its snapshot is still there.
    pub(super) fn is_usable(&self) -> bool {
        self.rows.pages.own_count() <= self.most_pages && self.rows.pages.open_base().is_ok()
    }

    pub(super) fn can_catch_up(&self, era: &Arc<Era>, visible: &[Share]) -> bool {
        let own = visible.iter().find(|share| share.label == self.own.label);
        Arc::ptr_eq(&self.era, era)
            && self.rows.progress.leads_to(visible)
            && own.map_or(self.own.id == NO_SHARE, |own| own.slot == self.own.slot)
    }

    pub(super) fn catch_up(
        &mut self,
        catalog: &Catalog<'_>,
        visible: &[Share],
    ) -> Result<(), SqlError> {
        if self.rows.progress.is_behind(visible) {
            self.put_runner_back();
            (self.era.engine).load(&mut self.rows, |loading| loading.catch_up(catalog, visible))?;
        }
        if let Some(own) = visible.iter().find(|share| share.label == self.own.label) {
            self.own = own.clone();
        }
        self.latest = visible.iter().map(|share| share.changed).max().unwrap_or(0);
        Ok(())
    }

    pub(super) fn runner(&mut self, has_small_ids: bool) -> Result<&mut Runner, SqlError> {
        let runner = match self.runner.take() {
            Some(runner) => runner,
            None => self.attached(self.era.engine.runner(&self.rows.pages)?, has_small_ids),
        };
        Ok(self.runner.insert(runner))
    }

    /// None if a connection would have to be opened.
    pub(super) fn ready_runner(&mut self, has_small_ids: bool) -> Option<&mut Runner> {
        let idle = || {
            Some(self.attached(
                self.era.engine.idle_runner(&self.rows.pages)?,
                has_small_ids,
            ))
        };
        if self.runner.is_none() {
            self.runner = idle();
        }
        self.runner.as_mut()
    }

    pub(super) fn in_transaction(&self) -> bool {
        self.runner.as_ref().is_some_and(Runner::in_transaction)
    }

    pub(super) fn begin(&mut self, limits: &Limits) -> Result<(), SqlError> {
        let runner = self.runner.as_mut().ok_or_else(SqlError::damaged)?;
        runner.begin(&self.own.last_ids, limits)
    }

    pub(super) fn write(
        &mut self,
        may_write: MayWrite<'_>,
        (plan, parameters): (&Plan, &[Cell]),
        counts: &mut Counts,
        limits: &Limits,
    ) -> Result<Answer, SqlError> {
        let runner = self.runner.as_mut().ok_or_else(SqlError::damaged)?;
        let writer = Writer {
            rows: &self.rows,
            share: self.own.id,
            may_write: Some(may_write),
        };
        runner.write(&writer, plan, parameters, counts, limits)
    }

    /// Ends the open transaction. `store` makes its changes durable, and returns the label's share
    /// and the new `as_of`, given the old one.
    pub(super) fn commit(
        &mut self,
        may_write: MayWrite<'_>,
        quota: u64,
        store: impl FnOnce(&Arc<Commit>, Option<i64>) -> Result<(Share, Option<i64>), SqlError>,
    ) -> Result<(), SqlError> {
        let runner = self.runner.as_ref().ok_or_else(SqlError::damaged)?;
        let writer = Writer {
            rows: &self.rows,
            share: self.own.id,
            may_write: Some(may_write),
        };
        let mut written = runner.written(&writer)?;
        if written.changes.is_empty() {
            return runner.roll_back();
        }
        let is_over = |growth: i64| growth > 0 && (self.own.bytes + growth).unsigned_abs() > quota;
        if is_over(Commit::growth(&written.changes)) {
            runner.reclaim(&writer, &mut written)?;
        }
        if is_over(Commit::growth(&written.changes)) {
            return Err(SqlError::Full(format!(
                "this label may keep {quota} bytes in the database (`limits.storage`)"
            )));
        }
        let commit = Arc::new(Commit {
            label: self.own.label.clone(),
            slot: self.own.slot,
            generation: self.era.generation,
            changed: self.own.changed,
            first: Commit::sequence_after(self.latest),
            changes: written.changes,
            last_ids: runner.used_ids(&self.own.last_ids),
        });
        let (share, as_of) = store(&commit, self.as_of.take())?;
        if !written.is_as_loaded {
            return runner.roll_back();
        }
        runner.keep(&mut self.rows, &share, &commit)?;
        (self.latest, self.as_of, self.own) = (share.changed, as_of, share);
        Ok(())
    }

    /// Ends its label's turn, and any transaction. Returns whether the view may be used again.
    fn release(&mut self) -> bool {
        let is_whole = match &self.runner {
            Some(runner) if runner.in_transaction() => {
                !runner.is_bloated && runner.roll_back().is_ok()
            }
            _ => true,
        };
        self.put_runner_back();
        self.rows.pages.close_base();
        is_whole
    }

    fn holds_any_under(&self, tags: &TagSet) -> bool {
        let mut seen = self.rows.progress.seen.values();
        self.own.label.is_under(tags) || seen.any(|(label, _)| label.is_under(tags))
    }

    /// Roughly. Its rows are not in memory.
    fn memory_bytes(&self) -> usize {
        let (pages, shares) = (self.rows.pages.own_count(), self.rows.progress.seen.len());
        1024 + 20 * pages + 160 * shares + 64 * self.own.last_ids.len()
    }

    fn attached(&self, mut runner: Runner, has_small_ids: bool) -> Runner {
        let [usual, small] = &self.ids;
        let ids = if has_small_ids { small } else { usual };
        runner.attach(&self.rows, ids.clone(), self.tags.clone());
        runner
    }

    fn put_runner_back(&mut self) {
        if let Some(runner) = self.runner.take() {
            self.era.engine.put_back(runner);
        }
    }
}
