//! One database on a running host: its catalog, and the views of it that are kept.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use difc_label::{Label, TagSet};
use difc_monitor::{Erasures, Permit, Take, is_visible};
use difc_system::fair_pool::FairPool;
use difc_system::{disk_room, machine, private_file};
use parking_lot::Mutex;

use super::SqlError;
use super::catalog::{Catalog, Commit, Share, Storage};
use super::pages::Heap;
use super::view::snapshots::{self, Freshness, LEAST_OWN_BYTES, Snapshots};
use super::view::{Engine, Era, View, Views};
use crate::{Store, StoreError};

/// Statements that may run at once, each on a thread.
const MAX_WORKERS: usize = 64;
/// After this many, what looks like a race is a snapshot from before the catalog was restored.
const RACES: usize = 3;

pub struct Database {
    pub(super) storage: Arc<Storage>,
    pub(super) views: Views,
    pub(super) workers: FairPool,
    /// The folder of its snapshots.
    cache: PathBuf,
    heap: Arc<Heap>,
    era: Mutex<Option<Arc<Era>>>,
    erasures: Arc<Erasures>,
    /// Who is told of each commit, and the name that it knows the database by.
    watched: OnceLock<(Arc<Store>, String)>,
}

impl Database {
    /// Blocks.
    pub fn open(
        storage: Storage,
        cache: &Path,
        erasures: Arc<Erasures>,
    ) -> Result<Arc<Self>, SqlError> {
        private_file::create_folder(cache)?;
        let heap = Heap::new_in(cache)?;
        Ok(Arc::new(Self {
            storage: Arc::new(storage),
            views: Views::new(&heap),
            // One client gets as many as can compute at once.
            workers: FairPool::new(
                MAX_WORKERS,
                machine::cores().clamp(2, MAX_WORKERS / 4) as u32,
            ),
            cache: cache.to_owned(),
            heap,
            era: Mutex::default(),
            erasures,
            watched: OnceLock::new(),
        }))
    }

    pub fn announce_in(&self, store: &Arc<Store>, name: &str) {
        (self.watched).get_or_init(|| (store.clone(), format!("database.{name}")));
    }

    pub fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    /// Blocks. Brings the largest labels' snapshots up to date, so that no first statement has to.
    pub fn warm_up(&self) -> Result<(), SqlError> {
        // What room is left is for erasing.
        if !disk_room::has_room_beside(&self.cache) {
            return Ok(());
        }
        self.storage.read(|catalog| {
            snapshots::sweep(&self.cache, catalog)?;
            let era = self.era(catalog)?;
            for Share { label, .. } in catalog.largest_shares(LEAST_OWN_BYTES)? {
                let visible = catalog.shares_within(&label, |other| is_visible(other, &label))?;
                (era.snapshots).start(catalog, &era.engine, &label, &visible, Freshness::Exact)?;
            }
            Ok(())
        })
    }

    /// Blocks. The labels that have rows.
    pub fn labels(&self) -> Result<Vec<Label>, SqlError> {
        let shares = self.storage.read(|catalog| catalog.all_shares())?;
        Ok(shares
            .into_iter()
            .filter(|share| share.bytes > 0)
            .map(|share| share.label)
            .collect())
    }

    /// Blocks. Deletes the rows that migrations have replaced.
    pub fn tidy(&self) -> Result<(), SqlError> {
        self.storage.delete_retired(|_| ())
    }

    /// Blocks. Destroys the cached copies of the rows under `tags`, apart from those in use.
    pub fn forget(&self, tags: &TagSet) -> Result<(), SqlError> {
        self.views.forget(tags);
        if let Some(era) = self.era.lock().as_ref() {
            era.engine.close_idle();
        }
        self.heap.scrub()?;
        (self.storage).read(|catalog| snapshots::sweep(&self.cache, catalog))
    }

    pub(super) fn require_room(&self) -> Result<(), StoreError> {
        (self.watched.get()).map_or(Ok(()), |(store, _)| store.require_room())
    }

    pub(super) fn is_current(&self, view: &View) -> bool {
        view.as_of.is_some() && view.as_of == self.storage.last_commit()
    }

    /// Blocks. Brings `old` up to date, or makes a new view.
    pub(super) fn current_view(
        &self,
        old: Option<View>,
        permit: &Permit<Take>,
    ) -> Result<View, SqlError> {
        let mut old = old.filter(View::is_usable);
        if let Some(view) = old.take_if(|view| self.is_current(view)) {
            return Ok(view);
        }
        let mut read = |freshness| {
            let as_of = self.storage.last_commit();
            let mut view = self.storage.read(|catalog| {
                let (era, visible) = (self.era(catalog)?, catalog.visible_to(permit)?);
                match old.take().filter(|view| view.can_catch_up(&era, &visible)) {
                    Some(mut view) => view.catch_up(catalog, &visible).map(|()| view),
                    None => View::open(
                        catalog,
                        era,
                        [permit.label(), permit.view()],
                        &visible,
                        freshness,
                    ),
                }
            })?;
            view.as_of = as_of;
            Ok(view)
        };
        for _ in 0..RACES {
            match read(Freshness::Usual) {
                Err(SqlError::Stale) => {}
                view => return view,
            }
        }
        read(Freshness::Exact)
    }

    /// Blocks. Returns the label's share, and the last commit if no other has come since `as_of`.
    pub(super) fn store(
        &self,
        permit: &Permit<Take>,
        commit: &Arc<Commit>,
        as_of: Option<i64>,
        deadline: Instant,
    ) -> Result<(Share, Option<i64>), SqlError> {
        let (erasures, label, since) = (
            self.erasures.clone(),
            permit.label().clone(),
            permit.since(),
        );
        let check = move |catalog: &Catalog<'_>| {
            let checked = match erasures.forbid(&label, since) {
                true => Err(StoreError::erased()),
                false => catalog.require_unerased(since, &label),
            };
            checked.map_err(|error| match error {
                StoreError::Refused(why) => SqlError::Sql(why),
                error => error.into(),
            })
        };
        let share = self.storage.commit(commit, deadline, check)?;
        if let Some((store, table)) = self.watched.get() {
            store.announce(table, permit.label());
        }
        let next = as_of.map(|number| number + 1);
        Ok((share, next.filter(|_| next == self.storage.last_commit())))
    }

    fn era(&self, catalog: &Catalog<'_>) -> Result<Arc<Era>, SqlError> {
        let mut known = self.era.lock();
        let is_it =
            |era: &&Arc<Era>| (era.number, era.generation) == (catalog.era, catalog.generation);
        if let Some(era) = known.as_ref().filter(is_it) {
            return Ok(era.clone());
        }
        let statements = catalog.definition()?.statements;
        let era = Arc::new(Era {
            number: catalog.era,
            generation: catalog.generation,
            salt: catalog.salt()?,
            engine: Engine::new(&statements, &self.heap, Box::new(|_| Ok(())))?,
            snapshots: Snapshots::new(&self.cache, catalog, &self.heap)?,
        });
        if known.is_some() {
            self.views.drop_idle(|_| true);
            // A reader that is behind must not delete the next era's.
            if known.as_ref().is_some_and(|old| old.number < era.number) {
                snapshots::sweep(&self.cache, catalog)?;
            }
        }
        Ok(known.insert(era).clone())
    }
}
