//! Word of writes, for pages that follow them. A watcher hears only of the writes that it may see,
//! and has a queue of its own, so that no other write can crowd its word out.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use difc_label::{Label, Tag};
use difc_monitor::{Permit, Read};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Backend, Store};

/// Other hosts are told of the writes in this long together.
const GATHER_FOR: Duration = Duration::from_millis(50);
const NOTICE: &str = "notice of a write 1";
/// PostgreSQL takes no longer one.
const MAX_NOTICE_BYTES: usize = 7999;

type ByNumber = HashMap<u64, Arc<Watcher>>;

#[derive(Default)]
pub(crate) struct Watchers {
    /// Each watcher is under None, and under each tag that it holds.
    by_tag: Mutex<HashMap<Option<Tag>, ByNumber>>,
    last_number: AtomicU64,
    /// The writes that other hosts have yet to be told of.
    untold: Mutex<HashSet<(String, Label)>>,
}

struct Watcher {
    permit: Permit<Read>,
    tables: HashSet<String>,
    written: Mutex<BTreeSet<String>>,
    wakes: Notify,
}

/// Hears of writes until it is dropped.
pub struct Watch {
    store: Arc<Store>,
    number: u64,
    watcher: Arc<Watcher>,
}

impl Store {
    /// Each of `tables` is such as `bucket.NAME` or `database.NAME`.
    pub fn watch(self: &Arc<Self>, permit: Permit<Read>, tables: HashSet<String>) -> Watch {
        self.hear_other_hosts();
        let number = self.watchers.last_number.fetch_add(1, Relaxed);
        let watcher = Arc::new(Watcher {
            permit,
            tables,
            written: Mutex::default(),
            wakes: Notify::new(),
        });
        let mut by_tag = self.watchers.by_tag.lock();
        for place in watcher.places() {
            by_tag
                .entry(place)
                .or_default()
                .insert(number, watcher.clone());
        }
        Watch {
            store: self.clone(),
            number,
            watcher,
        }
    }

    /// Call it once a write to `table` at `label` is durable.
    pub fn announce(self: &Arc<Self>, table: &str, label: &Label) {
        self.watchers.tell(table, label);
        if let (Backend::Postgres(_), Ok(runtime)) =
            (&self.backend, tokio::runtime::Handle::try_current())
        {
            let mut untold = self.watchers.untold.lock();
            if untold.is_empty() {
                runtime.spawn(self.clone().tell_other_hosts());
            }
            untold.insert((table.to_owned(), label.clone()));
        }
    }

    /// Takes a notice that `tell_other_hosts` sent.
    pub(crate) async fn hear(self: &Arc<Self>, notice: &str) -> Option<()> {
        let sealer = self.sealer().await.ok()?;
        let (host, table, label): (i64, String, Label) = sealer.open(NOTICE, notice)?;
        (host != self.host).then(|| self.watchers.tell(&table, &label))
    }

    /// A notice is sealed, since any user of the database may listen. It is not part of the write's
    /// transaction, since PostgreSQL commits those that notify one at a time.
    async fn tell_other_hosts(self: Arc<Self>) -> Option<()> {
        tokio::time::sleep(GATHER_FOR).await;
        let untold = std::mem::take(&mut *self.watchers.untold.lock());
        let sealer = self.sealer().await.ok()?;
        let seal = |(table, label)| sealer.seal(NOTICE, &(self.host, table, label));
        let notices = untold.into_iter().filter_map(seal);
        let notices =
            crate::transaction::listed(notices.filter(|own| own.len() <= MAX_NOTICE_BYTES));
        let notify = "SELECT count(pg_notify('difc_writes', notice)) FROM unnest(string_to_array(?1, ',')) AS notice";
        self.read(move |tx| tx.run(notify, &[&notices]))
            .await
            .ok()
            .map(drop)
    }
}

impl Watchers {
    /// For when word may have been missed.
    pub(crate) fn tell_all(&self) {
        for watcher in self
            .by_tag
            .lock()
            .get(&None)
            .into_iter()
            .flat_map(HashMap::values)
        {
            watcher
                .written
                .lock()
                .extend(watcher.tables.iter().cloned());
            watcher.wakes.notify_one();
        }
    }

    /// Whoever sees a write holds its first tag, or that tag's family.
    fn tell(&self, table: &str, label: &Label) {
        let by_tag = self.by_tag.lock();
        if by_tag.is_empty() {
            return;
        }
        let first = label.secrecy().iter().next();
        let places = [first.cloned()]
            .into_iter()
            .chain(first.and_then(Tag::family).map(Some));
        for watcher in places
            .filter_map(|place| by_tag.get(&place))
            .flat_map(HashMap::values)
        {
            if watcher.tables.contains(table) && watcher.permit.sees(label) {
                watcher.written.lock().insert(table.to_owned());
                watcher.wakes.notify_one();
            }
        }
    }
}

impl Watcher {
    fn places(&self) -> impl Iterator<Item = Option<Tag>> {
        (self.permit.view().secrecy().iter().cloned().map(Some)).chain([None])
    }
}

impl Watch {
    /// Waits for a write, and returns each table that has had one since the last call.
    pub async fn next(&self) -> BTreeSet<String> {
        loop {
            let written = std::mem::take(&mut *self.watcher.written.lock());
            if !written.is_empty() {
                return written;
            }
            self.watcher.wakes.notified().await;
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut by_tag = self.store.watchers.by_tag.lock();
        for place in self.watcher.places() {
            let others = by_tag.entry(place.clone()).or_default();
            others.remove(&self.number);
            if others.is_empty() {
                by_tag.remove(&place);
            }
        }
    }
}
